import * as actions from "./actions.js";
import * as api from "./api.js";
import { History, charts } from "./chart.js";
import { ask, attempt } from "./dialog.js";
import { actionColumn, badge, button, card, destinationLink, el, numberColumn, setText, table, tiles } from "./dom.js";
import * as format from "./format.js";

const shownDestinations = 200;
const roleTones = { leader: "accent", follower: "good", unreachable: "bad" };

// Kept while other pages are open, so that the charts do not start empty each time.
const totals = new History();

export function headline() {
  return tiles({
    Messages: (counts) => format.count(counts.messages),
    "In flight": (counts) => format.count(counts.inFlight),
    Scheduled: (counts) => format.count(counts.scheduled),
    Consumers: (counts) => format.count(counts.consumers),
    "Oldest message": (counts) => format.age(counts.oldestAgeSeconds),
    Size: (counts) => format.bytes(counts.bytes),
  });
}

const handOver = (name) => ask({
  title: "Hand leadership over",
  text: `Make ${name} the leader? Clients will reconnect to it.`,
  verb: "Hand over",
  run: async () => `${(await api.post("failover", { to: name })).leader} now leads.`,
});

const removeNode = (name, adminAddress) => ask({
  title: "Remove node",
  text: `Remove ${name} from the cluster? To come back it needs an empty data directory.`,
  verb: "Remove",
  danger: true,
  async run() {
    await api.remove(`nodes/${encodeURIComponent(name)}`);
    api.forgetNode(adminAddress);
    return `Removed ${name}.`;
  },
});

const checkRestart = (name) => attempt(async () => {
  const { safe, reason } = await api.get(`nodes/${encodeURIComponent(name)}/check`);
  return safe ? `${name} is safe to restart.` : `${name} is not safe to restart: ${reason}`;
});

function nodeTable() {
  return table({
    key: (node) => node.id,
    empty: "The cluster has not formed yet.",
    columns: [
      { title: "Node", value: (node) => node.name, render: (node) => el("strong", {}, node.name) },
      { title: "Role", value: (node) => node.role, render: (node) => badge(node.role, roleTones[node.role] ?? "warn") },
      numberColumn("Lag (entries)", (node) => (node.role === "leader" ? "–" : format.count(node.lag))),
      { title: "Clients", class: "mono", value: (node) => node.clientUrls?.join(" ") },
      { title: "Admin", class: "mono", value: (node) => node.adminAddress },
      { title: "Version", value: (node) => node.version },
      actionColumn(({ name, role, adminAddress }) => [
        role === "follower" && button("Make leader", () => handOver(name)),
        role === "unreachable" && button("Remove", () => removeNode(name, adminAddress), "danger"),
        button("Safe to restart?", () => checkRestart(name)),
      ], (node) => node.role),
    ],
  });
}

function stateOf(destination) {
  if (destination.paused) return ["paused", "warn"];
  if (destination.messages > 0 && destination.consumers === 0) return ["no consumer", "warn"];
  return destination.consumers > 0 ? ["active", "good"] : ["idle"];
}

function destinationTable() {
  return table({
    key: (d) => d.destination,
    empty: "No destinations. One appears when a client first uses it.",
    columns: [
      { title: "Destination", value: (d) => d.destination, render: (d) => destinationLink(d.destination) },
      { title: "State", value: stateOf, render: (d) => badge(...stateOf(d)) },
      numberColumn("Messages", (d) => format.count(d.messages)),
      numberColumn("In flight", (d) => format.count(d.inFlight)),
      numberColumn("Scheduled", (d) => format.count(d.scheduled)),
      numberColumn("Consumers", (d) => format.count(d.consumers)),
      numberColumn("Oldest", (d) => format.age(d.oldestAgeSeconds)),
      numberColumn("Enqueued", (d) => format.count(d.enqueued)),
      numberColumn("Dequeued", (d) => format.count(d.dequeued)),
    ],
  });
}

export function overview() {
  const [figures, graphs, nodes, destinations] = [headline(), charts(), nodeTable(), destinationTable()];
  const url = el("span", { class: "mono muted" });
  const more = el("p", { class: "muted", hidden: true });
  const search = el("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter destinations by name" });
  return {
    title: "Overview",
    content: [
      el("h1", { class: "unseen" }, "Overview"),
      figures.element,
      graphs.element,
      card("Cluster", [url], nodes.element),
      card("Destinations", [search, button("Send a message", () => actions.send(), "primary")], destinations.element, more),
    ],
    showCluster(status) {
      nodes.update(status.members.map((node) => (node.reachable ? node : { ...node, role: "unreachable" })));
      setText(url, status.failoverUrl);
    },
    async refresh() {
      const list = await api.get("destinations", { search: search.value, limit: shownDestinations });
      const { sent = list.totals.enqueued, delivered = list.totals.dequeued } = list.traffic ?? {};
      totals.add({ messages: list.totals.messages, enqueued: sent, dequeued: delivered });
      figures.update(list.totals);
      graphs.update(totals);
      destinations.update(list.items);
      more.hidden = !list.next;
      setText(more, `Showing the first ${shownDestinations}. Filter by name to find others.`);
    },
  };
}
