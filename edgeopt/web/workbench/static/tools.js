// The list of tools. The forms that change it keep up with the file, whoever wrote that.

/** @import { Shelf, Tool } from "./tool_list.js" */
import { read, wordsOf } from "../../static/api.js";
import { el, find, update } from "../../static/dom.js";
import { FormDraft } from "../../static/forms.js";
import { API, reporting, say } from "./asking.js";
import { Editor } from "./editor.js";
import { Importing } from "./importing.js";
import { Numbering } from "./numbering.js";

const COLUMNS = /^(type|teeth|substrate|(diameter|flute_length|stickout)_\w+)$/;
const [MOST_PLACES, CHANGED_MEANWHILE] = [3, 409];
const search = /** @type {HTMLInputElement} */ (find("#search"));
/** @type {Shelf} */
const shelf = {
  list: { version: "", read_only: null, fields: [], tools: [], recipes: [], machines: [] },
  finish,
};
const editor = new Editor(shelf);
const forms = [editor, new Numbering(shelf), new Importing(shelf)];
let loads = 0;

async function load(isAfterSave = false) {
  const turn = ++loads;
  const list = await read(`${API}/tools`);
  if (turn !== loads || (list.version === shelf.list.version && !isAfterSave)) return;
  shelf.list = list;
  showTools();
  for (const form of forms) form.show();
}

/** @type {Shelf["finish"]} */
async function finish(saving, words, box, onSaved) {
  const { backup, cautions } = await saving.catch(async (error) => {
    if (error.status === CHANGED_MEANWHILE) await load();
    throw error;
  });
  onSaved();
  const kept = `The service is taking it up. The old file is kept as ${backup}.`;
  const done = `${words} ${backup ? kept : "The file had it so already."}`;
  await load(true).catch((error) => cautions.unshift(`${wordsOf(error)} Reload this page.`));
  say(box, "good", done, cautions);
}

function showTools() {
  const { list } = shelf;
  const columns = list.fields.filter(({ key }) => COLUMNS.test(key));
  /** @type {Map<string, string[]>} */
  const places = new Map(list.tools.map(({ name }) => [name, []]));
  for (const { name, numbers } of list.machines) {
    for (const [number, tool] of numbers) places.get(tool)?.push(`${name} T${number}`);
  }
  /** @param {Tool} tool */
  function row({ name, values, assumed, mistake }) {
    const used = places.get(name) ?? [];
    const more = used.length > MOST_PLACES ? ` and ${used.length - MOST_PLACES} more` : "";
    const about = [values.description, used.slice(0, MOST_PLACES).join(", ") + more, mistake];
    const cells = columns.map(({ key }) =>
      el(
        "td",
        {},
        key in assumed ? el("i", { class: "assumed" }, `${assumed[key]}*`) : values[key],
      ),
    );
    const opening = { class: "quiet", value: name, "aria-label": `Edit ${name}` };
    return el(
      "tr",
      {},
      el("td", { class: "text" }, el("b", {}, name), ...about.map((each) => el("small", {}, each))),
      ...cells,
      el("td", {}, el("button", opening, list.read_only ? "See" : "Edit")),
    );
  }
  const words = search.value.toLowerCase().split(/\s+/);
  const shown = list.tools.filter(({ name, values }) => {
    const text = [name, ...Object.values(values), ...(places.get(name) ?? [])].join(" ");
    return words.every((word) => text.toLowerCase().includes(word));
  });
  const titles = columns.map(({ label, unit }) =>
    el("th", { class: "words" }, unit ? `${label}, ${unit}` : label),
  );
  const none = list.tools.length ? "No tool fits." : "There are none yet. Add or import some.";
  update(
    find("#tools"),
    el("thead", {}, el("tr", {}, el("th", { class: "text" }, "Tool"), ...titles, el("th"))),
    el("tbody", {}, ...shown.map(row)),
    !shown.length && el("tfoot", {}, el("tr", {}, el("td", { class: "text", colspan: 8 }, none))),
  );
}

find("#tools").onclick = ({ target }) => {
  if (target instanceof HTMLButtonElement) editor.open(target.value);
};
find("#add").onclick = () => shelf.list.version && editor.open("");
new FormDraft(find("#finding"), "search").restore();
search.oninput = showTools;
// Another tab may have saved meanwhile. If this reading fails, a save finds that out.
addEventListener("focus", () => load().catch(() => {}));
reporting(find("#said"), load)();
