import type { HeldEntity } from "../replica/entity.js";
import { flat, pointOf } from "../values/loop.js";
import type { Entity, Point } from "../world.js";
import type { FrameClock } from "./clock.js";
import type { HeldDrawable } from "./drawable.js";
import type { Model } from "./model.js";
import { type Position, Vector, vectorOf } from "./vector.js";

/** A distance, in metres, that is only rounding. */
const negligible = 1e-6;

/** The entities of one type. Without a model, their state is just their position. */
export interface Kind {
  readonly model?: Model<unknown, unknown>;
  readonly input?: (entity: Entity) => unknown;
  readonly instances: Map<Entity, Instance>;
  corrections: number;
}

export type Update = "reassigned" | "moved" | "teleported" | "changed";

/** Works out an instance's state and its raw position in each frame. */
export interface Driver {
  note(update: Update): void;
  run(): void;
}

/**
 * An entity as it is drawn: where its driver puts it, plus what is left of its corrections. All of that is in the map's
 * coordinates, as on the authority, so nothing changes when the origin moves. On a looping map it may be any image of the
 * place, and two positions are brought to the same side of the seam before they are blended or subtracted.
 */
export class Instance {
  /** With none, the entity is drawn as the replica has it. */
  driver: Driver | undefined = undefined;
  state: unknown = undefined;
  drawable: HeldDrawable | undefined = undefined;
  /** The change since the last frame must not be smoothed. */
  jumped = true;
  readonly raw = new Vector();
  readonly shown = new Vector();
  readonly #offset = new Vector();
  #offsetForMs = 0;

  constructor(
    readonly entity: HeldEntity,
    readonly kind: Kind,
    readonly clock: FrameClock,
  ) {}

  /** What any viewer can tell of the entity's state. */
  observe(at?: Position): unknown {
    const { model } = this.kind;
    const state = model?.place(model.initial, at ? [at.x, at.y, at.z] : this.entity.mapAt);
    return model?.observe ? model.observe(state, this.entity) : state;
  }

  /** The state to draw, at the position that the manager gives for the entity. */
  shownState({ x, y, z }: Position): unknown {
    return this.#moveTo(this.driver && this.state !== undefined ? this.state : this.observe(), [x, y, z]);
  }

  /** A state that a step has given, wrapped as the authority wraps it. */
  wrapped(state: unknown): unknown {
    const { loop } = this.entity;
    if (loop === flat) return state;
    const at = this.#positionOf(state).point;
    return this.#moveTo(
      state,
      pointOf((axis) => loop.wrap(axis, at[axis])),
    );
  }

  /** The image of a state that is nearest to another state. */
  beside(state: unknown, other: unknown): unknown {
    const { loop } = this.entity;
    return loop === flat
      ? state
      : this.#moveTo(state, this.#positionOf(state).beside(this.#positionOf(other), loop).point);
  }

  #positionOf(state: unknown): Vector {
    return vectorOf(this.kind.model?.position(state) ?? this.entity.mapAt);
  }

  #moveTo(state: unknown, at: Point): unknown {
    return this.#positionOf(state).near(vectorOf(at), 0) ? state : this.kind.model?.place(state, at);
  }

  /**
   * Keeps a correction from showing as a jump. It takes where the last frame would have put the instance, had it known
   * what this frame does, and adds the difference to the offset that `finalise` fades out. It changes its argument.
   */
  absorb(hindsight: Vector): void {
    hindsight.add(this.#offset).beside(this.shown, this.entity.loop);
    if (hindsight.near(this.shown, negligible)) return;
    this.#offset.add(this.shown).subtract(hindsight);
    this.#offsetForMs = this.clock.smoothingMs;
  }

  /** Puts the entity exactly where its driver has it. */
  dropCorrection(): void {
    if (this.#offsetForMs > 0) this.shown.subtract(this.#offset);
    this.#offset.set(0, 0, 0);
    this.#offsetForMs = 0;
  }

  finalise(): void {
    this.shown.copy(this.raw);
    if (this.#offsetForMs > 0) {
      this.#offsetForMs = this.clock.fade(this.#offset, this.jumped ? 0 : this.#offsetForMs);
      this.shown.add(this.#offset);
    }
    this.jumped = false;
  }
}
