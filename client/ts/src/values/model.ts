// A model's inputs and state in binary, as "Inputs" in docs/protocol.md says.

import { Records, viewOf, Writer } from "../wire/protobuf.js";
import { is64Bit, type Member, type Message } from "./descriptors.js";
import { fromBase64, type Json, stringify } from "./json.js";
import { asList, asObject, asText, normaliseMember } from "./normalise.js";

const appliedRecord = 19000;
const encoder = new TextEncoder();

/** What the records of a model's field say beside the state. */
export function readReport(member: Member, data: Uint8Array): { applied: number; empty: boolean } {
  const records = new Records(data);
  return { applied: records.number(appliedRecord), empty: !records.has(member.number) };
}

/** Gives an input every member, each as the authority will read it. Throws at what the message cannot hold. */
export function completeInput(message: Message, input: unknown): Json {
  const member: Member = { name: "", number: 0, kind: "message", repeated: false, oneof: -1, optional: false, message };
  return roundFloats(message, normaliseMember(member, JSON.parse(stringify(input ?? {}))));
}

/** The authority holds a float in 32 bits, and a step must start from the very same number. */
export function roundFloats(message: Message, value: Json): Json {
  const rounded = { ...asObject(value) };
  for (const { name, kind, repeated, message: inner } of message.members) {
    const held = rounded[name];
    if (held === undefined || (kind !== "float" && !inner)) continue;
    const round = (single: Json) => (inner ? roundFloats(inner, single) : Math.fround(Number(single)));
    rounded[name] = repeated ? asList(held).map(round) : round(held);
  }
  return rounded;
}

/** Encodes the result of `completeInput`. */
export function encodeStruct(message: Message, value: Json): Uint8Array {
  const out = new Writer();
  for (const member of message.members) {
    const held = asObject(value)[member.name] ?? null;
    for (const single of member.repeated ? asList(held) : [held]) {
      const [wireType, payload] = encodeSingle(member, single);
      const isZero = wireType === 2 ? payload.length === 0 : payload.every((byte) => byte === 0);
      if (isZero && !member.repeated) continue;
      if (wireType === 2) out.bytes(member.number, payload);
      else out.raw(varint(BigInt(member.number * 8 + wireType))).raw(payload);
    }
  }
  return out.finish();
}

function encodeSingle(member: Member, value: Json): [wireType: number, payload: Uint8Array] {
  const { kind } = member;
  if (member.message) return [2, encodeStruct(member.message, value)];
  if (kind === "string") return [2, encoder.encode(asText(value))];
  if (kind === "bytes") return [2, fromBase64(asText(value))];
  const bytes = new Uint8Array(8);
  if (kind === "double") {
    viewOf(bytes).setFloat64(0, Number(value), true);
    return [1, bytes];
  }
  if (kind === "float") {
    viewOf(bytes).setFloat32(0, Number(value), true);
    return [5, bytes.subarray(0, 4)];
  }
  const n = BigInt(member.enum?.numbers.get(String(value)) ?? (value as string | number | boolean));
  if (!kind.includes("fixed")) return [0, varint(kind.startsWith("sint") ? (n << 1n) ^ (n >> 63n) : n)];
  viewOf(bytes).setBigUint64(0, n, true);
  return is64Bit(member) ? [1, bytes] : [5, bytes.subarray(0, 4)];
}

function varint(n: bigint): Uint8Array {
  const bytes: number[] = [];
  let rest = BigInt.asUintN(64, n);
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Uint8Array.of(...bytes, Number(rest));
}
