// What lies over a chart and is no curve: contours, bands, marks and labels, in SVG.

/** @import { Line, Pair } from "./documents.js" */
import { svg } from "./dom.js";
import { MARKS } from "./plot.js";

export class Shapes {
  /** @type {Element[]} */
  drawn = [];

  /**
   * @param {(value: number) => number} x in pixels, as is y
   * @param {(value: number) => number} y
   */
  constructor(x, y) {
    this.x = x;
    this.y = y;
  }

  /** Lines, or areas if `look` has a fill. @type {(look: string, lines: Line[]) => void} */
  path(look, lines) {
    const strokes = lines.map((line) => line.map(([x, y]) => `${this.x(x)} ${this.y(y)}`));
    const d = strokes.map((stroke) => `M${stroke.join("L")}`).join("");
    this.drawn.push(svg("path", { class: look, d }));
  }

  /** @type {(look: string, from: number, to: number) => void} */
  band(look, from, to) {
    const [x, width] = [this.x(from), this.x(to) - this.x(from)];
    this.drawn.push(svg("rect", { class: look, x, width, height: "100%" }));
  }

  /** From top to bottom, with a mark at its head. @type {(look: string, at: number, head?: string) => void} */
  upright(look, at, head) {
    const x = this.x(at);
    this.drawn.push(svg("line", { class: look, x1: x, x2: x, y2: "100%" }));
    if (head) this.drawn.push(svg("path", { class: `mark-${head}`, d: `M${x} 5${MARKS[head]}` }));
  }

  /** @type {(kind: string, point: Pair) => void} */
  mark(kind, [x, y]) {
    const d = `M${this.x(x)} ${this.y(y)}${MARKS[kind]}`;
    this.drawn.push(svg("path", { class: `mark-${kind}`, d }));
  }

  /** With no y, it stands at the top. @type {(words: string, point: number[], anchor?: string) => void} */
  label(words, [x, y = Infinity], anchor = "middle") {
    const place = { x: this.x(x), y: Math.max(this.y(y) + 4, 13), "text-anchor": anchor };
    this.drawn.push(svg("text", { class: "label", ...place }, words));
  }
}
