import type { Entity } from "../world.js";
import type { FrameClock } from "./clock.js";
import type { HeldDrawable } from "./drawable.js";
import type { Model } from "./model.js";
import { Vector } from "./vector.js";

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

/** An entity as it is drawn: where its driver puts it, plus what is left of its corrections. */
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
    readonly entity: Entity,
    readonly kind: Kind,
    readonly clock: FrameClock,
  ) {}

  /** What any viewer can tell of the entity's state. */
  observe(): unknown {
    const { model } = this.kind;
    const state = model?.place(model.initial, this.entity.at);
    return model?.observe ? model.observe(state, this.entity) : state;
  }

  shownState(): unknown {
    if (!this.driver || this.state === undefined) return this.observe();
    return this.shown.near(this.raw, 0) ? this.state : this.kind.model?.place(this.state, this.shown.point);
  }

  /**
   * Keeps a correction from showing as a jump. It takes where the last frame would have put the instance, had it known
   * what this frame does, and adds the difference to the offset that `finalise` fades out. It changes its argument.
   */
  absorb(hindsight: Vector): void {
    hindsight.add(this.#offset);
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
