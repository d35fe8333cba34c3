/** How fast two clocks may drift apart, and so how fast an old reading loses its worth. */
const drift = 1e-3;

/** Estimates the gateway's clock from the reading that had the shortest round trip. */
export class GatewayClock {
  private offsetMs = Date.now() - performance.now();
  private doubtMs = Infinity;
  private readAtMs = 0;

  now(): number {
    return performance.now() + this.offsetMs;
  }

  /** Each gateway has its own clock. */
  meet(gatewayMs: number): void {
    this.offsetMs = gatewayMs - performance.now();
    this.doubtMs = Infinity;
  }

  /** Takes the answer to a question that was sent at a time of `performance.now`. */
  read(gatewayMs: number, askedAtMs: number): void {
    const nowMs = performance.now();
    const doubtMs = (nowMs - askedAtMs) / 2;
    const offsetMs = gatewayMs + doubtMs - nowMs;
    const bestDoubtMs = this.doubtMs + (nowMs - this.readAtMs) * drift;
    // Readings that contradict each other mean that a clock was set, or that this machine slept.
    if (doubtMs > bestDoubtMs && Math.abs(offsetMs - this.offsetMs) <= doubtMs + bestDoubtMs) return;
    this.offsetMs = offsetMs;
    this.doubtMs = doubtMs;
    this.readAtMs = nowMs;
  }
}
