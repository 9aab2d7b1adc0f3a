import * as actions from "./actions.js";
import * as api from "./api.js";
import { browser } from "./browser.js";
import { History, charts } from "./chart.js";
import { consumerTable } from "./clients.js";
import { bar, button, card, el, setText } from "./dom.js";
import * as format from "./format.js";
import { headline } from "./overview.js";

const calmCauses = ["empty", "flowing"];

function reasonList() {
  const element = el("ul", { class: "reasons" });
  let shown;
  function update(reasons) {
    if (shown === (shown = JSON.stringify(reasons))) return;
    element.replaceChildren(...reasons.map(({ cause, text, advice }) =>
      el("li", { class: calmCauses.includes(cause) && "calm" }, el("p", {}, text), advice && el("p", { class: "muted" }, advice))));
  }
  return { element, update };
}

function priorities({ byPriority: counts }) {
  const used = counts.map((n, priority) => n > 0 && `${format.count(n)} at priority ${priority}`);
  return used.filter(Boolean).reverse().join(" · ");
}

function browsers(destination) {
  return [
    browser({
      title: "Messages", path: "messages", destination,
      columns: [{ title: "State", value: (m) => m.state }, { title: "Sent", value: (m) => format.time(m.timestamp) }],
      verbs: { "Move…": actions.move, "Replay…": actions.replay, "Delete…": actions.discard },
    }),
    browser({
      title: "Scheduled messages", path: "scheduled", destination,
      columns: [{ title: "Due", value: (m) => format.time(m.due) }],
      verbs: { "Cancel…": actions.cancel },
    }),
  ];
}

export function destination(parameters) {
  const name = parameters.get("name") ?? "";
  const [figures, graphs, reasons, consumers] = [headline(), charts(), reasonList(), consumerTable()];
  const [messages, scheduled] = browsers(name);
  const history = new History();
  const spread = el("span", { class: "muted" });
  const reload = () => Promise.all([messages.load(), scheduled.load()]);
  let paused = false;
  let loaded = false;
  const pause = button("Pause", () => actions.setPaused(name, !paused));
  // A topic stores nothing itself: its messages are in its subscriptions.
  const stores = !/^(temp-)?topic:/.test(name);
  const sendable = !name.startsWith("subscription:");
  scheduled.element.hidden = true;
  return {
    title: name,
    content: [
      bar(el("h1", {}, name),
        sendable && button("Send…", () => actions.send(name).then(reload), "primary"),
        stores && [
          pause,
          button("Purge…", () => actions.discard({ destination: name }).then(reload), "danger"),
          button("Remove…", () => actions.removeDestination(name), "danger"),
        ]),
      figures.element,
      card("Why messages wait", [spread], reasons.element),
      graphs.element,
      ...(stores ? [messages.element] : []),
      scheduled.element,
      card("Consumers", [], consumers.element),
    ],
    async refresh() {
      const [why, attached] = await Promise.all([api.get("why", { destination: name }), api.get("consumers", { destination: name })]);
      paused = why.paused;
      setText(pause, paused ? "Resume" : "Pause");
      setText(spread, priorities(why));
      history.add(why);
      figures.update(why);
      graphs.update(history);
      reasons.update(why.reasons);
      consumers.update(attached.items);
      if (stores && !loaded) messages.load();
      if (why.scheduled > 0 && scheduled.element.hidden) scheduled.load();
      scheduled.element.hidden = why.scheduled === 0;
      loaded = true;
    },
  };
}
