// The counts, and a minute of the event rate and the latency.

import { $, say, svg, whole } from "./dom.js";

const KEPT = 60;
const rates = [];
const latencies = [];

const brief = (number) => (number < 100 ? number.toFixed(1) : whole(Math.round(number)));

export function showStats(info) {
  for (const name of ["users", "items", "interactions", "follows"]) say($(name), whole(info[name]));
  const { events_per_second: rate, p50_ms: median, p99_ms: tail } = info.rates;
  say($("model"), `Model: ${info.model.name}`);
  say($("rate"), brief(rate));
  say($("latency"), median === null ? "–" : `${brief(median)} ms`);
  say($("tail"), tail === null ? "no requests" : `p99 ${brief(tail)}`);
  plot($("rate-line"), rates, rate);
  plot($("latency-line"), latencies, median ?? 0);
}

function plot(chart, values, latest) {
  if (values.push(latest) > KEPT) values.shift();
  const top = 1.15 * Math.max(...values) || 1;
  const shown = values.length > 1 ? values : [latest, latest];
  const points = shown.map((value, i) => `${(100 * i) / (shown.length - 1)},${29 - (28 * value) / top}`).join(" ");
  chart.replaceChildren(svg("polygon", { points: `0,30 ${points} 100,30` }), svg("polyline", { points }));
}
