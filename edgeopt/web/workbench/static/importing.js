// A library is read first, and saved only once its guesses have been shown.

/** @import { Preview, Saved } from "./workbench.js" */
import { write } from "../../static/api.js";
import { el, find } from "../../static/dom.js";
import { API, filesOf, reporting, say, takeDrops, Upload } from "./asking.js";

/**
 * @param {(saving: Promise<Saved>, words: string, box: HTMLElement) => Promise<void>} finish
 * @param {() => boolean} maySave
 */
export function offerImport(finish, maySave) {
  const form = /** @type {HTMLFormElement} */ (find("#importing"));
  const [preview, imported, upload] = [find("#preview"), find("#imported"), new Upload()];
  let added = "";

  const readLibrary = reporting(imported, async () => {
    upload.drop();
    preview.hidden = true;
    if (!filesOf(find("#library")).length) return;
    /** @type {Preview | null} */
    const found = await upload
      .work(() => write(`${API}/libraries`, new FormData(form)))
      .catch((error) => {
        find("#hints").setAttribute("open", "");
        throw error;
      });
    if (!found) return;
    const count = found.tools.filter(({ status }) => status === "added").length;
    added = `${count} new ${count === 1 ? "tool" : "tools"}`;
    find("h3", preview).textContent =
      `Read as ${found.format}: ${added}, ${found.tools.length - count} there already, ` +
      `${found.skipped.length} skipped. Nothing is saved yet.`;
    const cautions = [...found.notes, ...found.skipped.map((why) => `Skipped ${why}`)];
    say(find("#preview-notes"), "", "", cautions);
    find("tbody", preview).replaceChildren(...found.tools.map(row));
    find("#save-library").toggleAttribute("disabled", !found.has_changes || !maySave());
    preview.hidden = false;
    find("h3", preview).focus();
  });

  form.onsubmit = readLibrary;
  find("#library").onchange = readLibrary;
  form.oninput = () => {
    upload.drop();
    preview.hidden = true;
  };
  find("#save-library").onclick = reporting(imported, async () => {
    preview.hidden = true;
    find("#read-library").focus();
    await finish(write(`${API}/libraries/${upload.id}/save`, {}), `Saved ${added}.`, imported);
    upload.id = "";
    form.reset();
  });
  takeDrops(find("#library"));
}

/** @param {Preview["tools"][number]} tool */
function row({ name, status, number, description, shape, assumed, notes }) {
  const guesses = status === "present" ? "It is there already, and stays." : assumed.join(", ");
  return el(
    "tr",
    {},
    el("td", { class: "text" }, name, el("small", {}, description)),
    el("td", { class: "text" }, number ?? "none"),
    el("td", { class: "text" }, shape),
    el(
      "td",
      { class: "text" },
      el("span", { class: status === "added" && "assumed" }, guesses),
      ...notes.map((note) => el("small", {}, `Note: ${note}.`)),
    ),
  );
}
