import { viewOf, type Writer } from "../wire/protobuf.js";
import { Flight } from "./flight.js";
import { Arrivals, Incoming } from "./incoming.js";
import { Outgoing, type SentSegment } from "./outgoing.js";
import {
  ackDelayMs,
  addSegment,
  isPacket,
  kinds,
  maxDatagramBytes,
  noReport,
  numberBytes,
  type Packet,
  readPacket,
  reportSpan,
  segmentWindow,
  startPacket,
} from "./packet.js";
import { Path } from "./path.js";

const maxSocketBytes = 1200;
const maxSegmentHeaderBytes = 10;
/** Keeps datagrams, and segments on the socket, from going unanswered in numbers. */
const reportEvery = reportSpan / 2;
/** Losses come in bursts, so a copy that followed its segment at once would often be lost too. */
const copyDelayMs = 15;
/** Keeps proxies from closing a socket that datagrams have left idle. */
const keepAliveEveryMs = 15_000;
/** The second byte of a plain Goodbye, which a gateway may send even after segments. */
const goodbyeTag = 0x22;

export interface Carriers {
  sendSocket(message: Uint8Array<ArrayBuffer>): void;
  /** It may drop the datagram. */
  sendDatagram(datagram: Uint8Array<ArrayBuffer>): void;
}

/**
 * A client's end of the datagram link, over WebTransport: one ordered stream of messages each way, which travels by
 * datagrams where those get through and by the socket where they do not. docs/datagram-link.md is the specification.
 *
 * It does no I/O and reads no clock. Times count from the gateway's offer. Call `flush` after anything else.
 */
export class DatagramLink {
  readonly #incoming = new Incoming();
  readonly #arrivals = new Arrivals();
  readonly #outgoing = new Outgoing();
  readonly #flight = new Flight();
  readonly #path = new Path(this.#flight, this.#outgoing);
  /** The datagram that is being filled. */
  #datagram: Writer | undefined;
  /** One more than the highest segment that came by the socket, and the last ack that was sent there. */
  #socketEnd = 0;
  #socketAck = 0;
  #socketAckByMs = Infinity;
  #keptAliveAtMs = 0;

  constructor(private readonly carriers: Carriers) {}

  get onDatagrams(): boolean {
    return this.#path.onDatagrams;
  }

  get unacknowledgedBytes(): number {
    return this.#outgoing.bytes;
  }

