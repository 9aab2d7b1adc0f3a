// The message browser, which also serves for scheduled messages.

/** @import { Explanation, List, Message } from "../types.js" */
/** @import { Column } from "./table.js" */

import * as act from "../actions/messages.js";
import * as api from "../api.js";
import * as view from "../view.js";
import { choice } from "./choice.js";
import { attempt } from "./dialog.js";
import { bar, button, card, el, setText } from "./dom.js";
import * as format from "./format.js";
import { showMessage } from "./message.js";
import { table } from "./table.js";

const pageSize = 25;
const browseTimeout = 30_000;
const searchRest = 4; // times as long as the last search took, before it is repeated

/** @param {Message} m */
const causeOf = (m) => String(m.properties?.dlqDeliveryFailureCause ?? "");

/** @param {string} destination @param {boolean} scheduled @returns {Column<Message>[]} */
const columns = (destination, scheduled) => [
  { title: "ID", kind: "mono id", value: (m) => m.id, render: (m) => button(m.id, () => showMessage(destination, m.id), "link") },
  { title: "Priority", kind: "number minor", value: (m) => m.priority },
  { title: "State", kind: "minor", value: (m) => m.state },
  { title: scheduled ? "Due" : "Sent", kind: scheduled ? "time" : "minor", value: (m) => format.time(scheduled ? m.due : m.timestamp) },
  { title: "Origin", kind: "minor short of-dead", value: (m) => causeOf(m) && m.originalDestination },
  { title: "Reason", kind: "minor short of-dead", value: causeOf },
  { title: "Size", kind: "number minor", value: (m) => format.bytes(m.bodySize) },
  { title: "Body", kind: "mono fill", value: (m) => (m.bodyBase64 ? `(${m.bodyKind === "bytes" ? "binary" : m.bodyKind})` : m.body.slice(0, 200)) },
];

/** @param {string} destination @param {boolean} scheduled */
export function browser(destination, scheduled) {
  const title = scheduled ? "Scheduled messages" : "Messages";
  const [selectorKey, afterKey] = scheduled ? ["scheduled-selector", "scheduled-after"] : ["selector", "after"];
  const filter = () => ({ destination, selector: view.get(selectorKey), ...(!scheduled && { origin: view.get("origin"), reason: view.get("reason") }) });
  /** Where the pages before this one start. @type {string[]} */
  let earlier = [];
  // A search is shown once it has ended, and repeated when the destination's figures have changed.
  let [next, searches, searching, shown, figures, restUntil] = ["", 0, false, false, "", 0];

  const chosen = choice(destination, showChoice);
  const rows = table({ key: (m) => m.id, columns: [chosen.column, ...columns(destination, scheduled)] });
  const problem = el("p", { class: "error", role: "alert" });
  const input = el("input", {
    type: "search", class: "grow mono", value: view.get(selectorKey), input: () => chosen.set(false),
    "aria-label": `Selector for ${title.toLowerCase()}`, placeholder: "Selector, such as region = 'eu' AND JMSPriority > 4",
  });
  const group = button("", () => narrow({ origin: "", reason: "" }), "choice chip");
  const previous = button("Previous", () => turn(earlier.pop() ?? ""));
  const following = button("Next", () => earlier.push(view.get(afterKey)) && turn(next));
  const scope = el("span", { class: "muted" });
  const chooseAll = button("Choose all that match", () => attempt(async () => {
    const asked = JSON.stringify(filter());
    const counted = await act.count(filter(), scheduled);
    if (asked === JSON.stringify(filter()) && !chooseAll.disabled) chosen.set(true, counted);
  }), "link");
  const verb = (/** @type {string} */ label, /** @type {typeof act.move} */ action, kind = "") =>
    button(label, () => action(chosen.current(), () => chosen.set(false)), kind);
  const replay = verb("Replay…", act.replay);
  const verbs = scheduled ? [verb("Cancel…", act.cancel, "danger")] : [verb("Move…", act.move), replay, verb("Delete…", act.discard, "danger")];
  const tools = bar(verbs, scope, chooseAll);

  function showChoice() {
    const { count, selection } = chosen.current();
    for (const control of verbs) control.disabled = count === 0;
    chooseAll.disabled = !shown || input.value.trim() !== view.get(selectorKey);
    setText(scope, selection.ids ? `${format.count(count)} chosen` : `All ${format.plural(count, "matching message")} chosen`);
  }

  /** @param {Message[]} items @param {string} empty */
  function show(items, empty) {
    rows.update(items, empty);
    chosen.prune();
    const dead = items.some(causeOf);
    element.classList.toggle("has-dead", dead);
    replay.hidden = !dead;
    previous.disabled = !view.get(afterKey);
    following.disabled = !shown || !next;
    previous.hidden = following.hidden = previous.disabled && following.disabled;
    setText(group, `From ${view.get("origin")}: ${view.get("reason")} ✕`);
    group.hidden = scheduled || !view.get("reason");
  }

  // A node searches for a bounded time, so a rare match may lie behind several empty pages.
  async function search() {
    const [mine, started] = [++searches, Date.now()];
    searching = true;
    try {
      /** @type {List<Message>} */
      let page = { items: [], next: view.get(afterKey) };
      do page = await api.get(scheduled ? "scheduled" : "messages", { ...filter(), after: page.next, limit: pageSize }, browseTimeout);
      while (page.next && page.items.length === 0 && mine === searches && element.isConnected);
      if (mine !== searches || !element.isConnected) return;
      if (page.items.length === 0 && view.get(afterKey)) return turn(earlier.pop() ?? "");
      [next, shown] = [page.next ?? "", true];
      setText(problem, "");
      show(page.items, view.get(selectorKey) ? "No message matches." : "No messages.");
    } catch (error) {
      if (mine !== searches) return;
      if (api.isUncertain(error)) figures = "";
      shown = false;
      setText(problem, api.textOf(error));
      chosen.set(false);
      show([], "");
    }
    [searching, restUntil] = [false, Date.now() + searchRest * (Date.now() - started)];
  }

  /** @param {string} after */
  function turn(after) {
    view.set({ [afterKey]: after });
    shown = false;
    chosen.set(false);
    show([], "Searching…");
    search();
  }

  /** @param {view.Changes} changes */
  function narrow(changes) {
    view.set(changes);
    earlier = [];
    turn("");
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    narrow({ [selectorKey]: input.value.trim() });
  }

  const element = card(title, [group], el("form", { class: "bar", submit }, input, el("button", {}, "Browse")), problem, rows.element,
    el("div", { class: "bar spread" }, tools, bar(previous, following)));
  element.hidden = true;
  show([], "Searching…");

  /** @param {Explanation} why */
  function follow(why) {
    element.hidden = !why.may.read || (scheduled ? why.scheduled === 0 : /^(temp-)?topic:/.test(why.destination));
    element.classList.toggle("read-only", !why.may.admin);
    tools.hidden = !why.may.admin;
    // Scheduled messages can come and go without a trace in the figures.
    const latest = scheduled ? String(Date.now()) : JSON.stringify([why.messages, why.inFlight, why.enqueued, why.dequeued]);
    if (element.hidden) {
      figures = "";
      chosen.set(false);
      show([], "Searching…");
    } else if (latest !== figures && !searching && Date.now() >= restUntil) {
      figures = latest;
      search();
    }
  }

  return { element, follow, narrow };
}
