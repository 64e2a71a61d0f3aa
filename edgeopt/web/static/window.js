// The process window, and under it the stability lobes of a tool that has modes.

/** @import { Picture } from "./chart.js" */
/** @import { Lobes, Pair, ProcessWindow } from "./documents.js" */
/** @import { Shapes } from "./shapes.js" */
import { Chart } from "./chart.js";
import { figure, keyEntry, onResize, titleOf } from "./plot.js";

const LIMIT_COLOURS = 6;
const SPEED = { label: "spindle speed, rpm" };
const POINTS = ["programmed", "current", "target", "recommended"];
const AREAS = /** @type {const} */ ([
  ["allowed", "keeps every limit"],
  ["uncovered", "unknown to the model"],
]);
const BANDS = /** @type {const} */ ([
  ["chatter_margin_rpm", "near-chatter", "near chatter, or beyond it"],
  ["chatter_rpm", "chatter", "can chatter at this depth"],
  ["avoid_rpm", "avoided", "speeds to avoid"],
]);

export class WindowView {
  /** @type {ProcessWindow | null} */
  plane = null;
  charts = [new Chart(SPEED), new Chart(SPEED)];

  /** @param {HTMLElement} box */
  constructor(box) {
    this.box = box;
    onResize(box, () => this.show(this.plane));
  }

  /** @param {ProcessWindow | null} plane */
  show(plane) {
    this.plane = plane;
    const pictures = [
      plane && pictureOfPlane(plane, this.box.clientWidth),
      plane?.lobes && pictureOfLobes(plane, plane.lobes),
    ];
    for (const [place, chart] of this.charts.entries()) {
      if (!pictures[place]) chart.remove();
      else {
        if (!chart.root.isConnected) this.box.append(chart.root);
        chart.show(pictures[place]);
      }
    }
  }
}

/** @type {(plane: ProcessWindow, width: number) => Picture} */
function pictureOfPlane(plane, width) {
  return {
    label: "The process window: feed against spindle speed, with the limits and the advice",
    shown: plane.shown.f_mm_min,
    height: Math.round(Math.min(Math.max(0.6 * width, 290), 420)),
    xEnds: plane.n_rpm,
    yEnds: plane.f_mm_min,
    curves: [],
    shapes: (shapes) => drawPlane(shapes, plane),
    key: keyOf(plane),
  };
}

/** @type {(shapes: Shapes, plane: ProcessWindow) => void} */
function drawPlane(shapes, plane) {
  for (const [name] of AREAS) shapes.path(name, plane[name]);
  for (const [name, look] of BANDS) {
    for (const [low, high] of inView(plane[name], plane.n_rpm)) shapes.band(look, low, high);
  }
  for (const [place, edge] of plane.edges.entries()) shapes.path(lookOf(edge, place), edge.lines);
  for (const { words, lines } of plane.objective.levels) {
    shapes.path("level", lines);
    const longest = lines.reduce((one, other) => (other.length > one.length ? other : one), []);
    // Towards the slow side, as the marks are mostly on the other.
    const places = [...longest].sort(([one], [other]) => one - other);
    if (places.length) shapes.label(words, places[Math.floor(0.25 * places.length)]);
  }
  for (const kind of POINTS) if (plane.points[kind]) shapes.mark(kind, plane.points[kind]);
}

/** @param {ProcessWindow} plane */
function keyOf(plane) {
  const { points, edges, objective, shown } = plane;
  const { factor, unit } = shown.f_mm_min;
  return [
    POINTS.filter((kind) => points[kind]).map((kind) => {
      const [speed, feed] = points[kind];
      const at = `${Math.round(speed)} rpm, ${figure(feed * factor)} ${unit}`;
      return keyEntry("mark", kind, `${kind}: ${at}`);
    }),
    AREAS.flatMap(([name, words]) => (plane[name].length ? keyEntry("area", name, words) : [])),
    BANDS.flatMap(([name, look, words]) =>
      inView(plane[name], plane.n_rpm).length ? keyEntry("area", look, words) : [],
    ),
    edges.flatMap((edge, place) => {
      if (edge.is_broken_everywhere)
        return keyEntry("line", "", `${edge.words}: broken everywhere`);
      return edge.lines.length ? keyEntry("line", lookOf(edge, place), edge.words) : [];
    }),
    objective.levels.length ? keyEntry("line", "level", objective.words) : [],
  ].flat();
}

/** @type {(edge: ProcessWindow["edges"][number], place: number) => string} */
function lookOf({ kind, is_binding }, place) {
  const colour = kind === "limit" ? `colour-${place % LIMIT_COLOURS}` : kind;
  return `edge ${colour} ${is_binding ? "binding" : ""}`;
}

/** A range may have no upper end. @type {(ranges: Pair[], ends: Pair) => Pair[]} */
const inView = (ranges, [left, right]) =>
  ranges
    .map(
      ([low, high]) => /** @type {Pair} */ ([Math.max(low, left), Math.min(high ?? right, right)]),
    )
    .filter(([low, high]) => low <= high);

/** @type {(plane: ProcessWindow, lobes: Lobes) => Picture} */
function pictureOfLobes({ shown, points }, lobes) {
  const { n_rpm, chatter_ap_mm, advised_ap_mm, ap_mm, flute_length_mm } = lobes;
  const deepest = Math.min(Math.max(...chatter_ap_mm), flute_length_mm);
  const top = 1.15 * Math.max(deepest, ap_mm ?? 0);
  /** A depth with no bound lies above the chart. @param {number[]} depths */
  const bounded = (depths) => depths.map((depth) => Math.min(depth ?? top, top));
  return {
    label: "The stability lobes: the depth at which chatter begins, at each spindle speed",
    title: `stability lobes: ${titleOf(shown.ap_mm)}`,
    shown: shown.ap_mm,
    height: 240,
    xEnds: [n_rpm[0], n_rpm[n_rpm.length - 1]],
    yEnds: [0, top],
    curves: [
      { look: "allowed", xs: n_rpm, values: bounded(advised_ap_mm), fillTo: 0 },
      { look: "chatter", xs: n_rpm, values: bounded(chatter_ap_mm), fillTo: top },
    ],
    shapes: (shapes) => {
      for (const kind of ["current", "recommended"]) {
        if (ap_mm && points[kind]) shapes.mark(kind, [points[kind][0], ap_mm]);
      }
    },
    key: [
      keyEntry("area", "chatter", "chatters"),
      keyEntry("area", "allowed", "stable, with a margin"),
    ],
  };
}
