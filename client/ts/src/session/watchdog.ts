const checkEveryMs = 250;

/** Calls back when a deadline has passed, and goes on doing so until it is stopped. */
export class Watchdog {
  private deadlineMs = 0;
  private overdue = false;
  private readonly timer: ReturnType<typeof setInterval>;

  constructor(limitMs: number, expired: () => void) {
    this.allow(limitMs);
    this.timer = setInterval(() => {
      // It takes two checks. A page that wakes from a freeze may run a timer before it reads the messages that waited.
      if (this.overdue) expired();
      else this.overdue = performance.now() >= this.deadlineMs;
    }, checkEveryMs);
  }

  /** Sets the deadline anew, from now. */
  allow(limitMs: number): void {
    this.deadlineMs = performance.now() + limitMs;
    this.overdue = false;
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
