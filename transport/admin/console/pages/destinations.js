/** @import { Page } from "../types.js" */

import { remove } from "../actions/destinations.js";
import { send } from "../actions/send.js";
import { button, el } from "../parts/dom.js";
import { destinationColumns, tones } from "../parts/figures.js";
import { list } from "../parts/list.js";
import * as view from "../view.js";

/** @returns {Page} */
export function destinations() {
  const removal = button("Remove those that match…", () => remove(view.get("search").trim()), "danger");
  const sending = button("Send a message…", () => send(), "primary");
  const rows = list({
    title: "Destinations", path: "destinations", query: { topics: "all" }, key: (d) => d.destination, columns: destinationColumns, sort: "state", states: Object.keys(tones),
    empty: "No destinations. One appears when a client first uses it.", hint: "Filter by name, or by a pattern such as orders.>",
    controls: [removal, sending],
  });
  removal.hidden = sending.hidden = true;
  return {
    title: "Destinations",
    content: [el("h1", { class: "unseen" }, "Destinations"), rows.element],
    showStatus({ viewer }) {
      removal.hidden = !viewer?.administers || !/(^|[./])[*>](\.|$)/.test(view.get("search").trim()) || Boolean(view.get("state"));
      sending.hidden = !viewer?.sends;
    },
    refresh: rows.refresh,
  };
}
