import { type Json, same } from "../values/json.js";
import { clamp, slew } from "./clock.js";
import type { Path } from "./drawable.js";
import type { Driver, Instance, Update } from "./instance.js";
import { type Position, Vector, vectorOf } from "./vector.js";

const maxSamples = 64;
/** A longer gap between two states is a rest, and says nothing of how often they come. */
const maxIntervalMs = 1000;
/** The gap between background states in a world that does not set their rate. */
export const minHorizonMs = 500;
const maxHorizonMs = 2000;
/** Times that differ by less are the same tick. */
const roundingMs = 0.01;

/** A predicted spawn flies a quarter slower, until it is as far in the past as all else. */
const catchUp = 1 / 4;

/** An entity at one instant. */
class Sample extends Vector {
  takenMs = 0;
  state: unknown = undefined;
}

const hindsight = new Vector();
const incoming = new Vector();

/** Shows an entity that is not predicted, from the states that have arrived. */
export class Follower implements Driver {
  extrapolates = false;

  /** Oldest first. The first `count` are in use, which is at least one, and the rest wait to be reused. */
  readonly #samples: Sample[] = [];
  #count = 0;
  /** How often states come, and the time between the last two. */
  #intervalMs = 0;
  #gapMs = 0;
  /** Puts an entity whose states are further apart than the cushion that much further in the past. */
  lagMs = 0;
  /** Where a predicted spawn would be at a time. It is set while the entity is drawn ahead of others, with a lag below 0. */
  #course: ((whenMs: number) => Position) | undefined = undefined;
  /** The moment that the last frame showed on that course. It stays put if the view jumps. */
  #drawnAsOfMs = 0;
  /** The entity was destroyed at its newest sample. */
  #ended = false;
  /** An update may have changed where the last frame should have shown the entity. */
  #revised = true;

  constructor(private readonly instance: Instance) {
    this.#restart();
  }

  /** Whether the entity is to be extrapolated, and only one of its states has come. */
  get lacksVelocity(): boolean {
    return this.extrapolates && this.#count === 1;
  }

  /**
   * When its entity arrives, a predicted spawn is a round trip and a cushion ahead of it. To go back there would be a jump,
   * and to stay ahead would have a bullet fly through targets that are drawn in the past. So the follower starts with a
   * lag below zero, which shrinks to nothing. Where it has no states it follows the predicted path.
   */
  setCourse(path: Path, ageMs: number): void {
    const { instance } = this;
    const first = this.#sample(0);
    let bornAtMs = first.takenMs;
    let nearest = Infinity;
    // The entity may have flown for some ticks before its first state was taken.
    for (let flownMs = 0; flownMs <= minHorizonMs; flownMs += instance.clock.tickMs) {
      const distance = Math.hypot(
        ...vectorOf(path(flownMs / 1000))
          .beside(first, instance.entity.loop)
          .subtract(first).point,
      );
      if (distance >= nearest) continue;
      nearest = distance;
      bornAtMs = first.takenMs - flownMs;
    }
    this.#course = (whenMs) => vectorOf(path(Math.max(0, whenMs - bornAtMs) / 1000));
    this.#drawnAsOfMs = bornAtMs + ageMs;
    this.lagMs = instance.clock.view.nowMs - this.#drawnAsOfMs;
    instance.shown.setPoint(path(ageMs / 1000));
    instance.jumped = false;
  }

  end(): void {
    this.#ended = this.#revised = true;
  }

  /** Puts the entity exactly where it was destroyed. */
  land(): void {
    const { instance } = this;
    instance.state = this.#locate(Infinity, instance.raw);
    instance.jumped = true;
    instance.finalise();
  }

  note(update: Update): void {
    const { instance } = this;
    if (update === "teleported") this.#restart();
    else if (update === "moved") this.#add(instance.entity.time, instance.observe(this.#incoming()));
    else if (update === "changed" && instance.kind.model?.observe) this.#amend(instance.observe(this.#incoming()));
    else if (update === "changed") return;
    this.#revised = true;
  }

