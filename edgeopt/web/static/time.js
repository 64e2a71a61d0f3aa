// Times as the shop's clock shows them, wherever the browser is.

/** @import { Pair } from "./documents.js" */
/** @import uPlot from "./uplot.js" */

const [HOUR_S, DAY_S] = [3600, 86400];
const STEPS_S = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800]
  .concat([1, 2, 3, 6, 12].map((hours) => hours * HOUR_S))
  .concat([1, 2, 7, 14, 28].map((days) => days * DAY_S));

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

/**
 * Ticks on the shop's round hours. uPlot's own follow the browser's changes of the clocks.
 * @type {(offsets: () => Pair[]) => uPlot.Axis}
 */
export const timeAxis = (offsets) => ({
  incrs: STEPS_S,
  space: (_, __, since, until) => (until - since < 600 ? 72 : 56),
  splits: (_, __, since, until, step) => {
    const [ticks, offset] = [/** @type {number[]} */ ([]), offsetAt(since, offsets())];
    for (let at = Math.ceil((since + offset) / step) * step - offset; at <= until; at += step) {
      // Once the clocks have changed, long steps must still fall on round hours.
      ticks.push(step > HOUR_S ? at + offset - offsetAt(at, offsets()) : at);
    }
    return ticks;
  },
  values: (_, ticks, __, ___, step) =>
    ticks.map((tick) => {
      const [day, time] = clockAt(tick, offsets()).split(" ");
      return time === "00:00:00" && step >= HOUR_S
        ? day.slice(5)
        : time.slice(0, step < 60 ? 8 : 5);
    }),
});
