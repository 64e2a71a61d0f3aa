// Keeps a page fresh, and marks it as out of date whenever it is not.

import { read, wordsOf } from "./api.js";
import { el, find, firstDocument, update } from "./dom.js";

const PATIENCE_MS = 2000;
const TIMEOUT_MS = 5000;

/**
 * @template {{ troubles: string[] }} Document
 * @param {() => string} address
 * @param {number} pauseMs
 * @param {(document: Document) => void} show
 * @returns {() => Promise<void>} asks again at once
 */
export function keepLive(address, pauseMs, show) {
  // The wall clock, since the other one stands still while a tablet sleeps.
  let heardAt = Date.now();
  let failure = "";
  let [asked, shown] = [0, 0];

  /** @param {Document} fresh */
  function take(fresh) {
    const troubles = fresh.troubles.map((words) => el("p", { class: "notice alarm" }, words));
    update(find("#troubles"), ...troubles);
    show(fresh);
  }

  function judge() {
    const ageMs = Date.now() - heardAt;
    const isStale = failure !== "" || ageMs > pauseMs + PATIENCE_MS;
    const [seconds, banner] = [Math.round(ageMs / 1000), find("#offline")];
    const age = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
    const words = `${failure || "The box does not answer."} What you see is out of date`;
    // A screen reader is told once, and not each second.
    update(banner, words, el("span", { "aria-hidden": "true" }, `, by ${age}`), ".");
    banner.hidden = !isStale;
    document.body.classList.toggle("stale", isStale);
  }

  async function refresh() {
    const [turn, askedAt] = [++asked, Date.now()];
    try {
      const fresh = await read(address(), TIMEOUT_MS);
      if (turn < shown) return;
      take(fresh);
      [shown, heardAt, failure] = [turn, askedAt, ""];
    } catch (error) {
      if (turn > shown) failure = wordsOf(error);
    }
    judge();
  }

  async function poll() {
    if (!document.hidden) await refresh();
    setTimeout(poll, pauseMs);
  }

  take(firstDocument());
  setTimeout(poll, pauseMs);
  setInterval(judge, 250);
  document.addEventListener("visibilitychange", () => {
    judge();
    if (!document.hidden) refresh();
  });
  for (const change of ["offline", "online"]) addEventListener(change, refresh);
  return refresh;
}
