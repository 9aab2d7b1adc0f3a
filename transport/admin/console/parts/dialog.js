/** @import { Attributes, Child } from "./dom.js" */

import * as api from "../api.js";
import * as view from "../view.js";
import { bar, button, byID, el, setText } from "./dom.js";

const noticeTime = 8000;
const notice = byID("notice");
let noticeTimer = 0;

/** Shown anew each time, which puts it above any open dialog. @param {string} text */
export function notify(text) {
  notice.hidePopover();
  setText(notice, text);
  if (text) notice.showPopover();
  clearTimeout(noticeTimer);
  if (text) noticeTimer = setTimeout(() => notify(""), noticeTime);
}

/** Runs an action that needs no confirmation, and tells how it went. @param {() => Promise<string | void>} action */
export const attempt = (action) => action().catch(api.textOf).then((text) => {
  if (text) notify(text);
  view.refresh();
});

export function closeAll() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  notify("");
}

/** Opens a modal dialog around a form, and removes it when it closes. @param {string} title @param {HTMLFormElement} form */
export function open(title, form, kind = "") {
  form.prepend(el("h2", {}, title));
  /** @type {HTMLDialogElement} */
  const dialog = el("dialog", { class: kind, "aria-label": title, close: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @typedef {Attributes & {label: string, rows?: number, hint?: string}} Field */

/** @param {Field} field */
export const labelled = ({ label, hint, ...attributes }) =>
  el("label", {}, label, el(attributes.rows ? "textarea" : "input", attributes), hint && el("small", { class: "muted" }, hint));

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child[]} [text] Strings become paragraphs.
 * @property {Field[]} [fields]
 * @property {string} verb
 * @property {boolean} [danger]
 * @property {(values: Record<string, string>, report: (text: string) => void, signal: AbortSignal) => Promise<string>} run
 *   Does the work and returns the notice to show. If it throws, the dialog stays open with the reason.
 */

/** Asks before acting. Closing the dialog stops the work. @param {Question} question */
export function ask({ title, text = [], fields = [], verb, danger, run }) {
  const stop = new AbortController();
  const problem = el("p", { class: "error", role: "alert" });
  const progress = el("output", { class: "muted" });
  const confirm = el("button", { type: "submit", class: danger ? "primary danger" : "primary" }, verb);

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    confirm.disabled = true;
    setText(problem, "");
    const values = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
    try {
      const outcome = await run(values, (step) => setText(progress, step), stop.signal);
      dialog.close();
      notify(outcome);
    } catch (error) {
      if (stop.signal.aborted) notify("Stopped. What was done stays done.");
      setText(progress, "");
      setText(problem, api.textOf(error));
      confirm.disabled = false;
    }
    view.refresh();
  }

  const paragraphs = text.map((part) => (part && typeof part === "string" ? el("p", {}, part) : part));
  const form = el("form", { submit }, paragraphs, fields.map(labelled), progress, problem, bar(button("Cancel", () => dialog.close()), confirm));
  const dialog = open(title, form);
  dialog.addEventListener("close", () => stop.abort());
}
