import * as api from "../api.js";
import { ask } from "../parts/dialog.js";
import { sentence } from "../parts/format.js";

/** Writes a value as JSON, typed as a selector would read it. A number keeps all its digits. @param {string} text */
function typed(text) {
  if (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text)) return /** @type {any} */ (JSON).rawJSON?.(text) ?? Number(text);
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  return /^(['"]).*\1$/.test(text) ? text.slice(1, -1) : text;
}

/** @param {string} text */
function parseProperties(text) {
  return Object.fromEntries(text.split("\n").filter((line) => line.trim()).map((line) => {
    const at = line.indexOf("=");
    if (at < 0 || !line.slice(0, at).trim()) throw new Error(`Write each property as name = value, unlike: ${line}`);
    return [line.slice(0, at).trim(), typed(line.slice(at + 1).trim())];
  }));
}

export function send(destination = "") {
  const dialogID = crypto.getRandomValues(new Uint32Array(4)).join("-");
  /** The same content gets the same id, so that a retry is stored once. @type {string[]} */
  const tried = [];
  ask({
    title: "Send a message",
    fields: [
      { label: "Destination", name: "destination", value: destination, required: true, placeholder: "queue://orders" },
      { label: "Body", name: "body", rows: 6, autofocus: Boolean(destination) },
      { label: "Priority", name: "priority", type: "number", min: 0, max: 9, value: 4, required: true },
      { label: "Properties", name: "properties", rows: 3, hint: "One name = value a line. 10 and 1.5 are numbers, true is a boolean, and '10' is text." },
    ],
    verb: "Send",
    async run(values) {
      const content = JSON.stringify(values);
      if (!tried.includes(content)) tried.push(content);
      const message = { ...values, priority: Number(values.priority), properties: parseProperties(values.properties) };
      try {
        const sent = await api.post("messages", { ...message, duplicateId: `console-${dialogID}-${tried.indexOf(content)}` });
        return `Sent ${sent.messageId}.${sent.created ? ` ${sent.created} is a new queue.` : ""}`;
      } catch (error) {
        if (!api.isUncertain(error)) throw error;
        throw new Error(`${sentence(api.textOf(error))} The message may have been sent. Sending it again is safe: it is stored only once.`, { cause: error });
      }
    },
  });
}
