// Writes the message Command of client.proto.

import type { Command, Edit, Seen } from "../command.js";
import { CommandError, codes, messageOf } from "../errors.js";
import { fromBase64, stringify } from "../values/json.js";
import { levels } from "../values/schema.js";
import type { Point } from "../world.js";
import { type Wide, Writer } from "./protobuf.js";

/** Encodes all but the command's number. Throws at a command that has no such form. */
export function encodeCommand(command: Command, quiet: boolean, grant: Wide): Uint8Array {
  const id = command.op === "view" ? command.follow : "id" in command ? command.id : undefined;
  const [field, op] = encodeOp(command, new Writer(), grant);
  return new Writer()
    .number(2, quiet)
    .text(3, command.key)
    .number(27, seconds(command.key_for))
    .id(4, id)
    .message(field, op)
    .finish();
}

function seen(op: Writer, timeField: number, sightingsField: number, { seenAt = 0, sightings = [] }: Seen): Writer {
  for (const { id, at } of sightings) op.message(sightingsField, new Writer().id(1, id).message(2, point(at)));
  return op.number(timeField, Math.round(seenAt * 1000));
}

function encodeOp(c: Command, op: Writer, grant: Wide): [number, Writer] {
  switch (c.op) {
    case "set":
      op.message(1, point(c.at)).number(3, grant).number(15, c.madeAt).message(4, point(c.offset));
      for (const edit of c.edit ?? []) op.message(5, encodeEdit(edit));
      return [5, writes(writes(op, 2, c.fields), 6, c.if)];
    case "view":
      return [6, op.text(1, c.map).message(2, point(c.at)).text(3, c.name)];
    case "spawn":
      op.text(1, c.type).text(2, c.map).text(5, c.owner).text(6, c.name).texts(7, c.teams).number(15, c.prediction);
      return [7, writes(op, 4, c.fields).message(3, point(c.at ?? [0, 0, 0]))];
    case "destroy":
      return [8, op];
    case "transact":
      for (const [index, step] of c.commands.entries()) op.bytes(1, encodeStep(step, index));
      return [26, op];
    case "get":
      return [9, op.text(1, c.map).text(2, c.name)];
    case "list":
      for (const corner of c.box ?? []) op.message(4, point(corner));
      return [10, op.text(1, c.map).text(2, c.type).text(3, c.owner).id(5, c.after)];
    case "teleport":
      return [11, op.text(1, c.map).message(2, point(c.at))];
    case "own":
      return [12, op.text(1, c.owner)];
    case "attach":
      return [13, op.id(1, c.parent)];
    case "team":
      return [40, op.text(1, c.team).texts(2, c.add).texts(3, c.remove)];
    case "share":
      return [41, op.texts(1, c.teams)];
    case "hide":
    case "show":
      return [14, op.number(1, c.op === "hide")];
    case "call":
      op.number(8, c.prediction)
        .text(1, c.method)
        .text(2, stringify(c.args ?? {}));
      return [15, seen(op, 3, 10, c)];
    case "sleep":
    case "wake":
      return [16, op.number(1, c.op === "sleep")];
    case "pin":
      return [17, op.number(1, c.level ? numberIn(levels, c.level) : 0)];
    case "serve":
      return [18, op.texts(1, c.methods)];
    case "answer":
      if (c.error) op.message(3, new Writer().number(1, numberIn(codes, c.error)).text(2, c.message));
      else op.text(2, stringify(c.result ?? {}));
      return [19, op.id(1, c.call)];
    case "presence":
      return [20, op];
    case "drop":
      return [21, op.text(1, c.map).number(2, c.if_empty)];
    case "instances":
      return [28, op.text(1, c.map).text(2, c.after)];
    case "token":
      return [22, op.text(1, c.token)];
    case "kick":
      return [23, op.text(1, c.user).text(2, c.reason)];
    case "ping":
      return [24, op];
    case "input":
      return [25, seen(op.text(1, c.field).number(2, c.number).number(7, c.prediction).bytes(4, c.data), 5, 6, c)];
    default:
      throw new Error(`there is no op ${stringify((c as Command).op)}`);
  }
}

function encodeStep(step: Command, index: number): Uint8Array {
  try {
    return encodeCommand(step, false, 0);
  } catch (thrown) {
    throw new CommandError("invalid", messageOf(thrown), index);
  }
}

const unitSeconds: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };

/** Reads a `key_for`. */
function seconds(duration: string | undefined): number {
  if (duration === undefined) return 0;
  let total = 0;
  const rest = String(duration).replace(/(\d+(?:\.\d+)?)(ms|[smhd])/g, (_, count: string, unit: string) => {
    total += Number(count) * (unitSeconds[unit] ?? 0);
    return "";
  });
  if (rest || total <= 0 || total > 30 * 86_400) {
    throw new Error(`key_for is a duration of up to 30 days, such as "72h", not ${stringify(duration)}`);
  }
  return Math.ceil(total);
}

/** The number in a protobuf enum whose first value is unspecified. */
export function numberIn(names: readonly string[], name: string): number {
  if (!names.includes(name)) throw new Error(`${stringify(name)} is none of ${names.join(", ")}`);
  return names.indexOf(name) + 1;
}

function point(at: Point | undefined): Writer | undefined {
  if (at === undefined) return undefined;
  if (at.length !== 3 || !at.every(Number.isFinite)) throw new Error(`${stringify(at)} is not a position, [x, y, z]`);
  return new Writer().double(1, at[0]).double(2, at[1]).double(3, at[2]);
}

function writes(op: Writer, field: number, values: object | undefined): Writer {
  for (const [name, value] of Object.entries(values ?? {})) {
    if (value === undefined) continue;
    const write = new Writer().text(1, name);
    op.message(field, typeof value === "number" ? write.double(2, value) : write.text(3, stringify(value)));
  }
  return op;
}

const editOperands = ["add", "append", "remove", "put", "delete", "bytes"];

function encodeEdit(edit: Edit): Writer {
  const given = Object.entries(edit).filter(([name, operand]) => editOperands.includes(name) && operand !== undefined);
  const [only] = given;
  if (!only || given.length > 1) throw new Error(`an edit takes just one of ${editOperands.join(", ")}`);
  const encoded = new Writer().text(1, edit.field);
  const { min, max, entry } = edit as Extract<Edit, { add: unknown }>;
  if ((min ?? max ?? entry) != null) {
    if (only[0] !== "add") throw new Error("min, max and entry go only beside add");
    const adjust = new Writer();
    for (const [i, amount] of [only[1], min, max].entries()) if (amount != null) adjust.text(1 + i, stringify(amount));
    // An empty key is still a key, which `text` would leave out.
    if (entry != null) adjust.bytes(4, new TextEncoder().encode(String(entry)));
    return encoded.message(8, adjust);
  }
  if (only[0] !== "bytes") return encoded.text(2 + editOperands.indexOf(only[0]), stringify(only[1]));
  const { offset = 0, bytes } = edit as Extract<Edit, { bytes: unknown }>;
  if (offset >= 2 ** 32) throw new Error(`the offset ${offset} is out of range`);
  const data = typeof bytes === "string" ? fromBase64(bytes) : bytes;
  return encoded.message(7, new Writer().number(1, offset).bytes(2, data));
}
