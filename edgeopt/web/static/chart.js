// One uPlot chart with its title and key. Values come in metric, and are drawn in the shop's units.

/** @import { Maybe, Pair, Shown } from "./documents.js" */
import { el, svg, update } from "./dom.js";
import { figure, titleOf } from "./plot.js";
import { Shapes } from "./shapes.js";
import uPlot from "./uplot.js";

/**
 * @typedef {object} Curve
 * @property {string} look a class in curves.css. Its band has the class `LOOK-band`
 * @property {number[]} xs rising
 * @property {Maybe[]} values null leaves a gap
 * @property {[Maybe[], Maybe[]] | null} [band] its lower and its upper side
 * @property {number} [fillTo] for a look that has a fill
 *
 * @typedef {object} Picture
 * @property {string} label for a screen reader
 * @property {string} [title] otherwise that of `shown`
 * @property {Shown} shown what the y axis is
 * @property {number} height
 * @property {Pair} xEnds
 * @property {[low: number, high?: number]} [yEnds] otherwise what the curves need
 * @property {Curve[]} curves the first lies on top
 * @property {(shapes: Shapes) => void} [shapes]
 * @property {Element[]} key
 */

const FONT = '14px system-ui, "Segoe UI", Roboto, Arial, sans-serif';
const AXIS = { font: FONT, labelFont: FONT, stroke: "#5b6875", gap: 2, labelSize: 22 };
const RULES = { grid: { stroke: "#e9edf0", width: 1 }, ticks: { width: 1, size: 5 } };
/** Other curves' times do not cut a gap short. */
const EXPAND_GAPS = 2;

export class Chart {
  /** @type {uPlot | null} */
  plot = null;
  /** The looks that `plot` was made for. */
  looks = "";

  /**
   * @param {uPlot.Axis} xAxis
   * @param {Pick<uPlot.Options, "cursor" | "plugins">} options
   */
  constructor(xAxis, options = {}) {
    this.xAxis = xAxis;
    this.options = options;
    this.title = el("h3");
    this.key = el("ul", { class: "key" });
    this.box = el("div", { role: "img" });
    this.root = el("figure", { class: "chart" }, this.title, this.box, this.key);
    this.layer = svg("svg", { class: "plot shapes" });
    this.picture = /** @type {Picture} */ ({});
  }

  /** `root` must be in the page. @param {Picture} picture */
  show(picture) {
    const { label, title, shown, curves, key, height } = picture;
    this.picture = picture;
    update(this.title, title ?? titleOf(shown));
    update(this.key, ...key);
    this.box.setAttribute("aria-label", label);
    const size = { width: this.box.clientWidth, height };
    if (!size.width) return;
    const drawn = [...curves].reverse();
    const looks = drawn.map(({ look, band }) => `${look} ${Boolean(band)}`).join();
    const data = tableOf(drawn, shown.factor);
    if (this.plot && looks === this.looks) {
      this.plot.setSize(size);
      this.plot.setData(data);
      return;
    }
    this.plot?.destroy();
    this.looks = looks;
    this.plot = new uPlot({ ...size, ...this.frame(), ...this.seriesOf(drawn) }, data, this.box);
    this.plot.over.prepend(this.layer);
  }

  remove() {
    this.plot?.destroy();
    this.plot = null;
    this.root.remove();
  }

  /** @returns {Partial<uPlot.Options>} */
  frame() {
    return {
      legend: { show: false },
      cursor: { show: false },
      padding: [8, 26, 0, 0],
      scales: {
        x: { time: false, range: () => this.picture.xEnds },
        y: { range: (_, least, most) => this.yEnds(least, most) },
      },
      axes: [
        { ...AXIS, ...RULES, size: 26, space: 70, values: inFigures, ...this.xAxis },
        { ...AXIS, ...RULES, size: 52, space: 24, values: inFigures },
      ],
      hooks: { draw: [(plot) => this.drawShapes(plot)] },
      ...this.options,
    };
  }

