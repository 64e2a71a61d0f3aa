// What an operator sees first: the setting, the next operation, and the life of each edge.

/** @import { Machine, ToolLife } from "./documents.js" */
import { el, find, update } from "./dom.js";

/** @param {Machine["setting"]["words"]["figures"][number]} figure */
const large = ({ label, value, unit, means }) =>
  el(
    "div",
    {},
    el("dt", {}, label),
    el("dd", { class: value.length > 3 ? "large long" : "large" }, value, el("small", {}, unit)),
    el("dd", { class: "means" }, means),
  );

/** @param {ToolLife} life */
function lifeRow({ tool, name, left_percent, is_nearly_used_up, words }) {
  const look = is_nearly_used_up ? "hold" : left_percent === null && "unknown";
  return el(
    "li",
    { class: look, "data-id": tool },
    el("span", {}, el("b", {}, `Tool ${tool}`), el("small", {}, name)),
    el("strong", {}, words.left),
    el("span", { class: "note" }, words.note),
  );
}

/** @param {Machine} machine */
export function showOperation({ setting, next_operation, tool_lives, words }) {
  update(find("#operation-title"), setting.words.title);
  update(find("#operation-note"), setting.words.note);
  update(find("#setting"), ...setting.words.figures.map(large));
  const { look, title, text } = words.reason;
  find("#why").className = `notice ${look}`;
  update(find("#why"), el("b", {}, title), title && " ", text);
  const next = next_operation?.words;
  // Once it has shown, its room stays, or the buttons under it would jump between parts.
  if (next) find("#next").hidden = false;
  update(
    find("#next"),
    el("h3", {}, next?.title ?? "The next operation is not known just now."),
    el("p", {}, next?.setting),
  );
  update(
    find("#lives"),
    ...tool_lives.map(lifeRow),
    !tool_lives.length && el("li", { class: "muted" }, "No tool is known yet."),
  );
}
