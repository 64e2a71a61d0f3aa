// A library is read first, and saved only once its guesses have been shown.

/** @import { Preview, Shelf } from "./tool_list.js" */
import { write } from "../../static/api.js";
import { el, find, update } from "../../static/dom.js";
import { FormDraft, onDrop } from "../../static/forms.js";
import { API, reporting, requireFew, say, Upload, writing } from "./asking.js";
import { LibraryFiles } from "./library_files.js";

const MOST_NAMED = 20;

export class Importing {
  form = /** @type {HTMLFormElement} */ (find("#importing"));
  which = /** @type {HTMLSelectElement} */ (find("#which select"));
  preview = find("#preview");
  imported = find("#imported");
  files = new LibraryFiles();
  upload = new Upload();
  added = "";
  /** Of the configuration, when the library was sent. */
  version = "";

  /** @param {Shelf} shelf */
  constructor(shelf) {
    this.shelf = shelf;
    const { form, imported } = this;
    if (new FormDraft(form, "import").restore()) find("#hints").setAttribute("open", "");
    /** @param {File[] | Promise<File[]>} files */
    const take = (files) => reporting(imported, async () => this.take(await files))();
    onDrop(take);
    form.onsubmit = writing(imported, () => this.take([]));
    form.oninput = ({ target }) => {
      if (!(target instanceof HTMLInputElement && target.type === "file")) this.withdraw();
    };
    form.onchange = ({ target }) => {
      if (target === this.which) this.files.name = this.which.value;
      if (target instanceof HTMLSelectElement && this.files.toRead().length) take([]);
      if (!(target instanceof HTMLInputElement && target.files?.length)) return;
      take([...target.files]);
      target.value = ""; // so that the same file can be chosen again, once it is mended
    };
    find("#unchoose").onclick = () => {
      say(imported);
      this.clear();
      find("#choose").focus();
    };
    find("#choose").onclick = () => find("#library").click();
    find("#choose-folder").onclick = () => find("#library-folder").click();
    find("#save-library").onclick = writing(imported, () => {
      const [{ files }, saving] = [this, write(`${API}/libraries/${this.upload.id}/save`, {})];
      const { turn } = this.upload;
      return shelf.finish(saving, `Saved ${this.added}.`, imported, () => {
        if (files !== this.files || turn !== this.upload.turn) return; // another is being read
        this.clear();
        form.reset();
        find("#read-library").focus();
      });
    });
    addEventListener("pagehide", () => this.withdraw());
  }

  /** What a library would add depends on the tools that are there. */
  show() {
    if (this.preview.hidden || this.version === this.shelf.list.version) return;
    reporting(this.imported, () => this.read())();
  }

  withdraw() {
    this.upload.drop();
    this.preview.hidden = true;
  }

  clear() {
    this.withdraw();
    [this.files, find("#chosen").hidden] = [new LibraryFiles(), true];
  }

  /** @param {File[]} more */
  async take(more) {
    const { files, which } = this;
    if (more.length) files.add(more);
    if (!files.toRead().length) throw new Error("Choose or drop a library first.");
    find("#chosen p").textContent = files.words();
    update(
      which,
      ...[...files.libraries.keys()].map((name) => el("option", { value: name }, name)),
    );
    which.value = files.name;
    [find("#chosen").hidden, find("#which").hidden] = [false, files.libraries.size < 2];
    if (await this.read()) find("h3", this.preview).focus();
  }

  async read() {
    this.withdraw();
    this.version = this.shelf.list.version;
    const asked = new FormData(this.form);
    for (const file of requireFew(this.files.toRead(), find("#library")))
      asked.append("files", file);
    /** @type {Preview | null} */
    const found = await this.upload
      .work(() => write(`${API}/libraries`, asked))
      .catch((error) => {
        find("#hints").setAttribute("open", "");
        throw error;
      });
    if (found) this.showPreview(found);
    return found;
  }

  /** @param {Preview} found */
  showPreview({ format, tools, skipped, missing, notes, has_changes }) {
    const count = tools.filter(({ status }) => status === "added").length;
    this.added = `${count} new ${count === 1 ? "tool" : "tools"}`;
    find("h3", this.preview).textContent =
      `Read as ${format}: ${this.added}, ${tools.length - count} there already, ` +
      `${skipped.length + missing.length} skipped. Nothing is saved yet.`;
    const cautions = [
      ...stillMissing(missing),
      ...notes,
      ...skipped.map((why) => `Skipped ${why}`),
    ];
    say(find("#preview-notes"), "", "", cautions);
    find("tbody", this.preview).replaceChildren(...tools.map(row));
    find("table", this.preview).hidden = !tools.length;
    find("#save-library").toggleAttribute("disabled", !has_changes || !!this.shelf.list.read_only);
    this.preview.hidden = false;
  }
}

/** @param {string[]} names */
function stillMissing(names) {
  if (!names.length) return [];
  const some = names.length === 1 ? "file is" : "files are";
  const more = names.length > MOST_NAMED ? `\nand ${names.length - MOST_NAMED} more` : "";
  return [
    `${names.length} ${some} still missing. Choose or drop the folder Bit, which lies beside the ` +
      `folder Library.\n${names.slice(0, MOST_NAMED).join("\n")}${more}`,
  ];
}

/** @param {Preview["tools"][number]} tool */
function row({ name, status, number, description, shape, assumed, notes }) {
  const guesses = status === "present" ? "It is there already, and stays." : assumed.join(", ");
  return el(
    "tr",
    {},
    el("td", { class: "text" }, name, el("small", {}, description)),
    el(
      "td",
      { class: "text" },
      `${number?.replace(/^\d+$/, "T$&") ?? "No number"}: ${shape}`,
      el("div", { class: status === "added" && "assumed" }, guesses),
      ...notes.map((note) => el("small", {}, `Note: ${note}.`)),
    ),
  );
}
