// Each set-up's stock under its path, with the zero and the axes, so that a wrong sign shows.

/** @import { Projection } from "../../static/toolpath.js" */
/** @import { Corner, Path, Prefill, Stock, StockKeys } from "./workbench.js" */
import { el, find } from "../../static/dom.js";
import { ToolpathView } from "../../static/toolpath.js";

const [FILL, EDGE, INK] = ["#d5e0ec99", "#4a6785", "#1c2530"];
const [GAP, AXIS_PX, SIDES_OF_A_BAR, MOST_SET_UPS] = [0, 38, 48, 8];
const TITLES = { Top: "From above", Front: "From the front, not to scale", Lathe: "From the side" };

/**
 * Each set-up's stock where the box will put it, in mm, or null for one that has none.
 * @type {(prefill: Prefill, job: StockKeys) => (Stock | null)[]}
 */
export function stocksOf({ set_ups, unit, is_lathe }, job) {
  /** @type {(name: string) => string} */
  const plain = (name) => name.toUpperCase().replace(/\s/g, "");
  /** @type {(name: string) => number} */
  const numberOf = (name) =>
    set_ups.findIndex((each, at) => [plain(each), `${at + 1}`].includes(plain(name)));
  const keys = new Map([[0, job]]);
  for (const [name, its] of Object.entries(job.set_ups ?? {})) keys.set(numberOf(name), its);
  const unitMm = unit === "in" ? 25.4 : 1;
  /** @type {(Stock | null)[]} */
  const stocks = [];
  set_ups.forEach((_, number) => {
    const its = keys.get(number);
    const stock = its && (shapeOf(its, unitMm, is_lathe) ?? stocks[number - 1]);
    const by = (its?.shift ?? [0, 0, 0]).map((size, axis) => (is_lathe && axis < 2 ? 0 : size));
    /** @type {(corner: Corner) => Corner} */
    const moved = ([x, y, z]) => [x + by[0] * unitMm, y + by[1] * unitMm, z + by[2] * unitMm];
    stocks.push(stock ? { ...stock, low: moved(stock.low), high: moved(stock.high) } : null);
  });
  const same = (job.same_part ?? []).map(numberOf);
  const shared = same.map((number) => stocks[number]).find((stock) => stock && !stock.isGuess);
  return stocks.map((stock, number) => stock ?? ((same.includes(number) && shared) || null));
}

/** On a lathe, x is a diameter. @type {(keys: StockKeys, mm: number, isLathe: boolean) => Stock | null} */
function shapeOf({ stock, bar, isGuess = false }, unitMm, isLathe) {
  const sizes = bar ?? stock;
  if (!Array.isArray(sizes) || sizes.some(Number.isNaN)) return null;
  const mm = sizes.map((size) => size * unitMm);
  const half = isLathe ? mm[0] : mm[0] / 2;
  const ends = bar ? [-half, -half, mm[1], half, half, mm[2]] : mm;
  const [low, high] = [Math.min, Math.max].map(
    (pick) => /** @type {Corner} */ ([0, 1, 2].map((axis) => pick(ends[axis], ends[axis + 3]))),
  );
  if (isLathe && !bar) {
    const [size, bore] = low[0] < 0 ? [2 * Math.max(-low[0], high[0]), 0] : [high[0], low[0]];
    return shapeOf({ bar: [size, low[2], high[2], bore], isGuess }, 1, true);
  }
  return { low, high, isRound: Boolean(bar), bore: bar ? (mm[3] ?? 0) / mm[0] : 0, isGuess };
}

/** The strokes of the other set-ups become gaps. @type {(path: Path, number: number) => Path} */
export const ofSetUp = (path, number) => ({
  ...path,
  kind: path.kind.map((kind, at) => (path.set_up[at] === number ? kind : GAP)),
});

/** @type {(view: ToolpathView, stock: Stock | null, isLathe: boolean) => void} */
export function layUnder(view, stock, isLathe) {
  const corners = stock ? rimOf(stock, 1).flatMap((at) => levels(stock, at)) : [];
  // A lathe cuts on one side of its axis, so the other may leave the picture.
  view.keepInView = [[0, 0, 0], ...corners.filter(([x]) => !isLathe || x >= 0)];
  view.backdrop = (pen, onCanvas) => stock && drawStock(pen, onCanvas, stock, isLathe);
  view.overlay = drawAxes;
  view.draw();
}

/** @type {(stock: Stock, at: number[]) => Corner[]} */
const levels = ({ low, high }, [x, y]) => [
  [x, y, low[2]],
  [x, y, high[2]],
];

/** From above, at a share of its size. @type {(stock: Stock, share: number) => number[][]} */
function rimOf({ low, high, isRound }, share) {
  const count = isRound ? SIDES_OF_A_BAR : 4;
  const [reach, first] = isRound ? [share, 0] : [Math.SQRT2, 0.5];
  return Array.from({ length: count }, (_, side) => {
    const angle = (2 * Math.PI * (side + first)) / count;
    return [Math.cos(angle), Math.sin(angle)].map(
      (part, axis) => low[axis] + ((high[axis] - low[axis]) * (1 + reach * part)) / 2,
    );
  });
}

