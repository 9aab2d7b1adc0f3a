/** @import { Counted } from "../actions/messages.js" */
/** @import { Message } from "../types.js" */
/** @import { Column } from "./table.js" */

import { el } from "./dom.js";

/**
 * The messages that an action will take: ticked rows that are on the screen, or a set that has been counted.
 * It is never "whatever is there".
 * @param {string} destination @param {() => void} changed
 */
export function choice(destination, changed) {
  /** @type {Map<string, HTMLInputElement>} */
  let boxes = new Map();
  /** @type {Counted | undefined} */
  let counted;
  const ticked = () => [...boxes].flatMap(([id, box]) => (box.checked ? [id] : []));
  /** @type {HTMLInputElement} */
  const whole = el("input", { type: "checkbox", "aria-label": "Choose all on this page", change: () => set(whole.checked) });

  function settle() {
    const n = ticked().length;
    whole.checked = n > 0 && n === boxes.size;
    whole.indeterminate = n > 0 && n < boxes.size;
    changed();
  }

  /** @param {boolean} checked @param {Counted} [all] */
  function set(checked, all) {
    for (const box of boxes.values()) box.checked = checked;
    counted = all;
    settle();
  }

  /** @type {Column<Message>} */
  const column = {
    title: "Choose", kind: "tick", heading: whole, value: (m) => m.id,
    render(m) {
      const box = el("input", {
        type: "checkbox", "aria-label": `Choose message ${m.id}`,
        change() {
          counted = undefined;
          settle();
        },
      });
      boxes.set(m.id, box);
      return box;
    },
  };

  return {
    column,
    set,
    /** Forgets the rows that have left the screen. */
    prune() {
      boxes = new Map([...boxes].filter(([, box]) => box.isConnected));
      settle();
    },
    /** @returns {Counted} */
    current: () => counted ?? { count: ticked().length, selection: { destination, ids: ticked() }, notes: [] },
  };
}
