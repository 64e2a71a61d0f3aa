// A machine's badge, large figures and notices, on its card and on its own page.

/** @import { Notice, Words } from "./documents.js" */
import { el } from "./dom.js";

/** @param {Words} words */
export const badge = ({ badge }) => el("span", { class: `badge ${badge.look}` }, badge.text);

/** @param {Words["tiles"][number]} tile */
export function tile({ label, value, advice, notes }) {
  return el(
    "div",
    {},
    el("dt", {}, label),
    el("dd", {}, value),
    el("dd", { class: "note advice" }, advice),
    el("dd", { class: "note" }, notes.join("\n")),
  );
}

/** @param {Notice} notice */
export function notice({ look, title, text }) {
  return el("p", { class: `notice ${look}` }, el("b", {}, title), ` ${text}`);
}
