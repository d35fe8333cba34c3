import type { Point } from "../world.js";
import type { Scale } from "./steps.js";

export type Axis = 0 | 1 | 2;

export const zero: Point = Object.freeze([0, 0, 0] as const);

export function pointOf(coordinate: (axis: Axis) => number): Point {
  return [coordinate(0), coordinate(1), coordinate(2)];
}

/**
 * How a map's ends are joined. On an axis that loops, one place has many coordinates, a period apart, and each is an image
 * of the place. The arithmetic is that of "What a game is shown" in docs/protocol-client.md, which every SDK must do to the same bit.
 */
export class Loop {
  /** The images that a game is shown are those nearest to this. Until the map has had a view, they are the wrapped ones. */
  centre: Point;

  /** The periods are in metres, and 0 for an axis that does not loop. */
  constructor(readonly periods: Point) {
    this.centre = pointOf((axis) => periods[axis] / 2);
  }

  /** The image from 0 up to the period. */
  wrap(axis: Axis, metres: number): number {
    const period = this.periods[axis];
    return period > 0 && (metres < 0 || metres >= period) ? ((metres % period) + period) % period : metres;
  }

  nearest(axis: Axis, metres: number, to: number): number {
    const period = this.periods[axis];
    return period > 0 ? metres - period * Math.floor((metres - to) / period + 0.5) : metres;
  }

  /** The periods in the steps of a type's position. */
  steps(scale: Scale): Point {
    return this === flat
      ? zero
      : pointOf((axis) => this.periods[axis] && Math.max(1, scale.toSteps(this.periods[axis])));
  }

  /** Whether two points are further apart than a share of the period, on some axis that loops. */
  separates(a: Point, b: Point, share: number): boolean {
    return this.periods.some(
      (period, axis) => period > 0 && Math.abs(a[axis as Axis] - b[axis as Axis]) > period * share,
    );
  }
}

export const flat: Loop = new Loop(zero);

/** The name of the map of which something may be an instance. */
export function patternOf(map: string): string {
  const slash = map.indexOf("/");
  return slash < 0 ? map : map.slice(0, slash);
}

/** Finds the loop of a map or an instance, among those that are held by the names of maps. */
export function loopOf(loops: ReadonlyMap<string, Loop>, map: string): Loop {
  return loops.get(patternOf(map)) ?? flat;
}
