// Opens the page that the address names, and keeps it current.

/** @import { Page, Status } from "./types.js" */

import * as api from "./api.js";
import * as frame from "./frame.js";
import { clients } from "./pages/clients.js";
import { cluster } from "./pages/cluster.js";
import { destination } from "./pages/destination.js";
import { destinations } from "./pages/destinations.js";
import { messageHistory } from "./pages/history.js";
import { overview } from "./pages/overview.js";
import { signIn } from "./pages/sign-in.js";
import { transactions } from "./pages/transactions.js";
import { closeAll } from "./parts/dialog.js";
import { byID } from "./parts/dom.js";
import * as view from "./view.js";

const pollInterval = 1000;

/** Those with a label are in the menu. @type {Record<string, {open: () => Page, label?: string, under?: string}>} */
const pages = {
  "/": { open: overview, label: "Overview" },
  "/destinations": { open: destinations, label: "Destinations" },
  "/destination": { open: destination, under: "/destinations" },
  "/clients": { open: clients, label: "Clients" },
  "/trace": { open: messageHistory, label: "Trace" },
  "/transactions": { open: transactions, label: "Transactions" },
  "/cluster": { open: cluster, label: "Cluster" },
};

const main = byID("page");
/** @type {Page} */
let page;
/** @type {Status | undefined} */
let status;
let signingIn = false;
let wanted = false;
let wake = () => {};

/** @param {Page} next */
function show(next) {
  closeAll();
  page = next;
  document.title = `${page.title} · ferry`;
  main.replaceChildren(...page.content);
  scrollTo(0, 0);
}

function navigate() {
  if (signingIn) return;
  const entry = Object.hasOwn(pages, view.path()) ? pages[view.path()] : pages["/"];
  show(entry.open());
  if (status) page.showStatus?.(status);
  frame.showMenu(pages, entry.under ?? view.path());
  view.refresh();
}

/** Leaves nothing on the page that the last user could see. @param {string} reason */
function askForLogin(reason) {
  api.signOut();
  [signingIn, status] = [true, undefined];
  frame.showSignedOut();
  show(signIn(reason, () => {
    signingIn = false;
    navigate();
  }));
  main.querySelector("input")?.focus();
}

async function refresh() {
  const shown = page;
  try {
    const latest = await api.status();
    if (page !== shown) return;
    // With a certificate or an anonymous user, another can take the last one's place without a login.
    const replaced = status && status.viewer?.name !== latest.viewer?.name;
    frame.showStatus(status = latest);
    if (replaced) return navigate();
    page.showStatus?.(latest);
    if (!latest.serving) return frame.showTrouble(`The cluster has no leader: ${latest.waiting}.`);
    await page.refresh?.(latest);
    if (page === shown) frame.showFresh();
  } catch (error) {
    if (page !== shown) return;
    if (error instanceof api.Refusal && error.status === 401) {
      askForLogin(status ? `You have been signed out: ${error.message}.` : "");
    } else {
      frame.showTrouble(api.textOf(error), !(error instanceof api.Refusal));
    }
  }
}

frame.start(() => askForLogin(api.signedIn() ? "You have signed out." : ""));
addEventListener("refresh", () => {
  wanted = true;
  wake();
});
addEventListener("hashchange", () => {
  navigate();
  main.focus({ preventScroll: true });
});
history.scrollRestoration = "manual";
navigate();
for (;;) {
  wanted = false;
  if (!signingIn) await refresh();
  if (!wanted) {
    await new Promise((resolve) => {
      wake = () => resolve(undefined);
      setTimeout(resolve, pollInterval);
    });
  }
}
