import { maxMessageBytes } from "../wire/pieces.js";
import { ByteReader, join } from "../wire/protobuf.js";
import { type Report, readVarint, reportSpan, type Segment, showsMissing } from "./packet.js";

/** Puts the gateway's segments in order, and cuts their stream into messages. */
export class Incoming {
  /** The number of the first segment that has not joined the stream. */
  next = 0;

  readonly #held = new Map<number, Uint8Array>();
  #unread: Uint8Array[] = [];
  /** The bytes that must still come before the next message can be whole. */
  #lacking = 1;

  hold({ number, data }: Segment): void {
    if (number >= this.next && !this.#held.has(number)) this.#held.set(number, data);
  }

  /** Whether a segment waits for an earlier one. */
  get hasGap(): boolean {
    return [...this.#held.keys()].some((number) => number >= this.next + this.#held.size);
  }

  /** Returns the messages that have become whole. It throws if one is too large. */
  take(): Uint8Array[] {
    for (let data = this.#held.get(this.next); data; data = this.#held.get(this.next)) {
      this.#held.delete(this.next++);
      if (data.length > 0) this.#unread.push(data);
      this.#lacking -= data.length;
    }
    if (this.#lacking > 0) return [];

    const messages: Uint8Array[] = [];
    let rest: Uint8Array = join(this.#unread);
    for (this.#lacking = 1; !endsWithinLength(rest); ) {
      const reader = new ByteReader(rest);
      const length = readVarint(reader, maxMessageBytes);
      if (reader.offset + length > rest.length) {
        this.#lacking = reader.offset + length - rest.length;
        break;
      }
      messages.push(reader.take(length));
      rest = rest.subarray(reader.offset);
    }
    this.#unread = [rest];
    return messages;
  }
}

/** Whether the stream stops before the end of the varint that starts a message. */
function endsWithinLength(stream: Uint8Array): boolean {
  return stream.length < 8 && stream.every((byte) => byte > 127);
}

/** Records which datagrams have come. It is both the guard against repeats and the source of reports. */
export class Arrivals {
  newestAtMs = 0;
  /** The datagrams since the last report. */
  unreported = 0;
  reportByMs = Infinity;

  #newest = 0;
  #missing = 0;

  /** Whether a datagram has come before, or is too old to tell. */
  has(number: number): boolean {
    const report = { newest: this.#newest, missing: this.#missing, delayMs: 0 };
    return number <= this.#newest && !showsMissing(report, number);
  }

  add(atMs: number, number: number): void {
    this.unreported++;
    const ahead = number - this.#newest;
    if (ahead < 0) {
      this.#missing -= 2 ** (-ahead - 1);
      return;
    }
    // A shift in JavaScript takes its count modulo 32.
    const kept = ahead < reportSpan ? (this.#missing << ahead) >>> 0 : 0;
    this.#missing = kept + 2 ** Math.min(ahead - 1, reportSpan) - 1;
    this.#newest = number;
    this.newestAtMs = atMs;
  }

  /** Returns a report, and counts it as sent. */
  report(atMs: number): Report {
    this.unreported = 0;
    this.reportByMs = Infinity;
    return { newest: this.#newest, missing: this.#missing, delayMs: atMs - this.newestAtMs };
  }
}
