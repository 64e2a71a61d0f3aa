// The feed and the load of the next seconds.

/** @import { Ahead, Shown, Step } from "./documents.js" */
import { Chart } from "./chart.js";
import { keyEntry, titleOf } from "./plot.js";

const LONGEST_S = 10;
/** A step ends this much before the next begins, as a curve has one value at a time. */
const EDGE_S = 1e-6;
/** @type {import("./uplot.js").default.Axis} */
const SECONDS = {
  values: (_, ticks) => ticks.map((at) => (at ? `in ${at} s` : "now")),
  incrs: [1, 2, 5],
  space: 55,
};

export class ComingView {
  feed = new Chart(SECONDS);
  load = new Chart(SECONDS);

  /** @param {HTMLElement} box */
  constructor(box) {
    box.append(this.feed.root, this.load.root);
  }

  /** @param {Ahead} ahead */
  show({ steps, shown }) {
    drawSteps(this.feed, steps, shown.f_mm_min, [
      ["f_mm_min", "allowed-feed", "highest allowed"],
      ["programmed_f_mm_min", "programmed", "programmed"],
    ]);
    drawSteps(this.load, steps, shown.power_kw, [["power_kw", "load", "at the programmed feed"]]);
  }
}

/**
 * @param {Chart} chart
 * @param {Step[]} steps
 * @param {Shown} shown
 * @param {[name: "f_mm_min" | "programmed_f_mm_min" | "power_kw", look: string, words: string][]} curves
 */
function drawSteps(chart, steps, shown, curves) {
  const xs = steps.flatMap((step) => [step.from_s, Math.max(step.until_s - EDGE_S, step.from_s)]);
  chart.show({
    label: `${titleOf(shown)}, to come`,
    shown,
    height: 160,
    xEnds: [0, LONGEST_S],
    yEnds: [0],
    curves: curves.map(([name, look]) => {
      return { look, xs, values: steps.flatMap((step) => [step[name], step[name]]) };
    }),
    shapes: (shapes) => {
      shapes.band("uncovered", Math.min(xs.at(-1) ?? 0, LONGEST_S), LONGEST_S);
      if (!steps.length) shapes.label("nothing is foreseen just now", [LONGEST_S / 2]);
    },
    key: curves.map(([, look, words]) => keyEntry("line", look, words)),
  });
}
