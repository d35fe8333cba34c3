import type { ModelOf } from "@ambit-net/client";
import type { World } from "./ambit.gen.js";
import { distance } from "./geometry.js";
import type { Walls } from "./walls.js";

export const playerRadius = 0.5;
const playerSpeed = 6;

/** This is Walking, from rules/players.go. Where the two differ, the server corrects the player. */
export function walking(walls: Walls): ModelOf<World, "Player"> {
  return {
    type: "Player",
    field: "motion",
    initial: { x: 0, y: 0 },
    step(stance, stick, dt, player) {
      if (player.fields.health === 0) return stance;
      const stride = (playerSpeed * dt) / Math.max(1, Math.hypot(stick.x, stick.y));
      return walls.pushOut({ x: stance.x + stick.x * stride, y: stance.y + stick.y * stride }, playerRadius);
    },
    position: ({ x, y }) => [x, y, 0],
    place: (_, [x, y]) => ({ x, y }),
    equal: (a, b) => distance(a, b) < 0.001,
    blend: (a, b, t) => ({ x: a.x + (b.x - a.x) * t, y: a.y + (b.y - a.y) * t }),
  };
}
