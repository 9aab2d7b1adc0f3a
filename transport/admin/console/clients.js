import * as api from "./api.js";
import { ask } from "./dialog.js";
import { actionColumn, badge, button, card, destinationLink, el, numberColumn, table } from "./dom.js";
import * as format from "./format.js";

const shownRows = 500;

const disconnect = ({ id, address }) => ask({
  title: "Disconnect client",
  text: `Close the connection from ${address}? Its unacknowledged messages go back to their queues.`,
  verb: "Disconnect",
  danger: true,
  run: () => api.remove(`connections/${encodeURIComponent(id)}`).then(() => `Disconnected ${address}.`),
});

export function consumerTable() {
  return table({
    key: (c) => c.id,
    empty: "No consumers.",
    columns: [
      { title: "Destination", value: (c) => c.destination },
      { title: "Address", class: "mono", value: (c) => c.address },
      { title: "Client ID", value: (c) => c.clientId },
      { title: "Protocol", value: (c) => c.protocol },
      { title: "Selector", class: "mono", value: (c) => c.selector },
      numberColumn("Unacknowledged", (c) => format.count(c.unacknowledged)),
      numberColumn("Prefetch", (c) => (c.prefetch ? format.count(c.prefetch) : "by credit")),
      numberColumn("Delivered", (c) => format.count(c.delivered)),
    ],
  });
}

function connectionTable() {
  return table({
    key: (c) => c.id,
    empty: "No connections.",
    columns: [
      { title: "Address", class: "mono", value: (c) => c.address },
      { title: "Protocol", value: (c) => c.protocol },
      { title: "User", value: (c) => c.user },
      { title: "Client ID", value: (c) => c.clientId },
      { title: "Since", value: (c) => format.time(c.since) },
      numberColumn("Consumers", (c) => format.count(c.consumers)),
      numberColumn("Transactions", (c) => format.count(c.transactions)),
      actionColumn((c) => [button("Disconnect", () => disconnect(c), "danger")]),
    ],
  });
}

function subscriptionTable() {
  return table({
    key: (s) => s.destination,
    empty: "No durable subscriptions.",
    columns: [
      { title: "Subscription", value: (s) => s.destination, render: (s) => destinationLink(s.destination) },
      { title: "State", value: (s) => s.consumers > 0, render: (s) => (s.consumers > 0 ? badge("active", "good") : badge("offline")) },
      { title: "Topics", value: (s) => s.topics.join(", ") },
      { title: "Selector", class: "mono", value: (s) => s.selector },
      numberColumn("Messages", (s) => format.count(s.messages)),
    ],
  });
}

export function clients() {
  const lists = [
    ["Connections", "connections", connectionTable()],
    ["Consumers", "consumers", consumerTable()],
    ["Durable subscriptions", "subscriptions", subscriptionTable()],
  ].map(([title, path, rows]) => ({
    title, path, rows, more: el("span", { class: "muted", hidden: true }, `The first ${shownRows}; "ferry list ${path}" prints all.`),
  }));
  return {
    title: "Clients",
    content: [el("h1", { class: "unseen" }, "Clients"), ...lists.map(({ title, rows, more }) => card(title, [more], rows.element))],
    refresh: () => Promise.all(lists.map(async ({ path, rows, more }) => {
      const list = await api.get(path, { limit: shownRows });
      rows.update(list.items);
      more.hidden = !list.next;
    })),
  };
}
