import { ackDelayMs, type Report, segmentWindow, showsMissing } from "./packet.js";

/** The congestion window is in bytes, and is reckoned in datagrams of this size. */
const stepBytes = 1200;
const minWindow = 2 * stepBytes;
const maxWindow = segmentWindow * stepBytes;
/** How far the round trip may rise above its least before that counts as congestion. */
const maxQueueingMs = 150;
/** How long after a loss each segment is sent twice. */
const lossMemoryMs = 10_000;
/** A stall gives round trips of many seconds, and the next wait must still be well short of what counts as silence. */
const maxPatienceMs = 1000;
/** Bounds the record of datagrams, against a gateway that reports none. */
const maxUnreported = 4 * segmentWindow;

interface SentDatagram {
  readonly atMs: number;
  readonly size: number;
  /** Its own bytes, and those that were unreported before it. */
  readonly inFlight: number;
  /** The gateway owes a report for it. */
  readonly awaited: boolean;
}

/**
 * Follows the client's datagrams until they are reported, and from that measures the path and controls congestion.
 * The window grows as TCP's does, and shrinks by three tenths at most once a round trip, on loss or on rising delay.
 */
export class Flight {
  /** The number of the last datagram sent. */
  last = 0;
  /** The size of the datagrams that no report has passed. */
  bytes = 0;
  window = 10 * stepBytes;
  reportedAtMs = 0;
  lossyUntilMs = 0;
  roundTripMs = 0;

  readonly #unreported: SentDatagram[] = [];
  #variationMs = 0;
  #leastRoundTripMs = 0;
  #slowStart = true;
  /** The last datagram that was sent before the window last shrank. */
  #shrunkAfter = 0;

  /** Since when the client has waited for a report and had none, or Infinity if none is owed. */
  get awaitedSinceMs(): number {
    return Math.max(this.#unreported.find(({ awaited }) => awaited)?.atMs ?? Infinity, this.reportedAtMs);
  }

  /** When a report is late, if nothing has been lost. */
  get overdueAtMs(): number {
    const patienceMs = this.roundTripMs + Math.max(4 * this.#variationMs, 10) + ackDelayMs;
    return this.awaitedSinceMs + Math.min(patienceMs, maxPatienceMs);
  }

  sent(atMs: number, size: number, awaited: boolean): void {
    if (this.#unreported.length === maxUnreported) this.forget(maxUnreported / 2);
    this.last++;
    this.bytes += size;
    this.#unreported.push({ atMs, size, inFlight: this.bytes, awaited });
  }

  /** Stops following the oldest datagrams, and returns them. */
  forget(count = maxUnreported): SentDatagram[] {
    const forgotten = this.#unreported.splice(0, count);
    for (const { size } of forgotten) this.bytes -= size;
    return forgotten;
  }

  /** Returns whether the report shows a datagram that was still followed. */
  takeReport(atMs: number, report: Report): boolean {
    let number = this.last - this.#unreported.length;
    const reported = this.forget(report.newest - number);
    const newest = reported.at(-1);
    if (!newest) return false;
    this.#measure(Math.max(atMs - newest.atMs - report.delayMs, 1));
    const queueing = this.roundTripMs > this.#leastRoundTripMs + maxQueueingMs;
    for (const datagram of reported) {
      const lost = showsMissing(report, ++number);
      if (lost) this.lossyUntilMs = atMs + lossMemoryMs;
      if (number <= this.#shrunkAfter) continue;
      if (!lost && !queueing) this.#grow(datagram);
      // A flow that is below the least window has nothing to give up, and its losses say little of the path.
      else if (datagram.inFlight > minWindow) this.shrink();
    }
    // The client is not the cause of this delay. The route has changed, or another flow fills the queue.
    if (queueing && this.window === minWindow) this.#leastRoundTripMs = this.roundTripMs;
    this.reportedAtMs = atMs;
    return true;
  }

  shrink(): void {
    this.window = Math.max(Math.floor((this.window * 7) / 10), minWindow);
    this.#slowStart = false;
    this.#shrunkAfter = this.last;
  }

  /** Smooths the round trip as RFC 6298 does. */
  #measure(sampleMs: number): void {
    if (this.#leastRoundTripMs === 0) {
      this.roundTripMs = this.#leastRoundTripMs = sampleMs;
      this.#variationMs = sampleMs / 2;
      return;
    }
    this.#variationMs += (Math.abs(this.roundTripMs - sampleMs) - this.#variationMs) / 4;
    this.roundTripMs += (sampleMs - this.roundTripMs) / 8;
    this.#leastRoundTripMs = Math.min(this.#leastRoundTripMs, sampleMs);
  }

  #grow({ size, inFlight }: SentDatagram): void {
    // A window that is not used proves nothing.
    if (inFlight <= this.window / 2) return;
    const growth = this.#slowStart ? size : Math.floor((stepBytes * size) / this.window);
    this.window = Math.min(this.window + growth, maxWindow);
  }
}
