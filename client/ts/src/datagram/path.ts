import type { Flight } from "./flight.js";
import type { Outgoing } from "./outgoing.js";
import { ackDelayMs, segmentWindow } from "./packet.js";

/** Once a report is overdue, the client probes this often, and falls back after so long or after two round trips. */
const probeEveryMs = 50;
const probeForMs = 400;
/** It ends the wait well before the silence limit, although a busy page can make a round trip seem a second long. */
const longestWaitMs = 2000;
/** How old the last report must be for the client to fall back because the gateway has. */
const followAfterMs = 300;
/** A little over the gateway's heartbeat. A client that hears nothing for so long may have a new address. */
const quietLimitMs = 1250;
/** On the socket, the time between probes is a sixteenth of the time there, within these bounds. */
const minSearchEveryMs = 200;
const maxSearchEveryMs = 4000;
/** A path that loses one segment so often, as one does that drops large datagrams, is avoided for a while. */
const maxLosses = 10;
const avoidForMs = 60_000;
/** It leaves room for the datagrams of one flush, since no number may be used twice. */
const lastNumber = 2 ** 32 - 1 - 4 * segmentWindow;

/** The client's choice of carrier for what it sends. The gateway chooses separately. */
export class Path {
  onDatagrams = false;
  /** A datagram that was sent since the last fall-back has been reported. */
  works = false;
  /** The gateway has yet to be told of a fall-back. */
  mustTell = false;
  probedAtMs = -Infinity;

  #fellAtMs = 0;
  #avoidUntilMs = 0;

  constructor(
    private readonly flight: Flight,
    private readonly outgoing: Outgoing,
  ) {}

  get isExhausted(): boolean {
    return this.flight.last >= lastNumber;
  }

  /** When unanswered datagrams make the client fall back. */
  get giveUpByMs(): number {
    if (!this.onDatagrams) return Infinity;
    const { overdueAtMs, roundTripMs, awaitedSinceMs } = this.flight;
    return Math.min(overdueAtMs + Math.max(probeForMs, 2 * roundTripMs), awaitedSinceMs + longestWaitMs);
  }

  /** When the client should next ask for a report. */
  probeByMs(heardAtMs: number): number {
    const { flight, probedAtMs } = this;
    if (!this.onDatagrams) {
      if (this.works && this.#avoidUntilMs <= probedAtMs) return Infinity;
      const everyMs = Math.min(Math.max((probedAtMs - this.#fellAtMs) / 16, minSearchEveryMs), maxSearchEveryMs);
      return Math.max(probedAtMs + everyMs, this.#avoidUntilMs);
    }
    if (flight.awaitedSinceMs < Infinity) return Math.max(flight.overdueAtMs, probedAtMs + probeEveryMs);
    // The gateway may have all that was sent, and be slow to take it. Only an answer will then bring the ack.
    return this.outgoing.bytes > 0 ? flight.reportedAtMs + ackDelayMs : heardAtMs + quietLimitMs;
  }

  /** Moves to datagrams or back, if that is due. */
  choose(atMs: number): void {
    const { flight, outgoing } = this;
    if (this.giveUpByMs <= atMs) {
      this.fallBack(atMs);
      flight.shrink();
      this.mustTell = true;
    } else if (this.onDatagrams) {
      if ((outgoing.segments[0]?.losses ?? 0) < maxLosses && !this.isExhausted) return;
      this.fallBack(atMs);
      this.#avoidUntilMs = atMs + avoidForMs;
    } else if (this.works && atMs >= this.#avoidUntilMs && !this.isExhausted) {
      // Segment 0 is empty, and goes by the socket alone, so that no segment overtakes a plain message.
      if (outgoing.end === 0) outgoing.cut();
      if (outgoing.acknowledged === 0) return;
      this.onDatagrams = true;
      // Probes that were lost on the way here must not count as a wait.
      flight.reportedAtMs = atMs;
      outgoing.rewind();
    }
  }

  gatewayFellBack(atMs: number): void {
    if (this.onDatagrams && atMs - this.flight.reportedAtMs > followAfterMs) this.fallBack(atMs);
  }

  fallBack(atMs: number): void {
    this.onDatagrams = this.works = false;
    this.#fellAtMs = atMs;
    this.flight.forget();
    this.outgoing.rewind();
  }
}
