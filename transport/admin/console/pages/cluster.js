/** @import { Member, Page, Panel, Status } from "../types.js" */

import * as act from "../actions/nodes.js";
import { badge, button, card, el, facts, filler } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { problemList } from "../parts/problems.js";
import { actions, table } from "../parts/table.js";

/** @type {Record<string, string>} */
const roleTones = { leader: "accent", follower: "good", standby: "", unreachable: "bad" };

/** @param {Member} node */
const roleOf = (node) => (node.reachable ? node.role : "unreachable");

/** @param {() => boolean} operates */
const nodeTable = (operates) => table({
  key: (/** @type {Member} */ node) => node.id,
  columns: [
    { title: "Node", kind: "name", value: (node) => node.name, render: (node) => el("strong", {}, node.name) },
    { title: "Role", value: roleOf, render: (node) => badge(roleOf(node), roleTones[roleOf(node)] ?? "warn") },
    { title: "Lag (entries)", kind: "number minor", value: (node) => (node.role === "leader" ? "–" : format.count(node.lag)) },
    { title: "Clients", kind: "mono minor", value: (node) => node.clientUrls?.join(" ") },
    { title: "Admin", kind: "mono minor", value: (node) => node.adminAddress },
    { title: "Version", kind: "minor short", value: (node) => node.version },
    actions((node) => [
      operates() && roleOf(node) === "follower" && button("Make leader…", () => act.handOver(node)),
      operates() && !node.reachable && button("Remove…", () => act.remove(node), "danger"),
      button("Safe to restart?", () => act.checkRestart(node)),
    ], (node) => [roleOf(node), operates()]),
  ],
});

/** A table that one of the broker's features has made. @param {Panel} panel */
function panelCard({ title, columns, rows, note }) {
  const grid = table({
    key: (/** @type {{cells: string[], i: number}} */ row) => String(row.i),
    columns: (columns ?? []).map((heading, i) => ({ title: heading, kind: "name", value: (row) => row.cells[i] })),
  });
  grid.update((rows ?? []).map((cells, i) => ({ cells, i })), "");
  return card(title, [note && el("span", { class: "muted" }, note)], Boolean(rows?.length) && grid.element);
}

/** @param {Status} status @returns {[string, string][]} */
const aboutCluster = ({ name, clusterId, term, failoverUrl, disk, sql }) => [
  ["URL for clients", failoverUrl],
  ["Cluster", clusterId && `${clusterId}, term ${term}`],
  [`Disk of ${name}`, `${format.bytes(disk.live)} of messages, ${format.bytes(disk.used)} used, ${format.bytes(disk.free)} free`],
  ["SQL store", sql ? sql.error || `${sql.mode} mode, ${sql.lagSeconds > 0 ? `${format.age(sql.lagSeconds)} behind` : "current"}` : ""],
];

/** @returns {Page} */
export function cluster() {
  let operates = false;
  const [problems, nodes] = [problemList((problem) => !problem.destination && !problem.state), nodeTable(() => operates)];
  const [about, panels] = [el("div"), el("div", { class: "stack" })];
  const showAbout = filler(about, (/** @type {[string, string][]} */ pairs) => [facts(pairs)]);
  const showPanels = filler(panels, (/** @type {Panel[]} */ all) => all.map(panelCard));
  const members = card("Nodes", [], nodes.element, about);
  members.classList.add("of-cluster");
  return {
    title: "Cluster",
    content: [el("h1", { class: "unseen" }, "Cluster"), problems.element, members, panels],
    showStatus(status) {
      operates = Boolean(status.viewer?.operates);
      problems.update(status);
      nodes.update(status.members, "The cluster has not formed yet.");
      showAbout(aboutCluster(status));
      showPanels(status.panels ?? []);
    },
  };
}
