// A toolpath on a canvas, coloured by one of its columns, with the tool on it.

/** @import { Maybe, Pair, Place, Toolpath } from "./documents.js" */
import { el, update } from "./dom.js";
import { figure, onResize } from "./plot.js";

/** @typedef {{ label: string, factor?: number, low?: number, high?: number }} Scale */

const [GAP, CUT, TRAVEL] = [0, 1, 2];
const RAMP = ["#3f8fd2", "#2aa79b", "#7fae2e", "#e0a010", "#e0661a", "#b92f17"];
const [PLAIN, FAINT, DONE] = ["#1c2530", "#aab4be", "#d3d9df"];
const BORDER_PX = 22;
/** @type {Record<string, (x: number, y: number, z: number) => Pair>} */
const VIEWS = {
  Top: (x, y) => [x, y],
  Front: (x, _, z) => [x, z],
  Slant: (x, y, z) => [0.87 * x + 0.5 * y, 0.5 * y - 0.29 * x + 0.82 * z],
  Lathe: (x, _, z) => [z, x / 2],
};

export class ToolpathView {
  /** @type {Toolpath} */
  path = { x_mm: [], y_mm: [], z_mm: [], kind: [], piece: [] };
  /** @type {Place | null} */
  place = null;
  /** A place in RAMP for each point, or -1. @type {number[]} */
  shades = [];
  /** @type {Pair[]} */
  points = [];
  view = "Top";
  zoom = 1;
  /** In pixels, before the zoom. @type {Pair} */
  pan = [0, 0];

  /** @param {HTMLElement} box */
  constructor(box) {
    this.canvas = el("canvas", { class: "toolpath", role: "img", "aria-label": "The toolpath" });
    this.key = el("p", { class: "muted" });
    this.choices = el("div", { class: "choices" });
    box.append(this.canvas, el("div", { class: "heading" }, this.key, this.choices));
    this.choices.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      if (target.value in VIEWS) this.look(target.value);
      else this.magnify(Number(target.value));
    });
    /** @type {Pair} */
    let held = [0, 0];
    this.canvas.addEventListener("pointerdown", (event) => {
      held = [event.clientX - this.pan[0] * this.zoom, event.clientY - this.pan[1] * this.zoom];
    });
    this.canvas.addEventListener("pointermove", ({ buttons, clientX, clientY }) => {
      if (!buttons || this.zoom === 1) return;
      this.pan = [(clientX - held[0]) / this.zoom, (clientY - held[1]) / this.zoom];
      this.draw();
    });
    onResize(box, () => this.draw());
  }

  /** @param {Toolpath} path */
  show(path, isLathe = false) {
    [this.path, this.shades] = [path, []];
    update(this.key);
    this.look(isLathe ? "Lathe" : "Top");
  }

  /** @type {(column: string, scale: Scale) => void} */
  colourBy(column, { label, factor = 1, low, high }) {
    const values = /** @type {Record<string, Maybe[]>} */ (this.path)[column];
    const known = /** @type {number[]} */ (
      values.filter((value, at) => value !== null && this.path.kind[at] !== TRAVEL)
    );
    const least = low ?? known.reduce((one, other) => Math.min(one, other), Infinity);
    const most = high ?? known.reduce((one, other) => Math.max(one, other), -Infinity);
    this.shades = values.map((value) => {
      const share = ((value ?? 0) - least) / (most - least || 1);
      return value === null ? -1 : Math.round(Math.min(Math.max(share, 0), 1) * (RAMP.length - 1));
    });
    const [from, to] = [least, most].map((value) => figure(value * factor, 3));
    const ramp = el("span", { class: "ramp" });
    update(this.key, ...(known.length ? [`${label}: ${from}`, ramp, to] : []));
    ramp.style.background = `linear-gradient(to right, ${RAMP})`;
    this.draw();
  }

  /** What the tool has passed turns pale. @param {Place | null} place */
  mark(place) {
    this.place = place;
    this.draw();
  }

  /** @param {string} view */
  look(view) {
    const { x_mm, y_mm, z_mm } = this.path;
    [this.view, this.zoom, this.pan] = [view, 1, [0, 0]];
    this.points = x_mm.map((x, at) => VIEWS[view](x, y_mm[at], z_mm[at]));
    const views = view === "Lathe" ? [] : ["Top", "Front", "Slant"];
    update(
      this.choices,
      ...views.map((value) => el("button", { value, "aria-pressed": `${value === view}` }, value)),
      el("button", { value: 0.5, "aria-label": "Zoom out of the toolpath" }, "−"),
      el("button", { value: 2, "aria-label": "Zoom into the toolpath" }, "+"),
    );
    this.magnify(1);
  }

  /** @param {number} times */
  magnify(times) {
    this.zoom = Math.min(Math.max(this.zoom * times, 1), 64);
    if (this.zoom === 1) this.pan = [0, 0];
    this.canvas.classList.toggle("zoomed", this.zoom > 1);
    this.draw();
  }

  /** From the view's plane to pixels. The cuts fill the canvas, and far rapids may leave it. */
  fitted() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { kind } = this.path;
    const cuts = this.points.filter((_, at) => kind[at] === CUT || kind[at + 1] === CUT);
    let [left, right, bottom, top] = [Infinity, -Infinity, Infinity, -Infinity];
    for (const [x, y] of cuts.length ? cuts : this.points) {
      [left, right] = [Math.min(left, x), Math.max(right, x)];
      [bottom, top] = [Math.min(bottom, y), Math.max(top, y)];
    }
    const [across, up] = [width - 2 * BORDER_PX, height - 2 * BORDER_PX];
    const scale = Math.min(across / Math.max(right - left, 1), up / Math.max(top - bottom, 1));
    /** @type {(point: Pair) => Pair} */
    return ([x, y]) => [
      width / 2 + this.zoom * (this.pan[0] + scale * (x - (left + right) / 2)),
      height / 2 + this.zoom * (this.pan[1] - scale * (y - (bottom + top) / 2)),
    ];
  }

  draw() {
    const { canvas, path, place } = this;
    const pen = canvas.getContext("2d");
    if (!pen) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const onCanvas = this.fitted();
    // Heavy cuts are drawn last, so that no lighter pass hides them.
    const strokes = new Map([FAINT, DONE, PLAIN, ...RAMP].map((colour) => [colour, new Path2D()]));
    this.points.forEach((point, at) => {
      const isDone = place && path.piece[at] < place.piece;
      if (path.kind[at] === GAP) return;
      const cut = isDone ? DONE : (RAMP[this.shades[at]] ?? PLAIN);
      const stroke = strokes.get(path.kind[at] === TRAVEL ? FAINT : cut);
      stroke?.moveTo(...onCanvas(this.points[at - 1]));
      stroke?.lineTo(...onCanvas(point));
    });
    const thickness = this.points.length > 2000 * this.zoom ? 1.5 : 3.5;
    pen.lineCap = "round";
    for (const [colour, stroke] of strokes) {
      [pen.strokeStyle, pen.lineWidth] = [colour, colour === FAINT ? 1 : thickness];
      pen.stroke(stroke);
    }
    if (!place || place.x_mm === null) return;
    pen.beginPath();
    pen.arc(...onCanvas(VIEWS[this.view](place.x_mm, place.y_mm ?? 0, place.z_mm ?? 0)), 10, 0, 7);
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = ["#fffc", PLAIN, 4];
    pen.setLineDash(place.is_certain ? [] : [1, 7]);
    pen.fill();
    pen.stroke();
  }
}
