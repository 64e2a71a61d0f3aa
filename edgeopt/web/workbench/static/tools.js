// The list of tools, and each machine's numbers for them.

/** @import { Saved, Tool, ToolList } from "./workbench.js" */
import { read, write } from "../../static/api.js";
import { el, find, update } from "../../static/dom.js";
import { API, field, reporting, say } from "./asking.js";
import { edit } from "./editor.js";
import { offerImport } from "./importing.js";

const COLUMNS = /^(type|teeth|substrate|(diameter|flute_length|stickout)_\w+)$/;
const MOST_PLACES = 3;
const [said, numbering, numbered] = [find("#said"), find("#numbering"), find("#numbered")];
const search = /** @type {HTMLInputElement} */ (find("#search"));
const machine = field(numbering, "machine");
/** @type {ToolList} */
let list = { version: "", read_only: null, fields: [], tools: [], recipes: [], machines: [] };

async function load() {
  list = await read(`${API}/tools`);
  update(machine, ...list.machines.map(({ name }) => el("option", { value: name }, name)));
  showTools();
  showNumbers();
}

/** @type {(saving: Promise<Saved>, words: string, box?: HTMLElement) => Promise<void>} */
async function finish(saving, words, box = said) {
  const { backup, cautions } = await saving.catch(async (error) => {
    if (error.status === 409) await load().then(() => say(box, "alarm", error.message));
    throw error;
  });
  await load();
  const done = `${words} The service is taking it up. The old file is kept as ${backup}.`;
  say(box, backup ? "good" : "plain", backup ? done : "Nothing was changed.", cautions);
}

function showTools() {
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

function showNumbers() {
  const numbers = list.machines.find(({ name }) => name === machine.value)?.numbers ?? [];
  find("#numbers").replaceChildren(...numbers.map(numberRow));
}

/** @param {[string, string]} pair */
function numberRow([number, tool]) {
  const names = [...list.tools.map(({ name }) => name), ...list.recipes];
  const choice = el(
    "select",
    { "aria-label": number ? `Tool of T${number}` : "Tool of the new number", required: true },
    ...names.map((name) => el("option", { value: name }, name)),
  );
  choice.value = tool;
  const label = `Take off ${number ? `T${number}` : "the new number"}`;
  const off = el("button", { type: "button", class: "quiet", "aria-label": label }, "✕");
  const input = el("input", { value: number, "aria-label": "T number", required: true });
  const row = el("div", {}, "T", input, choice, off);
  off.onclick = () => {
    row.remove();
    find("#add-number").focus();
  };
  return row;
}

find("#tools").onclick = ({ target }) => {
  const name = target instanceof HTMLButtonElement && target.value;
  const tool = list.tools.find((each) => each.name === name);
  if (tool) edit(list, tool, finish);
};
find("#add").onclick = () => edit(list, null, finish);
search.oninput = showTools;
machine.onchange = () => {
  say(numbered);
  showNumbers();
};
find("#add-number").onclick = () => {
  const row = numberRow(["", ""]);
  find("#numbers").append(row);
  find("input", row).focus();
};
numbering.onsubmit = reporting(numbered, () => {
  const numbers = [...find("#numbers").children].map((row) =>
    [...row.querySelectorAll("input"), ...row.querySelectorAll("select")].map(({ value }) => value),
  );
  const asked = { version: list.version, machine: machine.value, numbers };
  const saving = write(`${API}/numbers`, asked, "PUT");
  return finish(saving, `Saved the numbers of ${machine.value}.`, numbered);
});
offerImport(finish, () => !list.read_only);
reporting(said, load)();
