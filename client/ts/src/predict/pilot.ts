import type { Client } from "../client.js";
import { maxCatchUpMs } from "./clock.js";
import type { Driver, Instance, Update } from "./instance.js";
import type { IndependentModel } from "./model.js";
import { Vector, vectorOf } from "./vector.js";

/** Steps an independent model once a frame, and reports its position once a tick. */
export class Pilot implements Driver {
  #started = false;
  /** The position in the replica is the pilot's own last report, unless the gateway has moved the entity. */
  #moved = true;
  #tick = 0;
  readonly #reported = new Vector();
  readonly #lastFrame = new Vector();

  constructor(
    private readonly instance: Instance,
    private readonly model: IndependentModel<unknown, unknown>,
    private readonly client: Client,
  ) {}

  note(update: Update): void {
    this.#moved ||= update === "moved" || update === "teleported";
  }

  run(): void {
    const { instance, model } = this;
    const { entity, clock, kind } = instance;
    if (this.#moved) {
      if (this.#started && !instance.jumped) kind.corrections++;
      instance.state = this.#started ? model.place(instance.state, entity.mapAt) : instance.observe();
      instance.absorb(vectorOf(entity.mapAt));
      this.#reported.copy(entity.inMap);
      this.#started = true;
      this.#moved = false;
    }
    this.#lastFrame.setPoint(model.position(instance.state));
    const stepped = model.step(
      instance.state,
      kind.input?.(entity),
      Math.min(clock.lengthMs, maxCatchUpMs) / 1000,
      entity,
    );
    instance.state = instance.wrapped(stepped);
    instance.raw.setPoint(model.position(instance.state));
    if (clock.tick !== this.#tick) this.#report();
  }

  /** Sends where the model was when the tick began. Frames fall unevenly among ticks, and others take moves to be a tick apart. */
  #report(): void {
    const { entity, clock, raw } = this.instance;
    this.#tick = clock.tick;
    const frameMs = clock.server.nowMs - clock.server.lastMs;
    const sinceMs = clock.server.nowMs - clock.startOf(this.#tick);
    const agoMs = sinceMs < frameMs ? sinceMs : 0;
    const at = this.#lastFrame
      .beside(raw, entity.loop)
      .subtract(raw)
      .scale(agoMs > 0 ? agoMs / frameMs : 0)
      .add(raw);
    if (at.near(this.#reported, 0)) return;
    this.#reported.copy(at);
    this.client.move(entity, this.client.coordinates.fromMap(entity.map, at.point), undefined, agoMs);
  }
}
