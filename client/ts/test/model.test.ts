import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeMember } from "../src/values/decode.js";
import type { Kind, Member, Message } from "../src/values/descriptors.js";
import { completeInput, encodeStruct, readReport, roundFloats } from "../src/values/model.js";
import { Records, Writer } from "../src/wire/protobuf.js";

function struct(name: string, ...members: [name: string, kind: Kind, more?: Partial<Member>][]): Message {
  const plain = { repeated: false, oneof: -1, optional: false };
  const numbered = members.map(([name, kind, more], i) => ({ ...plain, name, kind, number: i + 1, ...more }));
  return { name, members: numbered, isMapEntry: false, catalogue: new Map() };
}

const pair = struct("Pair", ["x", "float"], ["on", "bool"]);
const gait = { names: new Map([[-1, "BACK"]]), numbers: new Map([["BACK", -1]]) };
const wholes = [
  "int32",
  "sint32",
  "sfixed32",
  "int64",
  "sint64",
  "sfixed64",
  "uint32",
  "fixed32",
  "uint64",
  "fixed64",
] as const;
const every = struct(
  "Every",
  ...wholes.map((kind): [string, Kind] => [kind, kind]),
  ["text", "string"],
  ["data", "bytes"],
  ["gait", "enum", { enum: gait }],
  ["pair", "message", { message: pair }],
  ["pairs", "message", { message: pair, repeated: true }],
  ["at", "double", { repeated: true }],
);
const [field] = struct("Entity", ["motion", "message", { message: every }]).members;
assert.ok(field);

test("an input of any kind decodes as the value that the prediction used", () => {
  const extremes = wholes.map((kind) => {
    const bits = kind.endsWith("64") ? 64n : 32n;
    return [kind, /^[uf]/.test(kind) ? 2n ** bits - 1n : -(2n ** (bits - 1n))];
  });
  const rest = {
    text: "Grüße",
    data: Uint8Array.of(0, 255),
    gait: "BACK",
    pairs: [{}, { x: 0.1, on: true }],
    at: [0, -1.5],
  };
  for (const given of [{}, Object.fromEntries(extremes), rest]) {
    const input = completeInput(every, given);
    const records = new Records(new Writer().bytes(1, encodeStruct(every, input)).finish());
    assert.deepEqual(roundFloats(every, decodeMember(field, records, [])), input);
  }
  assert.deepEqual(completeInput(pair, { x: 0.1 }), { x: Math.fround(0.1), on: false });
  assert.equal(encodeStruct(every, completeInput(every, {})).length, 0);
});

test("an input that its message cannot hold is refused", () => {
  for (const bad of [{ x: Number.NaN }, { y: 1 }, { on: 1 }])
    assert.throws(() => completeInput(pair, bad), /does not take/);
});

test("the report in the protocol's example is read", () => {
  const example = Uint8Array.of(0xc0, 0xa3, 9, 7, 0x0a, 9, 9, 0, 0, 0, 0, 0, 0, 0xf0, 0x3f);
  assert.deepEqual(readReport(field, example), { applied: 7, empty: false });
});
