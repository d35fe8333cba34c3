import { entryOf, isFloat, type Member } from "./descriptors.js";
import { fromBase64, frozenObject, type Json, type JsonObject, same, toBase64 } from "./json.js";
import { asFloat, asList, asObject, asText, asWhole, normaliseKey, normaliseMember } from "./normalise.js";
import { type Field, Form } from "./schema.js";

const maxSplicedBytes = 64 << 20;

/** What an edit makes of a field's value. Throws if a gateway would refuse it. */
export function applyEdit(field: Field, held: Json, edit: JsonObject): Json {
  const { member } = field;
  if (edit.add !== undefined) return add(field, held, edit);
  if (edit.append !== undefined) {
    return Object.freeze([...asList(held), ...asList(normaliseMember(member, edit.append))]);
  }
  if (edit.remove !== undefined) return remove(asList(held), asList(normaliseMember(member, edit.remove)));
  if (edit.bytes !== undefined && field.form === Form.bytes) {
    return splice(asText(held ?? ""), asFloat(edit.offset ?? 0), asText(edit.bytes));
  }
  const key = entryOf(member)?.[0];
  if (key && edit.put !== undefined) {
    return Object.freeze({ ...asObject(held), ...asObject(normaliseMember(member, edit.put)) });
  }
  if (key && edit.delete !== undefined) {
    const unwanted = new Set(asList(edit.delete).map((name) => normaliseKey(key, name)));
    return frozenObject(Object.entries(asObject(held)).filter(([name]) => !unwanted.has(name)));
  }
  throw new Error(`the edit does not suit ${field.name}`);
}

function add(field: Field, held: Json, edit: JsonObject): Json {
  const [key, value] = entryOf(field.member) ?? [];
  if (edit.entry == null && field.form < Form.string) return field.fromWrite(sum(field.member, held ?? 0, edit, field));
  if (edit.entry == null || !key || !value) throw new Error(`add does not suit ${field.name}`);
  const entries = asObject(held);
  const name = normaliseKey(key, String(edit.entry));
  const before = Object.hasOwn(entries, name) ? entries[name] : 0;
  return Object.freeze({ ...entries, [name]: normaliseMember(value, sum(value, before ?? 0, edit)) });
}

/** Throws if the sum is outside the edit's bounds. A float counts as it is rounded, and before any wrap. */
function sum(member: Member, held: Json, { add = null, min, max }: JsonObject, field?: Field): Json {
  const check = <N extends number | bigint>(read: (value: Json) => N, high: N, low = high): void => {
    if ((min != null && high < read(min)) || (max != null && low > read(max))) throw new Error("out of bounds");
  };
  if (member.enum) throw new Error("add does not suit an enum");
  if (!isFloat(member)) {
    const whole = asWhole(held) + asWhole(add);
    check(asWhole, whole);
    return String(whole);
  }
  const scale = field?.scale;
  const exact = member.kind === "float" && !scale ? Math.fround : Number;
  const read = (value: Json) => exact(asFloat(value));
  const total = read(held) + read(add);
  const rounded = scale ? scale.fromSteps(scale.toSteps(total)) : exact(total);
  const slack = (scale?.precision ?? 0) * 1e-6;
  check(read, rounded + slack, rounded - slack);
  return total;
}

function remove(held: readonly Json[], unwanted: readonly Json[]): Json {
  const kept = [...held];
  for (const value of unwanted) {
    const first = kept.findIndex((element) => same(element, value));
    if (first >= 0) kept.splice(first, 1);
  }
  return Object.freeze(kept);
}

function splice(held: string, offset: number, written: string): Json {
  const old = fromBase64(held);
  const data = fromBase64(written);
  if (offset + data.length > maxSplicedBytes) throw new Error("the edit makes the value too large");
  const spliced = new Uint8Array(Math.max(old.length, offset + data.length));
  spliced.set(old);
  spliced.set(data, offset);
  return toBase64(spliced);
}
