/** @import { Destination, Page } from "../types.js" */

import * as api from "../api.js";
import { charts } from "../parts/chart.js";
import { card, el, setText } from "../parts/dom.js";
import { destinationColumns, headline } from "../parts/figures.js";
import * as format from "../parts/format.js";
import { problemList } from "../parts/problems.js";
import { table } from "../parts/table.js";

const shownDestinations = 8;

/** @returns {Page} */
export function overview() {
  const [problems, figures, history] = [problemList(), headline(), charts("")];
  const deepest = table({ key: (/** @type {Destination} */ d) => d.destination, columns: destinationColumns });
  const all = el("a", { href: "#/destinations" });
  history.element.hidden = true;
  return {
    title: "Overview",
    content: [el("h1", { class: "unseen" }, "Overview"), problems.element, figures.element, history.element, card("Deepest destinations", [all], deepest.element)],
    showStatus: problems.update,
    async refresh({ viewer }) {
      history.element.hidden = !viewer?.watches;
      const [list] = await Promise.all([api.get("destinations", { topics: "all", sort: "messages", limit: shownDestinations }), viewer?.watches && history.refresh()]);
      figures.update(list.totals);
      deepest.update(list.items, "No destinations. One appears when a client first uses it.");
      setText(all, `All ${format.plural(list.total ?? 0, "destination")}`);
    },
  };
}
