import { notifyFailure } from "./panels.js";
import type { Steering } from "./steering.js";
import { type Game, periodOf, shoreOf, type Thing } from "./world.js";

/** In metres a second. */
const speed = 14;
const portalReach = 3.5;
const arrivalPauseMs = 400;

/** This tab's player. It moves here first and tells the server, which is what client authority means. */
export class Avatar {
  #id = "";
  #busy = false;

  constructor(
    private readonly game: Game,
    readonly steering: Steering,
    private readonly name: () => string,
  ) {
    game.listen({
      ready: () => void this.#enter(),
      // After a long outage the server has let the player go.
      resumed: () => {
        if (!game.session?.owned.includes(this.#id)) void this.#enter();
      },
      // A name that was typed while there was no player had nowhere to go.
      add: (entity) => {
        if (entity === this.entity && this.entity.fields.label !== name()) this.rename();
      },
      move: (entity, { teleport }) => {
        if (teleport && entity.id === this.#id) steering.stop();
      },
    });
  }

  get entity(): Thing<"Player"> | undefined {
    return this.game.entity(this.#id, "Player");
  }

  rename(): void {
    if (this.entity) this.game.set(this.entity, { fields: { label: this.name() } }).catch(notifyFailure);
  }

  leave(): void {
    if (this.entity) this.game.send({ op: "destroy", id: this.#id });
  }

  walk(seconds: number): void {
    const me = this.entity;
    const step = me && this.steering.step(me, speed * seconds);
    if (!me || !step || this.#busy) return;
    const [x, y] = [me.x + step.x, me.y + step.y];
    const ashore = periodOf(this.game, me.map) > 0 ? 1 : Math.min(1, (shoreOf(me.map) - 2) / Math.hypot(x, y));
    const yaw = ((Math.atan2(step.y, step.x) * 180) / Math.PI + 360) % 360;
    this.game.move(me, [x * ashore, y * ashore, 0], { yaw });
    for (const portal of this.game.entities.values()) {
      if (portal.type === "Portal" && portal.map === me.map && Math.hypot(portal.x - x, portal.y - y) < portalReach) {
        void this.#travel(me);
      }
    }
  }

  async #enter(): Promise<void> {
    const { game } = this;
    const angle = 2 * Math.PI * Math.random();
    const at = [11 * Math.cos(angle), 11 * Math.sin(angle), 0] as const;
    try {
      const [owned] = game.session?.ownedByType.Player ?? [];
      this.#id = owned ?? (await game.spawn({ type: "Player", map: "meadow", at, fields: { label: this.name() } }));
      await game.view({ follow: this.#id });
    } catch (failure) {
      notifyFailure(failure);
    }
  }

  async #travel(me: Thing<"Player">): Promise<void> {
    this.#busy = true;
    this.steering.stop();
    await this.game.call(me, "Travel").catch(notifyFailure);
    // The reply may come before the jump does.
    setTimeout(() => {
      this.#busy = false;
    }, arrivalPauseMs);
  }
}
