import * as api from "./api.js";
import { ask } from "./dialog.js";
import { actionColumn, button, card, el, numberColumn, table } from "./dom.js";
import * as format from "./format.js";

const settle = (xid, verb, path, past) => ask({
  title: `${verb} branch`,
  text: `${verb} ${xid}? Do so only if you know what its transaction manager decided for the other branches.`,
  verb,
  danger: true,
  run: () => api.post(path, { xid }).then(() => `${past} ${xid}.`),
});

export function transactions() {
  const branches = table({
    key: (b) => b.xid,
    empty: "No branch is waiting for its transaction manager.",
    columns: [
      { title: "XID", class: "mono", value: (b) => b.xid },
      { title: "User", value: (b) => b.user },
      { title: "Holds messages of", value: (b) => b.holds?.join(", ") },
      numberColumn("Sends", (b) => format.count(b.sends)),
      numberColumn("Acknowledgements", (b) => format.count(b.acknowledgements)),
      actionColumn(({ xid }) => [
        button("Commit", () => settle(xid, "Commit", "xa/commit", "Committed")),
        button("Roll back", () => settle(xid, "Roll back", "xa/rollback", "Rolled back"), "danger"),
      ]),
    ],
  });
  return {
    title: "Transactions",
    content: [el("h1", { class: "unseen" }, "Transactions"), card("Prepared XA branches", [], branches.element)],
    refresh: async () => branches.update((await api.get("xa")).items),
  };
}
