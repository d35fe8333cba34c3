import type { Client } from "../client.js";
import type { Listener } from "../listener.js";
import type { AnyWorld, Entity, World } from "../world.js";
import type { FrameClock } from "./clock.js";
import type { Ending, Figure, HeldFigure } from "./figure.js";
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
  /** A figure is first to be drawn. */
  add?(figure: Figure<W>): void;
  /** These two are the client's, for entities of any type. The value may be older than the entity's. */
  change?: Listener<W>["change"];
  call?: Listener<W>["call"];
  /** A figure is no longer to be drawn. */
  remove?(figure: Figure<W>, ending: Ending): void;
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
  readonly shown = new Set<HeldFigure>();
  listeners: readonly DrawnListener[] = [];

  private readonly arriving = new Set<HeldFigure>();
  private readonly events = new Set<Event>();
  private readonly leaving = new Set<HeldFigure>();
  private framedAtMs = Infinity;

  constructor(
    private readonly client: Client,
    private readonly clock: FrameClock,
    private readonly instances: ReadonlyMap<unknown, Instance>,
    private readonly release: (instance: Instance) => void,
  ) {}

  arrive(figure: HeldFigure, asOfMs: number): void {
    figure.arrivesAtMs = asOfMs;
    this.arriving.add(figure);
    this.keepWithinBounds();
  }

  happen(entity: Entity | undefined, tell: Event["tell"]): void {
    this.events.add({ asOfMs: this.client.asOf, entity, tell });
    this.keepWithinBounds();
  }

  depart(figure: HeldFigure, destroyed: boolean): void {
    figure.leavesAtMs = this.client.asOf;
    figure.ending = destroyed ? "destroyed" : "out_of_view";
    if (destroyed) followerOf(figure)?.end();
    this.leaving.add(figure);
    this.keepWithinBounds();
  }

  frame(): void {
    this.framedAtMs = this.client.now();
    this.advance(false);
  }

  show(figure: HeldFigure): void {
    this.shown.add(figure);
    this.tell((listener) => listener.add?.(figure as Figure));
  }

  hide(figure: HeldFigure, ending: Ending): void {
    figure.freeze();
    this.shown.delete(figure);
    this.tell((listener) => listener.remove?.(figure as Figure, ending));
  }

  private keepWithinBounds(): void {
    const crowded = this.arriving.size + this.events.size + this.leaving.size > maxWaiting;
    if (crowded || this.client.now() - this.framedAtMs > hiddenAfterMs) this.advance(true);
  }

  /** Tells what is due, or everything. Each item leaves its queue first, since a listener may throw. */
  private advance(everything: boolean): void {
    for (const figure of this.arriving) {
      if (!everything && !this.hasArrived(figure)) continue;
      this.arriving.delete(figure);
      if (!everything) figure.instance?.dropCorrection();
      this.show(figure);
    }
    for (const event of this.events) {
      if (!everything && !this.isDue(event)) continue;
      this.events.delete(event);
      this.tell(event.tell);
    }
    for (const figure of this.leaving) {
      const follower = followerOf(figure);
      const landed = figure.ending === "destroyed" && (everything || this.reached(figure, figure.leavesAtMs));
      if (landed) follower?.land();
      // A bullet goes metres in a frame, so one frame shows it at its very end.
      const lingerMs = landed ? this.clock.lengthMs : 0;
      if (!everything && !(this.shown.has(figure) && this.reached(figure, figure.leavesAtMs + lingerMs))) continue;
      this.leaving.delete(figure);
      try {
        this.hide(figure, figure.ending as Ending);
      } finally {
        this.release(figure.instance as Instance);
      }
    }
  }

  private hasArrived(figure: HeldFigure): boolean {
    // An extrapolated entity would stand still until its second state came.
    const waitMs = followerOf(figure)?.lacksVelocity && !figure.ending ? minHorizonMs : 0;
    return this.reached(figure, figure.arrivesAtMs + waitMs);
  }

  /** It goes by the clock of other entities even for the player's own, since it is their arrows that hit the player. */
  private isDue({ entity, asOfMs }: Event): boolean {
    const figure = this.instances.get(entity)?.figure;
    if (figure && !this.shown.has(figure)) return false;
    if (figure && (figure.ending || followerOf(figure))) return this.reached(figure, asOfMs);
    return this.clock.reached(0, asOfMs);
  }

  /** A figure that is drawn in the present has reached all that has arrived. */
  private reached(figure: HeldFigure, whenMs: number): boolean {
    const follower = followerOf(figure);
    return !follower || this.clock.reached(follower.lagMs, whenMs);
  }

  private tell(tell: Event["tell"]): void {
    for (const listener of this.listeners) tell(listener);
  }
}

function followerOf({ instance }: HeldFigure): Follower | undefined {
  return instance?.driver instanceof Follower ? instance.driver : undefined;
}
