// A toolpath on a canvas, coloured by one of its columns, with the tool on it.

/** @import { Maybe, Pair, Place, Toolpath } from "./documents.js" */
import { el, update } from "./dom.js";
import { figure, onResize } from "./plot.js";

/** @typedef {{ label: string, factor?: number, low?: number, high?: number, is_log?: boolean }} Scale */
/** @typedef {(x: number, y: number, z: number) => Pair} Projection */

const [GAP, CUT, TRAVEL] = [0, 1, 2];
const RAMP = blended(["#3f8fd2", "#2aa79b", "#7fae2e", "#e0a010", "#e0661a", "#b92f17"], 5);
const [PLAIN, FAINT, DONE] = ["#1c2530", "#aab4be", "#d3d9df"];
const HALO = "#ff00bb59";
const [BORDER_PX, LEAST_DRAG_PX, REACH_PX] = [22, 8, 22];
const OVERLAY_PX = 36; // more room above and to the right, where the arrows of axes point
/** How far a key moves the picture, in pixels. @type {Record<string, Pair>} */
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
/** @type {Record<string, Projection>} */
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
  /** A zoomed view keeps the tool in its middle, until it is moved by hand. */
  isFollowing = true;
  /** Heights fill the canvas by themselves, so that a thin plate has a top and a bottom. */
  isStretched = false;
  /** More that must fit on the canvas. @type {[x: number, y: number, z: number][]} */
  keepInView = [];
  /** Draws under the path. @type {((pen: CanvasRenderingContext2D, onCanvas: Projection) => void) | null} */
  backdrop = null;
  /** Draws over it. @type {typeof this.backdrop} */
  overlay = null;
  /** Gets the point that ends the stroke that was tapped. @type {((at: number) => void) | null} */
  onPick = null;
  /** @type {((at: number) => boolean) | null} */
  isMarked = null;

  /** @param {HTMLElement} box */
  constructor(box) {
    const label = "The toolpath. When it is zoomed, the arrows move it.";
    this.canvas = el("canvas", {
      class: "toolpath",
      role: "img",
      "aria-label": label,
      tabindex: 0,
    });
    this.follow = el(
      "button",
      { type: "button", class: "follow", hidden: true },
      "Follow the tool",
    );
    this.key = el("p", { class: "muted" });
    this.choices = el("div", { class: "choices" });
    box.append(
      el("div", { class: "viewport" }, this.canvas, this.follow),
      el("div", { class: "heading" }, this.key, this.choices),
    );
    this.choices.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      if (target.value in VIEWS) this.look(target.value);
      else this.magnify(Number(target.value));
    });
    this.follow.addEventListener("click", () => {
      this.isFollowing = true;
      this.canvas.focus();
      this.draw();
    });
    this.canvas.addEventListener("keydown", (event) => {
      if (!ARROWS[event.key] || event.altKey || this.zoom === 1) return;
      event.preventDefault();
      this.shove(ARROWS[event.key]);
    });
    this.listenForDrags();
    onResize(box, () => this.draw());
  }

  listenForDrags() {
    let [heldX, heldY, isDrag] = [0, 0, false];
    this.canvas.addEventListener("pointerdown", ({ clientX, clientY }) => {
      [heldX, heldY, isDrag] = [clientX, clientY, false];
    });
    this.canvas.addEventListener("pointermove", ({ buttons, clientX, clientY }) => {
      if (!buttons) return;
      isDrag ||= Math.hypot(clientX - heldX, clientY - heldY) >= LEAST_DRAG_PX;
      if (!isDrag || this.zoom === 1) return;
      this.shove([clientX - heldX, clientY - heldY]);
      [heldX, heldY] = [clientX, clientY];
    });
    this.canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      if (isDrag || !this.onPick) return;
      const at =
        this.strokeNear([offsetX, offsetY], CUT) ?? this.strokeNear([offsetX, offsetY], TRAVEL);
      if (at !== null) this.onPick(at);
    });
  }

  /** @type {(pixel: Pair, kind: number) => number | null} */
  strokeNear(pixel, kind) {
    const pixels = this.points.map(this.fitted());
    let [nearest, leastPx] = [/** @type {number | null} */ (null), REACH_PX];
    for (let at = 1; at < pixels.length; at++) {
      if (this.path.kind[at] !== kind) continue;
      const awayPx = distanceTo(pixel, pixels[at - 1], pixels[at]);
      if (awayPx < leastPx) [nearest, leastPx] = [at, awayPx];
    }
    return nearest;
  }

  /** @param {Pair} pixels */
  shove([right, down]) {
    this.pan = [this.pan[0] + right / this.zoom, this.pan[1] + down / this.zoom];
    this.isFollowing = false;
    this.draw();
  }

  /** @param {Toolpath} path */
  show(path, isLathe = false) {
    [this.path, this.shades, this.isMarked] = [path, [], null];
    update(this.key);
    this.look(isLathe ? "Lathe" : "Top");
  }

  /** @type {(column: string, scale: Scale) => void} */
  colourBy(column, { label, factor = 1, low, high, is_log }) {
    const values = /** @type {Record<string, Maybe[]>} */ (this.path)[column];
    const known = /** @type {number[]} */ (
      values.filter((value, at) => value !== null && this.path.kind[at] !== TRAVEL)
    );
    const least = low ?? known.reduce((one, other) => Math.min(one, other), Infinity);
    const most = high ?? known.reduce((one, other) => Math.max(one, other), -Infinity);
    /** @param {number} value */
    const along = (value) => (is_log && least > 0 ? Math.log(Math.max(value, least)) : value);
    this.shades = values.map((value) => {
      const share = (along(value ?? 0) - along(least)) / (along(most) - along(least) || 1);
      return value === null ? -1 : Math.round(Math.min(Math.max(share, 0), 1) * (RAMP.length - 1));
    });
    const [from, to] = [least, most].map((value) => figure(value * factor, 3));
    const ramp = el("span", { class: "ramp" });
    const rest = from === to ? [] : [ramp, to];
    ramp.style.background = `linear-gradient(to right, ${RAMP})`;
    this.key.replaceChildren(...(known.length ? [`${label}: ${from}`, ...rest] : []));
    this.draw();
  }

  /** What the tool has passed turns pale. @param {Place | null} place */
  mark(place) {
    this.place = place;
    this.draw();
  }

  /** @param {((at: number) => boolean) | null} isMarked which strokes get a halo */
  highlight(isMarked) {
    this.isMarked = isMarked;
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
      ...views.map((value) =>
        el("button", { type: "button", value, "aria-pressed": `${value === view}` }, value),
      ),
      el("button", { type: "button", value: 0.5, "aria-label": "Zoom out of the toolpath" }, "−"),
      el("button", { type: "button", value: 2, "aria-label": "Zoom into the toolpath" }, "+"),
    );
    this.magnify(1);
  }

  /** @param {number} times */
  magnify(times) {
    this.zoom = Math.min(Math.max(this.zoom * times, 1), 64);
    if (this.zoom === 1) [this.pan, this.isFollowing] = [[0, 0], true];
    this.canvas.classList.toggle("zoomed", this.zoom > 1);
    this.draw();
  }

  /** From the view's plane to pixels. The cuts fill the canvas, and far rapids may leave it. */
  fitted() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { kind } = this.path;
    const cuts = this.points.filter((_, at) => kind[at] === CUT || kind[at + 1] === CUT);
    let [left, right, bottom, top] = [Infinity, -Infinity, Infinity, -Infinity];
    const more = this.keepInView.map((point) => VIEWS[this.view](...point));
    for (const [x, y] of more.concat(cuts.length ? cuts : this.points)) {
      [left, right] = [Math.min(left, x), Math.max(right, x)];
      [bottom, top] = [Math.min(bottom, y), Math.max(top, y)];
    }
    const borderPx = this.overlay ? OVERLAY_PX : 0;
    const [across, up] = [width, height].map((px) => px - 2 * BORDER_PX - borderPx);
    const toFill = up / Math.max(top - bottom, 1);
    const scale = Math.min(across / Math.max(right - left, 1), toFill);
    const upwards = this.isStretched ? toFill : scale;
    /** @type {(point: Pair) => Pair} */
    return ([x, y]) => [
      (width - borderPx) / 2 + this.zoom * (this.pan[0] + scale * (x - (left + right) / 2)),
      (height + borderPx) / 2 + this.zoom * (this.pan[1] - upwards * (y - (bottom + top) / 2)),
    ];
  }

  /** In the view's plane. */
  get tool() {
    const { x_mm = null, y_mm, z_mm } = this.place ?? {};
    return x_mm === null ? null : VIEWS[this.view](x_mm, y_mm ?? 0, z_mm ?? 0);
  }

  keepUpWithTool() {
    const { tool, zoom, pan, canvas } = this;
    this.follow.hidden = this.isFollowing || !tool;
    if (!tool || !this.isFollowing || zoom === 1 || !this.points.length) return;
    const [x, y] = this.fitted()(tool);
    const [middleX, middleY] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
    this.pan = [pan[0] + (middleX - x) / zoom, pan[1] + (middleY - y) / zoom];
  }

  draw() {
    const { canvas, path, place, tool } = this;
    const pen = canvas.getContext("2d");
    if (!pen) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    canvas.classList.toggle("picks", Boolean(this.onPick));
    this.keepUpWithTool();
    const onCanvas = this.fitted();
    /** @param {typeof this.backdrop} layer */
    const drawLayer = (layer) => {
      pen.save();
      layer?.(pen, (x, y, z) => onCanvas(VIEWS[this.view](x, y, z)));
      pen.restore();
    };
    drawLayer(this.backdrop);
    // Heavy cuts are drawn last, so that no lighter pass hides them.
    const strokes = new Map(
      [HALO, FAINT, DONE, PLAIN, ...RAMP].map((colour) => [colour, new Path2D()]),
    );
    this.points.forEach((point, at) => {
      const isDone = place && path.piece[at] < place.piece;
      if (path.kind[at] === GAP) return;
      const cut = isDone ? DONE : (RAMP[this.shades[at]] ?? PLAIN);
      const colour = path.kind[at] === TRAVEL ? FAINT : cut;
      for (const each of this.isMarked?.(at) ? [HALO, colour] : [colour]) {
        strokes.get(each)?.moveTo(...onCanvas(this.points[at - 1]));
        strokes.get(each)?.lineTo(...onCanvas(point));
      }
    });
    const thickness = this.points.length > 2000 * this.zoom ? 1.5 : 3.5;
    pen.lineCap = "round";
    for (const [colour, stroke] of strokes) {
      [pen.strokeStyle, pen.lineWidth] = [colour, { [HALO]: 14, [FAINT]: 1 }[colour] ?? thickness];
      pen.stroke(stroke);
    }
    drawLayer(this.overlay);
    if (!place || !tool) return;
    pen.beginPath();
    pen.arc(...onCanvas(tool), 10, 0, 7);
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = ["#fffc", PLAIN, 4];
    pen.setLineDash(place.is_certain ? [] : [1, 7]);
    pen.fill();
    pen.stroke();
  }
}

/** With so many steps from each colour to the next. @type {(colours: string[], steps: number) => string[]} */
function blended(colours, steps) {
  return Array.from({ length: (colours.length - 1) * steps + 1 }, (_, at) => {
    const pair = [Math.floor, Math.ceil].map((whole) => colours[whole(at / steps)]);
    const parts = [1, 3, 5].map((digit) => {
      const [from, to] = pair.map((hex) => Number.parseInt(hex.slice(digit, digit + 2), 16));
      return Math.round(from + ((to - from) * (at % steps)) / steps);
    });
    return `rgb(${parts})`;
  });
}

/** @type {(point: Pair, from: Pair, to: Pair) => number} */
function distanceTo([x, y], [fromX, fromY], [toX, toY]) {
  const [across, down] = [toX - fromX, toY - fromY];
  const along = ((x - fromX) * across + (y - fromY) * down) / (across ** 2 + down ** 2 || 1);
  const share = Math.min(Math.max(along, 0), 1);
  return Math.hypot(fromX + share * across - x, fromY + share * down - y);
}