/** @type {(pen: CanvasRenderingContext2D, onCanvas: Projection, stock: Stock, isLathe: boolean) => void} */
function drawStock(pen, onCanvas, stock, isLathe) {
  pen.setLineDash(stock.isGuess ? [6, 5] : []);
  for (const share of stock.bore ? [1, stock.bore] : [1]) {
    const rim = rimOf(stock, share).filter((_, at) => !isLathe || !(at % (SIDES_OF_A_BAR / 2)));
    const points = rim.flatMap((at) => levels(stock, at)).map((corner) => onCanvas(...corner));
    pen.beginPath();
    for (const point of hullOf(points)) pen.lineTo(...point);
    pen.closePath();
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [share === 1 ? FILL : "#fff", EDGE, 1.5];
    pen.fill();
    pen.stroke();
  }
}

/** The outline of a body with no dents. @param {[number, number][]} points */
function hullOf(points) {
  const along = [...points].sort(([x, y], [otherX, otherY]) => x - otherX || y - otherY);
  return [along, [...along].reverse()].flatMap((half) => {
    /** @type {[number, number][]} */
    const side = [];
    for (const [x, y] of half) {
      for (let last = side.length - 1; last > 0; last--) {
        const [[fromX, fromY], [byX, byY]] = side.slice(-2);
        if ((byX - fromX) * (y - fromY) > (byY - fromY) * (x - fromX)) break;
        side.pop();
      }
      side.push([x, y]);
    }
    return side;
  });
}

/** @type {(pen: CanvasRenderingContext2D, onCanvas: Projection) => void} */
function drawAxes(pen, onCanvas) {
  const [x, y] = onCanvas(0, 0, 0);
  const [lines, tips] = [new Path2D(), new Path2D()];
  tips.arc(x, y, 5, 0, 7);
  Object.assign(pen, { font: "bold 13px sans-serif", textAlign: "center", textBaseline: "middle" });
  /** @type {[string, number, number][]} */
  const labels = [["0", x - 11, y + 11]];
  const ends = { X: onCanvas(1, 0, 0), Y: onCanvas(0, 1, 0), Z: onCanvas(0, 0, 1) };
  for (const [name, [toX, toY]] of Object.entries(ends)) {
    if (toX === x && toY === y) continue;
    const angle = Math.atan2(toY - y, toX - x);
    /** @type {(px: number, turn?: number) => [number, number]} */
    const at = (px, turn = 0) => [x + px * Math.cos(angle + turn), y + px * Math.sin(angle + turn)];
    lines.moveTo(x, y);
    lines.lineTo(...at(AXIS_PX - 6));
    tips.moveTo(...at(AXIS_PX));
    for (const turn of [0.16, -0.16]) tips.lineTo(...at(AXIS_PX - 10, turn));
    labels.push([`+${name}`, ...at(AXIS_PX + 11)]);
  }
  Object.assign(pen, { strokeStyle: "#fff", fillStyle: INK, lineWidth: 5, lineJoin: "round" });
  pen.stroke(lines);
  for (const label of labels) pen.strokeText(...label);
  [pen.strokeStyle, pen.lineWidth] = [INK, 2];
  pen.stroke(lines);
  pen.fill(tips);
  for (const label of labels) pen.fillText(...label);
}

/** The pictures on the form: each set-up from above and from the front. */
export class Sketches {
  box = find("#sketches");
  isLathe = false;
  /** @type {{ words: HTMLElement, views: ToolpathView[] }[]} */
  drawn = [];

  /** @param {Prefill} prefill */
  show({ set_ups, toolpath, is_lathe }) {
    this.isLathe = is_lathe;
    this.box.replaceChildren();
    /** @type {(keyof typeof TITLES)[]} */
    const looks = is_lathe ? ["Lathe"] : ["Top", "Front"];
    this.drawn = set_ups.slice(0, MOST_SET_UPS).map((name, number) => {
      const [words, pair] = [el("small"), el("div", { class: "pair" })];
      this.box.append(el("h3", {}, `Set-up ${name}`, words), pair);
      const views = looks.map((look) => {
        const figure = el("figure", {}, el("figcaption", {}, TITLES[look]));
        pair.append(figure);
        const view = new ToolpathView(figure);
        [view.choices.hidden, view.isStretched] = [true, look === "Front"];
        view.canvas.tabIndex = -1;
        view.canvas.ariaLabel = `${TITLES[look]}: the stock, the path and the zero of ${name}`;
        view.show(ofSetUp(toolpath, number));
        view.look(look);
        return view;
      });
      return { words, views };
    });
    const more = set_ups.length - MOST_SET_UPS;
    if (more > 0) this.box.append(el("p", { class: "muted" }, `The result draws ${more} more.`));
  }

  /** @param {(Stock | null)[]} stocks */
  lay(stocks) {
    this.drawn.forEach(({ words, views }, number) => {
      const stock = stocks[number];
      const guess = stock?.isGuess ? "with the proposed stock, dashed" : "with its stock";
      words.textContent = stock ? guess : "with no stated stock";
      for (const view of views) layUnder(view, stock, this.isLathe);
    });
  }
}
