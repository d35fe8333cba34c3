import { setImmediate as turn } from "node:timers/promises";

interface Timer {
  dueMs: number;
  readonly everyMs: number | undefined;
  readonly run: () => void;
}

/** Replaces this process's clocks and timers with ones that move only in `advance`. */
export class ManualClock {
  #nowMs = 0;
  readonly #timers = new Set<Timer>();

  constructor(startMs: number) {
    const add = (repeats: boolean) => (run: () => void, afterMs: number) => {
      const timer = { dueMs: this.#nowMs + afterMs, everyMs: repeats ? afterMs : undefined, run };
      this.#timers.add(timer);
      return timer;
    };
    const clear = (timer: Timer) => this.#timers.delete(timer);
    Object.assign(globalThis, {
      setTimeout: add(false),
      setInterval: add(true),
      clearTimeout: clear,
      clearInterval: clear,
    });
    performance.now = () => this.#nowMs;
    Date.now = () => startMs + this.#nowMs;
  }

  reset(): void {
    this.#nowMs = 0;
    this.#timers.clear();
  }

  /** Jumps ahead, and runs once each timer that has come due. */
  async advance(ms: number): Promise<void> {
    this.#nowMs += ms;
    for (const timer of [...this.#timers].sort((a, b) => a.dueMs - b.dueMs)) {
      if (timer.dueMs > this.#nowMs || !this.#timers.has(timer)) continue;
      if (timer.everyMs === undefined) this.#timers.delete(timer);
      else timer.dueMs = this.#nowMs + timer.everyMs;
      timer.run();
      await turn();
    }
  }
}
