// Commands, in the JSON of `ambit connect`.

import type { Code } from "./errors.js";
import type { Json } from "./values/json.js";
import type { AnyWorld, EntityRecord, FieldName, Fields, Level, MethodName, Point, TypeName, World } from "./world.js";

export interface Keyed {
  /** A command that the same user repeats with the same key, within ten minutes, takes effect once. */
  readonly key?: string;
  /** Makes the key hold for longer, such as "72h", up to "30d". It needs the server role. */
  readonly key_for?: string;
}

/** The surroundings of a place or of an entity. With neither `map` nor `follow`, the view ends. */
export interface View {
  readonly map?: string;
  readonly at?: Point;
  /** An id. A player may only follow an entity that it owns. */
  readonly follow?: string;
  /** Tells a server's several views apart. */
  readonly name?: string;
}

export interface Spawn<W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>> extends Keyed {
  readonly type: T;
  readonly map: string;
  readonly at?: Point;
  readonly fields?: NoInfer<Fields<W, T>>;
  readonly owner?: string;
  readonly name?: string;
  /** As for `share`. It needs the server role. */
  readonly teams?: readonly string[];
}

/** The users that a team gains and loses. */
export interface TeamChange extends Keyed {
  readonly add?: readonly string[];
  readonly remove?: readonly string[];
}

type Amount = number | bigint | string;

interface Add {
  readonly add: Amount;
  /** If the sum would be outside these, the command fails with `conflict`. */
  readonly min?: Amount;
  readonly max?: Amount;
  /** Adds to the entry of a map of numbers that has this key. An absent entry counts as 0. */
  readonly entry?: Amount | boolean;
}

/** Changes part of a field without reading it first. */
export type Edit<Name extends string = string> = { readonly field: Name } & (
  | Add
  | { readonly append: readonly unknown[] }
  | { readonly remove: readonly unknown[] }
  | { readonly put: object }
  | { readonly delete: readonly unknown[] }
  | { readonly offset?: number; readonly bytes: Uint8Array | string }
);

/** All of it takes effect, or none. */
export interface Change<W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>> extends Keyed {
  /** In the client's coordinates. */
  readonly at?: Point;
  /** In the coordinates of the entity's parent. */
  readonly offset?: Point;
  readonly fields?: Fields<W, T>;
  readonly edit?: readonly Edit<FieldName<W, T>>[];
  /** The values that fields must have. Otherwise the command fails with `conflict`. */
  readonly if?: Fields<W, T>;
}

export interface Query<T extends string = string> {
  readonly map: string;
  readonly type?: T;
  readonly owner?: string;
  /** Two opposite corners. */
  readonly box?: readonly [Point, Point];
  /** The `next` of the page before. */
  readonly after?: string;
}

/** Where this client drew an entity. */
export interface Sighting {
  readonly id: string;
  readonly at: Point;
}

/** What a player was shown, for lag compensation. `Manager.aim` supplies it. */
export interface Seen {
  /** The time on `Client.now` of the world that was drawn. */
  readonly seenAt?: number;
  /** Up to eight, of the player's own entity and of what it aims at. */
  readonly sightings?: readonly Sighting[];
}

export interface CallOptions extends Keyed, Seen {}

/** A command of a transaction. A `set` may write only transactional fields. */
export type Step<W extends World = AnyWorld> =
  | ({ op: "spawn" } & Omit<Spawn<W>, keyof Keyed>)
  | ({ op: "set"; id: string } & Pick<Change<W>, "fields" | "edit" | "if">)
  | { op: "own"; id: string; owner?: string }
  | { op: "destroy"; id: string };

export interface Predicted {
  /** Marks a command whose spawns are shown already. Games leave this to `Manager.spawn`. */
  readonly prediction?: number;
}

export type Command<W extends World = AnyWorld> = Keyed &
  (
    | ({ op: "view" } & View)
    | ({ op: "spawn" } & Spawn<W> & Predicted)
    | ({ op: "set"; id: string; madeAt?: number } & Change<W>)
    | { op: "destroy" | "hide" | "show" | "sleep" | "wake"; id: string }
    | { op: "transact"; commands: readonly Step<W>[] }
    | { op: "get"; id?: string; map?: string; name?: string }
    | ({ op: "list" } & Query<TypeName<W>>)
    | { op: "teleport"; id: string; map?: string; at: Point }
    | { op: "own"; id: string; owner?: string }
    | ({ op: "team"; team: string } & TeamChange)
    | { op: "share"; id: string; teams: readonly string[] }
    | { op: "attach"; id: string; parent?: string }
    | { op: "pin"; id: string; level?: Level | "" }
    | ({ op: "call"; id: string; method: MethodName<W>; args?: unknown } & Predicted & CallOptions)
    | { op: "serve"; methods: readonly string[] }
    | { op: "answer"; call: string; result?: unknown; error?: Code; message?: string }
    | { op: "presence" | "ping" }
    | { op: "drop"; map: string; if_empty?: boolean }
    | { op: "instances"; map: string; after?: string }
    | { op: "token"; token: string }
    | { op: "kick"; user: string; reason?: string }
    | ({ op: "input"; id: string; field: FieldName<W>; number: number; data: Uint8Array } & Seen & Predicted)
  );

/** What a command that succeeded gives back. Most give nothing. */
export interface Reply<W extends World = AnyWorld> {
  /** Of `spawn`. */
  readonly id: string;
  /** Of `get` and `list`. */
  readonly entities: readonly EntityRecord<W>[];
  /** Of `instances`. `players` counts the online players who own an entity there. */
  readonly instances: readonly { readonly name: string; readonly players: number }[];
  /** Of `list` and `instances`: empty on the last page. */
  readonly next: string;
  /** Of `call`. */
  readonly result: Json;
  /** Of `ping`: the gateway's clock in Unix milliseconds. */
  readonly time: number;
  /** Of `team`, sorted. */
  readonly members: readonly string[];
  /** Of `transact`: one for each command. That of a `spawn` has an id. */
  readonly replies: readonly { readonly id: string }[];
}
