// How destinations and their figures look, wherever they appear.

/** @import { Counts, Destination } from "../types.js" */
/** @import { Column } from "./table.js" */

import * as view from "../view.js";
import { badge, el, setText } from "./dom.js";
import * as format from "./format.js";

/** The states of health, gravest first. @type {Record<string, string>} */
export const tones = {
  full: "bad", stuck: "bad", looping: "bad", growing: "warn", lagging: "warn", failing: "warn", "no-consumer": "accent", paused: "warn",
  "dead-letters": "accent", offline: "", active: "good", idle: "",
};

/** @param {string} state */
export const stateBadge = (state) => badge(state.replace("-", " "), tones[state]);

/** A pattern or a composite has no page of its own, so it leads to the list of what it covers. @param {string} name */
export function linkTo(name) {
  const several = /^queue:/.test(name) && /(\/\/|\.)[*>](\.|$)/.test(name) || name.includes(",");
  return several ? view.link("/destinations", { search: name }) : view.destination(name);
}

/** @param {string} name */
export const destinationLink = (name) => el("a", { href: linkTo(name), title: name }, name);

/** A row of headline figures. */
export function headline() {
  /** @type {Record<string, (counts: Counts) => string>} */
  const readers = {
    Messages: (counts) => format.count(counts.messages),
    In: (counts) => format.rate(counts.inRate),
    Out: (counts) => format.rate(counts.outRate),
    "In flight": (counts) => format.count(counts.inFlight),
    Scheduled: (counts) => format.count(counts.scheduled),
    Consumers: (counts) => format.count(counts.consumers),
    Oldest: (counts) => format.age(counts.oldestAgeSeconds),
    Size: (counts) => format.bytes(counts.bytes),
  };
  const figures = Object.entries(readers).map(([label, read]) => ({ label, read, value: el("dd", {}, "–") }));
  return {
    element: el("dl", { class: "tiles" }, figures.map(({ label, value }) => el("div", { class: "card" }, el("dt", {}, label), value))),
    update: (/** @type {Counts} */ counts) => figures.forEach(({ read, value }) => setText(value, read(counts))),
  };
}

/** @type {Column<Destination>[]} */
export const destinationColumns = [
  { title: "Destination", kind: "name", sort: "name", value: (d) => d.destination, render: (d) => destinationLink(d.destination) },
  { title: "State", sort: "state", value: (d) => d.state, render: (d) => stateBadge(d.state) },
  { title: "Messages", kind: "number", sort: "messages", value: (d) => format.count(d.messages) },
  { title: "In flight", kind: "number minor", sort: "inflight", value: (d) => format.count(d.inFlight) },
  { title: "Scheduled", kind: "number minor", sort: "scheduled", value: (d) => format.count(d.scheduled) },
  { title: "Consumers", kind: "number minor", sort: "consumers", value: (d) => format.count(d.consumers) },
  { title: "Oldest", kind: "number minor", sort: "oldest", value: (d) => format.age(d.oldestAgeSeconds) },
  { title: "In", kind: "number minor", sort: "in", value: (d) => format.rate(d.inRate) },
  { title: "Out", kind: "number minor", sort: "out", value: (d) => format.rate(d.outRate) },
  { title: "Enqueued", kind: "number minor", sort: "enqueued", value: (d) => format.count(d.enqueued) },
];
