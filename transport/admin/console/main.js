// A page is { title, content, refresh(), showCluster(status)? }. The open one is refreshed every second.

import * as api from "./api.js";
import { clients } from "./clients.js";
import { destination } from "./destination.js";
import { ask } from "./dialog.js";
import { el, setText } from "./dom.js";
import { overview } from "./overview.js";
import { transactions } from "./transactions.js";

const pollInterval = 1000;
const pages = new Map([["#/", overview], ["#/destination", destination], ["#/clients", clients], ["#/transactions", transactions]]);
const [main, health, trouble, signOut] = ["page", "health", "trouble", "sign-out"].map((id) => document.getElementById(id));
let page;
let wake = () => {};

function navigate() {
  const [path, query] = (location.hash || "#/").split("?");
  page = (pages.get(path) ?? overview)(new URLSearchParams(query));
  document.title = `${page.title} · ferry`;
  main.replaceChildren(...page.content);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === path ? "page" : null;
  wake();
}

function showHealth(text, tone) {
  setText(health, text);
  health.className = `badge ${tone}`;
}

function showCluster(status) {
  const up = status.members.filter((node) => node.reachable).length;
  if (!status.serving) showHealth("No leader", "bad");
  else showHealth(`${status.leader} leads · ${up} of ${status.members.length} nodes up`, up === status.members.length ? "good" : "warn");
  api.rememberNodes(status.members.map((node) => node.adminAddress).filter(Boolean));
  page.showCluster?.(status);
}

function showTrouble(error) {
  const silent = !(error instanceof api.Refusal);
  if (silent) showHealth("No answer", "bad");
  const links = silent ? api.otherConsoles().map((href) => el("a", { href: href + location.hash }, `Open ${new URL(href).host}`)) : [];
  const text = silent || error.status === 503 ? `${error.message.replace(/\.?$/, ".")} Trying again.` : error.message;
  if (trouble.firstChild?.textContent !== text) trouble.replaceChildren(text, ...links);
  trouble.hidden = false;
}

async function askForLogin() {
  api.signOut();
  showHealth("Signed out", "");
  await ask({
    title: "Sign in",
    fields: [
      { label: "User", name: "user", autocomplete: "username", required: true },
      { label: "Password", name: "password", type: "password", autocomplete: "current-password" },
    ],
    verb: "Sign in",
    async run({ user, password }) {
      api.signIn(user, password);
      await api.get("status");
      return `Signed in as ${user}.`;
    },
  });
}

async function refresh() {
  signOut.hidden = !api.signedIn();
  try {
    showCluster(await api.get("status"));
    await page.refresh();
    trouble.hidden = true;
  } catch (error) {
    if (error.status === 401) await askForLogin();
    else showTrouble(error);
  }
}

signOut.addEventListener("click", () => {
  api.signOut();
  location.reload();
});
addEventListener("hashchange", () => {
  navigate();
  main.focus({ preventScroll: true });
});
navigate();
for (;;) {
  const shown = page;
  await refresh();
  if (page !== shown) continue;
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, pollInterval);
  });
}
