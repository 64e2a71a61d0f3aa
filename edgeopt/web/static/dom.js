// Builds elements. A string only ever becomes text, so no name can turn into markup.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */
/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement}
 */
export function find(selector, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/**
 * Changes only what differs, so that the focus, a selection and a tap outlive an update.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  patch(parent, filled(document.createElement("div"), {}, children));
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild?.remove();
  wanted.forEach((node, place) => {
    const present = old.childNodes[place];
    if (!present) old.append(node);
    else if (present.isEqualNode(node)) return;
    else if (
      present instanceof Element &&
      node instanceof Element &&
      present.tagName === node.tagName
    ) {
      for (const name of present.getAttributeNames()) {
        if (!node.hasAttribute(name)) present.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) present.setAttribute(name, value);
      patch(present, node);
    } else present.replaceWith(node);
  });
}

/** The document that came with the page. */
export const firstDocument = () => JSON.parse(find("#first").textContent ?? "");

/**
 * Asks in the page's own dialog. `verb` labels the button that agrees.
 * @type {(question: string, verb?: string) => Promise<boolean>}
 */
export function isWanted(question, verb = "Yes") {
  const dialog = /** @type {HTMLDialogElement} */ (find("#question"));
  find("p", dialog).textContent = question;
  find('[value="yes"]', dialog).textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => {
    // The closing of the question before may be told only now.
    dialog.onclose = () => dialog.open || answer(dialog.returnValue === "yes");
  });
}
