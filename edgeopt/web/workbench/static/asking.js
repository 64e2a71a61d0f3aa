// What both pages do: wait for the box's work, and say how it went.

import { Refusal, read, wordsOf, write } from "../../static/api.js";
import { el, find } from "../../static/dom.js";
import { oneAtATime } from "../../static/forms.js";

export const API = "/api/workbench";
const [POLL_MS, MOST_SILENCES] = [400, 25];

/** @type {(form: HTMLElement, name: string) => HTMLInputElement} */
export const field = (form, name) =>
  /** @type {HTMLInputElement} */ (find(`[name="${CSS.escape(name)}"]`, form));

/** @type {(box: HTMLElement, kind?: string, words?: string, cautions?: string[]) => void} */
export function say(box, kind = "", words = "", cautions = []) {
  box.replaceChildren(
    words && el("p", { class: `notice ${kind}` }, words),
    ...cautions.map((caution) => el("p", { class: "notice hold" }, caution)),
  );
  if (words) box.scrollIntoView({ block: "nearest" });
}

/**
 * A handler that shows its failure in `box`.
 * @type {(box: HTMLElement, act: () => Promise<unknown>) => (event?: Event) => Promise<void>}
 */
export const reporting = (box, act) => async (event) => {
  event?.preventDefault();
  say(box);
  await act().catch((error) => say(box, "alarm", wordsOf(error)));
};

/**
 * The same, for a control that writes: it takes no second tap until the first has its answer.
 * @type {typeof reporting}
 */
export const writing = (box, act) => oneAtATime(reporting(box, act));

/** @param {HTMLElement} input */
export const filesOf = (input) =>
  requireFew(Array.from(/** @type {HTMLInputElement} */ (input).files ?? []), input);

/**
 * Refuses more than `input` takes, before it is sent.
 * @type {(files: File[], input: HTMLElement) => File[]}
 */
export function requireFew(files, input) {
  const mostBytes = Number(input.dataset.mostBytes);
  if (files.reduce((sum, file) => sum + file.size, 0) > mostBytes) {
    throw new Error(`The page takes at most ${Math.floor(mostBytes / 1e6)} MB here.`);
  }
  return files;
}

/** The page's one upload, and the work that the box does on it. */
export class Upload {
  id = "";
  run = 0;
  /** Rises whenever what was under way stops mattering. */
  turn = 0;
  box = find("#working");

  /** One that `waitsForItsPage` is still on the box after a reload, or Back. */
  constructor({ waitsForItsPage = false } = {}) {
    find("button", this.box).onclick = () => this.stop();
    addEventListener("pagehide", () => (waitsForItsPage ? this.leave() : this.drop()));
  }

  leave() {
    if (this.id) navigator.sendBeacon(`${API}/uploads/${this.id}/leave?run=${this.run}`);
  }

  stop() {
    if (this.id && !this.box.hidden) write(`${API}/uploads/${this.id}/stop`, {}).catch(() => {});
    this.turn++;
    this.box.hidden = true;
  }

  drop() {
    const leaving = { method: "DELETE", keepalive: true };
    if (this.id) fetch(`${API}/uploads/${this.id}`, leaving).catch(() => {});
    [this.id, this.box.hidden] = ["", true];
    this.turn++;
  }

  /**
   * Gives the result of the task that `begin` starts, or null if something else took its place.
   * @param {() => Promise<any>} begin
   * @returns {Promise<any>}
   */
  async work(begin) {
    const turn = ++this.turn;
    this.show("Sending", 0);
    try {
      let status = await begin();
      if (turn !== this.turn) return null;
      [this.id, this.run] = [status.id, status.run];
      for (let silences = 0; status.state !== "done"; ) {
        if (status.state === "failed") throw new Error(status.words);
        this.show(silences ? "The box does not answer" : status.words, status.share);
        await new Promise((wake) => setTimeout(wake, POLL_MS));
        if (turn !== this.turn) return null;
        try {
          [status, silences] = [await read(`${API}/uploads/${this.id}`), 0];
        } catch (error) {
          const isSilence = error instanceof Refusal && !error.status;
          if (!isSilence || ++silences > MOST_SILENCES) throw error;
        }
        if (turn !== this.turn) return null;
      }
      const result = await read(`${API}/uploads/${this.id}/result`, 60_000);
      return turn === this.turn ? result : null;
    } finally {
      if (turn === this.turn) this.box.hidden = true;
    }
  }

  /** @type {(words: string, share: number) => void} */
  show(words, share) {
    const isNew = this.box.hidden;
    this.box.hidden = false;
    const label = find("span", this.box);
    if (label.textContent !== `${words} …`) label.textContent = `${words} …`;
    find("progress", this.box).setAttribute("value", String(share));
    if (isNew) this.box.scrollIntoView({ block: "nearest" });
  }
}
