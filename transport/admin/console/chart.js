import { card, el, setText, svg } from "./dom.js";
import * as format from "./format.js";

const longestSpan = 300_000;
const shortestSpan = 30_000;
const rateSpan = 3000;
const margin = { left: 44, right: 6, top: 8, bottom: 20 };

/** The recent samples of one destination's counts, or of their totals. */
export class History {
  samples = [];

  add({ messages, enqueued, dequeued }, at = Date.now()) {
    const sample = { at, messages, enqueued, dequeued };
    const last = this.samples.at(-1);
    // Counters start again on a new leader; no rate is taken across that step.
    sample.run = last && enqueued >= last.enqueued && dequeued >= last.dequeued ? last.run : at;
    const base = this.samples.find((s) => s.run === sample.run && (at - s.at <= rateSpan || s === last));
    if (base && at > base.at) {
      sample.in = ((enqueued - base.enqueued) * 1000) / (at - base.at);
      sample.out = ((dequeued - base.dequeued) * 1000) / (at - base.at);
    }
    this.samples = [...this.samples.filter((s) => at - s.at <= longestSpan), sample];
  }

  get latest() {
    return this.samples.at(-1) ?? {};
  }
}

/** The charts of depth and of rates, side by side. */
export function charts() {
  const both = [
    chart("Depth", [{ label: "Messages", field: "messages", show: format.count }]),
    chart("Rates", [{ label: "In", field: "in", show: format.rate }, { label: "Out", field: "out", show: format.rate }]),
  ];
  return {
    element: el("div", { class: "columns" }, both.map(({ element }) => element)),
    update: (history) => both.forEach(({ update }) => update(history)),
  };
}

function chart(title, series) {
  const picture = svg("svg", { class: "chart", role: "img", "aria-label": `${title} over the last minutes` });
  const legends = series.map((_, i) => el("span", { class: `legend series-${i}` }));
  function update({ samples, latest }) {
    series.forEach(({ label, field, show }, i) => setText(legends[i], `${label} ${show(latest[field])}`));
    if (samples.length) draw(picture, samples, series);
  }
  return { element: card(title, legends, picture), update };
}

/** The least round number, evenly halved, that is at least n. */
function ceiling(n) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return [2, 4, 6, 8, 10].map((step) => step * magnitude).find((round) => round >= n);
}

function draw(picture, samples, series) {
  const { width, height } = picture.getBoundingClientRect();
  const now = samples.at(-1).at;
  const span = Math.max(now - samples[0].at, shortestSpan);
  const top = ceiling(Math.max(...samples.flatMap((sample) => series.map(({ field }) => sample[field] ?? 0))));
  const x = (at) => width - margin.right - ((now - at) / span) * (width - margin.left - margin.right);
  const y = (value) => height - margin.bottom - (value / top) * (height - margin.top - margin.bottom);

  const grid = [0, top / 2, top].flatMap((value) => [
    svg("line", { x1: margin.left, x2: x(now), y1: y(value), y2: y(value) }),
    svg("text", { x: margin.left - 8, y: y(value) + 4, "text-anchor": "end" }, format.compact(value)),
  ]);
  const traces = series.map(({ field }, i) => {
    const known = samples.filter((sample) => sample[field] !== undefined);
    const points = known.map((sample) => `${x(sample.at)},${y(sample[field])}`).join(" ");
    return svg("g", { class: `series-${i}` }, known.length > 1 && [
      svg("polygon", { class: "area", points: `${x(known[0].at)},${y(0)} ${points} ${x(known.at(-1).at)},${y(0)}` }),
      svg("polyline", { class: "trace", points }),
    ]);
  });
  picture.replaceChildren(...grid, ...traces,
    svg("text", { x: margin.left, y: height - 3 }, `${format.age(span / 1000)} ago`),
    svg("text", { x: x(now), y: height - 3, "text-anchor": "end" }, "now"));
}
