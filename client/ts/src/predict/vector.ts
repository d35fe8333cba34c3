import type { Loop } from "../values/loop.js";
import type { Point } from "../world.js";

/** A position in metres. */
export interface Position {
  readonly x: number;
  readonly y: number;
  readonly z: number;
}

/** Its methods change it in place, so that a frame over a crowd makes no garbage. */
export class Vector implements Position {
  x = 0;
  y = 0;
  z = 0;

  get point(): Point {
    return [this.x, this.y, this.z];
  }

  set(x: number, y: number, z: number): this {
    this.x = x;
    this.y = y;
    this.z = z;
    return this;
  }

  setPoint(at: Point): this {
    return this.set(at[0], at[1], at[2]);
  }

  copy(other: Position): this {
    return this.set(other.x, other.y, other.z);
  }

  add(other: Position): this {
    return this.set(this.x + other.x, this.y + other.y, this.z + other.z);
  }

  subtract(other: Position): this {
    return this.set(this.x - other.x, this.y - other.y, this.z - other.z);
  }

  scale(factor: number): this {
    return this.set(this.x * factor, this.y * factor, this.z * factor);
  }

  /** Becomes the image that is nearest to another position. */
  beside({ x, y, z }: Position, loop: Loop): this {
    return this.set(loop.nearest(0, this.x, x), loop.nearest(1, this.y, y), loop.nearest(2, this.z, z));
  }

  /** Whether it is within a distance of another on every axis. */
  near(other: Position, distance: number): boolean {
    return Math.max(Math.abs(this.x - other.x), Math.abs(this.y - other.y), Math.abs(this.z - other.z)) <= distance;
  }
}

export function vectorOf(at: Point): Vector {
  return new Vector().setPoint(at);
}
