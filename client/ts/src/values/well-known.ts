import type { Message } from "./descriptors.js";

export const refName = "ambit.v1.Ref";
export const anyName = "google.protobuf.Any";

const ownJson =
  /^google\.protobuf\.(Any|Timestamp|Duration|FieldMask|Struct|(?:List|Bool|U?Int32|U?Int64|Float|Double|String|Bytes)?Value)$/;

/** The short name of a well-known type that has a JSON form of its own. */
export function wellKnown(message: Message): string | undefined {
  return ownJson.exec(message.name)?.[1];
}

/** The message that an Any's URL names. */
export function packedIn(any: Message, url: string): Message {
  const content = any.catalogue.get(url.slice(url.lastIndexOf("/") + 1));
  if (!content) throw new Error(`the schema does not describe ${url}`);
  return content;
}

export function printTimestamp(seconds: number, nanos: number): string {
  return `${new Date(seconds * 1000).toISOString().slice(0, 19)}${fraction(nanos)}Z`;
}

export function printDuration(seconds: number, nanos: number): string {
  return `${seconds < 0 || nanos < 0 ? "-" : ""}${Math.abs(seconds)}${fraction(Math.abs(nanos))}s`;
}

/** Prints an RFC 3339 time as a gateway would. */
export function tidyTimestamp(text: string): string {
  const [, whole, digits = "", zone] = /^(.{19})(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)$/.exec(text) ?? [];
  return printTimestamp(Date.parse(`${whole}${zone}`) / 1000, Number(digits.padEnd(9, "0")));
}

/** Prints a duration as a gateway would. */
export function tidyDuration(text: string): string {
  const [matched, minus, whole, digits = ""] = /^(-?)(\d+)(?:\.(\d{1,9}))?s$/.exec(text) ?? [];
  if (!matched) throw new Error(`${text} is not a duration`);
  const sign = minus ? -1 : 1;
  return printDuration(sign * Number(whole), sign * Number(digits.padEnd(9, "0")));
}

export function lowerCamel(name: string): string {
  return name.replace(/_+(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** The shortest decimal that rounds to the same 32-bit float. */
export function shortestFloat(float: number): number {
  for (let digits = 1; digits < 9; digits++) {
    const decimal = Number(float.toPrecision(digits));
    if (Math.fround(decimal) === float) return decimal;
  }
  return Number(float.toPrecision(9));
}

/** None, or 3, 6 or 9 digits. */
function fraction(nanos: number): string {
  return nanos === 0 ? "" : `.${String(nanos).padStart(9, "0")}`.replace(/(000)+$/, "");
}
