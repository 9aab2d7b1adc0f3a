// What is around every page. It stays in view, so that stale figures are marked wherever one has scrolled.

/** @import { Status } from "./types.js" */

import * as api from "./api.js";
import { byID, el, setText } from "./parts/dom.js";
import * as format from "./parts/format.js";

const staleAfter = 5000;
const themes = ["auto", "light", "dark"];
const [menu, health, viewer, theme, session, trouble] = ["pages", "health", "viewer", "theme", "session", "trouble"].map(byID);
let freshAt = 0;

/** @param {string} text @param {string} tone */
function showHealth(text, tone) {
  setText(health, text);
  health.className = `badge ${tone}`;
}

/** @param {Record<string, {label?: string}>} pages @param {string} open */
export function showMenu(pages, open) {
  menu.replaceChildren(...Object.entries(pages).flatMap(([path, { label }]) =>
    (label ? [el("a", { href: `#${path}`, "aria-current": path === open && "page" }, label)] : [])));
}

/** @param {Status} status */
export function showStatus(status) {
  const problems = (status.problems ?? []).filter((problem) => problem.severity !== "notice");
  const count = problems.reduce((sum, problem) => sum + (problem.others ?? 1), 0);
  const up = status.members.filter((node) => node.reachable).length;
  const tone = problems.some((problem) => problem.severity === "critical") ? "bad" : count > 0 ? "warn" : "good";
  const nodes = `${status.leader} leads · ${up} of ${status.members.length} nodes up`;
  if (status.serving) showHealth(count > 0 ? `${format.plural(count, "problem")} · ${nodes}` : nodes, tone);
  else showHealth("No leader", "bad");
  setText(viewer, status.viewer?.name ?? "");
  setText(session, api.signedIn() ? "Sign out" : "Sign in");
  session.hidden = !status.viewer?.name && !api.signedIn();
  document.body.classList.remove("silent");
}

export function showFresh() {
  freshAt = Date.now();
  trouble.hidden = true;
  document.body.classList.remove("stale", "silent");
}

/** @param {string} cause @param {boolean} [silent] No node answers, so that not even the cluster's state is known. */
export function showTrouble(cause, silent = false) {
  if (silent) showHealth("No answer", "bad");
  const age = freshAt ? ` The figures shown are stale: they are from ${format.clock(freshAt)}.` : "";
  const text = `${format.sentence(cause)}${age}`;
  const links = silent ? api.otherConsoles().map((href) => el("a", { href: href + location.hash }, `Open ${new URL(href).host}`)) : [];
  if (trouble.firstChild?.textContent !== text) trouble.replaceChildren(text, ...links);
  trouble.hidden = false;
  document.body.classList.add("stale");
  document.body.classList.toggle("silent", silent);
}

export function showSignedOut() {
  showFresh();
  freshAt = 0;
  showHealth("Signed out", "");
  menu.replaceChildren();
  setText(viewer, "");
  session.hidden = true;
}

/** @param {string} name */
function useTheme(name) {
  localStorage.setItem("theme", name);
  document.documentElement.dataset.theme = name;
  setText(theme, `Theme: ${name}`);
}

/** @param {() => void} changeUser */
export function start(changeUser) {
  useTheme(localStorage.getItem("theme") ?? themes[0]);
  theme.addEventListener("click", () => useTheme(themes[(themes.indexOf(localStorage.getItem("theme") ?? "") + 1) % themes.length]));
  session.addEventListener("click", changeUser);
  byID("skip").addEventListener("click", () => byID("page").focus());
  addEventListener("keydown", (event) => {
    const filter = document.querySelector("main input[type=search]");
    if (event.key !== "/" || !(filter instanceof HTMLElement) || document.activeElement?.matches("input, textarea, dialog *")) return;
    event.preventDefault();
    filter.focus();
  });
  // A frozen node breaks no connection, and its requests take a while to time out.
  setInterval(() => {
    if (freshAt && trouble.hidden && Date.now() - freshAt > staleAfter) showTrouble("Waiting for an answer", true);
  }, 1000);
}
