/** A value in protobuf's JSON mapping. Those in the replica are frozen. */
export type Json = null | boolean | number | string | readonly Json[] | JsonObject;

export interface JsonObject {
  readonly [member: string]: Json;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Deep equality, whatever the order of an object's members. */
export function same(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((element, i) => same(element, b[i]));
  }
  if (!isObject(a) || !isObject(b)) return false;
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((n) => Object.hasOwn(b, n) && same(a[n], b[n]));
}

/** An object that lacks a member such as `constructor` would show the inherited one, so it then gets no prototype. */
export function withoutInherited<T extends object>(object: T, members: readonly { readonly name: string }[]): T {
  return members.some(({ name }) => name in Object.prototype) ? Object.setPrototypeOf(object, null) : object;
}

export function structObject(
  entries: Iterable<readonly [string, Json]>,
  members: readonly { readonly name: string }[],
): JsonObject {
  return Object.freeze(withoutInherited(Object.fromEntries(entries), members));
}

export function frozenObject(entries: Iterable<readonly [string, Json]>): JsonObject {
  return Object.freeze(Object.fromEntries(entries));
}

/** JSON.stringify, for bigints and bytes too. NaN does not become null, which would mean the default. */
export function stringify(value: unknown): string {
  return JSON.stringify(value ?? null, function (this: Record<string, unknown>, name, member: unknown) {
    // A Node Buffer has already been through its toJSON.
    const original = this[name];
    if (original instanceof Uint8Array) return toBase64(original);
    const spelt = typeof member === "bigint" || (typeof member === "number" && !Number.isFinite(member));
    return spelt ? String(member) : member;
  });
}

export function toBase64(bytes: Uint8Array): string {
  const argumentsPerCall = 8192;
  let binary = "";
  for (let i = 0; i < bytes.length; i += argumentsPerCall) {
    binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(i, i + argumentsPerCall));
  }
  return btoa(binary);
}

/** Takes the standard alphabet and the one for URLs. */
export function fromBase64(text: string): Uint8Array {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}
