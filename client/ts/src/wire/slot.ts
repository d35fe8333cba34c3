import type { Json } from "../values/json.js";
import { type Axis, flat, zero } from "../values/loop.js";
import type { EntityType, Field } from "../values/schema.js";
import { wrap } from "../values/steps.js";
import type { BitReader } from "./bits.js";
import { unzigzag, type Wide } from "./protobuf.js";

// A slot's numbers are the tick, the position, and then these four for each channel of its track.
const base = 0;
const step = 1;
const energy = 2;
const unit = 3;
const stride = 4;
const axes = 3;

const positionAt = 1;
const trackAt = positionAt + axes;

/**
 * All that one connection has said about an entity. Frames are decoded into slots, and the replica
 * follows them afterwards, so a malformed frame or an unfinished resume leaves the replica as it was.
 */
export class Slot<Held = unknown> {
  /** The replica's entity, once it follows this slot. */
  held: Held | undefined = undefined;
  level = 0;
  audience = 0;
  owner = "";
  parent = "";
  map = "";
  loop = flat;
  /** The periods of that loop, in steps. */
  periods = zero;
  teleports: Wide = 0;
  grant: Wide = 0;
  teams: readonly string[] | undefined = undefined;
  readonly values: Json[];
  /** The bytes that a patch applies to, by field. */
  data: Map<Field, Uint8Array> | undefined = undefined;
  destroyed = false;

  /** The numbers of the frames that last brought anything, more than channels, the position, and each field. */
  frame = 0;
  detailFrame = 0;
  positionFrame = 0;
  readonly fieldFrames: number[];
  /** The `seen` that came with the position and with each field, while the viewer is the owner. */
  positionSeen = 0;
  fieldSeen: Map<Field, number> | undefined = undefined;

  /** The fields in the track, or undefined if there is no track. */
  channels: readonly Field[] | undefined = undefined;
  trackAge = 0;
  /** One array, since an engine would box each of them apart, and an update would then miss the cache for each. */
  private readonly numbers: number[];

  constructor(
    readonly id: string,
    readonly type: EntityType,
    readonly name: string,
  ) {
    this.values = type.fields.map((field) => field.default);
    this.fieldFrames = type.fields.map(() => 0);
    this.numbers = new Array(trackAt + (axes + (type.channels[0]?.length ?? 0)) * stride).fill(0);
  }

  /** When the position was taken. */
  get tick(): number {
    return this.numbers[0] as number;
  }

  set tick(tick: number) {
    this.numbers[0] = tick;
  }

  metres(axis: number): number {
    return this.type.scale.fromSteps(this.numbers[positionAt + axis] as number);
  }

  readPosition(reader: BitReader): void {
    for (let axis = 0; axis < axes; axis++) this.numbers[positionAt + axis] = reader.signed();
  }

  readTrack(reader: BitReader): void {
    this.channels = this.type.channels[this.level] ?? [];
    this.trackAge = reader.small();
    for (let i = 0; i < axes + this.channels.length; i++) {
      const at = trackAt + i * stride;
      this.numbers[at + base] = (i < axes ? (this.numbers[positionAt + i] as number) : 0) + reader.signed();
      this.numbers[at + step] = reader.signed();
      this.numbers[at + energy] = reader.big();
      this.numbers[at + unit] = this.type.coarse ? reader.small() + 1 : 1;
    }
  }

  /** Advances the track, and takes the position and the channel fields from it. */
  advance(reader: BitReader, channels: readonly Field[], restingToo: boolean, frame: number): void {
    const { numbers } = this;
    for (let axis = 0; axis < axes; axis++) {
      const at = trackAt + axis * stride;
      advance(numbers, at, reader, restingToo, this.periods[axis as Axis]);
      numbers[positionAt + axis] = numbers[at + base] as number;
    }
    this.positionFrame = frame;
    this.positionSeen = 0;
    for (let i = 0; i < channels.length; i++) {
      const field = channels[i] as Field;
      const at = trackAt + (axes + i) * stride;
      advance(numbers, at, reader, restingToo, field.wrapSteps);
      this.values[field.index] = field.fromWhole(numbers[at + base] as number);
      this.fieldFrames[field.index] = frame;
      this.fieldSeen?.delete(field);
    }
  }
}

function advance(track: number[], at: number, reader: BitReader, restingToo: boolean, wrapSteps: number): void {
  const lastStep = track[at + step] as number;
  const lastEnergy = track[at + energy] as number;
  if (lastStep === 0 && lastEnergy === 0 && !restingToo) return;
  const settles = restingToo && (track[at + unit] as number) > 1 && reader.flag();
  if (settles) {
    track[at + base] = wrap((track[at + base] as number) + reader.signed(), wrapSteps);
    track[at + step] = track[at + energy] = 0;
    return;
  }
  const miss = reader.scaled(bitLength(Math.floor(lastEnergy / 32)));
  const residual = unzigzag(miss) * (track[at + unit] as number);
  track[at + base] = wrap((track[at + base] as number) + lastStep + residual, wrapSteps);
  track[at + step] = lastStep + residual - Math.trunc(residual / 2);
  track[at + energy] = lastEnergy + 4 * miss - Math.floor((lastEnergy + 3) / 4);
}

function bitLength(n: number): number {
  return n < 2 ** 32 ? 32 - Math.clz32(n) : 64 - Math.clz32(n / 2 ** 32);
}
