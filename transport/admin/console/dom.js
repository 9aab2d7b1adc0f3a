// Elements are built node by node and strings only ever become text nodes,
// so nothing that a client sent can be taken for markup.

/** Builds an element. Functions among the attributes are event listeners. */
export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** Leaves unchanged text alone, which keeps selections and spares screen readers a repeat. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const button = (label, click, kind) => el("button", { type: "button", class: kind, click }, label);
export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);
export const bar = (...children) => el("div", { class: "bar" }, ...children);

export function card(title, controls, ...content) {
  return el("section", { class: "card", "aria-label": title }, bar(el("h2", {}, title), ...controls), ...content);
}

export const destinationPage = (name) => `#/destination?${new URLSearchParams({ name })}`;
export const destinationLink = (name) => el("a", { href: destinationPage(name), title: name }, name);

/** A row of headline figures: readers maps each label to a function of what update is given. */
export function tiles(readers) {
  const figures = Object.entries(readers).map(([label, read]) => ({ label, read, value: el("dd", {}, "–") }));
  return {
    element: el("dl", { class: "tiles" },
      figures.map(({ label, value }) => el("div", { class: "card" }, el("dt", {}, label), value))),
    update: (...data) => figures.forEach(({ read, value }) => setText(value, read(...data))),
  };
}

/**
 * A table that is refreshed in place, so that focus survives each poll.
 * A column has a title and value(row); render(row), if given, is called whenever that value changes.
 */
export function table({ key, empty, columns }) {
  const body = el("tbody");
  const placeholder = el("p", { class: "empty", hidden: true }, empty);
  const heading = (column) => el("th", { scope: "col", class: column.class },
    el("span", { class: column.untitled && "unseen" }, column.title));
  let lines = new Map();

  function refresh(line, row) {
    columns.forEach((column, i) => {
      const value = String(column.value(row) ?? "");
      if (line.values[i] === value) return;
      line.values[i] = value;
      line.element.cells[i].replaceChildren(column.render ? column.render(row) : value);
    });
  }

  function update(rows) {
    const blank = () => ({ values: [], element: el("tr", {}, columns.map((column) => el("td", { class: column.class }))) });
    const next = new Map(rows.map((row) => [key(row), lines.get(key(row)) ?? blank()]));
    for (const [id, line] of lines) if (!next.has(id)) line.element.remove();
    lines = next;
    rows.forEach((row, i) => {
      const line = lines.get(key(row));
      refresh(line, row);
      if (body.rows[i] !== line.element) body.insertBefore(line.element, body.rows[i] ?? null);
    });
    placeholder.hidden = rows.length > 0;
  }

  const grid = el("table", {}, el("thead", {}, el("tr", {}, columns.map(heading))), body);
  return { element: el("div", { class: "scroll" }, grid, placeholder), update };
}

export const numberColumn = (title, value) => ({ title, value, class: "number" });

/** The last column of a table: buttons(row) is asked again whenever state(row) changes. */
export function actionColumn(buttons, state = () => "") {
  return { title: "Actions", untitled: true, value: state, render: (row) => bar(...buttons(row)) };
}
