import type { Client } from "../client.js";
import { maxCatchUpMs } from "./clock.js";
import type { Driver, Instance, Update } from "./instance.js";
import type { IndependentModel } from "./model.js";
import { Vector, vectorOf } from "./vector.js";

/** Steps an independent model once a frame, and reports its position once a tick. */
export class Pilot implements Driver {
  private started = false;
  /** The position in the replica is the pilot's own last report, unless the gateway has moved the entity. */
  private moved = true;
  private tick = 0;
  private readonly reported = new Vector();

  constructor(
    private readonly instance: Instance,
    private readonly model: IndependentModel<unknown, unknown>,
    private readonly client: Client,
  ) {}

  note(update: Update): void {
    this.moved ||= update === "moved" || update === "teleported";
  }

  run(): void {
    const { instance, model } = this;
    const { entity, clock, kind } = instance;
    if (this.moved) {
      if (this.started && !instance.jumped) kind.corrections++;
      instance.state = this.started ? model.place(instance.state, entity.at) : instance.observe();
      instance.absorb(vectorOf(entity.at));
      this.reported.copy(entity);
      this.started = true;
      this.moved = false;
    }
    instance.state = model.step(instance.state, kind.input?.(entity), Math.min(clock.lengthMs, maxCatchUpMs) / 1000);
    instance.raw.setPoint(model.position(instance.state));
    if (clock.tick === this.tick || instance.raw.near(this.reported, 0)) return;
    this.tick = clock.tick;
    this.reported.copy(instance.raw);
    this.client.move(entity, this.reported.point);
  }
}
