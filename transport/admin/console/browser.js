// The message browser, which also serves for scheduled messages.

import * as api from "./api.js";
import { attempt, open } from "./dialog.js";
import { bar, button, card, el, numberColumn, setText, table } from "./dom.js";
import * as format from "./format.js";

const pageSize = 25;
const browseTimeout = 30_000;

function facts(pairs) {
  return el("dl", { class: "facts" }, pairs.flatMap(([name, value]) => [el("dt", {}, name), el("dd", { class: "mono" }, String(value))]));
}

const saveBody = (destination, id) => attempt(async () => {
  const href = URL.createObjectURL(await api.download("messages/body", { destination, id }));
  el("a", { href, download: `message-${id}.bin` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Saved message-${id}.bin.`;
});

function showMessage(destination, message) {
  const { id, properties = {}, body, bodyBase64: binary, truncated, ...headers } = message;
  const form = el("form", { method: "dialog" },
    facts(Object.entries(headers).map(([name, value]) => [name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`), value])),
    Object.keys(properties).length > 0 && [el("h3", {}, "Properties"), facts(Object.entries(properties))],
    el("h3", {}, `Body${binary ? ", in base64" : ""}${truncated ? " (its start only)" : ""}`),
    el("pre", { tabindex: 0 }, binary ?? body),
    bar(button("Download body", () => saveBody(destination, id)), el("button", { class: "primary" }, "Close")));
  open(`Message ${id}`, form, "wide");
}

function messageTable(destination, chosen, changed, extra) {
  const toggle = (id) => (event) => {
    chosen[event.target.checked ? "add" : "delete"](id);
    changed();
  };
  return table({
    key: (m) => m.id,
    empty: "No messages.",
    columns: [
      {
        title: "Choose", untitled: true, value: (m) => chosen.has(m.id),
        render: (m) => el("input", { type: "checkbox", "aria-label": `Choose message ${m.id}`, change: toggle(m.id) }),
      },
      { title: "ID", value: JSON.stringify, render: (m) => button(m.id, () => showMessage(destination, m), "link mono") },
      numberColumn("Priority", (m) => m.priority),
      ...extra,
      numberColumn("Size", (m) => format.bytes(m.bodySize)),
      { title: "Body", class: "mono", value: (m) => (m.bodyBase64 ? "(binary)" : m.body?.slice(0, 200)) },
    ],
  });
}

/**
 * Pages through path. Each of verbs maps a label to an action, which is given the ticked
 * messages, or else all that match the selector.
 */
export function browser({ title, path, destination, columns, verbs }) {
  const chosen = new Set();
  const messages = messageTable(destination, chosen, showScope, columns);
  const problem = el("p", { class: "error", role: "alert" });
  const scope = el("span", { class: "muted push" });
  const input = el("input", { class: "grow mono", "aria-label": `Selector for ${title.toLowerCase()}`, placeholder: "Selector, such as region = 'eu' AND JMSPriority > 4" });
  const previous = button("Previous", () => load(starts.slice(0, -1)));
  const following = button("Next", () => load([...starts, next]));
  let [starts, next, selector, loads] = [[""], "", "", 0];

  function showScope() {
    const whole = selector ? "all messages that match" : "all messages";
    setText(scope, `applies to ${chosen.size ? format.plural(chosen.size, "ticked message") : whole}`);
  }

  // A node searches for a bounded time, so a rare match may lie behind several empty pages.
  async function load(wanted = starts, filter = selector) {
    const mine = ++loads;
    try {
      let page = { items: [], next: wanted.at(-1) };
      do page = await api.get(path, { destination, selector: filter, after: page.next, limit: pageSize }, browseTimeout);
      while (page.next && !page.items.length && mine === loads && element.isConnected);
      if (mine !== loads) return;
      [starts, next, selector] = [wanted, page.next, filter];
      chosen.clear();
      messages.update([]);
      messages.update(page.items);
      previous.disabled = starts.length === 1;
      following.disabled = !next;
      setText(problem, "");
      showScope();
    } catch (error) {
      if (mine === loads) setText(problem, error.message);
    }
  }

  function submit(event) {
    event.preventDefault();
    load([""], input.value.trim());
  }

  const selection = () => (chosen.size ? { destination, ids: [...chosen] } : { destination, selector });
  const buttons = Object.entries(verbs).map(([label, act]) => button(label, () => act(selection()).then(() => load())));
  const element = card(title, [],
    el("form", { class: "bar", submit }, input, el("button", {}, "Browse")),
    problem, messages.element, bar(...buttons, scope, previous, following));
  return { element, load };
}
