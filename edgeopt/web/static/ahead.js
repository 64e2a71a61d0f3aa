// The tool on its path, and the feed and the load of the next seconds.

/** @import { Ahead, Pair, Shown, Step } from "./documents.js" */
import { read } from "./api.js";
import { el, find, update } from "./dom.js";
import { axisOf, endsOf, keyEntry, Plot, runsOf, titleOf } from "./plot.js";
import { ToolpathView } from "./toolpath.js";

const SECONDS = { label: "", unit: "s", factor: 1 };
const LONGEST_S = 10;

export class AheadView {
  /** @type {string | null} */
  version = null;

  /** @param {string} address of the machine, in the API */
  constructor(address) {
    this.address = address;
    this.toolpath = new ToolpathView(find("#toolpath"));
  }

  /** @param {Ahead | null} ahead */
  show(ahead) {
    find("#ahead-card").hidden = !ahead;
    find("#path-card").hidden = !ahead?.toolpath;
    if (!ahead) return;
    const { program, place, steps, shown } = ahead;
    const doubt = place?.is_certain ? "" : " or a later run of it";
    const where = place
      ? `line ${place.line}${doubt}, ${Math.round(place.done_percent)} % done`
      : "";
    update(find("#place"), `${program}, ${where || "at an unknown place"}`);
    update(find("#ahead-note"), ahead.source === "taught" ? `as taught for ${program}` : "");
    if (ahead.toolpath && ahead.toolpath !== this.version) this.load(ahead.toolpath);
    this.toolpath.mark(place);
    update(
      find("#ahead"),
      ...drawSteps(steps, shown.f_mm_min, [
        ["programmed_f_mm_min", "programmed", "programmed"],
        ["f_mm_min", "allowed-feed", "highest allowed"],
      ]),
      ...drawSteps(steps, shown.power_kw, [["power_kw", "load", "at the programmed feed"]]),
    );
  }

  /** @param {string} version */
  async load(version) {
    this.version = version;
    this.toolpath.show({ x_mm: [], y_mm: [], z_mm: [], kind: [], piece: [] });
    const path = await read(`${this.address}/toolpath`).catch(() => null);
    if (version !== this.version) return;
    this.version = path?.version ?? null;
    if (!path) return;
    this.toolpath.show(path, path.is_lathe);
    const column = path.is_lathe ? "ap_mm" : "ae_mm";
    const shown = path.shown[column];
    this.toolpath.colourBy(column, { label: titleOf(shown), factor: shown.factor, low: 0 });
  }
}

/**
 * @param {Step[]} steps
 * @param {Shown} shown
 * @param {[name: keyof Step, look: string, words: string][]} curves
 */
function drawSteps(steps, shown, curves) {
  const width = find("#ahead").clientWidth;
  const values = curves.flatMap(([name]) => steps.map((step) => step[name]));
  const time = axisOf([0, LONGEST_S], SECONDS, width / 80);
  time.ticks = time.ticks.map(([at]) => [at, at ? `in ${at} s` : "now"]);
  /** @type {Pair} */
  const ends = [0, endsOf([0, ...values])[1]];
  const title = titleOf(shown);
  const axis = steps.length ? axisOf(ends, shown, 4) : { ends, ticks: [] };
  const plot = new Plot(`${title}, to come`, [width, 160], time, axis);
  const seconds = steps.flatMap((step) => [step.from_s, step.until_s]);
  plot.bands("uncovered", [[seconds.at(-1) ?? 0, LONGEST_S]]);
  if (!steps.length) plot.label("nothing is foreseen just now", [LONGEST_S / 2, ends[1] / 2]);
  for (const [name, look] of curves) {
    const stairs = steps.flatMap((step) => [step[name], step[name]]);
    plot.path(look, runsOf(seconds, stairs));
  }
  const key = el(
    "ul",
    { class: "key" },
    ...curves.map(([, ...entry]) => keyEntry("line", ...entry)),
  );
  return [el("div", { class: "heading" }, el("h3", {}, title), key), plot.root];
}
