import { byId, make, setText, showEach } from "../shared/dom.js";
import { byteRate, count, duration } from "../shared/format.js";
import type { History } from "./history.js";
import type { Choose, Report } from "./report.js";
import { fill } from "./table.js";

const busiestShown = 5;
const sharesShown = 40;

function sum<T>(items: Iterable<T>, of: (item: T) => number): number {
  return [...items].reduce((total, item) => total + of(item), 0);
}

/** Shows what does not depend on a choice. */
export function showCluster(report: Report, history: History, choose: Choose): void {
  const { shards, gateways, groups, traffic } = report;
  const entities = count(sum(shards, (shard) => shard.entities));
  const clients = count(sum(gateways, (gateway) => gateway.clients));
  const summary = `World ${report.world} · ${report.tick_rate} Hz · entities ${entities} · clients ${clients}`;
  setText(byId("summary"), summary);
  showEach(byId("users"), "option", report.users, setText);
  const maps = new Set([report.map, ...report.maps.map(({ name }) => name)]);
  const map = byId<HTMLSelectElement>("map");
  showEach(map, "option", [...maps].sort(), setText);
  if (map.value !== report.map) map.value = report.map;

  fill("shards", shards, ({ name, groups, entities, tick_time_ns }) => ({
    cells: [name.replace(/^shard-/, ""), count(groups), count(entities), duration(tick_time_ns)],
    swatch: history.colourOf(name),
  }));
  const busiest = [...groups].sort((a, b) => b.tick_time_ns - a.tick_time_ns).slice(0, busiestShown);
  fill("busiest", busiest, ({ key, entities, tick_time_ns, shard }) => ({
    cells: [key, count(entities), duration(tick_time_ns)],
    swatch: history.colourOf(shard),
    pick: () => choose({ group: key }),
  }));

  const largest = traffic.shares.slice(0, sharesShown);
  const shares = largest.map(({ type, field, rate }) => ({ name: `${type} · ${field}`, rate }));
  shares.push({ name: "All else", rate: Math.max(0, traffic.total - sum(largest, ({ rate }) => rate)) });
  setText(byId("traffic"), byteRate(traffic.total));
  fill("shares", shares, ({ name, rate }) => ({ cells: [name, byteRate(rate)], share: rate / (traffic.total || 1) }));

  const rate = sum(history.rates.values(), (each) => each);
  setText(byId("rate"), `${rate.toFixed(1)} hand-overs a second on this map`);
  showEach(byId("events"), "li", history.events, (line, { time, text }) => {
    if (line.textContent !== time + text) line.replaceChildren(make("time", time), make("span", text));
  });
}
