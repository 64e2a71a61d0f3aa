// The form for stock, material and tools. It says where each value that it offers came from.
// It holds what the program tells, over that the job file, and over that what was typed.

/** @import { Job, Kept, Optimised, Prefill } from "./workbench.js" */
import { el, find } from "../../static/dom.js";
import { field, say } from "./asking.js";
import { Mounted } from "./mounted.js";
import { Sketches } from "./sketches.js";
import { stocksOf } from "./stocks.js";

const SIZES = { box: 6, bar: 4 };
const TICKS = ["keep_speed", "keep_moves", "keep_to_handbook", "allow_more_force", "learned"];
const RATES = ["machine_rate_per_h", "edge_price", "tool_change_min", "tool_change_s"];
const OF_SET_UPS = ["turn_over", "shift", "set_ups"];
const SOURCES = {
  file: "The program itself states this stock. Check it against the blank.",
  proposal:
    "No stock can be read from the program, so this is a cautious proposal: material wherever " +
    "a tool feeds. Enter the true stock to gain more.",
  none: "The program states no stock, and no tool is known by which to propose one. Enter it.",
  own:
    "Give the blank in the program's work coordinates. Moves beside it keep their feed, as a " +
    "clamp or another part may stand there.",
};

export class Setup {
  form = find("#setup");
  mounted = new Mounted();
  sketches = new Sketches();
  tolerance = field(this.form, "stock_tolerance_mm");
  /** @type {Prefill | null} */
  prefill = null;
  /** @type {Kept["model"]} */
  model = null;
  /** Whether it was typed, or came from a job file. */
  isMaterialOwn = false;
  /** What a job file says of set-ups. The form has no fields for it. @type {[string, unknown][]} */
  setUps = [];

  constructor() {
    this.form.addEventListener("input", ({ target, isTrusted }) => {
      if (!(target instanceof HTMLInputElement)) return;
      const shape = target.name === "shape" ? target.value : /^(box|bar)\d/.exec(target.name)?.[1];
      if (shape) this.state(shape, isTrusted && (target.name === "shape" || shape !== this.shape));
      else if (target.name === "same_part") this.sketch();
      else if (target.name === "material") this.takeMaterial(target.value, "");
    });
  }

  get shape() {
    return /** @type {HTMLInputElement} */ (find("[name=shape]:checked")).value;
  }

  /** Returns words on what the form cannot take. @type {(prefill: Prefill, kept: Kept) => string[]} */
  fill(prefill, { name, machine, job, model }) {
    const { moves, unit, is_lathe, stock, material, cautions, spindle, rates } = prefill;
    [this.prefill, this.model, this.setUps] = [prefill, model, []];
    this.ask([]);
    for (const input of this.form.querySelectorAll("input:not([type=radio], [type=file])")) {
      Object.assign(input, input.matches("[type=checkbox]") ? { checked: false } : { value: "" });
    }
    const [kind, count] = [is_lathe ? "a lathe" : "a mill", moves.toLocaleString("en")];
    find("#about").textContent = `${name} is for ${kind}, and has ${count} moves.`;
    say(find("#doubts"), "", "", cautions);
    find("#stock-units").textContent = `in ${unit === "in" ? "inches" : unit}, as the program is`;
    find("#given-stock").textContent = stock.source === "file" ? "From the file" : "Proposal";
    find("#box-choice").hidden = is_lathe;
    find("#same-part").hidden = prefill.set_ups.length < 2;
    field(this.form, "same_part").placeholder = `such as ${prefill.set_ups.slice(0, 2).join(", ")}`;
    this.sketches.show(prefill);
    this.choose("given");
    this.mounted.fill(prefill);
    // What is said of one machine's spindle does not hold for another's.
    for (const id of ["spindle", "spindle_rpm"]) {
      Object.assign(find(`#${id}`), { name: `${id} of ${machine}`, value: "" });
    }
    find("#spindle-keys").hidden = spindle === "controlled";
    find("#obeys").hidden = spindle !== null;
    for (const key of RATES) field(this.form, key).placeholder = String(rates[key] ?? "");
    [field(this.form, "material").value, this.isMaterialOwn] = [material.name ?? "", false];
    find("#material-source").textContent = [
      material.source === "machine" && "This is the machine's material.",
      material.source === "comment" && "This is from a comment, which may be the post's default.",
      !material.source && "Neither the machine nor the program names one.",
      material.comment && `The program says: ${material.comment}`,
    ]
      .filter(Boolean)
      .join(" ");
    return job ? this.takeJob(job.keys) : [];
  }

  /** @param {Job} job */
  takeJob(job) {
    const { stock, bar, material, stock_tolerance_mm, stock_alone, harmless_codes } = job;
    const { form, tolerance } = this;
    this.setUps = Object.entries(job).filter(
      ([key, value]) => OF_SET_UPS.includes(key) && Object.keys(value ?? {}).length,
    );
    field(form, "stock_alone").checked = stock_alone;
    const off = (stock_tolerance_mm ?? 0) / Number(tolerance.dataset.unitMm);
    tolerance.value = stock_tolerance_mm === null ? "" : String(+off.toPrecision(6));
    field(form, "harmless_codes").value = harmless_codes.join(" ");
    field(form, "same_part").value = job.same_part.join(", ");
    if (job.same_part.length) find("#same-part").hidden = false;
    for (const [key, value] of Object.entries(job)) {
      if (RATES.includes(key)) field(form, key).value = String(value ?? "");
    }
    const sizes = bar ?? (Array.isArray(stock) ? stock : null);
    const kind = bar ? "bar" : "box";
    for (const [place, input] of sizes ? this.sizes(kind).entries() : []) {
      input.value = String(sizes?.[place] ?? "");
    }
    this.choose(sizes ? kind : stock ? "stl" : "given");
    if (material) this.takeMaterial(material, "This is from the job file.");
    return this.mounted.take(job.tools);
  }

