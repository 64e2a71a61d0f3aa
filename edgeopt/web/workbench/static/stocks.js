// Where a job's keys put the stock of each set-up, as service/stocks.py does.

/** @import { Corner, Prefill, Stock, StockKeys } from "./workbench.js" */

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
