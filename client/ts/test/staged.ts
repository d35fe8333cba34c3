import type { Point, Position } from "../src/index.js";
import { vectorOf } from "../src/predict/vector.js";
import { Converter } from "../src/replica/coordinates.js";
import { loopOf } from "../src/values/loop.js";

const map = "stage";
const period = 1024;

/** The coordinates of a client that a test plays. Given an x, the map loops, and the origin puts the seam at that x. */
export function stagedCoordinates(seamAt?: number): Converter {
  const converter = new Converter();
  if (seamAt === undefined) return converter;
  converter.takeLoops([[map, [period, 0, 0]]]);
  converter.origin = [period - seamAt, 0, 0];
  loopOf(converter.loops, map).centre = converter.origin;
  return converter;
}

/** Gives a stand-in for an entity, whose x, y and z the test writes, the rest of what a replica knows of its place. */
export function placed<T extends Position>(thing: T, converter: Converter): T {
  const mapAt = (): Point => converter.toMap(map, [thing.x, thing.y, thing.z]);
  return Object.defineProperties(thing, {
    map: { value: map },
    loop: { value: loopOf(converter.loops, map) },
    mapAt: { get: mapAt },
    inMap: { get: () => vectorOf(mapAt()) },
  });
}
