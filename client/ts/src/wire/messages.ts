// Reads the message ServerMessage of client.proto.

import type { Reply } from "../command.js";
import { CommandError, codes, type Reason, reasons } from "../errors.js";
import type { Called } from "../listener.js";
import { type Json, withoutInherited } from "../values/json.js";
import { pointOf } from "../values/loop.js";
import { type EntityType, readSchema } from "../values/schema.js";
import type { EntityRecord, Point, Role } from "../world.js";
import type { FrameDecoder } from "./frame.js";
import { Records, unzigzag } from "./protobuf.js";

/** In the order of the enum, from 1. */
export const roles: readonly Role[] = ["player", "spectator", "server"];

export type Welcome = Readonly<ReturnType<typeof readWelcome>>;

export interface Goodbye {
  readonly reason: Reason;
  readonly message: string;
}

export type Event =
  | { readonly kind: "called"; readonly called: Called }
  | { readonly kind: "written"; readonly id: string; readonly field: string; readonly value: Json }
  | { readonly kind: "predicted"; readonly id: string; readonly number: number; readonly index: number }
  | { readonly kind: "carried"; readonly id: string; readonly parent: string; readonly offset: Point }
  | { readonly kind: "synced"; readonly number: number }
  | { readonly kind: "viewed"; readonly maps: string[] }
  | { readonly kind: "teams"; readonly teams: string[] }
  | { readonly kind: "joined" | "left"; readonly user: string };

export interface ServerMessage {
  readonly events: readonly Event[];
  readonly replies: readonly (readonly [number: number, outcome: Reply | CommandError])[];
  readonly goodbye?: Goodbye;
  /** The goodbye sends the client on to its second connection. */
  readonly steered?: boolean;
  readonly steer?: Steer;
  readonly arrived?: boolean;
}

export interface Steer {
  readonly url: string;
  readonly ticket: Uint8Array;
}

const reasonSteered = 8;

const nothing: ServerMessage = { events: [], replies: [] };

/** What a message with no frame says about the link itself. */
export type Signal = NonNullable<ReturnType<typeof readSignal>>;

/** Gives undefined for a frame. */
export function readSignal(message: Uint8Array) {
  if (message[0] !== 0) return undefined;
  const records = new Records(message.subarray(1));
  const piece = records.has(5) ? records.message(5) : undefined;
  return {
    heartbeat: message.length === 1,
    goodbye: records.has(4),
    piece: piece && { data: piece.bytes(1), last: piece.bool(2) },
    stalled: records.has(6) ? records.bool(6) : undefined,
  };
}

/** Reads a connection's first message, other than heartbeats. */
export function readGreeting(message: Uint8Array): Welcome | Goodbye {
  if (message[0] !== 0) throw new Error("a frame came before the welcome");
  const records = new Records(message.subarray(1));
  return records.has(4) ? readGoodbye(records.message(4)) : readWelcome(records.message(1));
}

function byType(ids: string[], types: string[]): Record<string, string[]> {
  // With no prototype, a type may have any name.
  const grouped: Record<string, string[]> = Object.create(null);
  for (const [i, type] of types.entries()) {
    grouped[type] ??= [];
    grouped[type].push(...ids.slice(i, i + 1));
  }
  return grouped;
}

function readWelcome(welcome: Records) {
  const schema = welcome.message(6);
  const tickRate = welcome.number(7);
  if (tickRate === 0) throw new Error("the first message is not a welcome");
  const owned = welcome.ids(3);
  const role = roles[welcome.number(2) - 1] ?? "player";
  return {
    session: {
      user: welcome.text(1),
      role,
      owned,
      ownedByType: byType(owned, welcome.texts(20)),
      teams: welcome.texts(30),
      tickRate,
    },
    timeMs: welcome.number(4) / 1000,
    login: welcome.id(5),
    types: readSchema(schema),
    /** In metres, by the name of a map. */
    chunkSizes: new Map(schema.messages(3).map((map) => [map.text(1), map.double(2)])),
    loops: schema
      .messages(3)
      .filter((map) => map.has(3))
      .map((map) => [map.text(1), readPoint(map.message(3))] as const),
    tick: welcome.number(8),
    ackEvery: welcome.number(9) || 1,
    maxMessageBytes: welcome.number(10) || Infinity,
    /** Zero if the login never expires. */
    expiresMs: welcome.number(11) * 1000,
    maxInFlight: welcome.number(12) || Infinity,
    /** The entities that the client held as their owner and that have been destroyed. */
    destroyed: welcome.ids(13),
  };
}

