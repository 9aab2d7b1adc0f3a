/** @import { Chart, Point } from "../types.js" */

import * as api from "../api.js";
import * as view from "../view.js";
import { bar, button, card, el, setText, svg } from "./dom.js";
import * as format from "./format.js";

/** @typedef {{label: string, field: "messages" | "in" | "out", show: (n: number) => string}} Series */

/** @type {Record<string, {label: string, seconds: number}>} */
const spans = { "10m": { label: "10 min", seconds: 600 }, "2h": { label: "2 hours", seconds: 7200 }, "24h": { label: "1 day", seconds: 86400 } };
const margin = { left: 44, right: 6, top: 8, bottom: 20 };
const chosenSpan = () => (Object.hasOwn(spans, view.get("span")) ? view.get("span") : "10m");

/** The depth and the rates of a destination, or with no name of the whole broker. @param {string} destination */
export function charts(destination) {
  const choices = Object.entries(spans).map(([span, { label }]) => ({
    span,
    control: button(label, () => {
      view.set({ span });
      view.refresh();
    }, "choice"),
  }));
  const both = [
    chart("Depth", [{ label: "Messages", field: "messages", show: format.count }]),
    chart("Rates", [{ label: "In", field: "in", show: format.rate }, { label: "Out", field: "out", show: format.rate }]),
  ];
  async function refresh() {
    const span = chosenSpan();
    /** @type {Chart} */
    const data = await api.get("chart", { destination, span });
    for (const choice of choices) choice.control.ariaPressed = String(choice.span === span);
    for (const { update } of both) update(data, spans[span].seconds);
  }
  return { element: card("History", choices.map(({ control }) => control), el("div", { class: "columns" }, both.map(({ element }) => element))), refresh };
}

/** The least round number, evenly halved, that is at least n. @param {number} n */
function ceiling(n) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return [2, 4, 6, 8].map((step) => step * magnitude).find((round) => round >= n) ?? 10 * magnitude;
}

/** Divides the points where some are missing, so that no line is drawn through a time that nobody saw. @param {Chart} data */
function runs({ points, step }) {
  /** @type {Point[][]} */
  const all = [];
  points.forEach((point, i) => {
    if (i === 0 || point.at - points[i - 1].at > step) all.push([]);
    all[all.length - 1].push(point);
  });
  return all;
}

/** @param {string} title @param {Series[]} series */
function chart(title, series) {
  /** @type {Chart} */
  let data = { step: 1, now: 0, points: [] };
  let span = 1;
  /** Where the pointer is, in pixels. @type {number | undefined} */
  let pointer;
  /** @param {Event} event */
  function point(event) {
    pointer = event instanceof PointerEvent && event.type === "pointermove" ? event.clientX - picture.getBoundingClientRect().left : undefined;
    draw();
  }
  const picture = svg("svg", { class: "chart", role: "img", pointermove: point, pointerleave: point });
  const legends = series.map((_, i) => el("span", { class: `legend series-${i}` }));
  const moment = el("span", { class: "muted" });

  function draw() {
    const { width, height } = picture.getBoundingClientRect();
    const peaks = series.map(({ field }) => Math.max(0, ...data.points.map((p) => p[field])));
    const top = ceiling(Math.max(...peaks));
    const x = (/** @type {number} */ at) => margin.left + Math.min(Math.max(1 - (data.now - at) / span, 0), 1) * (width - margin.left - margin.right);
    const y = (/** @type {number} */ value) => height - margin.bottom - (value / top) * (height - margin.top - margin.bottom);
    const pointed = pointer === undefined ? undefined : data.points.findLast((p) => x(p.at) <= (pointer ?? 0));

    const grid = [0, top / 2, top].flatMap((value) => [
      svg("line", { x1: margin.left, x2: x(data.now), y1: y(value), y2: y(value) }),
      svg("text", { x: margin.left - 8, y: y(value) + 4, "text-anchor": "end" }, format.compact(value)),
    ]);
    const times = ["start", "middle", "end"].map((anchor, i) => {
      const at = data.now - span + (i * span) / 2;
      return svg("text", { x: x(at), y: height - 3, "text-anchor": anchor }, format.clock(at * 1000).replace(/:\d\d( .*)/, i === 2 ? "$1" : ""));
    });
    const traces = series.map(({ field }, i) => svg("g", { class: `series-${i}` }, runs(data).flatMap((run) => {
      const last = run[run.length - 1];
      const line = [...run, { ...last, at: last.at + data.step }].map((p) => `${x(p.at)},${y(p[field])}`).join(" ");
      return [
        svg("polygon", { class: "area", points: `${x(run[0].at)},${y(0)} ${line} ${x(last.at + data.step)},${y(0)}` }),
        svg("polyline", { class: "trace", points: line }),
      ];
    })));
    picture.replaceChildren(...grid, ...times, ...traces);
    if (pointed) picture.append(svg("line", { class: "cursor", x1: x(pointed.at), x2: x(pointed.at), y1: y(0), y2: y(top) }));
    setText(moment, pointed ? format.clock(pointed.at * 1000) : "peak");
    series.forEach(({ label, field, show }, i) => setText(legends[i], `${label} ${show(pointed ? pointed[field] : peaks[i])}`));
    picture.ariaLabel = `${title}, at its peak: ${series.map(({ label, show }, i) => `${label} ${show(peaks[i])}`).join(", ")}`;
  }

  new ResizeObserver(() => data.now && draw()).observe(picture);
  return {
    element: el("div", {}, bar(el("h3", {}, title), moment, legends), picture),
    /** @param {Chart} latest @param {number} seconds */
    update(latest, seconds) {
      [data, span] = [latest, seconds];
      draw();
    },
  };
}