  /** @type {(least: Maybe, most: Maybe) => uPlot.Range.MinMax} */
  yEnds(least, most) {
    const { yEnds = [], shown } = this.picture;
    const [low, high] = yEnds.map((end) => (end ?? 0) * shown.factor);
    if (least === null || most === null || !(least <= most)) return [low ?? 0, high ?? 1];
    // A steady value must not look like a wild one.
    const room = Math.max(0.12 * (most - (low ?? least)), 0.03 * Math.abs(most)) || 1;
    return [low ?? (least < 0 ? least - room : Math.max(least - room, 0)), high ?? most + room];
  }

  /** In the order of `tableOf`. @param {Curve[]} curves */
  seriesOf(curves) {
    /** @type {{ series: uPlot.Series[], bands: uPlot.Band[] }} */
    const { series, bands } = { series: [{}], bands: [] };
    for (const [place, { look, band }] of curves.entries()) {
      if (band) {
        const { fill, ...edge } = this.penOf(`${look}-band`);
        bands.push({ series: [series.length + 1, series.length], fill });
        series.push(edge, { ...edge });
      }
      const fillTo = () =>
        (this.picture.curves.at(-1 - place)?.fillTo ?? 0) * this.picture.shown.factor;
      series.push({ ...this.penOf(look), fillTo });
    }
    return { series, bands };
  }

  /** The style sheet gives the canvas its looks, so that a curve and its key agree. @param {string} look */
  penOf(look) {
    const sample = svg("svg", { class: "plot" }, svg("path", { class: look }));
    this.box.append(sample);
    const style = getComputedStyle(sample.children[0]);
    const [stroke, fill] = [style.stroke, style.fill].map((c) => (c === "none" ? undefined : c));
    const width = stroke ? Number.parseFloat(style.strokeWidth) : 0;
    const dash = style.strokeDasharray.match(/[\d.]+/g)?.map((px) => devicePixelRatio * Number(px));
    sample.remove();
    const dots = { show: false, size: width + 2, width: 0, fill: stroke };
    return { stroke, fill, width, dash, points: { ...dots, filter: stroke ? endsOfRuns : null } };
  }

  /** @param {uPlot} plot */
  drawShapes(plot) {
    const { shapes: draw, shown } = this.picture;
    const shapes = new Shapes(
      (x) => Math.round(10 * plot.valToPos(x, "x")) / 10,
      (y) => Math.round(10 * plot.valToPos(y * shown.factor, "y")) / 10,
    );
    draw?.(shapes);
    update(this.layer, ...shapes.drawn);
  }
}

/** The same on every tablet, whatever its language. @type {(plot: uPlot, ticks: number[]) => string[]} */
const inFigures = (_, ticks) => ticks.map((tick) => figure(tick, 6));

/** Each curve's band, and then its line. @type {(curves: Curve[], factor: number) => uPlot.AlignedData} */
function tableOf(curves, factor) {
  const tables = curves.map(({ xs, values, band }) => {
    const columns = [...(band ?? []), values].map((ys) => ys.map((y) => y && y * factor));
    return /** @type {uPlot.AlignedData} */ ([xs, ...columns]);
  });
  return uPlot.join(
    tables,
    tables.map((table) => table.map(() => EXPAND_GAPS)),
  );
}

/**
 * They get a dot, since a peak between two gaps has no line.
 * @type {(plot: uPlot, series: number) => number[] | null}
 */
function endsOfRuns({ data, scales }, series) {
  const [xs, ys, { min = 0, max = 0 }] = [data[0], data[series], scales.x];
  const own = [...ys.keys()].filter((at) => ys[at] !== undefined);
  /** @param {number} place */
  const isKnown = (place) => typeof ys[own[place]] === "number";
  const ends = own.filter(
    (_, place) => isKnown(place) && !(isKnown(place - 1) && isKnown(place + 1)),
  );
  const seen = ends.filter((at) => min <= xs[at] && xs[at] <= max);
  return seen.length ? seen : null;
}
