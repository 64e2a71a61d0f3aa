// Speed, feed, load and wear over time. Zooming asks the box again, so that detail appears.

/** @import { Pair, Series, Trends } from "./documents.js" */
/** @import { Axis } from "./plot.js" */
import { machineAddress, read, wordsOf } from "./api.js";
import { el, find, update } from "./dom.js";
import { axisOf, endsOf, keyEntry, MARGIN, onResize, Plot, runsOf, titleOf } from "./plot.js";
import { clockAt, secondsOf, stampOf, timeAxis } from "./time.js";

const PAUSE_MS = 5000;
const PANEL_HEIGHT = 132;
const [SHORTEST_S, LONGEST_S] = [5, 30 * 86400];
const LEAST_DRAG_PX = 12;
/** Where the new ends lie, as shares of the old span. @type {Record<string, Pair>} */
const MOVES = {
  "+": [0.25, 0.75],
  "=": [0.25, 0.75],
  "-": [-0.5, 1.5],
  ArrowLeft: [-0.5, 0.5],
  ArrowRight: [0.5, 1.5],
};

export class TrendsView {
  /** @type {Trends | null} */
  trends = null;
  /** A zoomed view stands still. @type {Pair | null} */
  zoomed = null;
  /** @type {Record<string, string>} */
  asked = {};

  /** @param {HTMLElement} card */
  constructor(card) {
    this.card = card;
    this.box = find(".curves", card);
    this.note = find("p.muted", card);
    card.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      if (target.dataset.key) this.move(MOVES[target.dataset.key]);
      else this.choose(target);
    });
    this.box.addEventListener("keydown", (event) => {
      if (!MOVES[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.move(MOVES[event.key]);
    });
    this.listenForDrags();
    onResize(this.box, () => this.draw());
    this.choose(find(`button[data-span="${card.dataset.span}"]`, card));
    if (card.dataset.until) return;
    setInterval(() => !this.zoomed && !document.hidden && this.load(), PAUSE_MS);
  }

  /** @param {HTMLElement} button a span, or the shift */
  choose(button) {
    const { span, since = "" } = button.dataset;
    const { until } = this.card.dataset;
    this.zoomed = null;
    this.ask({ ...(span ? { span } : { since }), ...(until ? { until } : {}) }, button);
  }

  /** @param {Pair} shares */
  move([from, to]) {
    if (!this.trends) return;
    const [since, until] = this.zoomed ?? endsIn(this.trends);
    const span = Math.min(Math.max((to - from) * (until - since), SHORTEST_S), LONGEST_S);
    const middle = since + ((from + to) / 2) * (until - since);
    this.zoomed = [middle - span / 2, middle + span / 2];
    this.draw();
    this.ask({ since: stampOf(this.zoomed[0]), until: stampOf(this.zoomed[1]) }, null);
  }

  /** @type {(asked: Record<string, string>, pressed: HTMLElement | null) => void} */
  ask(asked, pressed) {
    for (const button of this.card.querySelectorAll("button:not([data-key])")) {
      button.setAttribute("aria-pressed", String(button === pressed));
    }
    this.asked = asked;
    this.load();
  }

  async load() {
    const { asked } = this;
    const machine = machineAddress(this.card.dataset.machine ?? "");
    try {
      const trends = await read(`/api${machine}/trends?${new URLSearchParams(asked)}`);
      if (asked !== this.asked) return;
      this.trends = trends;
      this.box.classList.remove("outdated");
      this.draw();
    } catch (error) {
      this.box.classList.add("outdated");
      update(this.note, wordsOf(error));
    }
  }

  draw() {
    const { trends } = this;
    if (!trends) return;
    const width = this.box.clientWidth;
    const [since, until] = this.zoomed ?? endsIn(trends);
    const time = timeAxis([since, until], trends.utc_offsets_s, width / 95);
    const panels = trends.panels.filter(({ series }) => series.length);
    update(
      this.box,
      ...panels.flatMap((panel, place) => drawPanel(trends, panel, time, width, place === 0)),
      !panels.length && el("p", { class: "notice silent" }, "Nothing is on record for this time."),
    );
    const [first, last] = [since, until].map((at) => clockAt(at, trends.utc_offsets_s));
    const end = last.slice(0, 10) === first.slice(0, 10) ? last.slice(11) : last;
    update(this.note, `${first} to ${end}. ${this.zoomed ? "Zoomed: not live." : "Drag to zoom."}`);
    const shift = trends.shifts.at(-1);
    const button = find("button[data-shift]", this.card);
    if (shift && !this.zoomed) [button.hidden, button.dataset.since] = [false, shift.since];
  }

  listenForDrags() {
    /** @type {number | null} */
    let start = null;
    /** @param {PointerEvent} event */
    const at = (event) => event.clientX - this.box.getBoundingClientRect().left;
    /** @type {(from: number, to: number) => void} */
    const shade = (from, to) => {
      this.box.style.setProperty("--from", `${Math.min(from, to)}px`);
      this.box.style.setProperty("--width", `${Math.abs(to - from)}px`);
    };
    this.box.addEventListener("pointerdown", (event) => {
      start = at(event);
      this.box.setPointerCapture(event.pointerId);
    });
    this.box.addEventListener("pointermove", (event) => start !== null && shade(start, at(event)));
    this.box.addEventListener("pointerup", (event) => {
      if (start === null || Math.abs(at(event) - start) < LEAST_DRAG_PX) return;
      const width = this.box.clientWidth - MARGIN.left - MARGIN.right;
      const shares = [start, at(event)].map((x) => (x - MARGIN.left) / width);
      this.move([Math.max(Math.min(...shares), 0), Math.min(Math.max(...shares), 1)]);
    });
    this.box.addEventListener("lostpointercapture", () => {
      start = null;
      shade(0, 0);
    });
  }
}

