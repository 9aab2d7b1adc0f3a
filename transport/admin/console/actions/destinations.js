/** @import { Removal } from "../types.js" */

import * as api from "../api.js";
import { ask, attempt } from "../parts/dialog.js";
import { el } from "../parts/dom.js";
import { plural } from "../parts/format.js";

/** @param {string} destination @param {boolean} paused */
export const setPaused = (destination, paused) => attempt(async () => {
  await api.post(paused ? "pause" : "resume", { destination });
  return `${paused ? "Paused" : "Resumed"} ${destination}.`;
});

/** @param {Removal[]} items */
const messagesOf = (items) => items.reduce((sum, item) => sum + item.messages + item.scheduled, 0);

/** @param {Removal[]} items */
const kept = (items) => items.filter((item) => item.refusal);

/** Removes a destination, or those that match a pattern, as they were when the dialog listed them. @param {string} pattern */
export const remove = (pattern) => attempt(async () => {
  /** @type {{items: Removal[], through: string}} */
  const { items, through } = await api.post("remove", { destinations: [pattern], dryRun: true });
  const doomed = items.filter((item) => !item.refusal);
  if (doomed.length === 0) return items[0]?.refusal ?? `Nothing matches ${pattern}.`;
  const what = items.length === 1 ? doomed[0].destination : plural(doomed.length, "destination");
  return ask({
    title: `Remove ${plural(doomed.length, "destination")}`,
    text: [
      `Remove ${what} with ${plural(messagesOf(doomed), "message")}? This cannot be undone.`,
      items.length > 1 && el("pre", { tabindex: 0 }, items.map((item) =>
        `${item.destination}  ${item.refusal ? `stays: ${item.refusal}` : plural(messagesOf([item]), "message")}`).join("\n")),
    ],
    verb: "Remove",
    danger: true,
    async run() {
      /** @type {{items: Removal[]}} */
      const result = await api.post("remove", { destinations: doomed.map((item) => item.destination), through });
      const left = kept(result.items);
      if (left.length === result.items.length) throw new Error(left[0].refusal);
      return left.length === 0 ? `Removed ${what}.`
        : `Removed ${plural(result.items.length - left.length, "destination")}. Left ${left.length}, such as: ${left[0].refusal}.`;
    },
  });
});

/** @param {string} destination */
export const assign = (destination) => ask({
  title: "Hand to another user",
  text: [`Let another user resume ${destination}, with its messages. That user needs the right to read its topics.`],
  fields: [{ label: "User", name: "user", required: true }],
  verb: "Hand over",
  run: ({ user }) => api.post("assign", { destination, user }).then(() => `${destination} now belongs to ${user.trim()}.`),
});
