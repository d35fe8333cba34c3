import { ByteReader, Writer } from "../wire/protobuf.js";

/** A packet's first byte. The kinds 2 and 3 are for UDP alone. */
export const kinds = { data: 0, urgent: 1, fellBack: 4, offer: 5 } as const;

export const maxDatagramBytes = 1024;
/** A datagram starts with its number. */
export const numberBytes = 4;
/** How far a sender may be ahead of the last ack. It bounds what a receiver holds. */
export const segmentWindow = 256;
/** How many datagrams before the newest a report covers. */
export const reportSpan = 32;
/** How long a report or an ack waits for a packet that is sent anyway. */
export const ackDelayMs = 100;

const maxReportDelayMs = 16_383;
const maxVarintBytes = 8;

/** Says which datagrams have arrived. */
export interface Report {
  readonly newest: number;
  /** Bit i is set if datagram newest - 1 - i has not arrived. */
  readonly missing: number;
  /** How long ago the newest arrived. */
  readonly delayMs: number;
}

/** A numbered part of the stream. */
export interface Segment {
  readonly number: number;
  readonly data: Uint8Array;
}

export interface Packet {
  readonly kind: number;
  /** The number of the first segment that the sender has not taken. */
  readonly ack: number;
  readonly report: Report;
  readonly segments: readonly Segment[];
}

export const noReport: Report = { newest: 0, missing: 0, delayMs: 0 };

function covers({ newest }: Report, datagram: number): boolean {
  return datagram < newest && newest - datagram <= reportSpan;
}

export function showsMissing(report: Report, datagram: number): boolean {
  return covers(report, datagram) && ((report.missing >>> (report.newest - 1 - datagram)) & 1) === 1;
}

export function showsArrived(report: Report, datagram: number): boolean {
  return datagram > 0 && (datagram === report.newest || (covers(report, datagram) && !showsMissing(report, datagram)));
}

/** Whether a message on the socket is the link's own. No other message starts with two zeros. */
export function isPacket(message: Uint8Array): boolean {
  return message[0] === 0 && message[1] === 0;
}

/** Throws if the varint is cut short, too long or above the limit. */
export function readVarint(reader: ByteReader, limit: number): number {
  const start = reader.offset;
  const value = reader.varint();
  if (reader.offset - start > maxVarintBytes || value > limit) throw new Error("a number of the link is too large");
  return Number(value);
}

/** Throws if the packet does not parse. */
export function readPacket(bytes: Uint8Array): Packet {
  const reader = new ByteReader(bytes);
  const next = (limit = Number.MAX_SAFE_INTEGER) => readVarint(reader, limit);
  const kind = reader.take(1)[0] as number;
  const ack = next();
  const report = { newest: next(2 ** 32 - 1), missing: next(2 ** 32 - 1), delayMs: next(maxReportDelayMs) };
  const segments: Segment[] = [];
  while (!reader.done) segments.push({ number: next(), data: reader.take(next()) });
  return { kind, ack, report, segments };
}

/** Starts a packet of data, after so many zeros. */
export function startPacket(zeros: number, ack: number, { newest, missing, delayMs }: Report): Writer {
  const packet = new Writer().raw(new Uint8Array(zeros)).varint(kinds.data).varint(ack);
  return packet
    .varint(newest)
    .varint(missing)
    .varint(Math.min(Math.floor(delayMs), maxReportDelayMs));
}

export function addSegment(packet: Writer, { number, data }: Segment): Writer {
  return packet.varint(number).varint(data.length).raw(data);
}