/** Reads any later message, and its frame into the decoder's slots. */
export function readMessage(message: Uint8Array, decoder: FrameDecoder<unknown>): ServerMessage {
  const rest = decoder.read(message);
  if (rest.length === 0) return nothing;
  const records = new Records(rest);
  return {
    events: records.messages(2).flatMap((event) => readEvent(event, decoder) ?? []),
    replies: records.messages(3).map((reply) => [reply.number(1), readReply(reply, decoder.types)]),
    goodbye: records.has(4) ? readGoodbye(records.message(4)) : undefined,
    steered: records.has(4) && records.message(4).number(1) === reasonSteered,
    steer: records.has(10) ? { url: records.message(10).text(1), ticket: records.message(10).bytes(2) } : undefined,
    arrived: records.bool(11),
  };
}

function readPoint(point: Records): Point {
  return pointOf((axis) => point.double(axis + 1));
}

function readGoodbye(goodbye: Records): Goodbye {
  return { reason: reasons[goodbye.number(1) - 1] ?? "lost", message: goodbye.text(2) };
}

function readEvent(event: Records, decoder: FrameDecoder<unknown>): Event | undefined {
  if (event.has(1)) {
    const c = event.message(1);
    const args = JSON.parse(c.text(3) || "{}");
    return {
      kind: "called",
      called: { id: c.id(1), method: c.text(2), args, from: c.text(4), ticket: c.id(5), key: c.text(6) },
    };
  }
  if (event.has(2)) {
    const written = event.message(2);
    const id = written.id(1);
    const field = decoder.byId.get(id)?.type.fields[written.number(2)];
    return field && { kind: "written", id, field: field.name, value: field.fromValue(written.message(3)) };
  }
  if (event.has(6)) {
    const predicted = event.message(6);
    return { kind: "predicted", id: predicted.id(1), number: predicted.number(2), index: predicted.number(3) };
  }
  if (event.has(7)) {
    const carried = event.message(7);
    return {
      kind: "carried",
      id: carried.id(1),
      parent: carried.id(2),
      offset: readPoint(carried.message(3)),
    };
  }
  if (event.has(3)) return { kind: "synced", number: event.number(3) };
  if (event.has(11)) return { kind: "viewed", maps: event.message(11).texts(1) };
  if (event.has(10)) return { kind: "teams", teams: event.message(10).texts(1) };
  if (event.has(4)) return { kind: "joined", user: event.text(4) };
  return event.has(5) ? { kind: "left", user: event.text(5) } : undefined;
}

function readReply(reply: Records, types: readonly EntityType[]): Reply | CommandError {
  if (reply.has(2)) {
    const failure = reply.message(2);
    const index = failure.has(3) ? failure.number(3) : undefined;
    return new CommandError(codes[failure.number(1) - 1] ?? "unknown", failure.text(2), index);
  }
  return {
    id: reply.id(3),
    entities: reply.messages(4).map((entity) => readRecord(entity, types)),
    instances: reply.messages(9).map((instance) => ({ name: instance.text(1), players: instance.number(2) })),
    next: reply.id(5) || reply.text(10),
    result: JSON.parse(reply.text(6) || "{}"),
    time: reply.number(7) / 1000,
    members: reply.texts(15),
    replies: reply.messages(8).map((inner) => ({ id: inner.id(3) })),
  };
}

function readRecord(entity: Records, types: readonly EntityType[]): EntityRecord {
  const type = types[entity.number(2)];
  if (!type) throw new Error("a reply has an entity of an unknown type");
  const values = entity.messages(10);
  const fields = type.fields.flatMap((field) => {
    const sent = values[field.index];
    const value = sent ? field.fromValue(sent) : field.default;
    return value === null && field.member.optional ? [] : [[field.name, value]];
  });
  const metres = (field: number) => type.scale.fromSteps(unzigzag(entity.number(field)));
  return {
    id: entity.id(1),
    type: type.name,
    name: entity.text(3),
    owner: entity.text(4),
    parent: entity.id(5),
    map: entity.text(6),
    at: [metres(7), metres(8), metres(9)],
    level: "foreground",
    ...(type.hasTeams && { teams: entity.texts(15) }),
    fields: withoutInherited(Object.fromEntries(fields), type.fields),
    hidden: entity.bool(11),
    asleep: entity.bool(12),
    parked: entity.bool(13),
    handOvers: entity.number(14),
  };
}
