import type { AnyWorld, Entity, FieldName, Level, Point, TypeName, World } from "../world.js";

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

interface Stepped<I, S, W extends World, T extends TypeName<W>> {
  readonly type: T;
  /** The state before the first step, which `place` moves to the entity. In Go it is the zero value. */
  readonly initial: S;
  /** Advances a state by dt seconds. It must depend on its arguments alone, and change neither. */
  step(state: S, input: I, dt: number): S;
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
  /** A string field with owner_only set, in which the authority keeps the exact state and the last input's number. */
  readonly field: NoInfer<FieldName<W, T>>;
  /** Whether a predicted state is near enough to the authority's to need no correction. */
  equal(predicted: S, actual: S): boolean;
}

/** A model that only the owner runs, a frame at a time. The type's position must have client authority. */
export interface IndependentModel<I, S, W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>>
  extends Stepped<I, S, W, T> {
  readonly independent: true;
}

/** Something that its owner steers: an input I, a state S, and a step. Both I and S travel as JSON. */
export type Model<I, S, W extends World = AnyWorld, T extends TypeName<W> = TypeName<W>> =
  | FixedModel<I, S, W, T>
  | IndependentModel<I, S, W, T>;
