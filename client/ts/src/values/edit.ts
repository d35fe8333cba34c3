import { entryOf, isFloat } from "./descriptors.js";
import { fromBase64, frozenObject, type Json, type JsonObject, same, toBase64 } from "./json.js";
import { asFloat, asList, asObject, asText, asWhole, normaliseKey, normaliseMember } from "./normalise.js";
import { type Field, Form } from "./schema.js";

const maxSplicedBytes = 64 << 20;

/** What an edit makes of a field's value. Throws if a gateway would refuse it. */
export function applyEdit(field: Field, held: Json, edit: JsonObject): Json {
  const { member } = field;
  if (edit.add !== undefined && field.form < Form.string && !member.enum) return add(field, held, edit.add);
  if (edit.append !== undefined) {
    return Object.freeze([...asList(held), ...asList(normaliseMember(member, edit.append))]);
  }
  if (edit.remove !== undefined) return remove(asList(held), asList(normaliseMember(member, edit.remove)));
  if (edit.bytes !== undefined && field.form === Form.bytes) {
    return splice(asText(held), asFloat(edit.offset ?? 0), asText(edit.bytes));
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

function add(field: Field, held: Json, operand: Json): Json {
  if (!isFloat(field.member)) return field.fromWrite(String(asWhole(held) + asWhole(operand)));
  const exact = field.form === Form.float ? Math.fround : Number;
  return field.fromWrite(exact(asFloat(held)) + exact(asFloat(operand)));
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
