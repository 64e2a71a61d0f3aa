// The operator's buttons.

/** @import { Machine } from "./documents.js" */
import { Refusal, wordsOf, write } from "./api.js";
import { el, find, isWanted, update } from "./dom.js";

/** @typedef {{ command: string, tool?: string } & Record<string, unknown>} Body */

const [OUTCOME_STAYS_MS, UNCONFIRMED] = [30_000, 409];
const FOR_A_TOOL = ["undo_chatter", "new_edge", "measure"];
/** So that a brushed sleeve cannot give them. @type {Record<string, (what?: string) => string>} */
const QUESTIONS = {
  new_edge: (tool) => `Has tool ${tool} a new edge? Its wear will count from nothing.`,
  withdraw: (words) => `Withdraw ${words}, as if it had never been given?`,
  teach: () => "Forget the taught part, and learn the next one?",
  clear: () => "End the depths and other values that were sent for this machine?",
};

/** Shows which tool a command is for. That follows the spindle until a person starts on one. */
class ToolChoice {
  /** @type {string | null} */
  inSpindle = null;
  isChosen = false;
  known = "";

  /** @param {HTMLElement} box */
  constructor(box) {
    this.box = box;
    this.select = /** @type {HTMLSelectElement} */ (find("#tool", box));
    this.select.addEventListener("change", () => {
      this.isChosen = true;
    });
  }

  /** @param {Machine} machine */
  show({ tools, in_spindle }) {
    this.inSpindle = in_spindle;
    const inputs = [...this.box.querySelectorAll("input")];
    const isTyping = inputs.some((each) => each.value || each === document.activeElement);
    const stays = this.isChosen || (isTyping && this.select.value);
    const [tool, known] = [
      stays ? this.select.value : in_spindle,
      JSON.stringify([tools, in_spindle]),
    ];
    if (known !== this.known) {
      this.known = known;
      const options = tools.map(({ tool: key, name }) => {
        const where = key === in_spindle ? ", in the spindle" : "";
        return el("option", { value: key }, `tool ${key}, ${name}${where}`);
      });
      this.select.replaceChildren(...options);
    }
    this.select.value = tool ?? "";
  }
}

export class Commands {
  /** @type {Set<string>} */
  onTheirWay = new Set();
  timer = 0;

  /**
   * @param {HTMLElement} box
   * @param {string} address of the machine, in the API
   * @param {() => void} onDone
   */
  constructor(box, address, onDone) {
    this.address = address;
    this.onDone = onDone;
    this.choice = new ToolChoice(box);
    this.pause = /** @type {HTMLButtonElement} */ (find('[data-command="pause"]', box));
    this.resume = find('[data-command="resume"]', box);
    document.addEventListener("click", ({ target, detail: taps }) => {
      const { command, entry, words } = target instanceof HTMLButtonElement ? target.dataset : {};
      if (command && taps < 2) this.give({ command, entry }, words);
    });
    box.addEventListener("submit", (event) => {
      event.preventDefault();
      if (event.target instanceof HTMLFormElement) this.enter(event.target);
    });
  }

  /**
   * Pause and Resume have a place each, so that a second tap cannot undo the first.
   * @param {Machine} machine
   */
  show(machine) {
    this.choice.show(machine);
    this.pause.disabled = machine.is_paused;
    this.resume.hidden = !machine.is_paused;
  }

  /** @param {HTMLFormElement} form */
  async enter(form) {
    const { name, value, dataset } = /** @type {HTMLInputElement} */ (find("input", form));
    // Either mark is decimal, but 1,200 may be a thousand and more.
    const typed = value.trim();
    if (!/^\d*[.,]?\d+$/.test(typed) || /^[1-9]\d{0,2},\d{3}$/.test(typed)) {
      this.say("alarm", `"${typed}" is not a plain number. Type one like 1.6 or 1200.`);
      return;
    }
    const metric = Number(typed.replace(",", ".")) / Number(dataset.factor);
    if (await this.give({ command: form.dataset.command ?? "", [name]: metric })) form.reset();
  }

  /**
   * It is for the tool that is shown now, whichever is in the spindle later.
   * @param {Body} asked
   * @param {string} [words] for what it is about, if that is no tool
   */
  async give(asked, words) {
    const { command } = asked;
    const isForATool = FOR_A_TOOL.includes(command);
    const shown = command === "chatter" ? this.choice.inSpindle : null;
    const body = { ...asked, tool: (isForATool ? this.choice.select.value : shown) || undefined };
    const key = JSON.stringify(body);
    if (isForATool && !body.tool) {
      this.say("alarm", "Choose the tool first.");
      return false;
    }
    if (this.onTheirWay.has(key)) return false;
    const question = QUESTIONS[command]?.(words ?? body.tool);
    if (question && !(await isWanted(question))) return false;
    this.onTheirWay.add(key);
    const isDone = await this.send(body);
    this.onTheirWay.delete(key);
    if (isDone && isForATool) this.choice.isChosen = false;
    return isDone;
  }

  /** @type {(body: Body) => Promise<boolean>} */
  async send(body) {
    this.say("plain", "Sending…");
    try {
      this.say("good", (await write(`${this.address}/command`, body)).words || "Done.");
      this.onDone();
      return true;
    } catch (error) {
      this.say("alarm", wordsOf(error));
      const isInDoubt = error instanceof Refusal && error.status === UNCONFIRMED;
      if (!(isInDoubt && body.command === "measure" && !body.confirmed)) return false;
      const question = `Tool ${body.tool}: ${wordsOf(error)} Take it all the same?`;
      return (await isWanted(question)) && this.send({ ...body, confirmed: true });
    }
  }

  /** @type {(look: string, words: string) => void} */
  say(look, words) {
    update(find("#outcome"), el("span", { class: `notice ${look}` }, words));
    clearTimeout(this.timer);
    this.timer = setTimeout(() => update(find("#outcome")), OUTCOME_STAYS_MS);
  }
}
