import { Records, toText, unzigzagWide, viewOf, type Wide } from "../wire/protobuf.js";
import { decodeMember, wholeToJson } from "./decode.js";
import { type Member, type Message, readDescriptors } from "./descriptors.js";
import { type Json, toBase64 } from "./json.js";
import { asFloat, normaliseMember } from "./normalise.js";
import { maxSteps, Scale, wrap } from "./steps.js";
import { shortestFloat } from "./well-known.js";

export const Form = { bool: 1, signed: 2, unsigned: 3, float: 4, double: 5, string: 6, bytes: 7, protobuf: 8 } as const;
export const Audience = { everyone: 0, owner: 1, servers: 2 } as const;
export const Notify = { changed: 0, whileRelevant: 1, always: 2 } as const;

/** By their numbers in a frame. */
export const levels = ["foreground", "midground", "background"] as const;

const floatBits = viewOf(new Uint8Array(8));

export class Field {
  readonly name: string;
  readonly form: number;
  readonly level: number;
  readonly clientWrites: boolean;
  readonly audience: number;
  /** A kind of team whose members get the field too, or empty. */
  readonly team: string;
  readonly notify: number;
  readonly resets: boolean;
  readonly scale: Scale | undefined;
  readonly wrapSteps: number;
  readonly channel: boolean;
  /** A frame says whether the field is set. One that is not has the value null. */
  readonly optional: boolean;
  readonly member: Member;
  /** The message of a model's inputs, if the field holds a model's state. */
  readonly input: Message | undefined;
  readonly defaultData: Uint8Array;
  readonly default: Json;

  constructor(
    readonly index: number,
    sent: Records,
    message: Message | undefined,
  ) {
    this.name = sent.text(1);
    this.form = sent.number(2);
    this.level = sent.number(3) - 1;
    this.clientWrites = sent.bool(4);
    this.audience = sent.number(5);
    this.team = sent.text(15);
    this.notify = sent.number(6);
    this.resets = sent.bool(7);
    this.scale = sent.double(8) > 0 ? new Scale(sent.double(8)) : undefined;
    this.wrapSteps = sent.number(9);
    this.channel = sent.bool(11);
    this.optional = sent.bool(13);
    this.member = findMember(message, this.name);
    this.input = message?.catalogue.get(sent.text(12));
    if (this.form < Form.bool || this.form > Form.protobuf || !levels[this.level]) {
      throw new Error(`the field ${this.name} has an unknown form or level`);
    }
    this.defaultData = sent.message(10).bytes(2);
    this.default = this.fromValue(sent.message(10));
  }

  reaches(level: number, audience: number, teams: readonly string[] | undefined): boolean {
    return this.level >= level && this.admits(audience, teams);
  }

  /** Whether a viewer may know the field, given those of the entity's teams that it is in. */
  admits(audience: number, teams: readonly string[] | undefined): boolean {
    return this.audience <= audience || !!teams?.some((team) => team.startsWith(`${this.team}/`));
  }

  /** Converts an integer, an enum's number or steps. */
  fromWhole(n: Wide): Json {
    return this.scale ? this.scale.fromSteps(Number(n)) : wholeToJson(this.member, n);
  }

  /** Converts the halves of an IEEE 754 number. A float has only the low one. */
  fromBits(low: number, high: number): number {
    floatBits.setUint32(0, low, true);
    floatBits.setUint32(4, high, true);
    return this.form === Form.float ? shortestFloat(floatBits.getFloat32(0, true)) : floatBits.getFloat64(0, true);
  }

  fromData(data: Uint8Array): Json {
    if (this.form === Form.protobuf) return decodeMember(this.member, new Records(data), []);
    return this.form === Form.string ? toText(data) : toBase64(data);
  }

  /** Converts the message Value. */
  fromValue(value: Records): Json {
    if (this.optional && value.has(this.form < Form.string ? 2 : 1)) return null;
    if (this.form >= Form.string) return this.fromData(value.bytes(2));
    const n = unzigzagWide(value.wide(1));
    if (this.form <= Form.signed) return this.fromWhole(n);
    const bits = BigInt.asUintN(64, BigInt(n));
    if (this.form === Form.unsigned) return this.fromWhole(bits);
    return this.fromBits(Number(bits & 0xffffffffn), Number(bits >> 32n));
  }

  /** What the field holds once this JSON is written to it. Throws if a gateway would refuse it. */
  fromWrite(value: Json): Json {
    if (value === null) return this.default;
    if (!this.scale) return normaliseMember(this.member, value);
    const steps = this.scale.toSteps(asFloat(value));
    if (Math.abs(steps) > maxSteps) throw new Error(`${value} is out of range for ${this.name}`);
    return this.scale.fromSteps(wrap(steps, this.wrapSteps));
  }
}

export type EntityType = Readonly<ReturnType<typeof readType>>;

function readType(sent: Records, catalogue: ReadonlyMap<string, Message>) {
  const fields = sent.messages(3).map((field, index) => new Field(index, field, catalogue.get(sent.text(7))));
  const [x = 0, y = 0, z = 0] = sent.doubles(5);
  return {
    name: sent.text(1),
    scale: new Scale(sent.double(2)),
    fields,
    byName: new Map(fields.map((field) => [field.name, field])),
    clientMoves: sent.bool(4),
    extent: Object.freeze([x, y, z] as const),
    heading: sent.text(6),
    hasTeams: sent.bool(10),
    /** Each channel of a track states its unit. */
    coarse: sent.bool(11),
    model: fields.find((field) => field.input),
    /** For each level, the fields that are channels of a track. */
    channels: levels.map((_, level) => fields.filter((field) => field.channel && field.level >= level)),
  };
}

/** Reads the message Schema. */
export function readSchema(sent: Records): readonly EntityType[] {
  const catalogue = readDescriptors(sent.bytes(2));
  return sent.messages(1).map((type) => readType(type, catalogue));
}

function findMember(message: Message | undefined, flatName: string): Member {
  const [name, ...rest] = flatName.split(".");
  const member = message?.members.find((candidate) => candidate.name === name);
  if (!member) throw new Error(`the schema does not describe the field ${flatName}`);
  return rest.length > 0 ? findMember(member.message, rest.join(".")) : member;
}
