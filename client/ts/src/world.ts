// The types that users see, generic over a world. Nothing here exists at run time.

import type { Json } from "./values/json.js";

/** The shape that `ambit gen --ts` emits: for each entity type, its fields by flat name and its calls. */
export type World = Record<string, { fields: object; calls: Record<string, { args: unknown; result: unknown }> }>;

/** The world of a client that has no generated types. */
export type AnyWorld = Record<
  string,
  { fields: Record<string, Json | undefined>; calls: Record<string, { args: Json; result: Json }> }
>;

/** x, y and z in metres, with z up. */
export type Point = readonly [number, number, number];

export type Level = "foreground" | "midground" | "background";
export type Role = "player" | "spectator" | "server";

/** Points to an entity by id, perhaps to one of its components, or to a placed entity by name. */
export interface Ref {
  readonly id?: string;
  readonly component?: string;
  readonly name?: string;
}

export type TypeName<W extends World> = keyof W & string;

/** The flat names of the fields of T, or of any of several types. */
export type FieldName<W extends World, T extends TypeName<W> = TypeName<W>> = T extends unknown
  ? keyof W[T]["fields"] & string
  : never;

export type FieldValue<W extends World, T extends TypeName<W> = TypeName<W>, F = FieldName<W, T>> = T extends unknown
  ? Exclude<W[T]["fields"][F & keyof W[T]["fields"]], undefined>
  : never;

export type MethodName<W extends World, T extends TypeName<W> = TypeName<W>> = T extends unknown
  ? keyof W[T]["calls"] & string
  : never;

export type Method<W extends World, T extends TypeName<W>, M> = T extends unknown
  ? W[T]["calls"][M & keyof W[T]["calls"]]
  : never;

/** An object that omits a member such as `constructor` still inherits one, and the compiler checks that one's type. */
type Inherited<K> = K extends keyof typeof Object.prototype ? (typeof Object.prototype)[K] : never;

/** What may be written where V is read: structs may lack members, and numbers and bytes need not be strings. */
export type Written<V> = Json extends V
  ? unknown
  : V extends `${bigint}`
    ? V | number | bigint
    : V extends string
      ? "base64" extends keyof V
        ? string | Uint8Array
        : V
      : V extends readonly (infer Element)[]
        ? readonly Written<Element>[]
        : V extends object
          ? { readonly [K in keyof V]?: Written<V[K]> | Inherited<K> }
          : V;

/** Values by flat name, each replaced whole. Null stands for the default. */
export type Fields<W extends World, T extends TypeName<W> = TypeName<W>> = {
  readonly [F in FieldName<W, T>]?: Written<FieldValue<W, T, F>> | null | Inherited<F>;
};

/** An entity at one moment, as `ambit connect` prints it. */
export interface Snapshot<T extends string = string, F = AnyWorld[string]["fields"]> {
  /** 16 hexadecimal digits. */
  readonly id: string;
  readonly type: T;
  /** Empty for none, as are `owner` and `parent`. */
  readonly name: string;
  readonly owner: string;
  readonly parent: string;
  readonly map: string;
  /** Even if the entity has a parent, it is in the client's `coordinates`. From `toJSON` it is in the map's. */
  readonly at: Point;
  readonly level: Level;
  /** Only in a world with teams. A server gets all the entity's teams, and anyone else those that the user is in. */
  readonly teams?: readonly string[];
  /** The fields that this client holds, by flat name and in protobuf's JSON mapping. */
  readonly fields: Readonly<F>;
}

/** An entity of the replica. It is one object from `add` to `remove`, and always shows the present state. */
export interface Handle<T extends string = string, F = AnyWorld[string]["fields"]> extends Snapshot<T, F> {
  /** The members of `at`, without making an array. */
  readonly x: number;
  readonly y: number;
  readonly z: number;
  /** The position in the map's coordinates, as the world stores it. */
  readonly mapAt: Point;
  /** When the last position that was received was taken, on the clock of `Client.now`. */
  readonly time: number;
  /** The metres to which positions are rounded. */
  readonly precision: number;
  /** The half-sizes of the entity's box, which are zero for a point. */
  readonly extent: Point;
  /** The degrees about z by which the box and attached entities turn, or 0 if the type has no heading. */
  readonly heading: number;
  /** Whether its owner writes the position. */
  readonly clientMoves: boolean;
  /**
   * The `prediction` of this user's command that spawned it, if there was one, and how many of its type that command had
   * spawned before. Games leave this to a Manager.
   */
  readonly prediction: { readonly number: number; readonly index: number } | undefined;
  /** A copy of a bytes field, which `fields` has as base64. */
  bytes(field: keyof F & string): Uint8Array;
  toJSON(): Snapshot<T, F>;
}

/** An entity of type T, or of any type. Testing `type` narrows `fields`. */
export type Entity<W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>> = T extends unknown
  ? Handle<T, W[T]["fields"]>
  : never;

/** An entity as `get` or `list` found it, with every field but the optional ones that are not set. */
export type EntityRecord<W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>> = T extends unknown
  ? Snapshot<T, Required<W[T]["fields"]>> & {
      readonly hidden: boolean;
      readonly asleep: boolean;
      readonly parked: boolean;
      /** How many times the cluster has passed it from one group to another. */
      readonly handOvers: number;
    }
  : never;
