// The form's choice of each tool: one of the shop's or one in words, and what it is made of.

/** @import { ToolList } from "./tool_list.js" */
/** @import { Job, Prefill } from "./workbench.js" */
import { read } from "../../static/api.js";
import { el, find } from "../../static/dom.js";
import { API, field } from "./asking.js";

const DESCRIBED = /\s/;
const SUBSTRATE = /(?:^|\s)(carbide|hss)$/i;

/** @param {string} number */
const plain = (number) => number.replace(/^T?0*(?=\d+$)/i, "");

export class Mounted {
  box = find("#mounted");
  /** @type {string[]} */
  numbers = [];

  constructor() {
    // A tool is picked or described, so the one that came last counts.
    this.box.addEventListener("input", ({ target }) => {
      const { name, value } = /** @type {HTMLInputElement} */ (target);
      for (const { choice, words } of this.numbers.map((number) => this.controls(number))) {
        if (name === choice.name) words.value = "";
        if (name === words.name && value) choice.value = "";
      }
    });
    // If the box does not answer, the lists stay as they are until the next time.
    addEventListener("focus", () => this.addNewTools().catch(() => {}));
  }

  /** They may have been imported in another tab. */
  async addNewTools() {
    /** @type {ToolList} */
    const { tools, recipes } = await read(`${API}/tools`);
    const { content } = /** @type {HTMLTemplateElement} */ (find("#names"));
    const lists = [content, ...this.numbers.map((number) => this.controls(number).choice)];
    for (const value of [...tools.map(({ name }) => name), ...recipes]) {
      if (content.querySelector(`[value="${CSS.escape(value)}"]`)) continue;
      for (const list of lists) list.append(el("option", { value }, value));
    }
  }

  /** @param {string} number */
  controls(number) {
    const [choice, words, substrate] = ["tool", "words", "substrate"].map((part) =>
      field(this.box, `${part} ${number}`),
    );
    return { choice, words, substrate };
  }

  /** @param {Prefill} prefill */
  fill({ tools, is_lathe, unit }) {
    const mill = unit === "in" ? "1/4 flat 2 flutes" : "6mm flat 2 flutes";
    const insert = unit === "in" ? "turning r0.031in" : "turning r0.8mm";
    this.numbers = tools.map(({ number }) => number || "1");
    this.box.replaceChildren(...tools.map((tool) => rowOf(tool, is_lathe ? insert : mill)));
  }

  /** Returns words on what the form cannot take. @param {Job["tools"]} tools */
  take(tools) {
    return Object.entries(tools).flatMap(([called, stated]) => {
      const number = this.numbers.find((each) => plain(each) === plain(called));
      if (!number) return [];
      const { choice, words, substrate } = this.controls(number);
      if (typeof stated !== "string") {
        const keys = { value: JSON.stringify(stated), "data-is-table": true };
        choice.append(el("option", keys, `From the job file: ${keys.value}`));
        choice.value = keys.value;
        return [];
      }
      choice.value = stated;
      if (choice.value) return [];
      const name = stated.replace(SUBSTRATE, "");
      substrate.value = stated.match(SUBSTRATE)?.[1].toLowerCase() ?? "";
      choice.value = name;
      if (choice.value) return [];
      choice.value = "";
      if (DESCRIBED.test(stated)) words.value = name;
      if (words.value || !name) return [];
      return [`T${plain(called)} is to be "${stated}", but there is no such tool. Pick one.`];
    });
  }

  /** @returns {Job["tools"]} */
  wishes() {
    const stated = this.numbers.map((number) => {
      const { choice, words, substrate } = this.controls(number);
      if (choice.querySelector(":checked[data-is-table]")) {
        const more = substrate.value ? { substrate: substrate.value } : {};
        return [number, { ...JSON.parse(choice.value), ...more }];
      }
      return [number, `${choice.value || words.value.trim()} ${substrate.value}`.trim()];
    });
    return Object.fromEntries(stated.filter(([, tool]) => tool));
  }
}

/** @type {(tool: Prefill["tools"][number], example: string) => HTMLElement} */
function rowOf({ number, comment, source, words }, example) {
  const names = /** @type {HTMLTemplateElement} */ (find("#names")).content.cloneNode(true);
  const [key, called] = [number || "1", number ? `T${number}` : "The tool"];
  const substrates = Object.entries({ "": "As known", carbide: "Carbide", hss: "HSS" });
  return el(
    "div",
    { class: "fields tool", role: "group", "aria-label": called, "data-source": source },
    el(
      "label",
      {},
      el("span", {}, el("b", {}, called), " ", comment && el("code", {}, comment)),
      el(
        "select",
        { name: `tool ${key}`, "data-answers": `tool ${number}`.trim() },
        el("option", { value: "" }, words),
        names,
      ),
    ),
    el(
      "label",
      {},
      "Or in words",
      el("input", { name: `words ${key}`, placeholder: example, autocapitalize: "none" }),
    ),
    el(
      "label",
      {},
      "Made of",
      el(
        "select",
        { name: `substrate ${key}`, "data-answers": `substrate ${number}`.trim() },
        ...substrates.map(([value, label]) => el("option", { value }, label)),
      ),
    ),
  );
}
