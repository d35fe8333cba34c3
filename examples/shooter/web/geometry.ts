/** A place on the forest's floor, in metres, with y to the north. */
export interface Spot {
  readonly x: number;
  readonly y: number;
}

export function distance(a: Spot, b: Spot): number {
  return Math.hypot(b.x - a.x, b.y - a.y);
}

/** The angle at which one spot lies from another. */
export function bearing(from: Spot, to: Spot): number {
  return Math.atan2(to.y - from.y, to.x - from.x);
}

/** The spot that is some metres away, at an angle. */
export function ahead(from: Spot, angle: number, metres: number): Spot {
  return { x: from.x + Math.cos(angle) * metres, y: from.y + Math.sin(angle) * metres };
}

/** The manager reuses the positions that it returns, so one that is to be kept must be copied. */
export function copy({ x, y }: Spot): Spot {
  return { x, y };
}
