// The dialog in which one tool is added, edited or removed.

/** @import { Field, Saved, Tool, ToolList } from "./workbench.js" */
import { Refusal, write } from "../../static/api.js";
import { el, find, isWanted } from "../../static/dom.js";
import { API, field, reporting, say } from "./asking.js";

const STILL_IN_USE = 428;
const dialog = /** @type {HTMLDialogElement} */ (find("#editor"));
const [form, refused] = [find("form", dialog), find("#refused")];
/** @type {Tool} */
const NEW = { name: "", values: { type: "flat" }, assumed: {}, other_keys: [], mistake: null };

/**
 * @param {ToolList} list
 * @param {Tool | null} given null for a new one
 * @param {(saving: Promise<Saved>, words: string) => Promise<void>} finish
 */
export function edit({ fields, version }, given, finish) {
  const tool = given ?? NEW;
  const naming = el("input", { name: "name", required: true, autocapitalize: "none" });
  find("#editor-title").textContent = given ? tool.name : "A new tool";
  find("#keys").replaceChildren(
    given ? "" : el("label", {}, "Name", naming),
    ...fields.map((each) => entry(each, tool)),
  );
  const others = tool.other_keys.join(", ");
  find("#kept").textContent = `What you leave empty is assumed. ${
    others && `These stay as the file has them: ${others}.`
  }`;
  find("#remove").hidden = !given;
  say(refused, "alarm", tool.mistake ?? "");

  const type = field(form, "type");
  type.onchange = () => {
    for (const { key, types } of fields) {
      const input = field(form, key);
      const isUsed = types.includes(type.value) || input.value || key in tool.assumed;
      input.parentElement?.toggleAttribute("hidden", !isUsed);
    }
  };
  type.dispatchEvent(new Event("change"));

  /** @type {(method: string, more: object, verb: string) => Promise<void>} */
  async function save(method, more, verb) {
    const name = given ? tool.name : naming.value.trim();
    const saving = write(`${API}/tools`, { version, name, ...more }, method);
    // After another's change, what this dialog shows is out of date.
    await saving.catch((error) =>
      error.status === 409 ? dialog.close() : point(fields, error.message),
    );
    await finish(saving, `${verb} ${name}.`);
    dialog.close();
  }

  form.onsubmit = reporting(refused, () => {
    const typed = fields.map(({ key }) => [key, field(form, key).value.trim()]);
    const changed = typed.filter(([key, text]) => text !== (given?.values[key] ?? ""));
    return save(given ? "PATCH" : "POST", { keys: Object.fromEntries(changed) }, "Saved");
  });
  find("#remove").onclick = reporting(refused, async () => {
    if (!(await isWanted(`Remove ${tool.name}?`, "Remove"))) return;
    try {
      await save("DELETE", {}, "Removed");
    } catch (error) {
      if (!(error instanceof Refusal) || error.status !== STILL_IN_USE) throw error;
      const isSure = await isWanted(error.message, "Remove anyway");
      if (isSure) await save("DELETE", { anyway: true }, "Removed");
    }
  });
  find("#cancel").onclick = () => dialog.close();
  dialog.showModal();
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

/** Marks the fields that a refusal names. @type {(fields: Field[], words: string) => void} */
function point(fields, words) {
  const named = new Set(words.split(/\W+/));
  for (const { key } of [...fields].reverse()) {
    const input = field(form, key);
    input.ariaInvalid = named.has(key) ? "true" : null;
    if (named.has(key)) input.focus();
  }
}
