// Elements are built node by node and strings only ever become text nodes,
// so nothing that a client sent can be taken for markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * Builds an element. Functions among the attributes are event listeners.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} [attributes] @param {(Child | Child[])[]} children
 */
export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} [attributes] @param {(Child | Child[])[]} children */
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...children.flat().flatMap((child) => child || []));
  return element;
}

/** @param {string} id */
export const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Leaves unchanged text alone, which keeps selections and spares screen readers a repeat. @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Returns a function that fills an element, but only when the data differs from the last, so that focus survives each poll.
 * @template T
 * @param {Element} element @param {(data: T) => Child[]} render
 */
export function filler(element, render) {
  let shown = "";
  return (/** @type {T} */ data) => {
    if (shown !== (shown = JSON.stringify(data))) element.replaceChildren(...render(data).flatMap((child) => child || []));
  };
}

/** @param {string} label @param {() => unknown} click @param {string} [kind] */
export const button = (label, click, kind) => el("button", { type: "button", class: kind, click: () => click() }, label);

/** @param {string} text */
export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);

/** @param {(Child | Child[])[]} children */
export const bar = (...children) => el("div", { class: "bar" }, ...children);

/** @param {string} title @param {Child[]} controls @param {(Child | Child[])[]} content */
export const card = (title, controls, ...content) =>
  el("section", { class: "card", "aria-label": title }, bar(el("h2", {}, title), controls), ...content);

/** Leaves out the pairs that have no value. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  el("dl", { class: "facts" }, pairs.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : [])));
