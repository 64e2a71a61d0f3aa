// The dialog in which one tool is added, edited or removed. Only Save and Cancel end its draft.

/** @import { Field, Shelf, Tool } from "./tool_list.js" */
import { Refusal, write } from "../../static/api.js";
import { el, find, isWanted } from "../../static/dom.js";
import { Draft, FormDraft } from "../../static/forms.js";
import { API, field, say, writing } from "./asking.js";

const IN_DOUBT = 428;
/** @type {Tool} */
const NEW = { name: "", values: { type: "flat" }, assumed: {}, other_keys: [], mistake: null };

export class Editor {
  dialog = /** @type {HTMLDialogElement} */ (find("#editor"));
  refused = find("#refused");
  /** The name of the tool that is open, which is empty for a new one. */
  opened = new Draft("editor");
  tool = NEW;
  /** @type {Field[]} */
  fields = [];
  draft = new FormDraft(el("div"), "");

  /** @param {Shelf} shelf */
  constructor(shelf) {
    this.shelf = shelf;
    find("form", this.dialog).onsubmit = writing(this.refused, () => this.save());
    find("#remove").onclick = writing(this.refused, async () => {
      const question = `Remove ${this.tool.name}?`;
      if (await isWanted(question, "Remove")) await this.send("DELETE", {}, "Removed", "Remove");
    });
    find("#cancel").onclick = () => this.end();
    this.dialog.onclose = () => this.dialog.open || this.opened.forget();
    this.dialog.oncancel = () => !this.draft.form.inert; // it stays open during a save
  }

  /** Opens it again after a reload, and keeps up with another's change to the same tool. */
  show() {
    const name = this.opened.read();
    if (name === null || this.draft.form.inert) return;
    const tool = this.toolNamed(name);
    if (!this.dialog.open || JSON.stringify(tool) !== JSON.stringify(this.tool)) this.open(name);
  }

  /** @param {string} name */
  toolNamed(name) {
    return name ? this.shelf.list.tools.find((each) => each.name === name) : NEW;
  }

  /** @param {string} name empty for a new tool */
  open(name) {
    const tool = this.toolNamed(name);
    if (!tool) {
      if (this.dialog.open) say(this.refused, "alarm", `${name} has been removed meanwhile.`);
      return;
    }
    [this.tool, this.fields] = [tool, this.shelf.list.fields];
    const naming = el("input", { name: "name", required: true, autocapitalize: "none" });
    const keys = el("div", { class: "fields" }, !name && el("label", {}, "Name", naming));
    keys.append(...this.fields.map((each) => entry(each, tool)));
    find("#keys").replaceChildren(keys);
    find("#editor-title").textContent = name || "A new tool";
    const others = tool.other_keys.join(", ");
    find("#kept").textContent = `What you leave empty is assumed. ${
      others && `These stay as the file has them: ${others}.`
    }`;
    find("#remove").hidden = !name;
    this.draft = new FormDraft(keys, `tool ${name}`);
    const unsaved = this.draft.restore() ? ["What you typed is still here, and is not saved."] : [];
    say(this.refused, "alarm", tool.mistake ?? "", unsaved);
    field(keys, "type").onchange = () => this.hideUnused();
    this.hideUnused();
    this.opened.keep(name);
    if (!this.dialog.open) this.dialog.showModal();
  }

  hideUnused() {
    const type = field(this.dialog, "type").value;
    for (const { key, types } of this.fields) {
      const input = field(this.dialog, key);
      const isUsed = types.includes(type) || input.value || key in this.tool.assumed;
      input.parentElement?.toggleAttribute("hidden", !isUsed);
    }
  }

  end() {
    this.draft.forget();
    this.opened.forget();
    this.dialog.close();
  }

  save() {
    const before = this.tool.name ? this.tool.values : {};
    const typed = this.fields.map(({ key }) => [key, field(this.dialog, key).value.trim()]);
    const keys = Object.fromEntries(typed.filter(([key, text]) => text !== (before[key] ?? "")));
    return this.send(this.tool.name ? "PATCH" : "POST", { keys }, "Saved", "Save");
  }

  /** @type {(method: string, more: object, did: string, verb: string) => Promise<void>} */
  async send(method, more, did, verb) {
    const name = this.tool.name || field(this.dialog, "name").value.trim();
    const asked = { version: this.shelf.list.version, name, ...more };
    try {
      const saving = this.whileStill(write(`${API}/tools`, asked, method));
      await this.shelf.finish(saving, `${did} ${name}.`, find("#said"), () => this.end());
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.point(error.message);
      if (error.status !== IN_DOUBT) throw error;
      if (!(await isWanted(error.message, `${verb} anyway`))) return;
      await this.send(method, { ...more, anyway: true }, did, verb);
    }
  }

  /**
   * What is typed during a save would go when the dialog closes.
   * @template T
   * @param {Promise<T>} saving
   */
  async whileStill(saving) {
    const [still, focused] = [[this.draft.form, find("#cancel")], document.activeElement];
    for (const each of still) each.inert = true;
    try {
      return await saving;
    } finally {
      for (const each of still) each.inert = false;
      if (focused instanceof HTMLElement) focused.focus();
    }
  }

  /** Marks the fields that a refusal names, and goes to the first. @param {string} words */
  point(words) {
    const plain = words.replace(/"[^"]*"/g, "").toLowerCase();
    let first = plain.length;
    for (const { key, label } of this.fields) {
      const input = field(this.dialog, key);
      const place = plain.search(new RegExp(`\\b${label.toLowerCase().replace("usual ", "")}\\b`));
      input.ariaInvalid = place < 0 ? null : "true";
      if (place < 0 || place >= first) continue;
      first = place;
      input.focus();
    }
  }
}

/** @type {(field: Field, tool: Tool) => HTMLElement} */
function entry({ key, label, unit, choices }, { values, assumed }) {
  const hint = key in assumed ? `${assumed[key]}, assumed` : "";
  const options = choices.map((each) => el("option", {}, each));
  const input = choices.length
    ? el("select", { name: key }, key !== "type" && el("option", { value: "" }, hint), ...options)
    : el("input", { name: key, placeholder: hint, required: key.startsWith("diameter_") });
  input.value = values[key] ?? "";
  const words = unit ? `${label}, ${unit}` : label;
  return el("label", { class: key === "description" && "wide" }, words, input);
}
