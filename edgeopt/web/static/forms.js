// What every form needs: one request at a time, and no loss of what was typed.

const MOST_DROPPED = 5000;
let hasClickActed = false;

// The second click of a double one would land on whatever the first has put in its place.
addEventListener(
  "click",
  (event) => {
    if (event.detail === 1) hasClickActed = false;
    if (event.detail < 2 || !hasClickActed) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

/**
 * A handler that ignores its control until `act` has ended. The button keeps the focus.
 * @type {(act: (event?: Event) => Promise<unknown>) => (event?: Event) => Promise<void>}
 */
export function oneAtATime(act) {
  let isBusy = false;
  return async (event) => {
    event?.preventDefault();
    if (isBusy) return;
    const button = event instanceof SubmitEvent ? event.submitter : event?.currentTarget;
    [isBusy, hasClickActed] = [true, true];
    if (button instanceof Element) button.ariaBusy = "true";
    try {
      await act(event);
    } finally {
      isBusy = false;
      if (button instanceof Element) button.ariaBusy = null;
    }
  };
}

/** Unsaved work of this user on this page. It lasts as long as the browser's tab. */
export class Draft {
  /** @param {string} name */
  constructor(name) {
    this.key = JSON.stringify([document.body.dataset.user, location.pathname, name]);
  }

  /** @returns {any} null if there is none */
  read() {
    return JSON.parse(sessionStorage.getItem(this.key) ?? "null");
  }

  /** @param {unknown} value */
  keep(value) {
    sessionStorage.setItem(this.key, JSON.stringify(value));
  }

  forget() {
    sessionStorage.removeItem(this.key);
  }
}

/** A draft of each named control in `form` that a person has changed. A reset forgets it. */
export class FormDraft extends Draft {
  /**
   * @param {HTMLElement} form
   * @param {string} name
   */
  constructor(form, name) {
    super(name);
    this.form = form;
    form.addEventListener("reset", () => this.forget());
    form.addEventListener("input", ({ target }) => {
      const { name, type, value, checked } = /** @type {HTMLInputElement} */ (target);
      if (!name || type === "file" || type === "password") return;
      const { [name]: _, ...earlier } = this.read() ?? {};
      this.keep({ ...earlier, [name]: type === "checkbox" ? checked : value });
    });
  }

  /** Types it all again, in its order and with `input` events. Returns whether there was any. */
  restore() {
    const typed = Object.entries(this.read() ?? {});
    for (const [name, value] of typed) {
      for (const each of this.form.querySelectorAll(`[name="${CSS.escape(name)}"]`)) {
        const control = /** @type {HTMLInputElement} */ (each);
        const choices = each instanceof HTMLSelectElement ? [...each.options] : null;
        if (control.type === "radio" && control.value !== value) continue;
        if (choices && !choices.some((choice) => choice.value === value)) continue;
        if (["radio", "checkbox"].includes(control.type)) control.checked = value !== false;
        else control.value = value;
        control.dispatchEvent(new Event("input", { bubbles: true }));
      }
    }
    return typed.length > 0;
  }
}

/** @type {(event: DragEvent) => boolean} */
const hasFiles = (event) => Boolean(event.dataTransfer?.types.includes("Files"));

// The browser would leave the page, to show a file that is dropped on it.
for (const kind of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(kind, (event) => hasFiles(event) && event.preventDefault());
}

/**
 * Files that are dropped anywhere on the page, with those inside dropped folders. `files` fails
 * with words for people, and `target` is what they fell on.
 * @param {(files: Promise<File[]>, target: EventTarget | null) => void} take
 */
export function onDrop(take) {
  const { classList } = document.body;
  addEventListener("dragover", (event) => classList.toggle("dragging", hasFiles(event)));
  addEventListener("dragleave", () => classList.remove("dragging"));
  addEventListener("drop", (event) => {
    classList.remove("dragging");
    const items = [...(event.dataTransfer?.items ?? [])].filter(({ kind }) => kind === "file");
    const dropped = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    if (dropped.length) take(filesIn(dropped), event.target);
  });
}

/** @param {(FileSystemEntry | File | null)[]} entries */
async function filesIn(entries) {
  /** @type {File[]} */
  const files = [];
  for (const entry of entries) {
    if (entries.length > MOST_DROPPED) throw new Error(`Drop at most ${MOST_DROPPED} files.`);
    if (entry instanceof File) files.push(entry);
    else if (entry?.isFile) {
      const file = /** @type {FileSystemFileEntry} */ (entry);
      files.push(await new Promise((give, fail) => file.file(give, fail)));
    } else if (entry) {
      const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
      const more = () => new Promise((give, fail) => reader.readEntries(give, fail));
      for (let some = await more(); some.length; some = await more()) entries.push(...some);
    }
  }
  return files;
}
