// Gives JSON that an owner wrote the form in which every other viewer will get it. Each function
// throws at what a gateway would refuse.

import { deeper, omittedIfUnset, type Path, unsetValue, wholeToJson } from "./decode.js";
import { entryOf, is64Bit, isUnsigned, type Member, type Message } from "./descriptors.js";
import { fromBase64, frozenObject, isObject, type Json, type JsonObject, structObject, toBase64 } from "./json.js";
import { lowerCamel, packedIn, refName, shortestFloat, tidyDuration, tidyTimestamp, wellKnown } from "./well-known.js";

export function normaliseMember(member: Member, value: Json, path: Path = []): Json {
  const entry = entryOf(member);
  if (entry) {
    const entries = Object.entries(asObject(value));
    return frozenObject(entries.map(([k, v]) => [normaliseKey(entry[0], k), normaliseSingle(entry[1], v, path)]));
  }
  if (member.repeated) return Object.freeze(asList(value).map((element) => normaliseSingle(member, element, path)));
  const single = normaliseSingle(member, value, path);
  const pointsNowhere = member.message?.name === refName && Object.keys(asObject(single)).length === 0;
  return pointsNowhere && member.oneof < 0 ? null : single;
}

export function normaliseKey(key: Member, value: Json): string {
  const isBool = key.kind === "bool" && (value === "true" || value === "false");
  return String(isBool ? value : normaliseSingle(key, value, []));
}

export function asList(value: Json): readonly Json[] {
  return Array.isArray(value) ? value : refuse(value);
}

export function asObject(value: Json): JsonObject {
  return isObject(value) ? value : refuse(value);
}

export function asText(value: Json): string {
  return typeof value === "string" ? value : refuse(value);
}

export function asFloat(value: Json): number {
  const x = typeof value === "string" && /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(value) ? Number(value) : value;
  // Adding zero turns -0 into 0.
  return typeof x === "number" && Number.isFinite(x) ? x + 0 : refuse(value);
}

export function asWhole(value: Json): bigint {
  if (typeof value === "string" && /^-?\d+$/.test(value)) return BigInt(value);
  const x = asFloat(value);
  return Number.isSafeInteger(x) ? BigInt(x) : refuse(value);
}

function refuse(value: Json): never {
  throw new Error(`the field does not take ${JSON.stringify(value)}`);
}

function normaliseSingle(member: Member, value: Json, path: Path): Json {
  if (member.message) return normaliseMessage(member.message, value, path);
  switch (member.kind) {
    case "string":
      return /\p{Surrogate}/u.test(asText(value)) ? refuse(value) : value;
    case "bytes":
      return toBase64(fromBase64(asText(value)));
    case "bool":
      return typeof value === "boolean" ? value : refuse(value);
    case "double":
      return asFloat(value);
    case "float":
      return shortestFloat(asFloat(Math.fround(asFloat(value))));
    default: {
      const n = asWhole((typeof value === "string" ? member.enum?.numbers.get(value) : undefined) ?? value);
      const cut = isUnsigned(member) ? BigInt.asUintN : BigInt.asIntN;
      return cut(is64Bit(member) ? 64 : 32, n) === n ? wholeToJson(member, n) : refuse(value);
    }
  }
}

function normaliseMessage(message: Message, value: Json, outer: Path): Json {
  const path = deeper(outer, message);
  switch (wellKnown(message)) {
    case undefined:
      return normaliseStruct(message, asObject(value), path);
    case "Any":
      return normaliseAny(message, asObject(value), path);
    case "Timestamp":
      return tidyTimestamp(asText(value));
    case "Duration":
      return tidyDuration(asText(value));
    case "FieldMask":
      return asText(value);
    case "Value":
      return freeze(value);
    default:
      return normaliseMember(message.members[0] ?? refuse(value), value, path);
  }
}

function normaliseStruct(message: Message, given: JsonObject, path: Path): Json {
  const unused = new Map(Object.entries(given));
  const oneofs = new Set<number>();
  const entries: [string, Json][] = [];
  for (const member of message.members) {
    const name = unused.has(member.name) ? member.name : lowerCamel(member.name);
    const value = unused.get(name);
    unused.delete(name);
    const nullIsAValue = member.message?.name === "google.protobuf.Value" && !member.repeated;
    if (value === undefined || (value === null && !nullIsAValue) || (value === "" && message.name === refName)) {
      if (!omittedIfUnset(message, member, path)) entries.push([member.name, unsetValue(member, path)]);
      continue;
    }
    if (member.oneof >= 0 && oneofs.has(member.oneof)) refuse(given);
    oneofs.add(member.oneof);
    const isId = message.name === refName && member.name === "id";
    entries.push([member.name, isId ? asText(value).toLowerCase() : normaliseMember(member, value, path)]);
  }
  return unused.size > 0 ? refuse(given) : structObject(entries, message.members);
}

function normaliseAny(any: Message, given: JsonObject, path: Path): Json {
  if (Object.keys(given).length === 0) return frozenObject([]);
  const { "@type": url = null, ...rest } = given;
  const content = packedIn(any, asText(url));
  const value = normaliseMessage(content, wellKnown(content) ? (rest.value ?? null) : rest, path);
  return Object.freeze({ "@type": url, ...(wellKnown(content) ? { value } : asObject(value)) });
}

function freeze(value: Json): Json {
  if (typeof value === "object" && value !== null) Object.values(value).forEach(freeze);
  return Object.freeze(value);
}
