/** @import { DeadLetters, Explanation, List } from "../types.js" */

import * as act from "../actions/messages.js";
import * as api from "../api.js";
import { attempt } from "./dialog.js";
import { button, card, el, setText } from "./dom.js";
import { destinationLink } from "./figures.js";
import * as format from "./format.js";
import { actions, table } from "./table.js";

const shownGroups = 20;
const countRest = 10; // times as long as the last count took, before it is repeated

/**
 * A queue's dead letters, by where they failed and why.
 * @param {string} destination @param {(group: {origin: string, reason: string}) => void} browse
 */
export function deadLetters(destination, browse) {
  let [figures, restUntil, mayChange] = ["", 0, false];
  /** @param {string} label @param {typeof act.replay} action @param {DeadLetters} group */
  const verb = (label, action, { origin, reason }, kind = "") =>
    mayChange && button(label, () => attempt(async () => action(await act.count({ destination, origin, reason }, false))), kind);
  const rows = table({
    key: (/** @type {DeadLetters} */ group) => JSON.stringify([group.origin, group.reason]),
    columns: [
      { title: "Origin", kind: "name", value: (g) => g.origin, render: (g) => destinationLink(g.origin) },
      { title: "Reason", kind: "name", value: (g) => g.reason },
      { title: "Messages", kind: "number", value: (g) => format.count(g.messages) },
      { title: "Newest", kind: "minor", value: (g) => format.time(g.newest) },
      actions((g) => [
        button("Show", () => browse({ origin: g.origin, reason: g.reason })), verb("Replay…", act.replay, g), verb("Delete…", act.discard, g, "danger"),
      ], () => mayChange),
    ],
  });
  const more = el("span", { class: "muted" });
  const element = card("Dead letters", [more], rows.element);
  element.hidden = true;

  /** @param {Explanation} why @param {boolean} seen Whether the message browser has met one. */
  async function follow(why, seen) {
    const [latest, started] = [JSON.stringify([why.messages, why.enqueued, why.dequeued]), Date.now()];
    mayChange = why.may.admin;
    if (!why.may.read || why.state !== "dead-letters" && !seen) {
      [element.hidden, figures] = [true, ""];
    } else if (latest !== figures && started >= restUntil) {
      restUntil = Infinity;
      /** @type {List<DeadLetters>} */
      const { items, total = 0 } = await api.get("deadletters", { destination, limit: shownGroups }, 60_000).finally(() => {
        restUntil = Date.now() + countRest * (Date.now() - started);
      });
      figures = latest;
      rows.update(items, "");
      setText(more, total > items.length ? `The ${items.length} largest of ${format.count(total)} groups` : "");
      element.hidden = items.length === 0;
    }
  }

  return { element, follow };
}