  send(message: Uint8Array<ArrayBuffer>): void {
    if (this.#outgoing.end > 0) this.#outgoing.add(message);
    else this.carriers.sendSocket(message);
  }

  /** Returns the gateway's messages that are now whole. If it throws, the connection must end. */
  receiveSocket(atMs: number, message: Uint8Array): Uint8Array[] {
    if (!isPacket(message)) {
      const isGoodbye = message[0] === 0 && message[1] === goodbyeTag;
      if (this.#socketEnd > 0 && !isGoodbye) throw new Error("a plain message follows a segment");
      return [message];
    }
    const packet = message.length <= maxSocketBytes && this.#parse(message.subarray(2), kinds.fellBack);
    if (!packet) throw new Error("a packet of the link does not parse, or speaks of what was never sent");
    this.#outgoing.acknowledge(packet.ack);
    for (const segment of packet.segments) {
      this.#incoming.hold(segment);
      this.#socketEnd = Math.max(this.#socketEnd, segment.number + 1);
    }
    if (packet.kind === kinds.fellBack) this.#path.gatewayFellBack(atMs);
    return this.#incoming.take();
  }

  /** Like `receiveSocket`, but a bad datagram is dropped, and changes nothing. */
  receiveDatagram(atMs: number, datagram: Uint8Array): Uint8Array[] {
    const arrivals = this.#arrivals;
    const packet = datagram.length <= maxDatagramBytes && this.#parse(datagram.subarray(numberBytes), kinds.urgent);
    const number = packet ? viewOf(datagram).getUint32(0) : 0;
    if (!packet || arrivals.has(number)) return [];

    arrivals.add(atMs, number);
    this.#outgoing.acknowledge(packet.ack);
    if (this.#flight.takeReport(atMs, packet.report)) this.#path.works = true;
    if (this.onDatagrams) this.#outgoing.takeReport(packet.report);
    for (const segment of packet.segments) this.#incoming.hold(segment);

    const hasSegments = packet.segments.length > 0;
    const isPressing = hasSegments && (this.#incoming.hasGap || arrivals.unreported >= reportEvery);
    if (packet.kind === kinds.urgent || isPressing) arrivals.reportByMs = atMs;
    else if (hasSegments) arrivals.reportByMs = Math.min(arrivals.reportByMs, atMs + ackDelayMs);
    return this.#incoming.take();
  }

  /** Sends all that is due, and returns when to flush again if nothing else happens. */
  flush(atMs: number): number {
    this.#path.choose(atMs);
    const datagramsByMs = this.#path.isExhausted ? Infinity : this.#flushDatagrams(atMs);
    return Math.min(datagramsByMs, this.#flushSocket(atMs));
  }

  /**
   * Sends all that is unacknowledged on the socket, which the caller then closes. That socket may be dead, so later
   * flushes go on sending datagrams.
   */
  finish(atMs: number): void {
    if (this.#outgoing.end === 0) return;
    this.flush(atMs);
    for (let index = 0; ; index++) {
      const segment = this.#outgoing.segment(index, Infinity);
      if (!segment) break;
      if (this.onDatagrams || segment.due) this.#sendPacket(segment);
    }
  }

  /** Returns nothing for a malformed packet. Each carrier has one kind of packet besides data. */
  #parse(bytes: Uint8Array, otherKind: number): Packet | undefined {
    let packet: Packet;
    try {
      packet = readPacket(bytes);
    } catch {
      return undefined;
    }
    const isPlausible =
      (packet.kind === kinds.data || packet.kind === otherKind) &&
      packet.ack <= this.#outgoing.end &&
      packet.report.newest <= this.#flight.last &&
      packet.segments.every(({ number }) => number < this.#incoming.next + segmentWindow);
    return isPlausible ? packet : undefined;
  }

  #flushDatagrams(atMs: number): number {
    const path = this.#path;
    const arrivals = this.#arrivals;
    const probing = path.probeByMs(arrivals.newestAtMs) <= atMs;
    const copyByMs = this.onDatagrams ? this.#writeSegments(atMs, probing) : Infinity;
    if (probing) path.probedAtMs = atMs;
    // A datagram is only ever left open with segments in it.
    const hasSegments = this.#datagram !== undefined;
    if (probing || hasSegments || arrivals.reportByMs <= atMs) this.#sendDatagram(atMs, probing, hasSegments);
    return Math.min(copyByMs, arrivals.reportByMs, path.probeByMs(arrivals.newestAtMs), path.giveUpByMs);
  }

  /** Writes repairs, then new segments and then copies. It returns when the next copy is due. */
  #writeSegments(atMs: number, probing: boolean): number {
    const outgoing = this.#outgoing;
    // The first probe of a wait holds a segment, which spares a lost last datagram one round trip.
    const sinceMs = this.#flight.awaitedSinceMs;
    const isFirstProbe = probing && sinceMs < Infinity && this.#path.probedAtMs <= sinceMs;
    const oldest = isFirstProbe && outgoing.segments.slice(0, segmentWindow).find(({ arrived }) => !arrived);
    if (oldest) this.#write(atMs, oldest);

    for (let index = 0; this.#windowHasRoom(); index++) {
      const segment = outgoing.segment(index);
      if (!segment) break;
      if (segment.due) this.#write(atMs, segment);
    }

    let copyByMs = Infinity;
    for (const segment of outgoing.segments.filter(({ wantsCopy }) => wantsCopy)) {
      const dueAtMs = segment.sentAtMs + copyDelayMs;
      const canRideAlong = segment.sentAtMs < atMs && this.#datagram && this.#fits(segment);
      if (atMs < dueAtMs && !canRideAlong) copyByMs = Math.min(copyByMs, dueAtMs);
      // Copies get only what is left of the window, so they never add to congestion.
      else if (this.#windowHasRoom()) this.#write(atMs, segment);
      else segment.wantsCopy = false;
    }
    return copyByMs;
  }

  #windowHasRoom(): boolean {
    return this.#flight.bytes + (this.#datagram?.length ?? 0) < this.#flight.window;
  }

  #fits({ data }: SentSegment): boolean {
    return (this.#datagram?.length ?? 0) + maxSegmentHeaderBytes + data.length <= maxDatagramBytes;
  }

  #write(atMs: number, segment: SentSegment): void {
    if (!this.#fits(segment)) this.#sendDatagram(atMs, false, true);
    addSegment(this.#openDatagram(atMs), segment);
    segment.wantsCopy = segment.due && atMs < this.#flight.lossyUntilMs;
    segment.due = false;
    segment.sentAtMs = atMs;
    segment.earlier = segment.datagram;
    segment.datagram = this.#flight.last + 1;
  }

  #openDatagram(atMs: number): Writer {
    this.#datagram ??= startPacket(numberBytes, this.#incoming.next, this.#arrivals.report(atMs));
    return this.#datagram;
  }

  #sendDatagram(atMs: number, probing: boolean, hasSegments: boolean): void {
    const flight = this.#flight;
    const datagram = this.#openDatagram(atMs).finish();
    this.#datagram = undefined;
    // A client that is using up either window cannot wait for a report that comes at leisure.
    const isPressed =
      flight.bytes + datagram.length > flight.window / 2 || this.#outgoing.segments.length > segmentWindow / 2;
    if (probing || (hasSegments && isPressed)) datagram[numberBytes] = kinds.urgent;
    flight.sent(atMs, datagram.length, probing || hasSegments);
    viewOf(datagram).setUint32(0, flight.last);
    this.carriers.sendDatagram(datagram);
  }

  #flushSocket(atMs: number): number {
    for (let index = 0; !this.onDatagrams; index++) {
      const segment = this.#outgoing.segment(index);
      if (!segment) break;
      if (segment.due) this.#sendPacket(segment);
      segment.due = false;
    }
    // What came by the socket is acknowledged there, since datagrams in return may be what is failing.
    const unacknowledged = Math.min(this.#incoming.next, this.#socketEnd) - this.#socketAck;
    if (unacknowledged > 0) {
      const delayMs = this.#socketAck === 0 || unacknowledged >= reportEvery ? 0 : ackDelayMs;
      this.#socketAckByMs = Math.min(this.#socketAckByMs, atMs + delayMs);
    }
    const mustKeepAlive = this.#keepAliveByMs() <= atMs;
    if (mustKeepAlive) this.#keptAliveAtMs = atMs;
    if (mustKeepAlive || this.#path.mustTell || this.#socketAckByMs <= atMs) this.#sendPacket();
    return Math.min(this.#keepAliveByMs(), this.#socketAckByMs);
  }

  #keepAliveByMs(): number {
    return this.#outgoing.end > 0 ? this.#keptAliveAtMs + keepAliveEveryMs : Infinity;
  }

  #sendPacket(segment?: SentSegment): void {
    const packet = startPacket(2, this.#incoming.next, noReport);
    const message = (segment ? addSegment(packet, segment) : packet).finish();
    if (this.#path.mustTell) message[2] = kinds.fellBack;
    this.#path.mustTell = false;
    this.#socketAck = this.#incoming.next;
    this.#socketAckByMs = Infinity;
    this.carriers.sendSocket(message);
  }
}
