/** @import { Branch, Connection, List } from "../types.js" */

import * as api from "../api.js";
import { ask, attempt } from "../parts/dialog.js";
import { plural } from "../parts/format.js";

/** @param {string} id */
export const disconnect = (id) => attempt(async () => {
  /** @type {List<Connection>} */
  const { items } = await api.get("connections", { search: id });
  const c = items.find((connection) => connection.id === id);
  return c ? ask({
    title: "Disconnect client",
    text: [
      `Close the ${c.protocol} connection from ${c.address}${c.clientId && ` (${c.clientId})`}, which has ${plural(c.consumers, "consumer")}?`,
      `That gives ${plural(c.unacknowledged, "unacknowledged message")} back, and rolls back ${plural(c.transactions, "transaction")}.`,
    ],
    verb: "Disconnect",
    danger: true,
    run: () => api.remove(`connections/${encodeURIComponent(id)}`).then(() => `Disconnected ${c.address}.`),
  }) : "That connection has closed already.";
});

/** @param {Branch} branch @param {boolean} commit */
export function settle({ xid, sends, acknowledgements }, commit) {
  const [verb, path, past] = commit ? ["Commit", "xa/commit", "Committed"] : ["Roll back", "xa/rollback", "Rolled back"];
  ask({
    title: `${verb} branch`,
    text: [
      `${verb} ${xid}, with ${plural(sends, "send")} and ${plural(acknowledgements, "acknowledgement")}?`,
      "Do so only if you know what its transaction manager decided for the other branches.",
    ],
    verb,
    danger: true,
    run: () => api.post(path, { xid }).then(() => `${past} the branch.`),
  });
}