  run(): void {
    const { instance } = this;
    const { view, lengthMs, cushionMs } = instance.clock;
    if (this.#course) this.#checkCourse();
    if (this.extrapolates && !this.#course) this.lagMs = 0;
    if (this.#revised) {
      this.#revised = false;
      this.#locate(view.lastMs - this.lagMs, hindsight);
      instance.absorb(hindsight);
    }
    if (this.#course) {
      this.lagMs = Math.min(0, this.lagMs + lengthMs * catchUp);
      this.#drawnAsOfMs = view.nowMs - this.lagMs;
    } else if (!this.extrapolates) {
      // Too little lag stutters, so it grows faster than it shrinks.
      this.lagMs += clamp(Math.max(0, this.#intervalMs - cushionMs) - this.lagMs, -lengthMs * slew, lengthMs / 4);
    }
    instance.state = this.#locate(view.nowMs - this.lagMs, instance.raw);
  }

  /** Leaves the course once the entity is no longer ahead, or has stopped. */
  #checkCourse(): void {
    const { view, tickMs } = this.instance.clock;
    const patienceMs = this.extrapolates ? minHorizonMs : 2 * tickMs;
    const stopped = !this.#ended && view.nowMs > this.#sample(this.#count - 1).takenMs + patienceMs;
    this.lagMs = view.lastMs - this.#drawnAsOfMs;
    if (this.lagMs < -roundingMs && !stopped) return;
    this.#course = undefined;
    this.lagMs = 0;
    this.#revised = true;
  }

  #sample(index: number): Sample {
    return this.#samples[index] as Sample;
  }

  /** The image of the entity's position that carries on from the newest sample. The result is reused. */
  #incoming(): Position {
    const { inMap, loop } = this.instance.entity;
    return incoming.copy(inMap).beside(this.#sample(this.#count - 1), loop);
  }

  #append(takenMs: number, at: Position, state: unknown): void {
    if (this.#count === this.#samples.length) this.#samples.push(new Sample());
    const sample = this.#sample(this.#count++);
    sample.copy(at);
    sample.takenMs = takenMs;
    sample.state = state;
  }

  #restart(): void {
    this.#count = 0;
    this.#course = undefined;
    this.lagMs = 0;
    this.#intervalMs = this.#gapMs = 0;
    this.#append(this.instance.entity.time, this.instance.entity.inMap, this.instance.observe());
  }

  #add(takenMs: number, state: unknown): void {
    const { clock } = this.instance;
    const at = this.#incoming();
    const last = this.#sample(this.#count - 1);
    const gapMs = takenMs - last.takenMs;
    if (gapMs < roundingMs) {
      last.copy(at);
      last.state = state;
      return;
    }
    // One long gap is a pause, and two in a row are a slow rate.
    this.#intervalMs = Math.min(gapMs, this.#gapMs);
    if (this.#intervalMs === 0 || this.#intervalMs > maxIntervalMs) this.#intervalMs = clock.tickMs;
    this.#gapMs = gapMs;

    const shownMs = clock.view.lastMs - this.lagMs;
    while (this.#count > 1 && (this.#sample(1).takenMs <= shownMs || this.#count >= maxSamples - 1)) this.#dropOldest();
    const mayHaveRested = !this.extrapolates && !this.#course && last.takenMs < shownMs;
    if (mayHaveRested && gapMs > this.#intervalMs + clock.tickMs + roundingMs) {
      // It stood still until just now, and must not be shown creeping since it stopped.
      this.#append(takenMs - this.#intervalMs, last, last.state);
    }
    this.#append(takenMs, at, state);
  }

  #dropOldest(): void {
    const oldest = this.#sample(0);
    for (let i = 1; i < this.#count; i++) this.#samples[i - 1] = this.#sample(i);
    this.#samples[--this.#count] = oldest;
  }

  /** Takes a change of fields, which comes with no time of its own. */
  #amend(state: unknown): void {
    const { clock } = this.instance;
    const last = this.#sample(this.#count - 1);
    if (same(state as Json, last.state as Json)) return;
    this.#add(Math.max(last.takenMs, clock.startOf(clock.ticksIn(clock.arrivingMs))), state);
  }

  /** Works out the position at an instant, and returns the state if there is a model. */
  #locate(whenMs: number, at: Vector): unknown {
    const { model } = this.instance.kind;
    let next = 0;
    while (next < this.#count && this.#sample(next).takenMs <= whenMs) next++;
    const a = this.#sample(Math.max(0, next - 1));
    if (next === 0 || next === this.#count) {
      at.copy(a);
      if (next > 0 && this.#ended) return a.state;
      if (this.#course) {
        at.add(this.#course(whenMs)).subtract(this.#course(a.takenMs));
        return model?.place(a.state, at.point);
      }
      if (next < 2 || !this.extrapolates) return a.state;
      const overshoot = this.#aheadMs(whenMs - a.takenMs) / this.#gapMs;
      const earlier = this.#sample(next - 2);
      at.subtract(earlier).scale(overshoot).add(a);
      return model?.place(a.state, at.point);
    }
    const b = this.#sample(next);
    const share = (whenMs - a.takenMs) / (b.takenMs - a.takenMs);
    if (!model) {
      at.copy(b).subtract(a).scale(share).add(a);
      return undefined;
    }
    const state = model.blend(a.state, b.state, share);
    at.setPoint(model.position(state));
    return state;
  }

  /** An entity that stops says nothing, so once the next state is overdue the guess is taken back. */
  #aheadMs(sinceMs: number): number {
    return Math.max(0, Math.min(sinceMs, 2 * clamp(this.#gapMs, minHorizonMs, maxHorizonMs) - sinceMs));
  }
}
