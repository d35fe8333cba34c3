// Turns protobuf records into JSON, by the rules of "Values as JSON" in docs/protocol.md.

import { asBytes, noBytes, type Payload, Records, toText, unzigzagWide, viewOf, type Wide } from "../wire/protobuf.js";
import { entryOf, is64Bit, isUnsigned, type Member, type Message } from "./descriptors.js";
import { frozenObject, type Json, type JsonObject, structObject, toBase64 } from "./json.js";
import {
  anyName,
  lowerCamel,
  packedIn,
  printDuration,
  printTimestamp,
  refName,
  shortestFloat,
  wellKnown,
} from "./well-known.js";

/** The names of the messages that enclose the value at hand. */
export type Path = readonly string[];

const maxDepth = 128;
const noRecords = new Records(noBytes);
const zeros = new Uint8Array(8);

export function decodeMember(member: Member, records: Records, path: Path): Json {
  const entry = entryOf(member);
  if (entry) {
    const [key, value] = entry;
    const pairs = records.messages(member.number);
    return frozenObject(pairs.map((pair) => [String(last(key, pair, path)), last(value, pair, path)]));
  }
  if (member.repeated) {
    const width = widthOf(member);
    const payloads = width === undefined ? records.all(member.number) : records.elements(member.number, width);
    return Object.freeze(payloads.map((payload) => decodeSingle(member, payload, path)));
  }
  return !records.has(member.number) && unsetIsNull(member, path) ? null : last(member, records, path);
}

export function unsetValue(member: Member, path: Path): Json {
  return decodeMember(member, noRecords, path);
}

/** Whether a message's JSON lacks this member while it is not set. */
export function omittedIfUnset(parent: Message, member: Member, path: Path): boolean {
  if (path.includes(anyName)) return member.oneof >= 0 || (member.kind === "message" && !member.repeated);
  return parent.name === refName || member.oneof >= 0;
}

/** The JSON of an integer, an enum or a bool. */
export function wholeToJson(member: Member, n: Wide): Json {
  if (member.kind === "bool") return n !== 0;
  if (is64Bit(member)) return String(n);
  return member.enum?.names.get(Number(n)) ?? Number(n);
}

export function deeper(path: Path, message: Message): Path {
  if (path.length > maxDepth) throw new Error("a value nests too deeply");
  return [...path, message.name];
}

function unsetIsNull({ message, optional }: Member, path: Path): boolean {
  return !!message && (optional || message.name === refName || !!wellKnown(message) || path.includes(message.name));
}

/** The bytes of one number, 0 for a varint, or undefined for what cannot be packed. */
function widthOf({ kind }: Member): number | undefined {
  if (kind === "message" || kind === "string" || kind === "bytes") return undefined;
  if (kind === "double" || kind.endsWith("fixed64")) return 8;
  return kind === "float" || kind.endsWith("fixed32") ? 4 : 0;
}

function last(member: Member, records: Records, path: Path): Json {
  const width = widthOf(member);
  const zero = width === undefined ? noBytes : width && zeros;
  return decodeSingle(member, records.all(member.number).at(-1) ?? zero, path);
}

function decodeSingle(member: Member, payload: Payload, path: Path): Json {
  if (member.message) return decodeMessage(member.message, new Records(asBytes(payload)), path);
  switch (member.kind) {
    case "string":
      return toText(asBytes(payload));
    case "bytes":
      return toBase64(asBytes(payload));
    case "double":
      return viewOf(asBytes(payload)).getFloat64(0, true);
    case "float":
      return shortestFloat(viewOf(asBytes(payload)).getFloat32(0, true));
    default:
      return wholeToJson(member, decodeWhole(member, payload));
  }
}

function decodeWhole(member: Member, payload: Payload): Wide {
  if (payload instanceof Uint8Array) {
    const view = viewOf(payload);
    if (is64Bit(member)) return isUnsigned(member) ? view.getBigUint64(0, true) : view.getBigInt64(0, true);
    return isUnsigned(member) ? view.getUint32(0, true) : view.getInt32(0, true);
  }
  if (member.kind.startsWith("sint")) return unzigzagWide(payload);
  return typeof payload === "number" || isUnsigned(member) ? payload : BigInt.asIntN(64, payload);
}

function decodeMessage(message: Message, records: Records, outer: Path): Json {
  const path = deeper(outer, message);
  const special = wellKnown(message);
  if (special === "Any") return decodeAny(message, records, path);
  const entries = message.members
    .filter((member) => records.has(member.number) || !omittedIfUnset(message, member, path))
    .map((member) => [member.name, decodeMember(member, records, path)] as const);
  if (!special) return structObject(entries, message.members);

  const [name, first = null] = entries[0] ?? [];
  const second = entries[1]?.[1];
  if (special === "Timestamp") return printTimestamp(Number(first), Number(second));
  if (special === "Duration") return printDuration(Number(first), Number(second));
  if (special === "FieldMask") return (first as string[]).map(lowerCamel).join(",");
  // Each of the rest stands for its one member.
  return name === "null_value" ? null : first;
}

function decodeAny(any: Message, records: Records, path: Path): Json {
  const url = records.text(1);
  if (!url) return frozenObject([]);
  const content = packedIn(any, url);
  const value = decodeMessage(content, records.message(2), path);
  return Object.freeze({ "@type": url, ...(wellKnown(content) ? { value } : (value as JsonObject)) });
}
