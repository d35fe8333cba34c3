import type { CommandError, Reason } from "./errors.js";
import type { Transport } from "./options.js";
import type {
  AnyWorld,
  Entity,
  FieldName,
  FieldValue,
  Method,
  MethodName,
  Point,
  Role,
  TypeName,
  World,
} from "./world.js";

/** What a gateway said when it last welcomed the client. */
export interface Session {
  readonly user: string;
  readonly role: Role;
  /** The ids of the entities that the user owned at that moment, in no particular order. */
  readonly owned: readonly string[];
  /** The same ids, by the name of their entity's type. */
  readonly ownedByType: Readonly<Record<string, readonly string[] | undefined>>;
  /** The teams that the user is in, sorted. `Client.session` has them up to date. */
  readonly teams: readonly string[];
  /** In Hz. */
  readonly tickRate: number;
}

/** How an entity came to its position. */
export interface Motion {
  /** It jumped, and should not be shown gliding. */
  readonly teleport: boolean;
  /** It jumped to another map. */
  readonly newMap: boolean;
}

/** A call that has reached this client. Testing `method` narrows `args`. */
export type Called<W extends World = AnyWorld, M = MethodName<W>> = M extends unknown
  ? {
      /** The entity that was called. A server need not hold it. */
      readonly id: string;
      readonly method: M;
      readonly args: Method<W, TypeName<W>, M>["args"];
      /** The user who called, and the key that they gave. */
      readonly from: string;
      readonly key: string;
      /** Not empty if the caller waits for `Client.answer`. */
      readonly ticket: string;
    }
  : never;

export interface Disconnection {
  readonly reason: Reason;
  readonly message: string;
  readonly retrying: boolean;
}

/** A frame is applied whole before these run, in the order of the members from `add` to `synced`. */
export interface Listener<W extends World = AnyWorld> {
  /** The first gateway has welcomed the client. */
  ready?(session: Session): void;
  /** An entity has come into view. A parent comes before its children. */
  add?(entity: Entity<W>): void;
  level?(entity: Entity<W>): void;
  owner?(entity: Entity<W>): void;
  parent?(entity: Entity<W>): void;
  /** The entity's `teams` have changed. The fields of a team that it no longer lists have been forgotten. */
  share?(entity: Entity<W>): void;
  /** The position has changed, or the entity has teleported. */
  move?(entity: Entity<W>, motion: Motion): void;
  /** Fires as the field's notify option says. For NOTIFY_ALWAYS the value may be older than the entity's. */
  change?(entity: Entity<W>, field: FieldName<W>, value: FieldValue<W>): void;
  /** A call to this viewer, to this owner, or to a method that this client serves. */
  call?(called: Called<W>): void;
  /** An entity's `Client.offset` has become known, or has changed. */
  carried?(entity: Entity<W>): void;
  /** These two fire after `presence`. */
  joined?(user: string): void;
  left?(user: string): void;
  /** The user has been added to a team or removed from one, and is now in these. */
  teams?(teams: readonly string[]): void;
  /** The entity has left the replica. It can still be read. */
  remove?(entity: Entity<W>, destroyed: boolean): void;
  /** A `move` was turned down. The replica is corrected by itself. */
  refused?(error: CommandError): void;
  /** All that a view or a teleport brought into view has arrived. */
  synced?(): void;
  /** An owner's own `set` or `move` has been applied to the replica. It fires within that call. */
  wrote?(entity: Entity<W>): void;
  /** The origin has moved, and every position has thereby lessened by the shift. It fires before a frame's other callbacks. */
  origin?(shift: Point): void;
  /**
   * On a looping map, an entity's position has jumped by a period, since the entity is now nearer the other way round.
   * Place the entity afresh. It fires after a frame's other callbacks.
   */
  image?(entity: Entity<W>): void;
  /** The client has moved to WebTransport, or back to its WebSocket. Nothing else changes. */
  transport?(transport: Transport): void;
  /** Fires once for an outage, and again if the client gives up. */
  disconnected?(disconnection: Disconnection): void;
  /** The replica is current again. Only real differences were reported. */
  resumed?(): void;
  /** The client has been steered to another gateway. Nothing else changes. */
  gateway?(url: string): void;
  /**
   * True when the gateway has lost the rest of its cluster, so that the replica stands still. False when that is over,
   * there or at another gateway that the client has found.
   */
  stalled?(stalled: boolean): void;
}
