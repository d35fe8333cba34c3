import type { Sighting } from "../command.js";
import type { Point } from "../world.js";

/** A call or an input takes eight sightings, and one is of the shooter. */
const maxTargets = 7;

/** A line of fire. */
export interface Ray {
  readonly from: Point;
  readonly direction: Point;
}

/** Of the entities that are drawn, gives the shooter and those nearest to a line of fire. */
export function sightingsAlong(ray: Ray, shooter: string, drawn: Iterable<Sighting>): Sighting[] {
  const nearest: { sighting: Sighting; miss: number }[] = [];
  for (const sighting of drawn) {
    const miss = sighting.id === shooter ? -1 : missOf(ray, sighting.at);
    const place = nearest.findIndex((other) => miss < other.miss);
    nearest.splice(place < 0 ? nearest.length : place, 0, { sighting, miss });
    nearest.length = Math.min(nearest.length, maxTargets + 1);
  }
  return nearest.map(({ sighting }) => sighting);
}

function missOf({ from, direction: [dx, dy, dz] }: Ray, at: Point): number {
  const [x, y, z] = [at[0] - from[0], at[1] - from[1], at[2] - from[2]];
  const along = x * dx + y * dy + z * dz;
  const share = along > 0 ? along / (dx * dx + dy * dy + dz * dz) : 0;
  return Math.hypot(x - dx * share, y - dy * share, z - dz * share);
}
