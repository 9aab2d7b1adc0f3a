/** @import { Connection, Page, Subscription } from "../types.js" */

import { disconnect } from "../actions/clients.js";
import { consumerList } from "../parts/consumers.js";
import { button, el } from "../parts/dom.js";
import { destinationLink, stateBadge, tones } from "../parts/figures.js";
import * as format from "../parts/format.js";
import { list } from "../parts/list.js";
import { actions } from "../parts/table.js";
import * as view from "../view.js";

/** @param {() => boolean} operates */
const connections = (operates) => list({
  title: "Connections", path: "connections", key: (/** @type {Connection} */ c) => c.id, sort: "unacknowledged",
  empty: "No connections.", hint: "Filter by address, protocol, user or client id",
  columns: [
    {
      title: "Address", kind: "mono name", sort: "address", value: (c) => c.address,
      render: (c) => el("a", { href: view.link("/clients", { search: `${c.id}/` }), title: "Show its consumers" }, c.address),
    },
    { title: "Protocol", kind: "minor", sort: "protocol", value: (c) => c.protocol },
    { title: "User", kind: "minor short", sort: "user", value: (c) => c.user },
    { title: "Client ID", kind: "name", sort: "client-id", value: (c) => c.clientId },
    { title: "Since", kind: "number minor", sort: "since", value: (c) => format.time(c.since) },
    { title: "Consumers", kind: "number minor", sort: "consumers", value: (c) => format.count(c.consumers) },
    { title: "Unacked", kind: "number", sort: "unacknowledged", value: (c) => format.count(c.unacknowledged) },
    { title: "Transactions", kind: "number minor", sort: "transactions", value: (c) => format.count(c.transactions) },
    actions((c) => [operates() && button("Disconnect…", () => disconnect(c.id), "danger")], operates),
  ],
});

const subscriptions = () => list({
  title: "Durable subscriptions", path: "subscriptions", key: (/** @type {Subscription} */ s) => s.destination, sort: "state",
  empty: "No durable subscriptions.", hint: "Filter by name, topic or pattern", states: Object.keys(tones),
  columns: [
    { title: "Subscription", kind: "name", sort: "name", value: (s) => s.destination, render: (s) => destinationLink(s.destination) },
    { title: "State", sort: "state", value: (s) => s.state, render: (s) => stateBadge(s.state) },
    { title: "Messages", kind: "number", sort: "messages", value: (s) => format.count(s.messages) },
    { title: "Oldest", kind: "number minor", sort: "oldest", value: (s) => format.age(s.oldestAgeSeconds) },
    { title: "User", kind: "minor short", value: (s) => s.user },
    { title: "Topics", kind: "minor", value: (s) => s.topics.join(", ") },
    { title: "Selector", kind: "mono minor short", value: (s) => s.selector },
  ],
});

/** @returns {Page} */
export function clients() {
  let operates = false;
  const tabs = [
    { name: "", label: "Consumers", open: () => consumerList("", () => operates) },
    { name: "connections", label: "Connections", open: () => connections(() => operates) },
    { name: "subscriptions", label: "Subscriptions", open: subscriptions },
  ];
  const chosen = tabs.find(({ name }) => name === view.get("list")) ?? tabs[0];
  const rows = chosen.open();
  const menu = el("nav", { class: "tabs", "aria-label": "Lists" }, tabs.map((tab) =>
    el("a", { href: view.link("/clients", { list: tab.name }), "aria-current": tab === chosen && "page" }, tab.label)));
  return {
    title: chosen.label,
    content: [el("h1", { class: "unseen" }, "Clients"), menu, rows.element],
    refresh({ viewer }) {
      operates = Boolean(viewer?.operates);
      return rows.refresh();
    },
  };
}
