import { type EntityDetail, type Group, nameOf, type Report } from "./report.js";

const eventsKept = 30;
const movedForMs = 4000;
const palette = ["#5b8def", "#2fbf9b", "#d873b8", "#e08a4c", "#9b7bf2", "#a3be4c", "#e06470", "#4fb3d9"];

/** Works out what has happened from one report to the next. */
export class History {
  /** The newest first. */
  readonly events: { time: string; text: string }[] = [];
  /** Hand-overs a second, by group. */
  rates = new Map<string, number>();
  #groups = new Map<string, Group>();
  #movedAtMs = new Map<string, number>();
  #colours = new Map<string, string>();
  #entity: EntityDetail | undefined;
  #atMs = 0;

  /** A shard keeps its colour for as long as it lives. */
  colourOf(shard: string): string {
    return this.#colours.get(shard) ?? "#66758c";
  }

  hasJustMoved(group: string): boolean {
    return this.#movedAtMs.has(group);
  }

  add(report: Report): void {
    this.#compareShards(report);
    this.#compareGroups(report);
    const { entity } = report;
    if (entity && entity.id === this.#entity?.id && entity.group !== this.#entity.group) {
      this.#note(`${nameOf(entity)} was handed over from ${this.#entity.group} to ${entity.group}`);
    }
    this.#entity = entity ?? this.#entity;
  }

  #compareShards({ shards }: Report): void {
    for (const name of this.#colours.keys()) {
      if (shards.some((shard) => shard.name === name)) continue;
      this.#colours.delete(name);
      this.#note(`${name} has gone`);
    }
    for (const { name } of shards) {
      if (this.#colours.has(name)) continue;
      const taken = [...this.#colours.values()];
      const spare = `hsl(${Math.round(137.5 * taken.length) % 360} 55% 60%)`;
      this.#colours.set(name, palette.find((colour) => !taken.includes(colour)) ?? spare);
      if (this.#atMs > 0) this.#note(`${name} has joined`);
    }
  }

  #compareGroups({ groups }: Report): void {
    const nowMs = performance.now();
    const seconds = Math.max(0.001, (nowMs - this.#atMs) / 1000);
    // About the last three seconds count, however often reports come.
    const weight = 1 - Math.exp(-seconds / 3);
    const rates = new Map<string, number>();
    const arrivals = new Map<string, number>();
    for (const { key, shard, hand_overs } of groups) {
      const before = this.#groups.get(key);
      const rate = Math.max(0, hand_overs - (before?.hand_overs ?? hand_overs)) / seconds;
      rates.set(key, (this.rates.get(key) ?? 0) * (1 - weight) + rate * weight);
      if (before && before.shard !== shard) {
        this.#movedAtMs.set(key, nowMs);
        arrivals.set(shard, (arrivals.get(shard) ?? 0) + 1);
      }
    }
    for (const [shard, n] of arrivals) this.#note(`${n} ${n === 1 ? "group" : "groups"} moved to ${shard}`);
    for (const [key, atMs] of this.#movedAtMs) if (nowMs - atMs > movedForMs) this.#movedAtMs.delete(key);
    this.rates = rates;
    this.#groups = new Map(groups.map((group) => [group.key, group]));
    this.#atMs = nowMs;
  }

  #note(text: string): void {
    this.events.unshift({ time: new Date().toLocaleTimeString("en-GB"), text });
    this.events.splice(eventsKept);
  }
}
