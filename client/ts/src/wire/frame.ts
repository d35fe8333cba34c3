import type { Json } from "../values/json.js";
import { type Loop, loopOf } from "../values/loop.js";
import { Audience, type EntityType, type Field, Form } from "../values/schema.js";
import { BitReader } from "./bits.js";
import { ReusedList } from "./list.js";
import { applyPatch } from "./patch.js";
import { unzigzagWide } from "./protobuf.js";
import { Slot } from "./slot.js";

const Kind = { end: 0, updates: 1, state: 2, removal: 3 } as const;
const maxSlots = 2 ** 26;

/** Decodes the frames of one connection into its slots. After it has thrown it is of no more use. */
export class FrameDecoder<Held> {
  /** The slots in use, and those that the last frame freed. */
  readonly byId = new Map<string, Slot<Held>>();
  /** What the last message brought news of and what it removed, in its order. */
  readonly touched = new ReusedList<Slot<Held>>();
  readonly removed: Slot<Held>[] = [];
  /** How many frames have been read. */
  frames = 0;

  private readonly slots: (Slot<Held> | undefined)[] = [];
  private lastMap = "";

  constructor(
    readonly types: readonly EntityType[],
    public tick: number,
    readonly tickRate: number,
    private readonly loops: ReadonlyMap<string, Loop>,
  ) {}

  /** Reads the frame at the start of a gateway's message, if it has one, and returns the ServerMessage. */
  read(message: Uint8Array): Uint8Array {
    this.forgetLastFrame();
    if (message[0] === 0) return message.subarray(1);
    const reader = new BitReader(message);
    if (!reader.flag()) throw new Error("a frame starts with a 0 bit");
    this.frames++;
    this.tick += reader.small();
    for (let kind = reader.bits(2); kind !== Kind.end; kind = reader.bits(2)) {
      if (kind === Kind.updates) this.readUpdates(reader);
      else if (kind === Kind.state) this.readState(reader);
      else this.readRemoval(reader);
    }
    return reader.rest();
  }

  forgetLastFrame(): void {
    for (const slot of this.removed) if (this.byId.get(slot.id) === slot) this.byId.delete(slot.id);
    this.touched.clear();
    this.removed.length = 0;
  }

  private readUpdates(reader: BitReader): void {
    let number = -1;
    for (let left = reader.small() + 1; left > 0; left--) {
      number += reader.small() + 1;
      const slot = this.touch(this.inUse(number));
      if (!slot.channels) throw new Error(`slot ${number} has an update but no track`);
      const plain = reader.flag();
      const advances = plain || reader.flag();
      if (advances) {
        if (!plain) slot.trackAge = reader.small();
        slot.advance(reader, slot.channels, !plain, this.frames);
        slot.tick = this.tick - slot.trackAge;
      }
      if (!plain) this.readFields(reader, slot, 0);
    }
  }

  private readState(reader: BitReader): void {
    const number = reader.big();
    const isNew = reader.flag();
    const slot = this.touch(isNew ? this.readNewEntity(reader, number) : this.inUse(number));
    slot.detailFrame = this.frames;
    slot.level = reader.small();
    slot.audience = reader.small();
    if (slot.level > 2 || slot.audience > 2) throw new Error(`slot ${number} has an unknown level or audience`);
    const seen = slot.audience === Audience.owner ? reader.big() : 0;
    if (slot.audience !== Audience.owner) slot.fieldSeen = undefined;
    // An owner's first state speaks for the fields that it leaves out too.
    else slot.fieldSeen ??= new Map(slot.type.fields.map((field) => [field, seen]));
    const hasHeader = reader.flag();
    if (hasHeader) this.readHeader(reader, slot);
    const hasPosition = reader.flag();
    if (hasPosition) {
      slot.tick = this.tick - reader.small();
      slot.readPosition(reader);
      slot.positionFrame = this.frames;
      slot.positionSeen = seen;
    }
    this.readFields(reader, slot, seen);
    slot.channels = undefined;
    const hasTrack = hasPosition && reader.flag();
    if (hasTrack) slot.readTrack(reader);
  }

  private readNewEntity(reader: BitReader, number: number): Slot<Held> {
    const id = reader.id();
    const type = this.types[reader.small()];
    if (!type || !id) throw new Error(`slot ${number} has an unknown type or no id`);
    if (number >= maxSlots || this.slots[number]) throw new Error(`slot ${number} is not free`);
    if (this.byId.has(id)) throw new Error(`the entity ${id} is in two slots`);
    const slot = new Slot<Held>(id, type, reader.text());
    slot.tick = this.tick;
    this.slots[number] = slot;
    this.byId.set(id, slot);
    return slot;
  }

  private readHeader(reader: BitReader, slot: Slot): void {
    slot.owner = reader.text();
    slot.parent = reader.flag() ? reader.id() : "";
    const hasMap = reader.flag();
    if (hasMap) this.lastMap = reader.text();
    const teleports = reader.wide();
    if (teleports !== slot.teleports || this.lastMap !== slot.map) slot.tick = this.tick;
    slot.map = this.lastMap;
    slot.loop = loopOf(this.loops, slot.map);
    slot.periods = slot.loop.steps(slot.type.scale);
    slot.teleports = teleports;
    slot.grant = reader.wide();
    if (slot.type.hasTeams) slot.teams = reader.text().match(/\S+/g) ?? [];
  }

  private readFields(reader: BitReader, slot: Slot, seen: number): void {
    let index = -1;
    for (let left = reader.small(); left > 0; left--) {
      index += reader.small() + 1;
      const field = slot.type.fields[index];
      if (!field) throw new Error(`${slot.type.name} has no field ${index}`);
      slot.values[index] = readValue(reader, slot, field);
      slot.fieldFrames[index] = slot.detailFrame = this.frames;
      slot.fieldSeen?.set(field, seen);
    }
  }

  private readRemoval(reader: BitReader): void {
    const number = reader.big();
    const slot = this.inUse(number);
    slot.destroyed = reader.flag();
    this.slots[number] = undefined;
    this.removed.push(slot);
  }

  private inUse(number: number): Slot<Held> {
    const slot = this.slots[number];
    if (!slot) throw new Error(`slot ${number} is free`);
    return slot;
  }

  private touch(slot: Slot<Held>): Slot<Held> {
    if (slot.frame !== this.frames) this.touched.push(slot);
    slot.frame = this.frames;
    return slot;
  }
}

function readValue(reader: BitReader, slot: Slot, field: Field): Json {
  if (field.optional && reader.flag()) return null;
  switch (field.form) {
    case Form.bool:
      return reader.flag();
    case Form.signed:
      return field.fromWhole(unzigzagWide(reader.wide()));
    case Form.unsigned:
      return field.fromWhole(reader.wide());
    case Form.float:
      return field.fromBits(reader.bits(32), 0);
    case Form.double:
      return field.fromBits(reader.bits(32), reader.bits(32));
    default: {
      slot.data ??= new Map();
      const data = reader.flag() ? applyPatch(slot.data.get(field) ?? field.defaultData, reader.data()) : reader.data();
      slot.data.set(field, data);
      return field.fromData(data);
    }
  }
}