/**
 * A history that is shorter than the span gets the whole width.
 * @type {(trends: Trends) => Pair}
 */
function endsIn({ since, until, panels }) {
  const firsts = panels.flatMap(({ series }) => series.map(({ epoch_s }) => epoch_s[0]));
  const first = firsts.length ? Math.min(...firsts, secondsOf(until) - 2 * SHORTEST_S) : 0;
  return [Math.max(secondsOf(since), first), secondsOf(until)];
}

/**
 * @param {Trends} trends
 * @param {Trends["panels"][number]} panel
 * @param {Axis} time
 * @param {number} width
 * @param {boolean} namesShifts
 */
function drawPanel({ shifts }, { shown, series }, time, width, namesShifts) {
  const values = series.flatMap((each) => [...each.values, ...(each.band?.flat() ?? [])]);
  const [title, axis] = [titleOf(shown), axisOf(endsOf(values), shown, 4)];
  const plot = new Plot(`${title}, over time`, [width, PANEL_HEIGHT], time, axis);
  for (const each of [...series].reverse()) drawSeries(plot, each);
  for (const { name, since } of shifts) {
    const at = secondsOf(since);
    plot.path("shift", [axis.ends.map((y) => [at, y])]);
    const isNamed = namesShifts && shifts.length < width / 70;
    if (isNamed) plot.label(`\u00a0${name}`, [Math.max(at, time.ends[0]), axis.ends[1]], "start");
  }
  const key = series.map(({ kind, words }) => keyEntry("line", kind, words));
  const heading = el("div", { class: "heading" }, el("h3", {}, title));
  heading.append(el("ul", { class: "key" }, ...key));
  return [heading, plot.root];
}

/** @type {(plot: Plot, series: Series) => void} */
function drawSeries(plot, { kind, epoch_s, values, band }) {
  if (band) {
    const [lows, highs] = band.map((side) => runsOf(epoch_s, side));
    const outlines = lows.map((low, place) => [...low, ...(highs[place] ?? []).reverse()]);
    plot.path(`${kind}-band`, outlines);
  }
  plot.path(kind, runsOf(epoch_s, values));
}
