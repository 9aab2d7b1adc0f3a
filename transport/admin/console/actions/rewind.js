import * as api from "../api.js";
import { ask, attempt } from "../parts/dialog.js";
import { count, plural } from "../parts/format.js";

const longAgo = "2000-01-01T00:00:00Z"; // A rewind must say since when.

/** Puts back the messages that have left a destination, as far as the preview counted them. @param {Record<string, string | undefined>} asked */
export const rewind = (asked) => attempt(async () => {
  const search = { ...asked, since: asked.since ?? longAgo };
  /** @type {{messages: number, ended?: Record<string, number>, alreadyBack: number, covers: import("../types.js").Coverage}} */
  const preview = await api.post("rewind", { ...search, dryRun: true });
  const already = preview.alreadyBack > 0 && `${plural(preview.alreadyBack, "message")} that an earlier rewind brought back will not come twice.`;
  if (preview.messages === 0) return `There is no message to bring back. ${already || preview.covers.note || ""}`;
  const fates = Object.entries(preview.ended ?? {}).map(([how, n]) => `${count(n)} ${how}`).join(", ");
  return ask({
    title: `Bring back ${plural(preview.messages, "message")}`,
    text: [`Put ${plural(preview.messages, "message")} that left ${asked.destination} (${fates}) back in their first order?`, already],
    fields: [{ label: "To queue", name: "to", placeholder: "where they were" }],
    verb: "Bring back",
    async run({ to }, report, signal) {
      const request = { ...search, to: to.trim(), until: preview.covers.to, limit: preview.messages };
      const done = await api.work("rewind", request, (step) => report(`Brought back ${count(step.messages ?? 0)}`), signal);
      return `Brought back ${plural(done.messages ?? 0, "message")}.`;
    },
  });
});
