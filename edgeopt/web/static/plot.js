// What plots and the toolpath share: figures, titles, keys and their width.

/** @import { Shown } from "./documents.js" */
import { el, svg } from "./dom.js";

/** Outlines around a point, in pixels. @type {Record<string, string>} */
export const MARKS = {
  programmed: "m-6-6h12v12h-12z",
  current: "m-10 0a10 10 0 0 0 20 0a10 10 0 0 0-20 0",
  recommended: "m-6 0a6 6 0 0 0 12 0a6 6 0 0 0-12 0",
  target: "m0-9l9 9l-9 9l-9-9z",
  alarm: "m-7-5h14l-7 12z",
};
const SAMPLES = { line: "M2 12h20", area: "M1 5h22v14h-22z" };

/** @param {number} value */
export const figure = (value, digits = 4) => String(Number(value.toPrecision(digits)));

/** @param {Shown} shown */
export const titleOf = ({ label, unit }) => (unit ? `${label}, ${unit}` : label);

/**
 * One entry of a key, with a sample of its look.
 * @param {"line" | "area" | "mark"} shape
 * @param {string} look a class in curves.css, or one of MARKS
 * @param {string} words
 */
export function keyEntry(shape, look, words) {
  const sample =
    shape === "mark"
      ? { class: `mark-${look}`, d: `M12 12${MARKS[look]}` }
      : { class: look, d: SAMPLES[shape] };
  const box = svg("svg", { class: "plot", width: 24, height: 24 }, svg("path", sample));
  return el("li", {}, box, words);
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
