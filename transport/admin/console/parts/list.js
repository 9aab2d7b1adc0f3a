/** @import { Query } from "../api.js" */
/** @import { List } from "../types.js" */
/** @import { Child } from "./dom.js" */
/** @import { Column } from "./table.js" */

import * as api from "../api.js";
import * as view from "../view.js";
import { bar, button, card, el, setText } from "./dom.js";
import * as format from "./format.js";
import { table } from "./table.js";

/**
 * @template Row
 * @typedef {object} Options
 * @property {string} title
 * @property {string} path
 * @property {(row: Row) => string} key
 * @property {Column<Row>[]} columns
 * @property {string} sort The order until another is chosen.
 * @property {string} empty
 * @property {string} hint What the filter takes.
 * @property {string[]} [states] Those that it can be narrowed to.
 * @property {Query} [query]
 * @property {Child[]} [controls]
 * @property {number} [length]
 */

/**
 * A list that the server sorts, filters and pages, with all of that kept in the address.
 * @template Row
 * @param {Options<Row>} options
 */
export function list({ title, path, key, columns, sort, empty, hint, states, query, controls = [], length = 50 }) {
  const order = () => view.get("sort") || sort;
  const offset = () => Math.max(Math.floor(Number(view.get("offset"))) || 0, 0);
  const asked = () => ({ ...query, search: view.get("search"), state: view.get("state"), sort: order(), offset: offset(), limit: length });
  /** @param {view.Changes} changes */
  function change(changes) {
    view.set({ offset: 0, ...changes });
    view.refresh();
  }

  const rows = table({ key, columns, sortBy: (column) => change({ sort: order() === column ? `-${column}` : column }) });
  /** @type {HTMLInputElement} */
  const search = el("input", {
    type: "search", class: "grow", value: view.get("search"), placeholder: hint, "aria-label": `Filter ${title.toLowerCase()}`,
    input: () => change({ search: search.value }),
  });
  /** @type {HTMLSelectElement} */
  const state = el("select", { "aria-label": "State", hidden: !states, change: () => change({ state: state.value }) },
    ["", ...states ?? []].map((name) => el("option", { value: name, selected: name === view.get("state") }, name.replace("-", " ") || "Any state")));
  const problem = el("p", { class: "error", role: "alert" });
  const place = el("span", { class: "muted push" });
  const previous = button("Previous", () => change({ offset: Math.max(offset() - length, 0) }));
  const next = button("Next", () => change({ offset: offset() + length }));
  const pager = bar(place, previous, next);
  pager.hidden = true;

  /** @param {List<Row>} page */
  function show({ items, total = items.length }) {
    if (items.length === 0 && offset() > 0) return change({ offset: Math.max(Math.ceil(total / length) - 1, 0) * length });
    rows.update(items, view.get("search").trim() || view.get("state") ? "Nothing matches the filter." : empty);
    rows.showOrder(order());
    setText(place, `${format.count(offset() + 1)} to ${format.count(offset() + items.length)} of ${format.count(total)}`);
    pager.hidden = total === 0;
    previous.disabled = offset() === 0;
    next.disabled = offset() + items.length >= total;
    previous.hidden = next.hidden = total <= length;
  }

  async function refresh() {
    const question = asked();
    let [page, refusal] = [{ items: [] }, ""];
    try {
      page = await api.get(path, question);
    } catch (error) {
      if (!(error instanceof api.Refusal) || error.status !== 400) throw error;
      refusal = error.message;
    }
    if (!element.isConnected || JSON.stringify(question) !== JSON.stringify(asked())) return;
    setText(problem, refusal);
    show(page);
  }

  const element = card(title, controls, bar(search, state), problem, rows.element, pager);
  return { element, refresh };
}
