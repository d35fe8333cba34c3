import { fromBase64, type Json } from "../values/json.js";
import { type EntityType, type Field, Form, levels } from "../values/schema.js";
import type { Wide } from "../wire/protobuf.js";
import type { Handle, Level, Point, Snapshot } from "../world.js";

/** An entity of the replica. Users see only the part that is a Handle. */
export class HeldEntity implements Handle {
  readonly type: string;
  owner = "";
  parent = "";
  map = "";
  x = 0;
  y = 0;
  z = 0;
  time = 0;
  readonly fields: Record<string, Json | undefined> = {};

  /** The same as `fields`, by index. Those that are not held are undefined. */
  values: (Json | undefined)[];
  levelNumber = 0;
  audience = 0;
  teleports: Wide = 0;
  grant: Wide = 0;
  prediction: Handle["prediction"] = undefined;
  /** How the gateway last said that it stands on a parent. */
  carried: { readonly parent: string; readonly offset: Point } | undefined = undefined;
  /** The records of the model's field as they last came, and where the entity was then. */
  report: { readonly data: Uint8Array; readonly at: Point } | undefined = undefined;

  constructor(
    readonly id: string,
    public schema: EntityType,
    readonly name: string,
  ) {
    this.type = schema.name;
    this.values = schema.fields.map(() => undefined);
  }

  get at(): Point {
    return [this.x, this.y, this.z];
  }

  get level(): Level {
    return levels[this.levelNumber] as Level;
  }

  get precision(): number {
    return this.schema.scale.precision;
  }

  get extent(): Point {
    return this.schema.extent;
  }

  get heading(): number {
    return Number(this.fields[this.schema.heading] ?? 0);
  }

  get clientMoves(): boolean {
    return this.schema.clientMoves;
  }

  bytes(name: string): Uint8Array {
    const field = this.schema.byName.get(name);
    if (field?.form !== Form.bytes) throw new TypeError(`${this.type} has no bytes field ${name}`);
    return fromBase64(String(this.values[field.index] ?? ""));
  }

  toJSON(): Snapshot {
    const { id, type, name, owner, parent, map, at, level } = this;
    return { id, type, name, owner, parent, map, at, level, fields: { ...this.fields } };
  }

  hold(field: Field, value: Json): void {
    this.values[field.index] = value;
    this.fields[field.name] = value;
  }

  forget(field: Field): void {
    this.values[field.index] = undefined;
    delete this.fields[field.name];
  }

  /** Moves to the schema of a new connection, matching fields by name. */
  adopt(schema: EntityType): void {
    const old = this.schema;
    for (const field of old.fields) if (!schema.byName.has(field.name)) this.forget(field);
    this.values = schema.fields.map((field) => this.values[old.byName.get(field.name)?.index ?? -1]);
    this.schema = schema;
  }
}
