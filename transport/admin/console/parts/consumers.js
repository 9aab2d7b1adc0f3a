/** @import { Consumer } from "../types.js" */
/** @import { Column } from "./table.js" */

import { disconnect } from "../actions/clients.js";
import { button } from "./dom.js";
import { destinationLink, stateBadge } from "./figures.js";
import * as format from "./format.js";
import { list } from "./list.js";
import { actions } from "./table.js";

/** The consumers of a destination or, with no name, all of them. @param {string} destination @param {() => boolean} operates */
export function consumerList(destination, operates) {
  /** @type {Column<Consumer>[]} */
  const columns = [
    { title: "Destination", kind: "name", sort: "destination", value: (c) => c.destination, render: (c) => destinationLink(c.destination) },
    { title: "State", sort: "state", value: (c) => c.state, render: (c) => stateBadge(c.state) },
    { title: "Unacked", kind: "number", sort: "unacknowledged", value: (c) => format.count(c.unacknowledged) },
    { title: "Silent for", kind: "number minor", sort: "silent", value: (c) => format.age(c.silentSeconds) },
    { title: "Prefetch", kind: "number minor", sort: "prefetch", value: (c) => (c.prefetch ? format.count(c.prefetch) : "by credit") },
    { title: "Delivered", kind: "number minor", sort: "delivered", value: (c) => format.count(c.delivered) },
    { title: "Address", kind: "mono minor", sort: "address", value: (c) => c.address },
    { title: "Client ID", kind: "minor short", sort: "client-id", value: (c) => c.clientId },
    { title: "Protocol", kind: "minor", sort: "protocol", value: (c) => c.protocol },
    { title: "Selector", kind: "mono minor short", value: (c) => c.selector },
    actions((c) => [operates() && button("Disconnect…", () => disconnect(c.connection), "danger")], operates),
  ];
  return list({
    title: "Consumers", path: "consumers", query: { destination }, key: (c) => c.id, columns, sort: "state", length: destination ? 10 : 50,
    empty: "No consumers.", hint: "Filter by destination, pattern, address, user or client id", states: ["stuck", "active", "idle"],
  });
}
