import type { Vector } from "./vector.js";

/** A timeline that is off runs up to a twentieth faster or slower, which the eye does not catch. */
export const slew = 1 / 20;
/** How much of a long frame is made up for with steps. */
export const maxCatchUpMs = 250;
/** An error that would take too long to slew away. */
const snapBeyondMs = 500;

export function clamp(x: number, low: number, high: number): number {
  return Math.min(Math.max(x, low), high);
}

/** The stretch of a timeline that the present frame covers, by the gateway's clock. */
class Span {
  lastMs = 0;
  nowMs = 0;

  advance(lengthMs: number, targetMs: number): void {
    this.lastMs = this.nowMs;
    this.nowMs += lengthMs;
    const offMs = targetMs - this.nowMs;
    if (Math.abs(offMs) > snapBeyondMs) this.shift(offMs);
    else this.nowMs += clamp(offMs, -lengthMs * slew, lengthMs * slew);
  }

  shift(byMs: number): void {
    this.lastMs += byMs;
    this.nowMs += byMs;
  }
}

/** Keeps two timelines that neither jump nor run backwards for small errors. */
export class FrameClock {
  rate = 1;
  /** How long the present frame is. */
  lengthMs = 0;
  /** How long the last ping's reply took to come. */
  pingDelayMs = 0;
  /** Follows the gateway's clock, and paces the inputs. */
  readonly server = new Span();
  /** The past in which other entities are shown. */
  readonly view = new Span();

  #localMs = 0;
  #started = false;
  // A state that arrives at local time t was taken at about t + lead, give or take jitter. Measuring
  // that directly makes the view independent of how well the gateway's clock is known.
  #leadMs = 0;
  #jitterMs = 0;
  #measured = false;

  constructor(
    readonly cushionMs: number,
    readonly smoothingMs: number,
  ) {}

  get tickMs(): number {
    return 1000 / this.rate;
  }

  /** The tick that is under way at the gateway. */
  get tick(): number {
    return this.ticksIn(this.server.nowMs);
  }

  /** When a state that arrives now was taken. */
  get arrivingMs(): number {
    return this.#localMs + this.#leadMs;
  }

  ticksIn(ms: number): number {
    return Math.floor((ms * this.rate) / 1000);
  }

  startOf(tick: number): number {
    return (tick * 1000) / this.rate;
  }

  /**
   * Whether an entity with so much lag of its own is drawn as of a time, or later. A time that lies far ahead of the
   * arriving states is by another gateway's clock, and is not waited for.
   */
  reached(lagMs: number, whenMs: number): boolean {
    return this.view.nowMs - lagMs >= whenMs || whenMs > this.arrivingMs + 2 * snapBeyondMs;
  }

  /** Takes a frame's share off a correction, and gives the time that is left in which to spread the rest. */
  fade(correction: Vector, forMs: number): number {
    const leftMs = forMs - this.lengthMs;
    correction.scale(leftMs < 1 ? 0 : leftMs / forMs);
    return leftMs < 1 ? 0 : leftMs;
  }

  /** Starts a frame. Until something moves, the delay of a ping's reply stands in for that of states. */
  advance(localMs: number, serverMs: number): void {
    if (!this.#started) this.#localMs = localMs;
    this.#started = true;
    this.lengthMs = Math.max(0, localMs - this.#localMs);
    this.#localMs += this.lengthMs;
    this.server.advance(this.lengthMs, serverMs);
    if (!this.#measured) this.#leadMs = serverMs - this.#localMs - this.pingDelayMs - this.tickMs;
    this.view.advance(this.lengthMs, this.arrivingMs - 2 * this.#jitterMs - Math.max(this.cushionMs, this.tickMs));
  }

  /** Takes the time of the newest state that arrived during the last frame. */
  measure(takenMs: number): void {
    // After a pause there is no telling when the state arrived.
    if (this.lengthMs > snapBeyondMs) return;
    if (!this.#measured) {
      // Nothing has moved yet, so nobody sees the view jump.
      this.view.shift(takenMs - this.arrivingMs);
      this.#leadMs = takenMs - this.#localMs;
      this.#measured = true;
      return;
    }
    // One stale state must not drag the view far.
    const offMs = Math.max(takenMs - this.arrivingMs, -snapBeyondMs);
    this.#leadMs += offMs / 16;
    this.#jitterMs += (Math.min(Math.abs(offMs), snapBeyondMs) - this.#jitterMs) / 16;
  }
}
