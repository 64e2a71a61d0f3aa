// One set-up's path with its stock, its zero and its axes.

/** @import { Projection, ToolpathView } from "../../static/toolpath.js" */
/** @import { Corner, Path, Stock } from "./workbench.js" */

const [FILL, EDGE, INK] = ["#d5e0ec99", "#4a6785", "#1c2530"];
const [GAP, AXIS_PX, SIDES_OF_A_BAR] = [0, 38, 48];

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
