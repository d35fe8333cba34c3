import type { AnyWorld, Entity, FieldName, Level, Point, TypeName, World } from "../world.js";
import type { Ray } from "./aim.js";
import type { PredictedSpawn } from "./spawns.js";

/**
 * A way of showing an entity.
 * - `latest` shows the newest state, and costs nothing in a frame.
 * - `interpolated` shows the recent past, between two states that have arrived.
 * - `extrapolated` also carries on in a straight line when the next state is not there yet.
 * - `predicted` runs ahead of the authority on local input. For another's entity it means `interpolated`.
 */
export type Mode = "latest" | "interpolated" | "extrapolated" | "predicted";

/** Predicts what is owned, extrapolates the background, and interpolates the rest. */
export function defaultMode(owned: boolean, level: Level): Mode {
  if (owned) return "predicted";
  return level === "background" ? "extrapolated" : "interpolated";
}

/** What a step may read of its entity, alike on the authority and on the client. */
export type Surroundings<W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>> = Pick<
  Entity<W, T>,
  "map" | "fields"
>;

interface Stepped<I, S, W extends World, T extends TypeName<W>> {
  readonly type: T;
  /** What `place` moves to an entity whose state this client is not told. */
  readonly initial: S;
  /**
   * Advances a state by dt seconds. It must depend on its arguments alone, and change none. The state is in the map's
   * coordinates, wherever the origin is. If a step crosses a seam, `place` wraps the result.
   */
  step(state: S, input: I, dt: number, entity: Surroundings<W, T>): S;
  position(state: S): Point;
  /** Gives the state moved to a position, with the rest of it kept. */
  place(state: S, at: Point): S;
  /** Gives the state that is a share t, from 0 to 1, of the way from a to b. What cannot be blended comes from b. */
  blend(a: S, b: S, t: number): S;
  /** Fills in a state from the fields of an entity that is not predicted, of which only the position is known otherwise. */
  observe?(state: S, entity: Entity<W, T>): S;
  /** Replaces `defaultMode`. It is asked again when ownership or the level changes. */
  mode?(owned: boolean, level: Level): Mode;
}

/** A model that the authority runs too, a tick at a time. The type's position must have server authority. */
export interface FixedModel<I, S, W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>>
  extends Stepped<I, S, W, T> {
  readonly independent?: false;
  /** The field that has the input option. The authority keeps the state there. */
  readonly field: NoInfer<FieldName<W, T>>;
  /** Whether a predicted state is near enough to the authority's to need no correction. */
  equal(predicted: S, actual: S): boolean;
  /** Gives the input of a player who does nothing, in place of one that is all zeros. It must agree with Go's Idle. */
  idle?(state: S): I;
  /** Gives the line of fire of an input that shoots. The input then carries what `Manager.aim` gives a call. */
  aim?(state: S, input: I): Ray | undefined;
  /**
   * Gives what the authority's OnInput hooks will spawn for an input. The owner shows that at once, as with
   * `Manager.spawn`. It is asked once for each input that is sent, with the state that is drawn.
   */
  spawns?(state: S, input: I): readonly PredictedSpawn<W>[];
}

/** A model that only the owner runs, a frame at a time. The type's position must have client authority. */
export interface IndependentModel<I, S, W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>>
  extends Stepped<I, S, W, T> {
  readonly independent: true;
}

/** The model of a type, with the input and the state that the world's .proto gives it. */
export type ModelOf<W extends World, T extends TypeName<W>> = W[T] extends { model: { input: infer I; state: infer S } }
  ? FixedModel<I, S, W, T>
  : never;

/** Something that its owner steers: an input I, a state S, and a step. */
export type Model<I, S, W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>> =
  | FixedModel<I, S, W, T>
  | IndependentModel<I, S, W, T>;
