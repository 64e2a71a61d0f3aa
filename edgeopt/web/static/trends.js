// Which span of time the curves show. It is kept in the address, so that Back and a link bring it
// back. Zooming asks the box again, so that detail appears.

/** @import { Pair, Trends } from "./documents.js" */
import { machineAddress, momentAddress, read, wordsOf } from "./api.js";
import { find, update } from "./dom.js";
import { Panels } from "./panels.js";
import { onResize } from "./plot.js";
import { clockAt, secondsOf, stampOf } from "./time.js";

/** @typedef {{ span?: string, since?: string, until?: string }} View */

const PAUSE_MS = 5000;
const [SHORTEST_S, LONGEST_S] = [5, 30 * 86400];
const LEAST_DRAG_PX = 12;
const VIEW_KEYS = ["span", "since", "until"];
/** Where the new ends lie, as shares of the old span. @type {Record<string, Pair>} */
const MOVES = {
  "+": [0.25, 0.75],
  "=": [0.25, 0.75],
  "-": [-0.5, 1.5],
  ArrowLeft: [-0.25, 0.75],
  ArrowRight: [0.25, 1.25],
};

export class TrendsView {
  /** One with `until` is zoomed, and stands still. @type {View} */
  view = {};
  /** @type {{ view: View, trends: Trends } | null} */
  loaded = null;
  /** Of the time axis, which a zoom moves before the box has answered. @type {Pair | null} */
  ends = null;
  /** Where a finger or the mouse went down. Until it lifts, the curves stand still. @type {Pair | null} */
  held = null;
  isLoading = false;

