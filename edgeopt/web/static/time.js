// Times as the shop's clock shows them, wherever the browser is.

/** @import { Pair } from "./documents.js" */
/** @import { Axis, Ticks } from "./plot.js" */

const [HOUR_S, DAY_S] = [3600, 86400];
const STEPS_S = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800]
  .concat([1, 2, 3, 6, 12].map((hours) => hours * HOUR_S))
  .concat([1, 2, 7, 14].map((days) => days * DAY_S));

/** @param {string} ts */
export const secondsOf = (ts) => Date.parse(ts) / 1000;

/** @param {number} epochS */
export const stampOf = (epochS) => new Date(1000 * epochS).toISOString();

/** @type {(epochS: number, offsets: Pair[]) => number} */
const offsetAt = (epochS, offsets) =>
  (offsets.filter(([since]) => since <= epochS).at(-1) ?? offsets[0])[1];

/**
 * As in "2026-01-05 08:00:00".
 * @type {(epochS: number, offsets: Pair[]) => string}
 */
export const clockAt = (epochS, offsets) =>
  stampOf(epochS + offsetAt(epochS, offsets))
    .slice(0, 19)
    .replace("T", " ");

/** @type {(ends: Pair, offsets: Pair[], most: number) => Axis} */
export function timeAxis(ends, offsets, most) {
  const [since, until] = ends;
  const step = STEPS_S.find((each) => each * Math.max(most, 2) >= until - since) ?? 14 * DAY_S;
  const offset = offsetAt(since, offsets);
  /** @type {Ticks} */
  const ticks = [];
  for (let at = Math.ceil((since + offset) / step) * step - offset; at <= until; at += step) {
    // Once the clocks have changed, long steps must still fall on round hours.
    const tick = step > HOUR_S ? at + offset - offsetAt(at, offsets) : at;
    const [day, time] = clockAt(tick, offsets).split(" ");
    const label = time.slice(0, step < 60 ? 8 : 5);
    ticks.push([tick, time === "00:00:00" && step >= HOUR_S ? day.slice(5) : label]);
  }
  return { ends, ticks };
}
