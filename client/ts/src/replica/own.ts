import type { Command } from "../command.js";
import { applyEdit } from "../values/edit.js";
import { type Json, type JsonObject, stringify } from "../values/json.js";
import { pointOf } from "../values/loop.js";
import { Audience, type Field } from "../values/schema.js";
import { wrap } from "../values/steps.js";
import type { Wide } from "../wire/protobuf.js";
import type { HeldEntity } from "./entity.js";

export type SetCommand = Extract<Command, { op: "set" }>;

/** What became of the command that last wrote a value. */
export interface Writing {
  /** On the present connection. Infinity until it is sent. */
  readonly number: number;
  /** It has not failed or been answered, and is yet to be sent. */
  readonly waiting: boolean;
  /** Nothing says that it arrived, and its value may be written again. */
  readonly mayRewrite: boolean;
  readonly grant: Wide;
}

/** Stands for the position among the names of fields. */
export const position = "";

const reachMetres = 10_000_000;

/**
 * An owner's writes show in its replica at once, and get no echo. So a state that left the gateway before a write
 * arrived there must not undo it. Each state says how many commands the gateway had read (`seen`), and the owner's
 * value stands until that reaches the number of the command that wrote it.
 */
export class OwnWrites {
  /** The last writing of each value that is ahead of what the gateway has said. */
  readonly ahead = new Map<HeldEntity, Map<string, Writing>>();

  /** Works out what a Set does to an entity, or returns undefined if it should not be applied here. */
  plan(entity: HeldEntity, set: SetCommand): Map<Field, Json> | undefined {
    const { schema } = entity;
    if (entity.audience !== Audience.owner) return undefined;
    if ((set.at || set.offset) && !schema.clientMoves) return undefined;
    if ((set.offset && (set.at || !entity.parent)) || set.at?.some((x) => Math.abs(x) > reachMetres)) return undefined;
    const planned = new Map<Field, Json>();
    const writable = (name: unknown): Field => {
      const field = schema.byName.get(String(name));
      if (!field?.clientWrites) throw new Error(`the owner does not write ${name}`);
      return field;
    };
    try {
      for (const [name, value] of Object.entries(set.fields ?? {})) {
        if (value === undefined) continue;
        const field = writable(name);
        planned.set(field, field.fromWrite(typeof value === "number" ? value : JSON.parse(stringify(value))));
      }
      for (const edit of set.edit ? (JSON.parse(stringify(set.edit)) as JsonObject[]) : []) {
        const field = writable(edit.field);
        planned.set(field, applyEdit(field, planned.get(field) ?? entity.values[field.index] ?? field.default, edit));
      }
    } catch {
      // The gateway's reply says what is wrong with it.
      return undefined;
    }
    return planned;
  }

  apply(entity: HeldEntity, set: SetCommand, planned: Map<Field, Json>, writing: Writing): void {
    const ahead = this.ahead.get(entity) ?? new Map<string, Writing>();
    this.ahead.set(entity, ahead);
    if (set.at && !entity.parent) {
      const { scale } = entity.schema;
      const { at } = set;
      // The position is wrapped already, but may round to a whole period.
      const periods = entity.loop.steps(scale);
      entity.inMap.setPoint(pointOf((axis) => scale.fromSteps(wrap(scale.toSteps(at[axis]), periods[axis]))));
      ahead.set(position, writing);
    }
    for (const [field, value] of planned) {
      entity.hold(field, value);
      ahead.set(field.name, writing);
    }
  }

  /** Whether the owner's value stands against one from a gateway that had read `seen` commands. */
  stands(entity: HeldEntity, name: string, seen: number): boolean {
    const ahead = this.ahead.get(entity);
    if ((ahead?.get(name)?.number ?? 0) > seen) return true;
    ahead?.delete(name);
    return false;
  }

  /**
   * Goes through the writes that `lost` picks out. `rewrite` sends the present value of each that may be written again.
   * The others are forgotten, so that the gateway's value counts.
   */
  rewrite(
    lost: (entity: HeldEntity, name: string, writing: Writing) => boolean,
    rewrite: (set: SetCommand, grant: Wide) => Writing,
  ): void {
    for (const [entity, ahead] of this.ahead) {
      const fields: string[] = [];
      for (const [name, writing] of ahead) {
        if (writing.waiting || !lost(entity, name, writing)) continue;
        if (!writing.mayRewrite) ahead.delete(name);
        else if (name !== position) fields.push(name);
        else ahead.set(name, rewrite({ op: "set", id: entity.id, at: entity.mapAt }, writing.grant));
      }
      if (fields.length === 0) continue;
      const values = Object.fromEntries(fields.map((name) => [name, entity.fields[name] ?? null]));
      const writing = rewrite({ op: "set", id: entity.id, fields: values }, entity.grant);
      for (const name of fields) ahead.set(name, writing);
    }
  }
}
