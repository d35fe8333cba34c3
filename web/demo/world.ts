import type { Client, Entity, TypeName } from "@ambit-net/client";
import type { World } from "./ambit.gen.js";

export type Game = Client<World>;
export type Thing<T extends TypeName<World> = TypeName<World>> = Entity<World, T>;

/** A real game has no use for groups. This one draws them, to show where its view ends. */
export const groupSide = 32;
export const borderMargin = groupSide / 20;

/** After how many metres a map comes round again, along x and y alike, or 0 if the map is an island. */
export function periodOf(game: Game, map: string): number {
  return game.coordinates.loop(map)[0];
}

/** How far from the origin an island's dry land reaches, in metres. */
export function shoreOf(map: string): number {
  return map === "cavern" ? 50 : 112;
}
