// The charts of a past answer.

import { read, wordsOf } from "./api.js";
import { el, find, update } from "./dom.js";
import { TrendsView } from "./trends.js";
import { WindowView } from "./window.js";

new TrendsView(find("#trends"));
const box = document.getElementById("window");
if (box) {
  read(`/api/recommendations/${encodeURIComponent(box.dataset.id ?? "")}/window`).then(
    (plane) => new WindowView(box).show(plane),
    (error) => update(box, el("p", { class: "notice hold" }, wordsOf(error))),
  );
}
