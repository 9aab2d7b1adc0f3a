/** @import { Message } from "../types.js" */

import * as api from "../api.js";
import * as view from "../view.js";
import { attempt, open } from "./dialog.js";
import { bar, button, el, facts, setText } from "./dom.js";
import * as format from "./format.js";
import { table } from "./table.js";

const dumpedBytes = 4096;

/** @param {string} destination @param {Message} message */
const save = (destination, { id, bodyBase64, laidOut }) => attempt(async () => {
  const name = `message-${id}.${bodyBase64 ? "bin" : laidOut ? (laidOut.startsWith("<") ? "xml" : "json") : "txt"}`;
  const href = URL.createObjectURL(await api.download("messages/body", { destination, id }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Saved ${name}.`;
});

/** @param {string} base64 */
function hexDump(base64) {
  const rows = atob(base64).slice(0, dumpedBytes).match(/[^]{1,16}/g) ?? [];
  return rows.map((row, i) => {
    const hex = [...row].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
    return `${(16 * i).toString(16).padStart(4, "0")}  ${hex.padEnd(47)}  ${row.replace(/[^ -~]/g, ".")}`;
  }).join("\n");
}

/** @param {Message} message */
function properties({ properties: values = {}, propertyTypes: types = {} }) {
  const rows = table({
    key: (/** @type {string} */ name) => name,
    columns: [
      { title: "Property", kind: "mono name", value: (name) => name },
      { title: "Type", value: (name) => types[name] },
      { title: "Value", kind: "mono name", value: (name) => String(values[name]) },
    ],
  });
  rows.update(Object.keys(values), "");
  return Object.keys(values).length > 0 && rows.element;
}

/** @param {Message} m */
function body(m) {
  const plain = m.bodyBase64 ? hexDump(m.bodyBase64) : m.body;
  const text = el("pre", { tabindex: 0, class: m.bodyBase64 && "dump" }, m.laidOut ?? plain);
  const toggle = button("As sent", () => {
    toggle.ariaPressed = String(toggle.ariaPressed !== "true");
    setText(text, toggle.ariaPressed === "true" ? plain : m.laidOut ?? "");
  }, "choice");
  const cut = m.truncated || Boolean(m.bodyBase64) && m.bodySize > dumpedBytes;
  const about = [m.bodyKind, format.bytes(m.bodySize), m.compression && `shown without its ${m.compression} compression`, cut && "its start only"];
  return [bar(el("h3", {}, "Body"), el("span", { class: "muted" }, about.filter(Boolean).join(" · ")), Boolean(m.laidOut) && toggle), text];
}

/** Opens one message, which the address then names. @param {string} destination @param {string} id */
export const showMessage = (destination, id) => attempt(async () => {
  const from = location.hash;
  /** @type {Message} */
  const m = await api.get("message", { destination, id });
  if (location.hash !== from) return;
  const form = el("form", { method: "dialog" },
    facts([
      ["Message id", m.messageId], ["State", m.state], ["Priority", String(m.priority)], ["Sent", format.time(m.timestamp)],
      ["Due", format.time(m.due)], ["Expires", format.time(m.expiration)], ["Deliveries", m.deliveries > 0 && String(m.deliveries)],
      ["Came from", m.originalDestination], ["Correlation id", m.correlationId], ["Reply to", m.replyTo], ["Type", m.type],
      ["Group", m.group], ["Content type", m.contentType],
    ]),
    properties(m), body(m),
    bar(el("a", { class: "button", href: view.link("/trace", { messageId: m.messageId }) }, "Trace"), button("Download body", () => save(destination, m)), el("button", { class: "primary", autofocus: true }, "Close")));
  view.set({ message: id });
  const opened = location.hash;
  open(`Message ${id}`, form, "wide").addEventListener("close", () => location.hash === opened && view.set({ message: "" }));
});
