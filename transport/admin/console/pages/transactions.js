/** @import { Branch, Page, Viewer } from "../types.js" */

import { settle } from "../actions/clients.js";
import { button, el } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { list } from "../parts/list.js";
import { actions } from "../parts/table.js";

/** A branch that an earlier leader prepared is older than this one can tell. @param {Branch} branch */
const age = ({ since, inherited }) => `${inherited ? "over " : ""}${format.age(Math.max((Date.now() - Date.parse(since)) / 1000, 0.5))}`;

/** @returns {Page} */
export function transactions() {
  /** @type {Viewer | undefined} */
  let user;
  const maySettle = (/** @type {Branch} */ b) => Boolean(user?.operates || user?.name === b.user);
  const rows = list({
    title: "Prepared XA branches", path: "xa", key: (/** @type {Branch} */ b) => b.xid, sort: "age",
    empty: "No branch is waiting for its transaction manager.", hint: "Filter by XID, user or destination",
    columns: [
      { title: "XID", kind: "mono name", sort: "xid", value: (b) => b.xid },
      { title: "Age", kind: "number", sort: "age", value: age },
      { title: "User", kind: "minor short", sort: "user", value: (b) => b.user },
      { title: "Sends", kind: "number minor", sort: "sends", value: (b) => format.count(b.sends) },
      { title: "Acks", kind: "number minor", sort: "acknowledgements", value: (b) => format.count(b.acknowledgements) },
      { title: "Destinations", kind: "name", value: (b) => [...b.sendsTo.map((d) => `to ${d}`), ...b.holds.map((d) => `from ${d}`)].join(", ") },
      actions((b) => (maySettle(b) ? [button("Commit…", () => settle(b, true)), button("Roll back…", () => settle(b, false), "danger")] : []), maySettle),
    ],
  });
  return {
    title: "Transactions",
    content: [el("h1", { class: "unseen" }, "Transactions"), rows.element],
    refresh({ viewer }) {
      user = viewer;
      return rows.refresh();
    },
  };
}
