/** @import { Explanation, Page } from "../types.js" */

import { assign, remove, setPaused } from "../actions/destinations.js";
import { purge } from "../actions/messages.js";
import { send } from "../actions/send.js";
import * as api from "../api.js";
import { browser } from "../parts/browser.js";
import { charts } from "../parts/chart.js";
import { consumerList } from "../parts/consumers.js";
import { deadLetters } from "../parts/dead-letters.js";
import { bar, button, card, el, filler, setText } from "../parts/dom.js";
import { headline, stateBadge } from "../parts/figures.js";
import * as format from "../parts/format.js";
import { showMessage } from "../parts/message.js";
import * as view from "../view.js";

const calmCauses = ["empty", "flowing", "scheduled"];

/** @param {Explanation} why */
function priorities({ byPriority }) {
  return byPriority.flatMap((n, priority) => (n > 0 ? [`${format.count(n)} at priority ${priority}`] : [])).reverse().join(" · ");
}

/** The buttons that the user's rights allow. @param {string} name */
function toolbar(name) {
  const element = bar();
  // A topic stores nothing itself: its messages are in its subscriptions.
  const [stores, subscription, pattern] = [!/^(temp-)?topic:/.test(name), name.startsWith("subscription:"), /(\/\/|\.)[*>](\.|$)/.test(name)];
  const update = filler(element, (/** @type {Pick<Explanation, "may" | "paused">} */ { may, paused }) => [
    may.write && !subscription && !pattern && button("Send…", () => send(name), "primary"),
    ...(may.admin && stores ? [
      button(paused ? "Resume" : "Pause", () => setPaused(name, !paused)),
      subscription && button("Hand to user…", () => assign(name)),
      button("Purge…", () => purge(name), "danger"),
      !name.startsWith("temp-") && button("Remove…", () => remove(name), "danger"),
    ] : []),
  ]);
  return { element, update };
}

/** @returns {Page} */
export function destination() {
  const name = view.get("name");
  let operates = false;
  const [tools, figures, history, consumers] = [toolbar(name), headline(), charts(name), consumerList(name, () => operates)];
  const [messages, scheduled] = [browser(name, false), browser(name, true)];
  const dead = deadLetters(name, messages.narrow);
  const [state, spread, reasons] = [el("span", { class: "push" }), el("span", { class: "muted" }), el("ul", { class: "reasons" })];
  const showState = filler(state, (/** @type {string} */ word) => [word && stateBadge(word)]);
  const showReasons = filler(reasons, (/** @type {Explanation["reasons"]} */ all) => all.map(({ cause, text, advice }) =>
    el("li", { class: calmCauses.includes(cause) && "calm" }, el("p", {}, text), advice && el("p", { class: "muted" }, advice))));
  const absent = el("p", { class: "card", hidden: true });
  const details = el("div", { class: "stack" }, figures.element, card("Why messages wait", [spread], reasons),
    dead.element, messages.element, scheduled.element, consumers.element, history.element);
  if (view.get("message")) showMessage(name, view.get("message"));

  /** @param {string} refusal */
  function showAbsence(refusal) {
    setText(absent, refusal && format.sentence(refusal));
    absent.hidden = !refusal;
    details.hidden = tools.element.hidden = state.hidden = Boolean(refusal);
  }

  return {
    title: name,
    content: [el("div", { class: "bar title" }, el("h1", {}, name), state, tools.element), absent, details],
    async refresh({ viewer }) {
      operates = Boolean(viewer?.operates);
      try {
        /** @type {Explanation} */
        const why = await api.get("why", { destination: name });
        if (!details.isConnected) return;
        showAbsence("");
        tools.update({ may: why.may, paused: why.paused });
        showState(why.state);
        figures.update(why);
        setText(spread, priorities(why));
        showReasons(why.reasons);
        messages.follow(why);
        scheduled.follow(why);
        // Counting a deep queue's dead letters must not hold up the figures. The next poll meets the same failure.
        dead.follow(why, messages.element.classList.contains("has-dead")).catch(() => {});
        await Promise.all([consumers.refresh(), history.refresh()]);
      } catch (error) {
        if (!(error instanceof api.Refusal) || ![400, 403, 404].includes(error.status)) throw error;
        showAbsence(error.message);
      }
    },
  };
}
