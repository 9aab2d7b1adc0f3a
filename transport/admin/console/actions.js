// What an operator can do to a destination. A selection is { destination, ids } or { destination, selector }.

import * as api from "./api.js";
import { ask, attempt } from "./dialog.js";
import { count, plural } from "./format.js";

function describe({ ids, selector }) {
  if (ids) return plural(ids.length, "chosen message");
  return selector ? `every message that matches ${selector}` : "every message";
}

async function change(path, request, past, report, signal) {
  const progress = (step) => report(`${past} ${count(step.changed)}, looked at ${count(step.examined)} of ${count(step.total)}`);
  const { changed, skipped } = await api.work(path, request, progress, signal);
  const left = Object.entries(skipped ?? {}).map(([reason, n]) => ` Left ${count(n)}: ${reason}.`);
  return `${past} ${plural(changed, "message")}.${left.join("")}`;
}

function parseProperties(text) {
  return Object.fromEntries(text.split("\n").filter((line) => line.trim()).map((line) => {
    const at = line.indexOf("=");
    if (at < 1) throw new Error(`Write each property as name=value, unlike: ${line}`);
    return [line.slice(0, at).trim(), line.slice(at + 1)];
  }));
}

export const send = (destination = "") => ask({
  title: "Send a message",
  fields: [
    { label: "Destination", name: "destination", value: destination, required: true, placeholder: "queue://orders" },
    { label: "Body", name: "body", multiline: 6 },
    { label: "Priority", name: "priority", type: "number", min: 0, max: 9, value: 4, required: true },
    { label: "Properties, one name=value a line", name: "properties", multiline: 2 },
  ],
  verb: "Send",
  async run(values) {
    const sent = await api.post("messages", { ...values, priority: Number(values.priority), properties: parseProperties(values.properties) });
    return `Sent ${sent.messageId}.`;
  },
});

export const move = (selection) => ask({
  title: "Move messages",
  text: `Move ${describe(selection)} out of ${selection.destination}.`,
  fields: [{ label: "To queue", name: "to", required: true }],
  verb: "Move",
  run: ({ to }, ...rest) => change("move", { ...selection, to }, "Moved", ...rest),
});

export const replay = (selection) => ask({
  title: "Replay dead letters",
  text: `Send ${describe(selection)} in ${selection.destination} back to where it failed.`,
  verb: "Replay",
  run: (_, ...rest) => change("replay", selection, "Replayed", ...rest),
});

export const discard = (selection) => ask({
  title: "Delete messages",
  text: `Delete ${describe(selection)} in ${selection.destination}? This cannot be undone.`,
  verb: "Delete",
  danger: true,
  run: (_, ...rest) => change(selection.ids || selection.selector ? "delete" : "purge", selection, "Deleted", ...rest),
});

export const cancel = (selection) => ask({
  title: "Cancel scheduled messages",
  text: `Cancel ${describe(selection)} scheduled for ${selection.destination}? This cannot be undone.`,
  verb: "Cancel messages",
  danger: true,
  run: (_, ...rest) => change("scheduled/cancel", { ...selection, all: !selection.ids && !selection.selector }, "Cancelled", ...rest),
});

export const setPaused = (destination, paused) => attempt(async () => {
  await api.post(paused ? "pause" : "resume", { destination });
  return `${paused ? "Paused" : "Resumed"} ${destination}.`;
});

export const removeDestination = (destination) => ask({
  title: "Remove destination",
  text: `Remove ${destination} with all its messages? This cannot be undone.`,
  verb: "Remove",
  danger: true,
  async run() {
    await api.remove("destinations", { destination });
    location.hash = "#/";
    return `Removed ${destination}.`;
  },
});
