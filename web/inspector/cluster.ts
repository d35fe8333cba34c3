import { byId, children, make, setText } from "../shared/dom.js";
import { byteRate, count, duration } from "../shared/format.js";
import type { History } from "./history.js";
import type { Choice, Report } from "./report.js";
import { fill, type Row } from "./table.js";

const busiestShown = 5;
const sharesShown = 40;

function sum<T>(items: Iterable<T>, of: (item: T) => number): number {
  return [...items].reduce((total, item) => total + of(item), 0);
}

function offer(id: string, names: string[]): void {
  for (const [i, option] of children(byId(id), "option", names.length).entries()) setText(option, names[i] ?? "");
}

/** Shows what does not depend on a choice. */
export function showCluster(report: Report, history: History, choose: (choice: Partial<Choice>) => void): void {
  const { shards, gateways, groups, traffic } = report;
  const entities = count(sum(shards, (shard) => shard.entities));
  const clients = count(sum(gateways, (gateway) => gateway.clients));
  setText(
    byId("summary"),
    `World ${report.world} · ${report.tick_rate} Hz · entities ${entities} · clients ${clients}`,
  );
  offer("users", report.users);
  offer("map", [...new Set([report.map, ...report.maps.map((map) => map.name)])].sort());
  const map = byId<HTMLSelectElement>("map");
  if (map.value !== report.map) map.value = report.map;

  fill(
    "shards",
    shards.map((shard) => ({
      cells: [
        shard.name.replace(/^shard-/, ""),
        count(shard.groups),
        count(shard.entities),
        duration(shard.tick_time_ns),
      ],
      swatch: history.colourOf(shard.name),
    })),
  );
  const busiest = [...groups].sort((a, b) => b.tick_time_ns - a.tick_time_ns).slice(0, busiestShown);
  fill(
    "busiest",
    busiest.map(({ key, entities, tick_time_ns, shard }) => ({
      cells: [key, count(entities), duration(tick_time_ns)],
      swatch: history.colourOf(shard),
      pick: () => choose({ group: key }),
    })),
  );

  const shares = traffic.shares.slice(0, sharesShown);
  const share = (name: string, rate: number): Row => ({
    cells: [name, byteRate(rate)],
    share: rate / (traffic.total || 1),
  });
  const rest = Math.max(0, traffic.total - sum(shares, ({ rate }) => rate));
  setText(byId("traffic"), byteRate(traffic.total));
  fill("shares", [
    ...shares.map(({ type, field, rate }) => share(`${type} · ${field}`, rate)),
    share("All else", rest),
  ]);

  const rate = sum(history.rates.values(), (each) => each);
  setText(byId("rate"), `${rate.toFixed(1)} hand-overs a second on this map`);
  const lines = children(byId("events"), "li", history.events.length);
  history.events.forEach(({ time, text }, i) => {
    if (lines[i]?.textContent !== time + text) lines[i]?.replaceChildren(make("time", time), make("span", text));
  });
}
