import { join, Writer } from "../wire/protobuf.js";
import { maxDatagramBytes, type Report, type Segment, segmentWindow, showsArrived } from "./packet.js";

/** The rest of a datagram is for its number, the packet's header and the segment's. */
const maxSegmentBytes = maxDatagramBytes - 50;

/** A segment that the gateway has yet to acknowledge. */
export class SentSegment implements Segment {
  /** It must be sent. */
  due = true;
  /** It should be sent once more, in case it is lost. */
  wantsCopy = false;
  /** A report has shown one of its datagrams, although no ack covers it yet. */
  arrived = false;
  /** The last datagram that held it, and the one before. Zero is none. */
  datagram = 0;
  earlier = 0;
  sentAtMs = 0;
  losses = 0;

  constructor(
    readonly number: number,
    readonly data: Uint8Array,
  ) {}
}

/**
 * Holds the client's stream until the gateway acknowledges it, whichever carrier took it. A socket may be dead without
 * saying so, and what went there must then go by datagram after all.
 */
export class Outgoing {
  segments: SentSegment[] = [];
  /** The number of the next segment to be cut. Until segment 0 has been cut, messages go plain on the socket. */
  end = 0;
  /** The bytes that are unacknowledged, whether or not they are in segments yet. */
  bytes = 0;

  readonly #uncut: Uint8Array[] = [];

  /** The highest ack. */
  get acknowledged(): number {
    return this.end - this.segments.length;
  }

  add(message: Uint8Array): void {
    const framed = new Writer().varint(message.length).raw(message).finish();
    this.#uncut.push(framed);
    this.bytes += framed.length;
  }

  cut(): void {
    const parts: Uint8Array[] = [];
    for (let room = maxSegmentBytes; room > 0 && this.#uncut[0]; ) {
      const [first] = this.#uncut;
      parts.push(first.subarray(0, room));
      if (first.length > room) this.#uncut[0] = first.subarray(room);
      else this.#uncut.shift();
      room -= first.length;
    }
    this.segments.push(new SentSegment(this.end++, join(parts)));
  }

  /** The unacknowledged segment at an index within the window, which is cut now if it is the next. */
  segment(index: number, window = segmentWindow): SentSegment | undefined {
    if (index >= window) return undefined;
    if (index === this.segments.length && this.#uncut.length > 0) this.cut();
    return this.segments[index];
  }

  acknowledge(ack: number): void {
    for (const { data } of this.segments.splice(0, ack - this.acknowledged)) this.bytes -= data.length;
  }

  /** Marks the segments that have arrived, and those whose last datagram has been passed over. */
  takeReport(report: Report): void {
    for (const segment of this.segments) {
      if (segment.arrived) continue;
      if (showsArrived(report, segment.datagram) || showsArrived(report, segment.earlier)) {
        segment.arrived = true;
        segment.due = segment.wantsCopy = false;
      } else if (!segment.due && segment.datagram < report.newest) {
        segment.due = true;
        segment.wantsCopy = false;
        segment.losses++;
      }
    }
  }

  /** Has every segment sent again, on a new carrier. */
  rewind(): void {
    this.segments = this.segments.map(({ number, data }) => new SentSegment(number, data));
  }
}
