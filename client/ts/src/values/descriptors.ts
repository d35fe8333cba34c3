import { Records } from "../wire/protobuf.js";

// In the order of FieldDescriptorProto.Type.
const kinds = [
  undefined,
  "double",
  "float",
  "int64",
  "uint64",
  "int32",
  "fixed64",
  "fixed32",
  "bool",
  "string",
  undefined,
  "message",
  "bytes",
  "uint32",
  "enum",
  "sfixed32",
  "sfixed64",
  "sint32",
  "sint64",
] as const;

export type Kind = NonNullable<(typeof kinds)[number]>;

/** A field of a protobuf message. */
export interface Member {
  readonly name: string;
  readonly number: number;
  readonly kind: Kind;
  readonly repeated: boolean;
  /** The index of its oneof, or -1. A field marked optional has one to itself. */
  readonly oneof: number;
  readonly optional: boolean;
  message?: Message;
  enum?: Enum;
}

export interface Message {
  readonly name: string;
  readonly members: readonly Member[];
  readonly isMapEntry: boolean;
  /** Every message of the world by its full name, for a google.protobuf.Any. */
  readonly catalogue: ReadonlyMap<string, Message>;
}

export interface Enum {
  readonly names: ReadonlyMap<number, string>;
  readonly numbers: ReadonlyMap<string, number>;
}

/** Reads a FileDescriptorSet, and returns its messages by full name. */
export function readDescriptors(bytes: Uint8Array): ReadonlyMap<string, Message> {
  const catalogue = new Map<string, Message>();
  const enums = new Map<string, Enum>();
  const links: [Member, string][] = [];

  function declare(scope: string, messages: Records[], enumerations: Records[]): void {
    for (const declared of enumerations) enums.set(scope + declared.text(1), readEnum(declared));
    for (const declared of messages) {
      const name = scope + declared.text(1);
      const members = declared.messages(2).map((field) => {
        const member = readMember(field);
        if (member.kind === "message" || member.kind === "enum") links.push([member, field.text(6).slice(1)]);
        return member;
      });
      catalogue.set(name, { name, members, isMapEntry: declared.message(7).bool(7), catalogue });
      declare(`${name}.`, declared.messages(3), declared.messages(4));
    }
  }

  for (const file of new Records(bytes).messages(1)) {
    declare(file.text(2) && `${file.text(2)}.`, file.messages(4), file.messages(5));
  }
  for (const [member, name] of links) {
    member.message = catalogue.get(name);
    member.enum = enums.get(name);
    if (!member.message && !member.enum) throw new Error(`the schema does not describe ${name}`);
  }
  return catalogue;
}

function readMember(field: Records): Member {
  const kind = kinds[field.number(5)];
  if (!kind) throw new Error(`the field ${field.text(1)} is of an unknown kind`);
  return {
    name: field.text(1),
    number: field.number(3),
    kind,
    repeated: field.number(4) === 3,
    oneof: field.has(9) ? field.number(9) : -1,
    optional: field.bool(17),
  };
}

function readEnum(declared: Records): Enum {
  const numbers = new Map<string, number>();
  const names = new Map<number, string>();
  for (const value of declared.messages(2)) {
    const number = Number(BigInt.asIntN(32, BigInt(value.wide(2))));
    numbers.set(value.text(1), number);
    if (!names.has(number)) names.set(number, value.text(1));
  }
  return { names, numbers };
}

/** The key and the value of a map field, or undefined for any other. */
export function entryOf(member: Member): readonly [Member, Member] | undefined {
  const [key, value] = member.message?.isMapEntry ? member.message.members : [];
  return key && value && [key, value];
}

export function is64Bit(member: Member): boolean {
  return member.kind.endsWith("64");
}

export function isFloat(member: Member): boolean {
  return member.kind === "float" || member.kind === "double";
}

export function isUnsigned(member: Member): boolean {
  return member.kind.startsWith("uint") || member.kind.startsWith("fixed");
}
