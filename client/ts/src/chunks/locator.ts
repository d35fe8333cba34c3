import type { Coordinates } from "../replica/coordinates.js";
import { pointOf } from "../values/loop.js";
import { wrap } from "../values/steps.js";
import type { Handle, Point } from "../world.js";

/** A cube with a side of one metre. Block 0 starts at 0, and block -1 ends there. */
export interface Block {
  readonly x: number;
  readonly y: number;
  readonly z: number;
}

/**
 * A cube of a map whose side is the map's chunk_size, counted like blocks. Both count from the map's origin, not the client's.
 * On an axis that loops they are given from 0 up to the period, and any image of a chunk is accepted.
 */
export interface Chunk extends Block {
  readonly map: string;
}

export interface Locator {
  readonly chunk: Chunk;
  readonly block: Block;
}

interface Maps {
  chunkSize(map: string): number;
  readonly coordinates: Coordinates;
}

/**
 * Says where a point in the client's coordinates is. Until the client has connected, and on a map that its world lacks, the
 * chunk is at 0.
 */
export function locate(client: Maps, map: string, at: Point): Locator {
  return locateInMap(client, map, client.coordinates.toMap(map, at));
}

export function locateInMap(client: Maps, map: string, at: Point): Locator {
  const block = { x: cell(at[0], 1), y: cell(at[1], 1), z: cell(at[2], 1) };
  return { chunk: chunkOf(map, at[0], at[1], at[2], client.chunkSize(map)), block };
}

export function cell(metres: number, side: number): number {
  // Adding zero turns -0 into 0.
  return side > 0 ? Math.floor(metres / side) + 0 : 0;
}

export function chunkOf(map: string, x: number, y: number, z: number, side: number): Chunk {
  return { map, x: cell(x, side), y: cell(y, side), z: cell(z, side) };
}

/** How many chunks a map has on each axis, or 0 for an axis that does not loop. */
export function periodsOf(client: Maps, map: string): Point {
  const metres = client.coordinates.loop(map);
  return pointOf((axis) => metres[axis] && Math.round(metres[axis] / client.chunkSize(map)));
}

export function wrapChunk({ map, x, y, z }: Chunk, periods: Point): Chunk {
  return { map, x: wrap(x, periods[0]), y: wrap(y, periods[1]), z: wrap(z, periods[2]) };
}

export function keyOf({ map, x, y, z }: Chunk): string {
  return `${x} ${y} ${z} ${map}`;
}

/** The chunks that the upright box around an entity's rotated extent overlaps: from low to high, both included. */
export class Region {
  private readonly low: Chunk;
  private readonly high: Chunk;
  private readonly periods: Point;

  constructor({ map, mapAt: [x, y, z], extent, heading }: Handle, client: Maps) {
    const side = client.chunkSize(map);
    this.periods = periodsOf(client, map);
    const sin = Math.abs(Math.sin((heading * Math.PI) / 180));
    const cos = Math.abs(Math.cos((heading * Math.PI) / 180));
    // A box that only touches a chunk does not overlap it.
    const reach = (half: number) => Math.max(0, half - 1e-6);
    const dx = reach(extent[0] * cos + extent[1] * sin);
    const dy = reach(extent[0] * sin + extent[1] * cos);
    const dz = reach(extent[2]);
    this.low = chunkOf(map, x - dx, y - dy, z - dz, side);
    this.high = chunkOf(map, x + dx, y + dy, z + dz, side);
  }

  get size(): number {
    const { low, high } = this;
    return (high.x - low.x + 1) * (high.y - low.y + 1) * (high.z - low.z + 1);
  }

  contains({ map, x, y, z }: Chunk): boolean {
    const { low, high } = this;
    const past = wrapChunk({ map, x: x - low.x, y: y - low.y, z: z - low.z }, this.periods);
    return (
      map === low.map &&
      (["x", "y", "z"] as const).every((axis) => past[axis] >= 0 && past[axis] <= high[axis] - low[axis])
    );
  }

  equals(other: Region): boolean {
    return keyOf(this.low) === keyOf(other.low) && keyOf(this.high) === keyOf(other.high);
  }

  *keys(): Generator<string> {
    const { low, high } = this;
    for (let x = low.x; x <= high.x; x++) {
      for (let y = low.y; y <= high.y; y++) {
        for (let z = low.z; z <= high.z; z++) yield keyOf(wrapChunk({ map: low.map, x, y, z }, this.periods));
      }
    }
  }
}
