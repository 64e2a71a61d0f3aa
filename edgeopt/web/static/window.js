// The process window, and under it the stability lobes of a tool that has modes.

/** @import { Lobes, Pair, ProcessWindow } from "./documents.js" */
import { el, update } from "./dom.js";
import { axisOf, figure, keyEntry, onResize, Plot, runsOf, titleOf } from "./plot.js";

const LIMIT_COLOURS = 6;
const BANDS = /** @type {const} */ ([
  ["chatter_margin_rpm", "near-chatter", "near chatter, or beyond it"],
  ["chatter_rpm", "chatter", "can chatter at this depth"],
  ["avoid_rpm", "avoided", "speeds to avoid"],
]);

export class WindowView {
  /** @type {ProcessWindow | null} */
  plane = null;

  /** @param {HTMLElement} box */
  constructor(box) {
    this.box = box;
    onResize(box, () => this.show(this.plane));
  }

  /** @param {ProcessWindow | null} plane */
  show(plane) {
    this.plane = plane;
    const width = this.box.clientWidth;
    const lobes = plane?.lobes ? drawLobes(plane, plane.lobes, width) : [];
    update(this.box, ...(plane ? drawPlane(plane, width) : []), ...lobes);
  }
}

/** @type {(plane: ProcessWindow, ends: Pair, width: number) => import("./plot.js").Axis} */
const speedAxis = ({ shown }, ends, width) => ({
  ...axisOf(ends, shown.n_rpm, width / 80),
  title: titleOf(shown.n_rpm),
});

/** @type {(plane: ProcessWindow, width: number) => Element[]} */
function drawPlane(plane, width) {
  const feed = plane.shown.f_mm_min;
  const plot = new Plot(
    "The process window: feed against spindle speed, with the limits and the advice",
    [width, Math.min(Math.max(0.6 * width, 290), 420)],
    speedAxis(plane, plane.n_rpm, width),
    axisOf(plane.f_mm_min, feed, 7),
  );
  const key = [...drawAreas(plot, plane), ...drawEdges(plot, plane)];
  for (const { words, lines } of plane.objective.levels) {
    plot.path("level", lines);
    const longest = lines.reduce((one, other) => (other.length > one.length ? other : one), []);
    // Towards the slow side, as the marks are mostly on the other.
    const places = [...longest].sort(([one], [other]) => one - other);
    if (places.length) plot.label(words, places[Math.floor(0.25 * places.length)]);
  }
  if (plane.objective.levels.length) key.push(keyEntry("line", "level", plane.objective.words));
  const points = ["programmed", "current", "target", "recommended"].flatMap((kind) => {
    const point = plane.points[kind];
    if (!point) return [];
    plot.mark(kind, point);
    const at = `${Math.round(point[0])} rpm, ${figure(point[1] * feed.factor)} ${feed.unit}`;
    return keyEntry("mark", kind, `${kind}: ${at}`);
  });
  return [el("h3", {}, titleOf(feed)), plot.root, el("ul", { class: "key" }, ...points, ...key)];
}

/** @type {(plot: Plot, plane: ProcessWindow) => Element[]} */
function drawAreas(plot, plane) {
  const key = [];
  plot.path("allowed", plane.allowed);
  plot.path("uncovered", plane.uncovered);
  if (plane.allowed.length) key.push(keyEntry("area", "allowed", "keeps every limit"));
  if (plane.uncovered.length) key.push(keyEntry("area", "uncovered", "unknown to the model"));
  for (const [name, look, words] of BANDS) {
    if (plot.bands(look, plane[name])) key.push(keyEntry("area", look, words));
  }
  return key;
}

/** @type {(plot: Plot, plane: ProcessWindow) => Element[]} */
function drawEdges(plot, { edges }) {
  return edges.flatMap(({ words, kind, lines, is_binding, is_broken_everywhere }, place) => {
    const colour = kind === "limit" ? `colour-${place % LIMIT_COLOURS}` : kind;
    const look = `edge ${colour} ${is_binding ? "binding" : ""}`;
    plot.path(look, lines);
    if (is_broken_everywhere) return keyEntry("line", "", `${words}: broken everywhere`);
    return lines.length ? keyEntry("line", look, words) : [];
  });
}

/** @type {(plane: ProcessWindow, lobes: Lobes, width: number) => Element[]} */
function drawLobes(plane, { n_rpm, chatter_ap_mm, advised_ap_mm, ap_mm, flute_length_mm }, width) {
  const [slowest, fastest] = [n_rpm[0], n_rpm[n_rpm.length - 1]];
  const deepest = Math.min(Math.max(...chatter_ap_mm), flute_length_mm);
  const top = 1.15 * Math.max(deepest, ap_mm ?? 0);
  const plot = new Plot(
    "The stability lobes: the depth at which chatter begins, at each spindle speed",
    [width, 240],
    speedAxis(plane, [slowest, fastest], width),
    axisOf([0, top], plane.shown.ap_mm, 5),
  );
  /** @type {(depths: number[], edge: number) => Pair[][]} */
  const upTo = (depths, edge) => [
    [[slowest, edge], ...runsOf(n_rpm, depths).flat(), [fastest, edge]],
  ];
  plot.path("chatter", upTo(chatter_ap_mm, top));
  plot.path("allowed", upTo(advised_ap_mm, 0));
  const key = [
    keyEntry("area", "chatter", "chatters"),
    keyEntry("area", "allowed", "stable, with a margin"),
  ];
  for (const kind of ["current", "recommended"]) {
    if (ap_mm && plane.points[kind]) plot.mark(kind, [plane.points[kind][0], ap_mm]);
  }
  const title = `stability lobes: ${titleOf(plane.shown.ap_mm)}`;
  return [el("h3", {}, title), plot.root, el("ul", { class: "key" }, ...key)];
}
