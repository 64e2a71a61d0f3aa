// The charts of a span of time, one above the other, with its shifts, its alarms and one moment.

/** @import { Pair, Trends } from "./documents.js" */
/** @import { Shapes } from "./shapes.js" */
/** @import uPlot from "./uplot.js" */
import { Chart } from "./chart.js";
import { el, update } from "./dom.js";
import { keyEntry, titleOf } from "./plot.js";
import { clockAt, secondsOf, timeAxis } from "./time.js";

const PANEL_HEIGHT = 136;
const [NEAR_ALARM_PX, SHIFT_NAME_PX] = [14, 48];

export class Panels {
  /** By the name of the quantity. @type {Map<string, Chart>} */
  charts = new Map();
  /** @type {Trends | null} */
  trends = null;

  /**
   * @param {HTMLElement} box
   * @param {number | null} momentS that the page is about
   */
  constructor(box, momentS) {
    this.box = box;
    this.momentS = momentS;
    this.empty = el("div");
    this.key = el("ul", { class: "key" });
    box.append(this.empty, this.key);
  }

  /** They all have the same time axis. */
  get plots() {
    return [...this.charts.values()].flatMap(({ plot }) => plot ?? []);
  }

  /** @type {(trends: Trends, ends: Pair) => void} */
  show(trends, ends) {
    this.trends = trends;
    const panels = trends.panels.filter(({ series }) => series.length);
    if (panels.map(({ name }) => name).join() !== [...this.charts.keys()].join()) {
      for (const chart of this.charts.values()) chart.remove();
      this.charts = new Map(panels.map(({ name }) => [name, this.newChart()]));
    }
    for (const [place, { name, shown, series }] of panels.entries()) {
      this.charts.get(name)?.show({
        label: `${titleOf(shown)}, over time`,
        shown,
        height: PANEL_HEIGHT,
        xEnds: ends,
        curves: series.map(({ kind, epoch_s, ...rest }) => ({ look: kind, xs: epoch_s, ...rest })),
        shapes: (shapes) => this.drawEvents(shapes, trends, ends, place === 0),
        key: series.map(({ kind, words }) => keyEntry("line", kind, words)),
      });
    }
    const nothing = el("p", { class: "notice silent" }, "Nothing is on record for this time.");
    update(this.empty, !panels.length && nothing);
    const alarms = [...new Set(trends.alarms.map(({ words }) => words))];
    const entries = alarms.map((words) => keyEntry("mark", "alarm", words));
    if (this.momentS) entries.unshift(keyEntry("line", "moment", "this moment"));
    update(this.key, ...(panels.length ? entries : []));
  }

  newChart() {
    const tag = el("span", { class: "tag" });
    /** @type {uPlot.Cursor} uPlot's own drag knows no touch */
    const cursor = {
      y: false,
      points: { show: false },
      sync: { key: "time" },
      bind: { mousedown: () => null, dblclick: () => null },
    };
    /** @type {uPlot.Plugin["hooks"]} */
    const hooks = {
      init: (plot) => plot.over.append(tag),
      setCursor: (plot) =>
        update(tag, plot === this.plots[0] && this.wordsAt(plot.cursor.left ?? -1)),
    };
    const axis = timeAxis(() => this.trends?.utc_offsets_s ?? []);
    const chart = new Chart(axis, { cursor, plugins: [{ hooks }] });
    this.empty.before(chart.root);
    return chart;
  }

  /** @type {(shapes: Shapes, trends: Trends, ends: Pair, isFirst: boolean) => void} */
  drawEvents(shapes, { shifts, alarms }, [since], isFirst) {
    const areFew = shifts.length * SHIFT_NAME_PX < this.box.clientWidth;
    for (const shift of areFew ? shifts : []) {
      const at = Math.max(secondsOf(shift.since), since);
      if (at > since) shapes.upright("shift", at);
      const hasRoom = shapes.x(secondsOf(shift.until)) - shapes.x(at) > SHIFT_NAME_PX;
      if (isFirst && hasRoom) shapes.label(`\u00a0${shift.name}`, [at], "start");
    }
    for (const { ts } of alarms) shapes.upright("raised", secondsOf(ts), "alarm");
    if (this.momentS) shapes.upright("moment", this.momentS);
  }

  /** From the left end of the time axis. @param {number} clientX */
  pixelOf(clientX) {
    const { left, width } = this.plots[0].over.getBoundingClientRect();
    return Math.min(Math.max(clientX - left, 0), width);
  }

  /** @param {number} pixel */
  secondsAt(pixel) {
    return this.plots[0].posToVal(pixel, "x");
  }

  /** A finger is wider than a second, so an alarm nearby is what it means. @param {number} pixel */
  momentAt(pixel) {
    /** @param {{ ts: string }} alarm */
    const awayPx = ({ ts }) => Math.abs(this.plots[0].valToPos(secondsOf(ts), "x") - pixel);
    const near = (this.trends?.alarms ?? []).filter((alarm) => awayPx(alarm) <= NEAR_ALARM_PX);
    const [nearest] = near.sort((one, other) => awayPx(one) - awayPx(other));
    return nearest ? secondsOf(nearest.ts) : this.secondsAt(pixel);
  }

  /** @param {number} pixel */
  wordsAt(pixel) {
    return pixel >= 0 && this.trends && clockAt(this.momentAt(pixel), this.trends.utc_offsets_s);
  }

  /** Puts the cursor in the middle, or takes it away. @param {boolean} isShown */
  point(isShown) {
    for (const plot of this.plots) {
      plot.setCursor({ left: isShown ? plot.over.clientWidth / 2 : -10, top: isShown ? 1 : -10 });
    }
  }

  /** @type {(from: number, to: number) => void} in pixels */
  shade(from, to) {
    const [left, width] = [Math.min(from, to), Math.abs(to - from)];
    for (const plot of this.plots) {
      plot.setSelect({ left, width, top: 0, height: plot.over.clientHeight }, false);
    }
  }
}
