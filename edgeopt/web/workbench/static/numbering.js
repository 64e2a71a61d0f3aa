// Each machine's numbers for its tools. Rows that are not saved outlast all but an undo.

/** @import { Shelf } from "./tool_list.js" */
import { write } from "../../static/api.js";
import { el, find, update } from "../../static/dom.js";
import { Draft, FormDraft, oneAtATime } from "../../static/forms.js";
import { API, field, say, writing } from "./asking.js";

const FEW_TOOLS = 50;

/** @typedef {[number: string, tool: string]} Pair */

/** @type {(pairs: Pair[], others: Pair[]) => Pair[]} */
function without(pairs, others) {
  const gone = new Set(others.map((pair) => JSON.stringify(pair)));
  return pairs.filter((pair) => !gone.has(JSON.stringify(pair)));
}

export class Numbering {
  form = find("#numbering");
  rows = find("#numbers");
  machine = field(this.form, "machine");
  chosen = new FormDraft(this.form, "numbering");
  /** The file's pairs, from which the rows began. @type {Pair[]} */
  base = [];

  /** @param {Shelf} shelf */
  constructor(shelf) {
    this.shelf = shelf;
    const numbered = find("#numbered");
    this.rows.oninput = () => this.keep();
    this.machine.onchange = () => {
      say(numbered);
      this.show();
    };
    find("#add-number").onclick = () => {
      const row = this.row(["", ""]);
      this.rows.append(row);
      find("input", row).focus();
    };
    find("#undo-numbers").onclick = () => {
      say(numbered);
      this.draft().forget();
      this.show();
      find("#add-number").focus();
    };
    this.form.onsubmit = writing(numbered, () => {
      const [machine, numbers, draft] = [this.machine.value, this.typed(), this.draft()];
      const saving = write(
        `${API}/numbers`,
        { version: shelf.list.version, machine, numbers },
        "PUT",
      );
      return shelf.finish(saving, `Saved the numbers of ${machine}.`, numbered, () =>
        draft.keep({ base: numbers, typed: draft.read()?.typed ?? numbers }),
      );
    });
  }

  draft() {
    return new Draft(`numbers ${this.machine.value}`);
  }

  /** What has changed in the file since, such as by an import, joins what was typed. */
  show() {
    const { machines } = this.shelf.list;
    update(this.machine, ...machines.map(({ name }) => el("option", { value: name }, name)));
    this.chosen.restore();
    const now = machines.find(({ name }) => name === this.machine.value)?.numbers ?? [];
    const { base, typed } = this.draft().read() ?? { base: now, typed: now };
    const kept = without(typed, without(base, now));
    const pairs = [...kept, ...without(without(now, base), kept)];
    this.base = now;
    this.rows.replaceChildren(...pairs.map((pair) => this.row(pair)));
    this.keep();
  }

  keep() {
    const [base, typed] = [this.base, this.typed()];
    const isSaved = typed.length === base.length && !without(base, typed).length;
    if (isSaved) this.draft().forget();
    else this.draft().keep({ base, typed });
    find("#unsaved").hidden = find("#undo-numbers").hidden = isSaved;
  }

  /** @returns {Pair[]} */
  typed() {
    return [...this.rows.children].map((row) => [
      row.querySelector("input")?.value ?? "",
      row.querySelector("select")?.value ?? "",
    ]);
  }

  /** @param {Pair} pair */
  row([number, tool]) {
    const { tools, recipes } = this.shelf.list;
    const choice = el("select", {
      "aria-label": number ? `Tool of T${number}` : "Tool of the new number",
      required: true,
    });
    /** @param {string[]} names */
    const offer = (names) => {
      const all = [...new Set([...names, tool])].filter(Boolean);
      choice.replaceChildren(...all.map((name) => el("option", { value: name }, name)));
      choice.value = tool;
    };
    const offerAll = () => {
      choice.onfocus = choice.onpointerdown = null;
      offer([...tools.map(({ name }) => name), ...recipes]);
    };
    // A large library in each row of a large magazine would stall the page for seconds.
    choice.onfocus = choice.onpointerdown = offerAll;
    if (tools.length > FEW_TOOLS) offer([]);
    else offerAll();
    const label = `Take off ${number ? `T${number}` : "the new number"}`;
    const off = el("button", { type: "button", class: "quiet", "aria-label": label }, "✕");
    const input = el("input", { value: number, "aria-label": "T number", required: true });
    const row = el("div", {}, "T", input, choice, off);
    off.onclick = oneAtATime(async () => {
      row.remove();
      this.keep();
      find("#add-number").focus();
    });
    return row;
  }
}
