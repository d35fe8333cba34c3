import type { Listener, Motion } from "../listener.js";
import type { Json } from "../values/json.js";
import { ReusedList } from "../wire/list.js";
import type { HeldEntity } from "./entity.js";

type Callback = keyof Listener;
type Arguments<C extends Callback> = Parameters<NonNullable<Listener[C]>>;

/** The rows of the protocol's table of callbacks, in order, with those for the coordinates and the link's news. */
const order = [
  "origin",
  "adds",
  "headers",
  "moves",
  "changes",
  "events",
  "removals",
  "replies",
  "synced",
  "link",
  "images",
] as const;
type Row = (typeof order)[number];

/** Gathers what a message must fire, and fires it in the protocol's order once the replica is whole. */
export class Notices {
  private listeners: readonly Listener[] = [];
  private silenced = false;
  private firing = false;
  private readonly rows = new Map<Row, (() => void)[]>(order.map((row) => [row, []]));

  // Moves and changes come by the thousand, so each of those rows has one closure for all.
  private readonly moved = new ReusedList<HeldEntity>();
  private readonly motions = new ReusedList<Motion>();
  private readonly changed = new ReusedList<HeldEntity>();
  private readonly changedFields = new ReusedList<string>();
  private readonly changedValues = new ReusedList<Json>();

  constructor(private readonly onError: (thrown: unknown) => void) {}

  listen(listener: Listener): () => void {
    this.listeners = [...this.listeners, listener];
    let stopped = false;
    return () => {
      const index = stopped ? -1 : this.listeners.indexOf(listener);
      this.listeners = this.listeners.filter((_, i) => i !== index);
      stopped = true;
    };
  }

  /** No callback starts after this. */
  silence(): void {
    this.silenced = true;
  }

  post<C extends Callback>(row: Row, callback: C, ...args: Arguments<C>): void {
    this.rows.get(row)?.push(() => this.now(callback, ...args));
  }

  now<C extends Callback>(callback: C, ...args: Arguments<C>): void {
    for (const listener of this.listeners) {
      const method = listener[callback];
      if (method) this.guard(() => Reflect.apply(method, listener, args));
    }
  }

  reply(done: () => void): void {
    this.rows.get("replies")?.push(() => this.guard(done));
  }

  move(entity: HeldEntity, motion: Motion): void {
    if (this.moved.length === 0) this.rows.get("moves")?.push(() => this.fireMoves());
    this.moved.push(entity);
    this.motions.push(motion);
  }

  change(entity: HeldEntity, field: string, value: Json): void {
    if (this.changed.length === 0) this.rows.get("changes")?.push(() => this.fireChanges());
    this.changed.push(entity);
    this.changedFields.push(field);
    this.changedValues.push(value);
  }

  fire(): void {
    if (this.firing) return;
    this.firing = true;
    for (const row of this.rows.values()) {
      for (const notice of row) notice();
      row.length = 0;
    }
    this.firing = false;
  }

  private fireMoves(): void {
    for (let i = 0; i < this.moved.length; i++) {
      for (const listener of this.listeners) {
        try {
          if (!this.silenced) listener.move?.(this.moved.at(i), this.motions.at(i));
        } catch (thrown) {
          this.report(thrown);
        }
      }
    }
    this.moved.clear();
    this.motions.clear();
  }

  private fireChanges(): void {
    for (let i = 0; i < this.changed.length; i++) {
      for (const listener of this.listeners) {
        try {
          if (!this.silenced) listener.change?.(this.changed.at(i), this.changedFields.at(i), this.changedValues.at(i));
        } catch (thrown) {
          this.report(thrown);
        }
      }
    }
    this.changed.clear();
    this.changedFields.clear();
    this.changedValues.clear();
  }

  private guard(callback: () => void): void {
    try {
      if (!this.silenced) callback();
    } catch (thrown) {
      this.report(thrown);
    }
  }

  private report(thrown: unknown): void {
    try {
      this.onError(thrown);
    } catch (again) {
      console.error(again);
    }
  }
}
