// The fleet's cards. What is chosen stays in the address, so that it can be bookmarked.

/** @import { Fleet } from "./documents.js" */
import { machineAddress } from "./api.js";
import { el, find, update } from "./dom.js";
import { keepLive } from "./live.js";
import { badge, notice, tile } from "./status.js";

const PAUSE_MS = 2000;
const CONDITIONS = { alarm: "Alarm", hold: "Hold", advised: "Advised", idle: "Idle" };

const asked = new URLSearchParams(location.search);
const search = /** @type {HTMLInputElement} */ (find("#find"));

/** @param {Fleet["machines"][number]} machine */
function card({ machine, words }) {
  return el(
    "a",
    { class: "card", href: machineAddress(machine) },
    el("div", { class: "heading" }, el("h2", {}, machine), badge(words)),
    el("p", { class: "muted" }, words.activity),
    el("dl", { class: "tiles" }, ...words.tiles.slice(0, 3).map((t) => tile({ ...t, notes: [] }))),
    ...words.notices.map(notice),
  );
}

/** @type {(label: string, key: string, value: string, isChosen: boolean) => HTMLElement} */
const choice = (label, key, value, isChosen) =>
  el("button", { name: key, value, "aria-pressed": String(isChosen) }, label);

/** @param {Fleet} fleet */
function show({ counts, machines, page, pages }) {
  const total = Object.values(counts).reduce((sum, count) => sum + count);
  const chosen = asked.get("condition") ?? "";
  update(
    find("#conditions"),
    ...Object.entries({ "": "All", ...CONDITIONS }).map(([key, label]) =>
      choice(`${label} ${counts[key] ?? total}`, "condition", key, key === chosen),
    ),
  );
  const none = total ? "No machine fits this choice." : "The service has stored no machine yet.";
  update(find("#cards"), ...machines.map(card), !machines.length && el("p", {}, none));
  const numbers = pages > 1 ? Array.from({ length: pages }, (_, place) => `${place + 1}`) : [];
  update(find("#pages"), ...numbers.map((each) => choice(each, "page", each, +each === page)));
}

const refresh = keepLive(() => `/api/machines?${asked}`, PAUSE_MS, show);

/** @type {(key: string, value: string) => void} */
function choose(key, value) {
  asked.delete("page");
  if (value) asked.set(key, value);
  else asked.delete(key);
  history.replaceState(null, "", `?${asked}`);
  refresh();
}

search.value = asked.get("find") ?? "";
search.addEventListener("input", () => choose("find", search.value));
for (const group of ["#conditions", "#pages"]) {
  find(group).addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    choose(target.name, target.value);
    scrollTo(0, 0);
  });
}
