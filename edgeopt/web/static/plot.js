// Axes, lines and keys in SVG. A plot is drawn at the size it has, so text never shrinks.

/** @import { Line, Maybe, Pair, Shown } from "./documents.js" */
import { el, svg } from "./dom.js";

/** @typedef {[value: number, label: string][]} Ticks */
/** @typedef {{ ends: Pair, ticks: Ticks, title?: string }} Axis */

export const MARGIN = { left: 54, right: 14, top: 8, bottom: 26 };
const TITLE_HEIGHT = 22;

/** @param {number} value */
export const figure = (value, digits = 4) => String(Number(value.toPrecision(digits)));

/** @param {Shown} shown */
export const titleOf = ({ label, unit }) => (unit ? `${label}, ${unit}` : label);

/**
 * Ticks at round values of the unit that people read.
 * @param {Pair} ends metric
 * @param {Shown} shown
 * @param {number} most
 * @returns {Axis}
 */
export function axisOf(ends, { factor }, most) {
  const [low, high] = [ends[0] * factor, ends[1] * factor];
  const least = (high - low) / Math.max(most, 2);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((each) => each * decade >= least) ?? 10);
  /** @type {Ticks} */
  const ticks = [];
  for (let count = Math.ceil(low / step); count * step <= high; count++) {
    ticks.push([(count * step) / factor, figure(count * step, 6)]);
  }
  return { ends, ticks };
}

/**
 * With some room above and below.
 * @param {Maybe[]} values
 * @returns {Pair}
 */
export function endsOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return [0, 1];
  const room = Math.max(0.1 * (high - low), 0.03 * Math.abs(high)) || 1;
  return [low < 0 ? low - room : Math.max(low - room, 0), high + room];
}

export class Plot {
  /**
   * @param {string} label for a screen reader
   * @param {Pair} size
   * @param {Axis} x
   * @param {Axis} y
   */
  constructor(label, [width, height], x, y) {
    const { left, top } = MARGIN;
    this.width = Math.max(width - left - MARGIN.right, 1);
    this.height = height - top - MARGIN.bottom - (x.title ? TITLE_HEIGHT : 0);
    this.xEnds = x.ends;
    this.yEnds = y.ends;
    // An inner svg clips what is drawn in it.
    this.area = svg("svg", { x: left, y: top, width: this.width, height: this.height });
    this.root = svg("svg", { class: "plot", width, height, role: "img", "aria-label": label });
    const below = top + this.height;
    for (const [value, text] of y.ticks) {
      const at = top + this.y(value);
      this.root.append(
        svg("path", { class: "grid", d: `M${left} ${at}h${this.width}` }),
        svg("text", { x: left - 6, y: at + 4, "text-anchor": "end" }, text),
      );
    }
    for (const [value, text] of x.ticks) {
      const at = left + this.x(value);
      const anchor = at + 4 * text.length > width ? "end" : "middle";
      this.root.append(
        svg("path", { class: "frame", d: `M${at} ${below}v4` }),
        svg(
          "text",
          { x: anchor === "end" ? width : at, y: below + 19, "text-anchor": anchor },
          text,
        ),
      );
    }
    const middle = { x: left + this.width / 2, y: height - 6, "text-anchor": "middle" };
    this.root.append(
      svg("text", middle, x.title),
      this.area,
      svg("path", { class: "frame", d: `M${left} ${top}V${below}h${this.width}` }),
    );
  }

  /** @param {number} value */
  x(value) {
    const [low, high] = this.xEnds;
    return Math.round((10 * this.width * (value - low)) / (high - low)) / 10;
  }

  /** @param {number} value */
  y(value) {
    const [low, high] = this.yEnds;
    return Math.round((10 * this.height * (high - value)) / (high - low)) / 10;
  }

  /**
   * Lines, or areas if `look` has a fill. A lone point shows as a dot.
   * @param {string} look
   * @param {Line[]} lines
   */
  path(look, lines) {
    const strokes = lines.map((line) => line.map(([x, y]) => `${this.x(x)} ${this.y(y)}`));
    const d = strokes.map((stroke) => `M${stroke.join("L")}h0`).join("");
    this.area.append(svg("path", { class: look, d }));
  }

  /**
   * @param {string} look
   * @param {Pair[]} ranges along x
   * @returns {boolean} whether any is in view
   */
  bands(look, ranges) {
    const [left, right] = this.xEnds;
    const seen = ranges.filter(([low, high]) => (high ?? right) >= left && low <= right);
    for (const [low, high] of seen) {
      const [from, to] = [this.x(Math.max(low, left)), this.x(Math.min(high ?? right, right))];
      this.area.append(svg("rect", { class: look, x: from, width: to - from, height: "100%" }));
    }
    return seen.length > 0;
  }

  /** @type {(kind: string, point: Pair) => void} */
  mark(kind, [x, y]) {
    this.area.append(markAt(kind, this.x(x), this.y(y)));
  }

  /** @type {(words: string, point: Pair, anchor?: string) => void} */
  label(words, [x, y], anchor = "middle") {
    const place = { x: this.x(x), y: Math.max(this.y(y) + 4, 13), "text-anchor": anchor };
    this.area.append(svg("text", { class: "label", ...place }, words));
  }
}

/** @type {Record<string, string>} */
const MARKS = {
  programmed: "m-6-6h12v12h-12z",
  current: "m-10 0a10 10 0 0 0 20 0a10 10 0 0 0-20 0",
  recommended: "m-6 0a6 6 0 0 0 12 0a6 6 0 0 0-12 0",
  target: "m0-9l9 9l-9 9l-9-9z",
};

/** @type {(kind: string, x: number, y: number) => Element} */
const markAt = (kind, x, y) =>
  svg("path", { class: `mark-${kind}`, d: `M${x} ${y}${MARKS[kind]}` });

/**
 * One entry of a key, with a sample of its look.
 * @param {"line" | "area" | "mark"} shape
 * @param {string} look
 * @param {string} words
 */
export function keyEntry(shape, look, words) {
  const d = shape === "line" ? "M2 12h20" : "M1 5h22v14h-22z";
  const sample = shape === "mark" ? markAt(look, 12, 12) : svg("path", { class: look, d });
  return el("li", {}, svg("svg", { class: "plot", width: 24, height: 24 }, sample), words);
}

/**
 * Splits a curve where a value is unknown.
 * @param {number[]} xs
 * @param {Maybe[]} ys
 */
export function runsOf(xs, ys) {
  /** @type {Line[]} */
  const runs = [[]];
  for (const [place, y] of ys.entries()) {
    if (y === null) runs.push([]);
    else runs.at(-1)?.push([xs[place], y]);
  }
  return runs.filter((run) => run.length);
}

/**
 * Draws again when the width changes, as when a tablet is turned.
 * @param {HTMLElement} box
 * @param {() => void} draw
 */
export function onResize(box, draw) {
  let width = box.clientWidth;
  new ResizeObserver(() => {
    if (box.clientWidth === width) return;
    width = box.clientWidth;
    requestAnimationFrame(draw);
  }).observe(box);
}
