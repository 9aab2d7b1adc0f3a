// What an operator can do to messages. Each action states how many it takes, and takes no others.

/** @import { Selection, Step } from "../types.js" */
/** @typedef {{selection: Selection, count: number, notes: string[]}} Counted */

import * as api from "../api.js";
import { ask, attempt } from "../parts/dialog.js";
import { count as number, plural, sentence } from "../parts/format.js";

const recountTime = 15_000;

/** @param {Selection} selection @param {boolean} scheduled */
function deletion(selection, scheduled) {
  const picks = Boolean(selection.ids || selection.selector || selection.reason);
  return scheduled ? { path: "scheduled/cancel", body: { ...selection, all: !picks } } : { path: picks ? "delete" : "purge", body: selection };
}

/** @param {Step} step @param {string} verb */
const leftAlone = ({ skipped = {} }, verb) => Object.entries(skipped).map(([reason, n]) => `${verb} ${number(n)}: ${reason}.`);

/** @param {Step} step */
const scheduledStay = ({ scheduled }) => (scheduled ? [`${plural(scheduled, "scheduled message")} ${scheduled === 1 ? "stays" : "stay"}.`] : []);

/**
 * Counts the messages that a selection has now, and narrows it to those: what arrives later is left alone.
 * @param {Selection} selection @param {boolean} scheduled @returns {Promise<Counted>}
 */
export async function count(selection, scheduled) {
  const { path, body } = deletion(selection, scheduled);
  const step = await api.work(path, { ...body, dryRun: true }, () => {});
  const notes = [...leftAlone(step, "It leaves"), ...scheduledStay(step)];
  return { selection: { ...selection, through: step.through, limit: step.changed }, count: step.changed, notes };
}

/** After a lost answer, asks the next leader how many are left. @param {Selection} selection @param {boolean} scheduled */
async function recount(selection, scheduled) {
  for (const deadline = Date.now() + recountTime; Date.now() < deadline;) {
    const left = await count(selection, scheduled).catch(() => new Promise((resolve) => void setTimeout(resolve, 500)));
    if (left) return /** @type {Counted} */ (left).count;
  }
  return undefined;
}

/** @param {Counted} counted */
function describe({ selection: { ids, selector, origin, reason }, count: n }) {
  if (ids) return `the ${plural(n, "chosen message")}`;
  return [plural(n, "message"), reason && `from ${origin} (${reason})`, selector && `matching ${selector}`].filter(Boolean).join(" ");
}

/**
 * @typedef {object} Verb
 * @property {string} verb
 * @property {string} past
 * @property {(what: string, where: string) => string} question
 * @property {string} [path] Without one, the messages are deleted.
 * @property {boolean} [scheduled]
 * @property {import("../parts/dialog.js").Field[]} [fields]
 */

/** @param {Verb} verb @returns {(counted: Counted, done?: () => void) => void | string} */
const action = ({ verb, past, question, path, scheduled = false, fields }) => (counted, done) => {
  const { selection, notes } = counted;
  if (counted.count === 0) return ["There is no message to take.", ...notes].join(" ");
  const request = path ? { path, body: selection } : deletion(selection, scheduled);
  return ask({
    title: `${verb} ${plural(counted.count, scheduled ? "scheduled message" : "message")}`,
    text: [question(describe(counted), selection.destination), ...notes],
    fields, verb: scheduled ? "Cancel messages" : verb, danger: !path,
    async run(values, report, signal) {
      const progress = (/** @type {Step} */ step) => report(`${past} ${number(step.changed)} of ${number(counted.count)}`);
      try {
        const step = await api.work(request.path, { ...request.body, ...values }, progress, signal);
        done?.();
        const created = step.created ? [`${step.created} is a new queue.`] : [];
        return [`${past} ${plural(step.changed, "message")}.`, ...leftAlone(step, "Left"), ...scheduledStay(step), ...created].join(" ");
      } catch (error) {
        if (signal.aborted || !api.isUncertain(error)) throw error;
        report("The work broke off. Counting what is left…");
        const left = await recount(selection, scheduled);
        const outcome = left === undefined ? "How far it came is not known" : `${number(counted.count - left)} of ${number(counted.count)} are done and ${number(left)} are left`;
        throw new Error(`The work broke off: ${sentence(api.textOf(error))} ${outcome}. Each message is in one place, and it is safe to go on with the rest.`, { cause: error });
      }
    },
  });
};

export const move = action({
  verb: "Move", past: "Moved", path: "move", question: (what, where) => `Move ${what} out of ${where}.`,
  fields: [{ label: "To queue", name: "to", required: true }],
});

export const replay = action({
  verb: "Replay", past: "Replayed", path: "replay", question: (what, where) => `Send ${what} in ${where} back to where each failed.`,
});

export const discard = action({
  verb: "Delete", past: "Deleted", question: (what, where) => `Delete ${what} in ${where}? This cannot be undone.`,
});

export const cancel = action({
  verb: "Cancel", past: "Cancelled", scheduled: true, question: (what, where) => `Cancel ${what} for ${where}? This cannot be undone.`,
});

/** @param {string} destination */
export const purge = (destination) => attempt(async () => discard(await count({ destination }, false)));
