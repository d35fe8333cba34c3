import type { Client, Entity } from "@ambit-net/client";
import type { World } from "./ambit.gen.js";
import { ahead, bearing, distance, type Spot } from "./geometry.js";

export interface Box {
  readonly west: number;
  readonly east: number;
  readonly south: number;
  readonly north: number;
}

/** The walls that the server has placed. The two calculations are those of rules/walls.go. */
export class Walls {
  boxes: readonly Box[] = [];

  constructor(client: Client<World>) {
    const read = (changed: Entity<World>) => {
      if (changed.type !== "Wall") return;
      const walls = [...client.entities.values()].filter((entity) => entity.type === "Wall");
      this.boxes = walls.sort((a, b) => (a.name < b.name ? -1 : 1)).map(boxOf);
    };
    client.listen({ add: read, move: read, change: read, remove: read });
  }

  /** The nearest place at which a round body overlaps no wall. */
  pushOut(at: Spot, radius: number): Spot {
    for (const { west, east, south, north } of this.boxes) {
      const nearest = { x: Math.min(Math.max(at.x, west), east), y: Math.min(Math.max(at.y, south), north) };
      const gap = distance(nearest, at);
      if (gap > 0 && gap < radius) at = ahead(nearest, bearing(nearest, at), radius);
    }
    return at;
  }

  /** Where a straight flight ends. */
  stop(from: Spot, angle: number, metres: number): Spot {
    for (const { west, east, south, north } of this.boxes) {
      const xs = [west, east].map((face) => (face - from.x) / Math.cos(angle));
      const ys = [south, north].map((face) => (face - from.y) / Math.sin(angle));
      const enters = Math.max(0, Math.min(...xs), Math.min(...ys));
      const leaves = Math.min(metres, Math.max(...xs), Math.max(...ys));
      if (enters < leaves) metres = enters;
    }
    return ahead(from, angle, metres);
  }
}

function boxOf({ x, y, fields: { width = 0, depth = 0 } }: Entity<World, "Wall">): Box {
  return { west: x - width / 2, east: x + width / 2, south: y - depth / 2, north: y + depth / 2 };
}