  /** @param {HTMLElement} card */
  constructor(card) {
    const { machine = "", moment, span } = card.dataset;
    this.card = card;
    this.machine = machine;
    this.moment = moment;
    this.box = find(".curves", card);
    this.note = find("p.muted", card);
    this.panels = new Panels(this.box, moment ? secondsOf(moment) : null);
    card.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      const { key, span, since } = target.dataset;
      if (key) this.move(MOVES[key]);
      else this.choose(span ? { span } : { since });
    });
    this.listenForKeys();
    this.listenForPointers();
    onResize(this.box, () => this.draw());
    const asked = [...new URLSearchParams(location.search)].filter(([key]) =>
      VIEW_KEYS.includes(key),
    );
    this.ask(asked.length ? Object.fromEntries(asked) : { span });
    if (!moment) setInterval(() => this.refresh(), PAUSE_MS);
  }

  refresh() {
    const isSettled = this.view.until && this.loaded?.view === this.view;
    if (!isSettled && !document.hidden) this.load();
  }

  /** @param {View} view */
  choose(view) {
    const address = new URL(location.href);
    for (const key of VIEW_KEYS) address.searchParams.delete(key);
    for (const [key, value] of Object.entries(view)) address.searchParams.set(key, value);
    history.replaceState(history.state, "", address);
    this.ask(view);
  }

  /** @param {Pair} shares */
  move([from, to]) {
    if (!this.ends) return;
    const [since, until] = this.ends;
    this.zoom(since + from * (until - since), since + to * (until - since));
  }

  /** @type {(fromS: number, toS: number) => void} */
  zoom(fromS, toS) {
    const spanS = Math.min(Math.max(Math.abs(toS - fromS), SHORTEST_S), LONGEST_S);
    this.ends = [(fromS + toS - spanS) / 2, (fromS + toS + spanS) / 2];
    this.choose({ since: stampOf(this.ends[0]), until: stampOf(this.ends[1]) });
    this.draw();
  }

  /** @param {number} pixel */
  open(pixel) {
    const address = momentAddress(this.machine, stampOf(this.panels.momentAt(pixel)));
    location.assign(this.view.until ? `${address}&${new URLSearchParams(this.view)}` : address);
  }

  /** @param {View} view */
  ask(view) {
    this.view = view;
    const chosen = view.until ? null : view.since ? "shift" : view.span;
    for (const button of this.card.querySelectorAll("button[aria-pressed]")) {
      const name = button.getAttribute("data-span") ?? "shift";
      button.setAttribute("aria-pressed", String(name === chosen));
    }
    this.box.setAttribute("aria-busy", "true");
    update(this.note, "The curves are being fetched.");
    this.load();
  }

  /** One question at a time, so that quick taps do not pile up at the box. */
  async load() {
    if (this.isLoading) return;
    const { view, moment } = this;
    const query = new URLSearchParams(moment ? { ...view, around: moment } : view);
    this.isLoading = true;
    const answer = await read(`/api${machineAddress(this.machine)}/trends?${query}`).catch(wordsOf);
    this.isLoading = false;
    if (view !== this.view) return void this.load();
    this.box.removeAttribute("aria-busy");
    this.box.classList.toggle("outdated", typeof answer === "string");
    if (typeof answer === "string") return update(this.note, answer);
    this.loaded = { view, trends: answer };
    this.draw();
  }

  draw() {
    if (!this.loaded || this.held) return;
    const { view, trends } = this.loaded;
    if (view === this.view || !this.ends) this.ends = endsIn(trends, Boolean(view.until));
    this.panels.show(trends, this.ends);
    if (view !== this.view || this.box.classList.contains("outdated")) return;
    const [first, last] = this.ends.map((at) => clockAt(at, trends.utc_offsets_s));
    const end = last.slice(0, 10) === first.slice(0, 10) ? last.slice(11) : last;
    const still = view.until && !this.moment ? "Zoomed: not live. " : "";
    update(this.note, `${first} to ${end}. ${still}Drag to zoom, or tap to open a moment.`);
    const shift = trends.shifts.filter(({ since }) => !this.moment || since <= this.moment).at(-1);
    const button = this.card.querySelector("button[data-shift]");
    if (shift && button instanceof HTMLButtonElement && (!view.until || button.disabled)) {
      [button.disabled, button.dataset.since] = [false, shift.since];
    }
  }

  listenForKeys() {
    const { box, panels } = this;
    box.addEventListener("keydown", (event) => {
      const { key, repeat, ctrlKey, metaKey, altKey } = event;
      if (ctrlKey || metaKey || altKey) return;
      if (key === "Enter" && panels.plots.length) this.open(panels.plots[0].over.clientWidth / 2);
      if (!MOVES[key]) return;
      event.preventDefault();
      if (!(repeat && this.isLoading)) this.move(MOVES[key]);
    });
    box.addEventListener("keyup", () => panels.point(true));
    box.addEventListener("blur", () => panels.point(false));
  }

  listenForPointers() {
    const { box, panels } = this;
    box.addEventListener("pointerdown", (event) => {
      const isOnCurves = event.target instanceof Element && event.target.closest(".u-over");
      if (!isOnCurves || !event.isPrimary || event.button) return;
      this.held = [event.clientX, event.clientY];
      box.setPointerCapture(event.pointerId);
    });
    box.addEventListener("pointermove", ({ clientX, isPrimary }) => {
      if (this.held && isPrimary)
        panels.shade(panels.pixelOf(this.held[0]), panels.pixelOf(clientX));
    });
    box.addEventListener("pointerup", ({ clientX, clientY, isPrimary }) => {
      if (!this.held || !isPrimary) return;
      const [x, y] = this.held;
      const [from, to] = [panels.pixelOf(x), panels.pixelOf(clientX)];
      if (Math.hypot(clientX - x, clientY - y) < LEAST_DRAG_PX) this.open(from);
      else if (Math.abs(to - from) >= LEAST_DRAG_PX)
        this.zoom(panels.secondsAt(from), panels.secondsAt(to));
    });
    box.addEventListener("lostpointercapture", ({ isPrimary }) => {
      if (!isPrimary) return;
      this.held = null;
      panels.shade(0, 0);
      this.draw();
    });
  }
}

/**
 * Unless it is zoomed, a history that is shorter than the span gets the whole width.
 * @type {(trends: Trends, isZoomed: boolean) => Pair}
 */
function endsIn({ since, until, panels }, isZoomed) {
  const firsts = panels.flatMap(({ series }) => series.map(({ epoch_s }) => epoch_s[0]));
  const first = Math.min(...firsts, secondsOf(until) - 2 * SHORTEST_S);
  return [Math.max(secondsOf(since), firsts.length && !isZoomed ? first : 0), secondsOf(until)];
}
