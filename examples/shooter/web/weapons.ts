import type { Client, Entity, Manager, Point } from "@ambit-net/client";
import type { World } from "./ambit.gen.js";
import type { Effects } from "./effects.js";
import { copy, type Spot } from "./geometry.js";
import type { Walls } from "./walls.js";

// These two are those of rules/weapons.go.
const rifleRange = 24;
const boltSpeed = 20;
// These are a little slower than the calls' max_rate allows.
const rifleEveryMs = 180;
const crossbowEveryMs = 600;

type Player = Entity<World, "Player">;

/** Shows each shot in the frame of its click. What the shot hits is for the server to say. */
export class Weapons {
  #readyAtMs = 0;

  constructor(
    private readonly client: Client<World>,
    private readonly manager: Manager<World>,
    private readonly walls: Walls,
    private readonly effects: Effects,
  ) {}

  fire(me: Player, angle: number, triggers: { rifle: boolean; crossbow: boolean }, nowMs: number): void {
    if (me.fields.health === 0 || nowMs < this.#readyAtMs || !(triggers.rifle || triggers.crossbow)) return;
    const from = copy(this.manager.at(me));
    // `aim` tells the server what this frame shows along the line of fire.
    const seen = this.manager.aim(me, { from: pointOf(from), direction: [Math.cos(angle), Math.sin(angle), 0] });
    const call = { op: "call", id: me.id, args: { angle }, ...seen } as const;

    if (triggers.crossbow) {
      this.#readyAtMs = nowMs + crossbowEveryMs;
      // The manager draws a bolt along this path until the real one takes over, and withdraws it if the call fails.
      const path = (seconds: number) => pointOf(this.walls.stop(from, angle, boltSpeed * seconds));
      this.manager.spawn({ ...call, method: "FireCrossbow" }, [{ type: "Bolt", path }]);
    } else {
      this.#readyAtMs = nowMs + rifleEveryMs;
      this.client.send({ ...call, method: "FireRifle" });
      this.effects.tracer(from, this.walls.stop(from, angle, rifleRange));
    }
  }
}

function pointOf({ x, y }: Spot): Point {
  return [x, y, 0];
}
