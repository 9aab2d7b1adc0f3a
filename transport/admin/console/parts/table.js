/** @import { Child } from "./dom.js" */

import { bar, el, setText } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => unknown} value
 * @property {(row: Row) => Node | string} [render] Called whenever the value changes.
 * @property {string} [kind] Classes: "number", "mono", "name", "minor" to leave it out on a phone, "untitled".
 * @property {string} [sort] The server's name for the column.
 * @property {Node} [heading] Stands in the title's place.
 */

/**
 * A table that is refreshed in place, so that focus survives each poll.
 * @template Row
 * @param {{key: (row: Row) => string, columns: Column<Row>[], sortBy?: (column: string) => void}} options
 */
export function table({ key, columns, sortBy }) {
  const body = el("tbody");
  const placeholder = el("p", { class: "empty", hidden: true });
  const headings = columns.map(({ title, kind, sort, heading }) => el("th", { scope: "col", class: kind },
    heading ?? (sort && sortBy ? el("button", { type: "button", click: () => sortBy(sort) }, title) : el("span", {}, title))));
  /** @type {Map<string, {values: string[], element: HTMLTableRowElement}>} */
  let lines = new Map();

  /** @param {Row} row */
  function lineOf(row) {
    const line = lines.get(key(row)) ?? { values: [], element: el("tr", {}, columns.map(({ kind }) => el("td", { class: kind }))) };
    columns.forEach((column, i) => {
      const value = String(column.value(row) ?? "");
      if (line.values[i] === value) return;
      line.values[i] = value;
      line.element.cells[i].replaceChildren(column.render ? column.render(row) : value);
      if (!column.render && value.length > 30) line.element.cells[i].title = value;
    });
    return line;
  }

  /** @param {Row[]} rows @param {string} empty What to say if there are none. */
  function update(rows, empty) {
    const next = new Map(rows.map((row) => [key(row), lineOf(row)]));
    for (const [id, line] of lines) if (!next.has(id)) line.element.remove();
    lines = next;
    [...lines.values()].forEach(({ element }, i) => {
      if (body.rows[i] !== element) body.insertBefore(element, body.rows[i] ?? null);
    });
    setText(placeholder, empty);
    placeholder.hidden = rows.length > 0;
  }

  /** The server puts the largest figure first, and texts in alphabetical order. A minus reverses that. @param {string} order */
  function showOrder(order) {
    columns.forEach(({ sort, kind }, i) => {
      const descending = Boolean(kind?.includes("number")) !== order.startsWith("-");
      headings[i].ariaSort = sort === order.replace(/^-/, "") ? (descending ? "descending" : "ascending") : null;
    });
  }

  return { element: el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, headings)), body), placeholder), update, showOrder };
}

/**
 * The last column of a table. Its buttons are made again whenever the row's state changes.
 * @template Row
 * @param {(row: Row) => Child[]} buttons @param {(row: Row) => unknown} state @returns {Column<Row>}
 */
export const actions = (buttons, state) => ({ title: "Actions", kind: "untitled actions", value: state, render: (row) => bar(buttons(row)) });
