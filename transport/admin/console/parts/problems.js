/** @import { Problem, Status } from "../types.js" */

import { disconnect } from "../actions/clients.js";
import { setPaused } from "../actions/destinations.js";
import * as view from "../view.js";
import { badge, bar, button, card, el, setText } from "./dom.js";
import { linkTo } from "./figures.js";

/** @type {Record<string, string>} */
const tones = { critical: "bad", warning: "warn", notice: "accent" };

/** Where to see a problem's cause, and what mends it. @param {Problem} problem @param {boolean} operates */
function remedies({ condition, destination, deadLetters, connection, state }, operates) {
  const go = (/** @type {string} */ label, /** @type {string} */ href) => el("a", { class: "button", href }, label);
  if (state) return [go("Show them", view.link(condition === "stuck-consumer" ? "/clients" : "/destinations", { state }))];
  if (condition === "xa-branch") return [go("Show branches", "#/transactions")];
  if (!destination) return [view.path() !== "/cluster" && go("Show cluster", "#/cluster")];
  return [
    deadLetters ? go("Show dead letters", view.destination(deadLetters)) : go("Show why", linkTo(destination)),
    operates && connection && button("Disconnect…", () => disconnect(connection), "danger"),
    operates && condition === "paused" && button("Resume", () => setPaused(destination, false)),
  ];
}

/** The ranked list of what is wrong. @param {(problem: Problem) => boolean} [wanted] */
export function problemList(wanted = () => true) {
  const items = el("ol", { class: "problems" });
  const calm = el("p", { class: "calm", hidden: true }, "Nothing is wrong.");
  // A problem's text changes with each figure in it, and its buttons must outlast that to be pressed.
  /** @type {Map<string, {item: HTMLElement, text: HTMLElement}>} */
  let shown = new Map();

  /** @param {Status} status */
  function update({ problems = [], viewer }) {
    const before = shown;
    shown = new Map();
    for (const problem of problems.filter(wanted)) {
      let key = JSON.stringify([problem.condition, problem.severity, problem.destination, problem.connection, problem.node, problem.advice, viewer]);
      while (shown.has(key)) key += "+";
      const text = before.get(key)?.text ?? el("p");
      const item = before.get(key)?.item ?? el("li", { class: tones[problem.severity] }, badge(problem.severity, tones[problem.severity]),
        el("div", {}, text, problem.advice && el("p", { class: "muted" }, problem.advice)), bar(remedies(problem, Boolean(viewer?.operates))));
      setText(text, problem.text);
      shown.set(key, { item, text });
    }
    for (const [key, { item }] of before) if (!shown.has(key)) item.remove();
    [...shown.values()].forEach(({ item }, i) => items.children[i] === item || items.insertBefore(item, items.children[i] ?? null));
    items.hidden = shown.size === 0;
    calm.hidden = shown.size > 0;
  }

  const element = card("Problems", [], items, calm);
  element.classList.add("of-cluster");
  return { element, update };
}
