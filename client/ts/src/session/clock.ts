/** How fast two clocks may drift apart, and so how fast an old reading loses its worth. */
const drift = 1e-3;

/** Estimates the gateway's clock from the reading that had the shortest round trip. */
export class GatewayClock {
  private offsetMs = Date.now() - performance.now();
  private errorMs = Infinity;
  private readAtMs = 0;

  now(): number {
    return performance.now() + this.offsetMs;
  }

  /** Each gateway has its own clock. */
  restart(gatewayMs: number): void {
    this.offsetMs = gatewayMs - performance.now();
    this.errorMs = Infinity;
  }

  /** Takes the answer to a question that was sent at a time of `performance.now`. */
  read(gatewayMs: number, askedAtMs: number): void {
    const nowMs = performance.now();
    const errorMs = (nowMs - askedAtMs) / 2;
    const offsetMs = gatewayMs + errorMs - nowMs;
    const bestErrorMs = this.errorMs + (nowMs - this.readAtMs) * drift;
    // Readings that contradict each other mean that a clock was set, or that this machine slept.
    if (errorMs > bestErrorMs && Math.abs(offsetMs - this.offsetMs) <= errorMs + bestErrorMs) return;
    this.offsetMs = offsetMs;
    this.errorMs = errorMs;
    this.readAtMs = nowMs;
  }
}
