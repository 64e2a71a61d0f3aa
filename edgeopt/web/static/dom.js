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

const HELD_MS = 3000;
/** Where a person last pointed, and until when that keeps a list still. */
let hand = { target: /** @type {EventTarget | null} */ (null), untilMs: 0 };
for (const kind of /** @type {const} */ (["pointermove", "pointerdown", "pointerup"])) {
  addEventListener(kind, ({ target, buttons }) => {
    hand = { target, untilMs: buttons ? Infinity : performance.now() + HELD_MS };
  });
}
addEventListener("pointercancel", () => {
  hand.untilMs = performance.now() + HELD_MS;
});

/**
 * Changes only what differs, so that the focus, a selection and a tap outlive an update.
 * Children with a `data-id` stay with what they stand for.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  patch(parent, filled(document.createElement("div"), {}, children));
}

/** @param {Node} node */
const idOf = (node) => (node instanceof HTMLElement ? node.dataset.id : undefined);

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  if (wanted.some(idOf) || [...old.childNodes].some(idOf)) {
    patchList(old, wanted);
    return;
  }
  while (old.childNodes.length > wanted.length) old.lastChild?.remove();
  wanted.forEach((node, place) => {
    if (old.childNodes[place]) patchNode(old.childNodes[place], node);
    else old.append(node);
  });
}

/**
 * @param {ChildNode} present
 * @param {ChildNode} node
 */
function patchNode(present, node) {
  if (present.isEqualNode(node)) return;
  if (present instanceof Element && node instanceof Element && present.tagName === node.tagName) {
    for (const name of present.getAttributeNames()) {
      if (!node.hasAttribute(name)) present.removeAttribute(name);
    }
    for (const { name, value } of node.attributes) present.setAttribute(name, value);
    patch(present, node);
  } else present.replaceWith(node);
}

/**
 * Under a finger nothing comes, goes or moves. An item that has gone is marked while it must stay.
 * @param {Element} list
 * @param {ChildNode[]} wanted
 */
function patchList(list, wanted) {
  const pointed = performance.now() < hand.untilMs && hand.target;
  const isHeld =
    pointed instanceof Node && list.contains(pointed) && list.querySelector("a, button");
  const items = new Map(wanted.map((node) => [idOf(node), node]));
  for (const present of [...list.children]) {
    const node = items.get(idOf(present));
    if (node) {
      patchNode(present, node);
      items.set(idOf(present), present);
    } else if (isHeld || isInUse(present)) present.classList.add("gone");
    else present.remove();
  }
  if (isHeld) return;
  // Moving an item would take its focus, so the others move around it.
  let following = /** @type {ChildNode | null} */ (list.querySelector(":scope > .gone"));
  for (const node of [...items.values()].reverse()) {
    const isPlaced = node.parentNode === list && (node.nextSibling === following || isInUse(node));
    if (!isPlaced) list.insertBefore(node, following);
    following = node;
  }
}

/** Whether it has the keyboard's focus, or selected text. @param {Node} node */
function isInUse(node) {
  const selection = getSelection();
  const isSelected = selection?.type === "Range" && selection.containsNode(node, true);
  return isSelected || node.contains(document.querySelector(":focus-visible"));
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
