// Some lines of the program beside what was written for them, in a panel at the foot of the page.

/** @import { Lines } from "./workbench.js" */
import { read, wordsOf } from "../../static/api.js";
import { el, find } from "../../static/dom.js";
import { field, say } from "./asking.js";

export class LinesPanel {
  dialog = /** @type {HTMLDialogElement} */ (find("#lines"));
  number = field(this.dialog, "line");
  turn = 0;

  /**
   * @param {(line: number) => string} addressOf
   * @param {(line: number | null) => void} onShow
   */
  constructor(addressOf, onShow) {
    this.addressOf = addressOf;
    this.onShow = onShow;
    find("form", this.dialog).onsubmit = (event) => {
      event.preventDefault();
      const step = Number(event.submitter?.getAttribute("value"));
      const last = Number(this.number.max || Infinity);
      this.show(Math.min(Math.max(Number(this.number.value) + step, 1), last));
    };
    find("#close-lines").onclick = () => this.close();
    addEventListener("keydown", ({ key }) => key === "Escape" && this.close());
  }

  /** @param {number} line */
  async show(line) {
    const [turn, rows, said] = [++this.turn, find("#line-rows"), find("#lines-said")];
    this.number.value = String(line);
    rows.replaceChildren();
    if (!this.dialog.open) this.dialog.show();
    say(said, "plain", `Fetching line ${line} …`);
    this.onShow(line);
    try {
      /** @type {Lines} */
      const lines = await read(this.addressOf(line));
      if (turn !== this.turn) return;
      say(said);
      this.number.max = String(lines.line_count);
      rows.replaceChildren(...lines.rows.map((row) => rowOf(row, line)));
      const picked = find("[aria-current]", rows);
      rows.scrollTop = picked.offsetTop - Math.max(rows.clientHeight - picked.clientHeight, 0) / 2;
    } catch (error) {
      if (turn === this.turn) say(said, "alarm", wordsOf(error));
    }
  }

  close() {
    if (!this.dialog.open) return;
    this.turn++;
    this.number.max = "";
    this.dialog.close();
    this.onShow(null);
  }
}

/** @type {(row: Lines["rows"][number], picked: number) => HTMLElement} */
function rowOf({ line, before, new_line, after, left_out }, picked) {
  /** @type {(number: number | string, text: string) => HTMLElement} */
  const block = (number, text) => el("p", {}, el("i", {}, `${number}`), el("code", {}, text));
  const isSame = after.length === 1 && after[0] === before;
  return el(
    "li",
    { class: isSame ? "same" : "changed", "aria-current": line === picked && "true" },
    el("div", { class: "before" }, block(line, before)),
    el(
      "div",
      { class: "after" },
      ...after.map((text, at) => block(new_line + at, text)),
      left_out > 0 && block("", `… and ${left_out} more lines`),
    ),
  );
}
