// The fleet's cards. What is chosen stays in the address, so that it can be bookmarked.

/** @import { Fleet } from "./documents.js" */
import { machineAddress } from "./api.js";
import { el, find, update } from "./dom.js";
import { keepLive } from "./live.js";
import { badge, notice, tile } from "./status.js";

const PAUSE_MS = 2000;

const asked = new URLSearchParams(location.search);
const search = /** @type {HTMLInputElement} */ (find("#find"));

/** @param {Fleet["machines"][number]} machine */
function card({ machine, words, worn_edge: edge }) {
  return el(
    "a",
    { class: "card", href: machineAddress(machine), "data-id": machine },
    el("div", { class: "heading" }, el("h2", {}, machine), badge(words)),
    el(
      "p",
      { class: "muted" },
      el("span", {}, words.activity),
      edge && el("b", { class: "worn hold" }, `Tool ${edge.tool}: ${edge.words.left}`),
    ),
    el("dl", { class: "tiles" }, ...words.tiles.map(tile)),
    notice(words.reason),
  );
}

/** @param {Fleet} fleet */
function show({ counts, machines, page, pages }) {
  const total = Object.values(counts).reduce((sum, count) => sum + count) - counts.removed;
  const chosen = asked.get("condition") ?? "";
  for (const button of find("#conditions").querySelectorAll("button")) {
    update(find("span", button), String(counts[button.value] ?? total));
    button.ariaPressed = String(button.value === chosen);
    button.hidden = button.value === "removed" && !counts.removed && chosen !== "removed";
  }
  const none = chosen || search.value ? "No machine fits this choice." : "There is no machine yet.";
  update(find("#cards"), ...machines.map(card), !machines.length && el("p", {}, none));
  const numbers = pages > 1 ? Array.from({ length: pages }, (_, place) => `${place + 1}`) : [];
  update(
    find("#pages"),
    ...numbers.map((value) =>
      el("button", { name: "page", value, "aria-pressed": String(+value === page) }, value),
    ),
  );
}

search.value = asked.get("find") ?? "";
const refresh = keepLive(() => `/api/machines?${asked}`, PAUSE_MS, show);

/** @type {(key: string, value: string) => void} */
function choose(key, value) {
  asked.delete("page");
  if (value) asked.set(key, value);
  else asked.delete(key);
  history.replaceState(null, "", `?${asked}`);
  refresh();
}

search.addEventListener("input", () => choose("find", search.value));
for (const group of ["#conditions", "#pages"]) {
  find(group).addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest("button");
    if (!button) return;
    choose(button.name, button.value);
    scrollTo(0, 0);
  });
}
