import type { Client } from "../client.js";
import type { Listener } from "../listener.js";
import type { AnyWorld, Entity, World } from "../world.js";
import type { FrameClock } from "./clock.js";
import type { Drawable, Ending, HeldDrawable } from "./drawable.js";
import { Follower, minHorizonMs } from "./follower.js";
import type { Instance } from "./instance.js";

/** Bounds the arrivals, events and removals that wait for the drawn clock. */
const maxWaiting = 1 << 16;
/** A page that draws no frame for this long is taken to be hidden. */
const hiddenAfterMs = 1000;

/**
 * Callbacks that fire when the drawn clock reaches what they tell of, so that a hit shows when the arrow lands. They run
 * within `frame`, in the order of the members, once the frame's positions are worked out. A predicted spawn's `add` runs
 * within `spawn`. While the page draws no frames, they run as the news arrives.
 */
export interface DrawnListener<W extends World = AnyWorld> {
  /** A drawable is first to be drawn. */
  add?(drawable: Drawable<W>): void;
  /** These two are the client's, for entities of any type. The value may be older than the entity's. */
  change?: Listener<W>["change"];
  call?: Listener<W>["call"];
  /** A drawable is no longer to be drawn. */
  remove?(drawable: Drawable<W>, ending: Ending): void;
}

interface Event {
  readonly asOfMs: number;
  readonly entity: Entity | undefined;
  readonly tell: (listener: DrawnListener) => void;
}

/**
 * The replica has an entity from the moment that the news arrives, and the entity is drawn a cushion later. A game that
 * went by the replica would show an arrow waiting at the bow, and take it away in mid-air. The scene holds the news back.
 */
export class Scene {
  readonly shown = new Set<HeldDrawable>();
  listeners: readonly DrawnListener[] = [];

  /** The drawables that would be shown if the client viewed their maps. */
  readonly #elsewhere = new Set<HeldDrawable>();
  readonly #arriving = new Set<HeldDrawable>();
  readonly #events = new Set<Event>();
  readonly #leaving = new Set<HeldDrawable>();
  #framedAtMs = Infinity;

  constructor(
    private readonly client: Client,
    private readonly clock: FrameClock,
    private readonly instances: ReadonlyMap<unknown, Instance>,
    private readonly release: (instance: Instance) => void,
  ) {}

  arrive(drawable: HeldDrawable, asOfMs: number): void {
    drawable.arrivesAtMs = asOfMs;
    this.#arriving.add(drawable);
    this.#keepWithinBounds();
  }

  happen(entity: Entity | undefined, tell: Event["tell"]): void {
    this.#events.add({ asOfMs: this.client.asOf, entity, tell });
    this.#keepWithinBounds();
  }

  depart(drawable: HeldDrawable, destroyed: boolean): void {
    drawable.leavesAtMs = this.client.asOf;
    drawable.ending = destroyed ? "destroyed" : "out_of_view";
    if (destroyed) followerOf(drawable)?.end();
    this.#leaving.add(drawable);
    this.#keepWithinBounds();
  }

  frame(): void {
    this.#framedAtMs = this.client.now();
    this.#advance(false);
  }

  show(drawable: HeldDrawable): void {
    if (this.#isElsewhere(drawable)) {
      this.#elsewhere.add(drawable);
      return;
    }
    this.shown.add(drawable);
    this.#tell((listener) => listener.add?.(drawable as Drawable));
  }

  hide(drawable: HeldDrawable, ending: Ending): void {
    drawable.freeze(this.client.coordinates);
    this.#elsewhere.delete(drawable);
    this.#unlist(drawable, ending);
  }

  #unlist(drawable: HeldDrawable, ending: Ending): void {
    const wasShown = this.shown.delete(drawable);
    if (wasShown) this.#tell((listener) => listener.remove?.(drawable as Drawable, ending));
  }

  #isElsewhere({ entity }: HeldDrawable): boolean {
    return entity !== undefined && this.client.viewedMaps?.includes(entity.map) === false;
  }

  #hasCome(drawable: HeldDrawable): boolean {
    return this.shown.has(drawable) || this.#elsewhere.has(drawable);
  }

  #followMaps(): void {
    for (const drawable of this.#elsewhere) {
      if (this.#isElsewhere(drawable)) continue;
      this.#elsewhere.delete(drawable);
      this.show(drawable);
    }
    if (!this.client.viewedMaps) return;
    for (const drawable of this.shown) {
      if (!this.#isElsewhere(drawable)) continue;
      this.#elsewhere.add(drawable);
      this.#unlist(drawable, "out_of_view");
    }
  }

  #keepWithinBounds(): void {
    const crowded = this.#arriving.size + this.#events.size + this.#leaving.size > maxWaiting;
    if (crowded || this.client.now() - this.#framedAtMs > hiddenAfterMs) this.#advance(true);
  }

  /** Tells what is due, or everything. Each item leaves its queue first, since a listener may throw. */
  #advance(everything: boolean): void {
    this.#followMaps();
    for (const drawable of this.#arriving) {
      if (!everything && !this.#hasArrived(drawable)) continue;
      this.#arriving.delete(drawable);
      if (!everything) drawable.instance?.dropCorrection();
      this.show(drawable);
    }
    for (const event of this.#events) {
      if (!everything && !this.#isDue(event)) continue;
      this.#events.delete(event);
      this.#tell(event.tell);
    }
    for (const drawable of this.#leaving) {
      const follower = followerOf(drawable);
      const landed = drawable.ending === "destroyed" && (everything || this.#reached(drawable, drawable.leavesAtMs));
      if (landed) follower?.land();
      // A bullet goes metres in a frame, so one frame shows it at its very end.
      const lingerMs = landed ? this.clock.lengthMs : 0;
      if (!everything && !(this.#hasCome(drawable) && this.#reached(drawable, drawable.leavesAtMs + lingerMs)))
        continue;
      this.#leaving.delete(drawable);
      try {
        this.hide(drawable, drawable.ending as Ending);
      } finally {
        this.release(drawable.instance as Instance);
      }
    }
  }

  #hasArrived(drawable: HeldDrawable): boolean {
    // An extrapolated entity would stand still until its second state came.
    const waitMs = followerOf(drawable)?.lacksVelocity && !drawable.ending ? minHorizonMs : 0;
    return this.#reached(drawable, drawable.arrivesAtMs + waitMs);
  }

  /** It goes by the clock of other entities even for the player's own, since it is their arrows that hit the player. */
  #isDue({ entity, asOfMs }: Event): boolean {
    const drawable = this.instances.get(entity)?.drawable;
    if (drawable && !this.#hasCome(drawable)) return false;
    if (drawable && (drawable.ending || followerOf(drawable))) return this.#reached(drawable, asOfMs);
    return this.clock.reached(0, asOfMs);
  }

  /** A drawable that is drawn in the present has reached all that has arrived. */
  #reached(drawable: HeldDrawable, whenMs: number): boolean {
    const follower = followerOf(drawable);
    return !follower || this.clock.reached(follower.lagMs, whenMs);
  }

  #tell(tell: Event["tell"]): void {
    for (const listener of this.listeners) tell(listener);
  }
}

function followerOf({ instance }: HeldDrawable): Follower | undefined {
  return instance?.driver instanceof Follower ? instance.driver : undefined;
}