  /** @type {(name: string, source: string) => void} */
  takeMaterial(name, source) {
    [field(this.form, "material").value, this.isMaterialOwn] = [name, true];
    find("#material-source").textContent = source;
  }

  /**
   * Sizes that a person takes over count as typed, so that another proposal leaves them.
   * @type {(shape: string, isTakenOver: boolean) => void}
   */
  state(shape, isTakenOver) {
    this.choose(shape);
    if (!isTakenOver || (shape !== "box" && shape !== "bar")) return;
    for (const size of this.sizes(shape)) size.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /** @param {string} shape */
  choose(shape) {
    if (!this.prefill) return;
    const { stock, is_lathe } = this.prefill;
    /** @type {HTMLInputElement} */ (find(`[name=shape][value=${shape}]`)).checked = true;
    if (shape === "box") find("#box-choice").hidden = false;
    const isGiven = shape === "given";
    const shown = isGiven ? (stock.bar || is_lathe ? "bar" : "box") : shape;
    for (const kind of /** @type {const} */ (["box", "bar"])) {
      find(`#${kind}`).hidden = kind !== shown;
      this.sizes(kind).forEach((input, place) => {
        if (isGiven) input.value = String(stock[kind]?.[place] ?? "");
        input.required = kind === shape && input.name !== "bar3";
      });
    }
    find("#stl").hidden = shape !== "stl";
    const given = stock.box || stock.bar ? stock.source : "none";
    const source = isGiven ? given : "own";
    const keys = this.setUps.map(([key]) => key).join(" and ");
    find("#stock-source").textContent = [
      SOURCES[source],
      shape === "stl" && this.model && `The pictures show the box round ${this.model.name}.`,
      stock.comment && `The program says: ${stock.comment}`,
      keys && `From the job file, ${keys} will apply too.`,
    ]
      .filter(Boolean)
      .join("\n");
    find("#stock-source").className = `notice ${isGiven && source !== "file" ? "hold" : "plain"}`;
    this.sketch();
  }

  /** @param {Kept["model"]} model */
  takeModel(model) {
    this.model = model;
    this.choose(this.shape);
  }

  stocks() {
    if (!this.prefill) return [];
    const { box, bar, source } = this.prefill.stock;
    const first = {
      given: { stock: box, bar, isGuess: source === "proposal" },
      stl: { stock: this.model?.box },
    }[this.shape];
    return stocksOf(this.prefill, { ...this.wishesForStock(), ...first });
  }

  sketch() {
    this.sketches.lay(this.stocks());
  }

  /** Each question stays beside its field, until the next result. @param {Optimised["questions"]} questions */
  ask(questions) {
    for (const old of this.form.querySelectorAll(".asked")) old.remove();
    for (const question of questions) {
      const words = el("p", { class: "asked notice hold" }, question.words);
      this.controlFor(question)?.closest(".fields")?.before(words);
    }
  }

  /** @param {Optimised["questions"][number]} question */
  leadTo(question) {
    const control = this.controlFor(question);
    control?.closest("details")?.setAttribute("open", "");
    control?.scrollIntoView({ block: "center" });
    control?.focus({ preventScroll: true });
  }

  /** @param {Optimised["questions"][number]} question */
  controlFor({ name, fact }) {
    const controls = [name, fact].flatMap((key) => [
      ...document.querySelectorAll(`[data-answers="${CSS.escape(key)}"]`),
    ]);
    return /** @type {HTMLElement | undefined} */ (controls[0]);
  }

  /** @param {"box" | "bar"} kind */
  sizes(kind) {
    return Array.from({ length: SIZES[kind] }, (_, place) => field(this.form, kind + place));
  }

  wishesForStock() {
    /** @param {HTMLInputElement} input */
    const size = (input) => (input.value || input.required ? input.valueAsNumber : 0);
    /** @param {"box" | "bar"} kind */
    const typed = (kind) => (this.shape === kind ? this.sizes(kind).map(size) : null);
    const offsets = field(this.form, "same_part").value.match(/[^,;\s][^,;]*/g) ?? [];
    return {
      stock: typed("box"),
      bar: typed("bar"),
      same_part: offsets.map((name) => name.trim()),
      ...Object.fromEntries(this.setUps),
    };
  }

  /** What was only prefilled is left out, so that the box still treats it with care. */
  wishes() {
    const { form, tolerance } = this;
    /** @type {(input: HTMLInputElement, factor?: number) => number | null} */
    const number = ({ value }, factor = 1) => (value ? +(+value * factor).toPrecision(5) : null);
    const [spindle, rpm] = ["#spindle", "#spindle_rpm"].map(
      (id) => /** @type {HTMLInputElement} */ (find(id)),
    );
    return {
      ...this.wishesForStock(),
      stl: this.shape === "stl",
      stock_tolerance_mm: number(tolerance, Number(tolerance.dataset.unitMm)),
      stock_alone: field(form, "stock_alone").checked,
      harmless_codes: field(form, "harmless_codes").value.match(/[^\s,;]+/g) ?? [],
      material: (this.isMaterialOwn && field(form, "material").value.trim()) || null,
      tools: this.mounted.wishes(),
      spindle: spindle.value || null,
      spindle_rpm: number(rpm),
      ...Object.fromEntries(RATES.map((name) => [name, number(field(form, name))])),
      ...Object.fromEntries(TICKS.map((name) => [name, field(form, name).checked])),
    };
  }
}
