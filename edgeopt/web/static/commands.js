// The operator's buttons.

/** @import { Machine } from "./documents.js" */
import { Refusal, wordsOf, write } from "./api.js";
import { el, find, isWanted, update } from "./dom.js";
import { oneAtATime } from "./forms.js";

/** @typedef {{ command: string, tool?: string } & Record<string, unknown>} Body */

const [OUTCOME_STAYS_MS, UNCONFIRMED] = [15_000, 409];
/** An impatient tap may come just after a slow answer. */
const RESTS_MS = 1500;
/** After an unanswered command, the same one is taken for another try at it. */
const RETRIED_WITHIN_MS = 60_000;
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
  /** The box carries out an id only once. @type {Map<string, string>} */
  unansweredIds = new Map();
  timer = 0;

  /**
   * @param {HTMLElement} box
   * @param {string} address of the machine, in the API
   * @param {() => void} onDone
   */
  constructor(box, address, onDone) {
    this.box = box;
    this.address = address;
    this.onDone = onDone;
    this.choice = new ToolChoice(box);
    for (const each of [...box.querySelectorAll("button[data-command]"), find("#measured")]) {
      each.addEventListener(
        "click",
        oneAtATime((event) => this.press(/** @type {MouseEvent} */ (event))),
      );
    }
    for (const form of box.querySelectorAll("form")) {
      form.addEventListener(
        "submit",
        oneAtATime(() => this.enter(form)),
      );
    }
  }

  /**
   * Pause and Resume have a place each, so that a second tap cannot undo the first. They are not
   * disabled outright, which would take the focus away.
   * @param {Machine} machine
   */
  show(machine) {
    this.box.hidden = machine.condition === "removed";
    this.choice.show(machine);
    find('[data-command="pause"]', this.box).ariaDisabled = String(machine.is_paused);
    find('[data-command="resume"]', this.box).ariaDisabled = String(!machine.is_paused);
  }

  /** A double tap on a question's button ends on whatever lay under it. @param {MouseEvent} event */
  async press({ target, detail: taps }) {
    if (!(target instanceof HTMLButtonElement) || taps > 1 || target.ariaDisabled === "true")
      return;
    const { command = "", entry, words } = target.dataset;
    await this.give({ command, entry }, words);
    if (!QUESTIONS[command]) await new Promise((rested) => setTimeout(rested, RESTS_MS));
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
    if (isForATool && !body.tool) {
      this.say("alarm", "Choose the tool first.");
      return false;
    }
    const question = QUESTIONS[command]?.(words ?? body.tool);
    if (question && !(await isWanted(question))) return false;
    const isDone = await this.send(body);
    if (isDone && isForATool) this.choice.isChosen = false;
    return isDone;
  }

  /** @type {(body: Body) => Promise<boolean>} */
  async send(body) {
    const key = JSON.stringify(body);
    const id = this.unansweredIds.get(key) ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.unansweredIds.delete(key);
    this.say("plain", "Sending…", false);
    try {
      this.say("good", (await write(`${this.address}/command`, { ...body, id })).words || "Done.");
      this.onDone();
      return true;
    } catch (error) {
      this.say("alarm", wordsOf(error));
      if (error instanceof Refusal && !(error.status >= 400 && error.status < 500)) {
        this.unansweredIds.set(key, id);
        setTimeout(() => this.unansweredIds.delete(key), RETRIED_WITHIN_MS);
      }
      const isInDoubt = error instanceof Refusal && error.status === UNCONFIRMED;
      if (!(isInDoubt && body.command === "measure" && !body.confirmed)) return false;
      const question = `Tool ${body.tool}: ${wordsOf(error)} Take it all the same?`;
      return (await isWanted(question)) && this.send({ ...body, confirmed: true });
    }
  }

  /** @type {(look: string, words: string, passes?: boolean) => void} */
  say(look, words, passes = true) {
    update(find("#outcome"), el("span", { class: `notice ${look}` }, words));
    clearTimeout(this.timer);
    if (passes) this.timer = setTimeout(() => update(find("#outcome")), OUTCOME_STAYS_MS);
  }
}
