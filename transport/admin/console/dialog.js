import { bar, button, el, setText } from "./dom.js";

let noticeTimer;

export function notify(text) {
  const notice = document.getElementById("notice");
  setText(notice, text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setText(notice, ""), 8000);
}

/** Runs an action that needs no confirmation, and tells how it went. */
export const attempt = (action) => action().then(notify, (error) => notify(error.message));

/** Opens a modal dialog around a form, and removes it when it closes. */
export function open(title, form, kind) {
  form.prepend(el("h2", {}, title));
  const dialog = el("dialog", { class: kind, "aria-label": title, close: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

function field({ label, multiline, ...attributes }) {
  const input = multiline ? el("textarea", { rows: multiline, ...attributes }) : el("input", attributes);
  return el("label", {}, label, input);
}

/**
 * Asks before acting. run(values, report, signal) does the work and returns the notice to show;
 * if it throws, the dialog stays open with the reason. Closing the dialog stops the work.
 * The promise resolves when the dialog has closed.
 */
export function ask({ title, text, fields = [], verb, danger, run }) {
  const stop = new AbortController();
  const problem = el("p", { class: "error", role: "alert" });
  const progress = el("output", { class: "muted" });
  const confirm = el("button", { type: "submit", class: danger ? "danger" : "primary" }, verb);

  async function submit(event) {
    event.preventDefault();
    confirm.disabled = true;
    setText(problem, "");
    try {
      notify(await run(Object.fromEntries(new FormData(form)), (step) => setText(progress, step), stop.signal));
      dialog.close();
    } catch (error) {
      if (stop.signal.aborted) notify("Stopped. What was done stays done.");
      setText(problem, error.message);
      confirm.disabled = false;
    }
  }

  const form = el("form", { submit }, text && el("p", {}, text), fields.map(field), progress, problem,
    bar(button("Cancel", () => dialog.close()), confirm));
  const dialog = open(title, form);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(stop.abort())));
}
