// Traces messages through the history, and brings back those that are gone.

/** @import { Coverage, Page, Story, Trace } from "../types.js" */

import { rewind } from "../actions/rewind.js";
import * as api from "../api.js";
import { labelled } from "../parts/dialog.js";
import { badge, bar, button, card, el, setText } from "../parts/dom.js";
import * as format from "../parts/format.js";
import * as view from "../view.js";

const searchTimeout = 60_000;
const shownStories = 25;

const fields = [
  { label: "Message id", name: "messageId" },
  { label: "Correlation id", name: "correlationId" },
  { label: "Selector", name: "selector", placeholder: "order = 4711" },
  { label: "Destination", name: "destination", placeholder: "any" },
  { label: "Minutes back", name: "minutes", type: "number", min: 1, placeholder: "all" },
];

/** @type {Record<string, string>} */
const tones = { acknowledged: "good", failed: "warn", expired: "warn", "dead-lettered": "bad", discarded: "bad", deleted: "bad", removed: "bad" };

/** @param {Story} story */
const timeline = ({ messageId, correlationId, bodySize, steps, omitted }) => card(messageId,
  [el("span", { class: "muted" }, [correlationId, format.bytes(bodySize), omitted && `${format.plural(omitted, "step")} left out`].filter(Boolean).join(" · "))],
  el("ol", { class: "steps" }, steps.map((step) =>
    el("li", {}, el("span", { class: "muted" }, format.time(step.time)), badge(step.what.replaceAll("-", " "), tones[step.what]), el("span", {}, step.text)))));

/** What "not found" means depends on this. @param {Coverage} covers */
function coverage({ from, to, gaps = [], note }) {
  const missing = gaps.map((gap) => `It lacks ${format.time(gap.from)} to ${format.time(gap.to)}.`);
  return [from ? `The answer covers ${format.time(from)} to ${format.time(to)}.` : "Nothing is recorded.", ...missing, note].filter(Boolean).join(" ");
}

/** @returns {Page} */
export function messageHistory() {
  const [outcome, problem, stories] = [el("output", { class: "muted" }), el("p", { class: "error", role: "alert" }), el("div", { class: "stack" })];
  let searches = 0;

  /** Keeps the form's search in the address, and returns it as the API takes it. */
  function asked() {
    const { minutes, ...search } = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
    view.set({ minutes, ...search });
    return { ...search, since: minutes ? new Date(Date.now() - 60_000 * Number(minutes)).toISOString() : undefined };
  }

  async function trace() {
    const mine = ++searches;
    stories.replaceChildren();
    setText(problem, "");
    setText(outcome, "Searching…");
    try {
      /** @type {Trace} */
      const found = await api.get("trace", { ...asked(), limit: shownStories }, searchTimeout);
      if (mine !== searches) return;
      const count = found.stories?.length ?? 0;
      setText(outcome, `Found ${format.plural(count, "message")}${found.more ? ", and there may be more" : ""}. ${coverage(found.covers)}`);
      stories.replaceChildren(...(found.stories ?? []).map(timeline));
    } catch (error) {
      if (mine !== searches) return;
      setText(outcome, "");
      setText(problem, api.textOf(error));
    }
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    trace();
  }

  const back = button("Bring back…", () => rewind(asked()));
  back.hidden = true;
  const form = el("form", { class: "stack", submit },
    el("div", { class: "fields" }, fields.map((field) => labelled({ ...field, value: view.get(field.name) }))),
    bar(el("button", { class: "primary" }, "Trace"), back, outcome), problem);
  if (["messageId", "correlationId", "selector"].some(view.get)) trace();
  return {
    title: "Trace",
    content: [el("h1", { class: "unseen" }, "Trace"), card("What happened to a message?", [], form), stories],
    showStatus({ viewer }) {
      back.hidden = !viewer?.administers;
    },
  };
}
