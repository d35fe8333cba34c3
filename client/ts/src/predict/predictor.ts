import type { Client } from "../client.js";
import { stringify } from "../values/json.js";
import type { Entity } from "../world.js";
import { maxCatchUpMs } from "./clock.js";
import type { Driver, Instance } from "./instance.js";
import type { FixedModel } from "./model.js";
import { type Position, Vector, vectorOf } from "./vector.js";

/** How far a prediction may run ahead of the authority. */
const maxUnacknowledgedMs = 2000;

/** One input, and the state that it was predicted to give. */
interface Step {
  readonly number: number;
  readonly input: unknown;
  state: unknown;
}

/** Runs an owned entity ahead of the authority, as "Inputs" in docs/protocol.md says. */
export class Predictor implements Driver {
  /** The state before the first of the steps, which are those not yet acknowledged. */
  private base: unknown;
  private steps: Step[] = [];
  private started = false;
  private unapplied = true;

  /** The last input's number, the tick that it is for, and its JSON. */
  private number = 0;
  private tick = 0;
  private sent = "";
  /** The last two inputs were the same. */
  private steady = false;

  /** What the entity is attached to, and where that was in the world of `base`. */
  private parent: Entity | undefined;
  private readonly anchor = new Vector();
  /** Where the parent was at the last update of the entity. */
  private readonly latestAnchor = new Vector();

  constructor(
    private readonly instance: Instance,
    private readonly model: FixedModel<unknown, unknown>,
    private readonly client: Client,
    private readonly shownAt: (entity: Entity) => Position,
  ) {
    this.note();
  }

  note(): void {
    this.unapplied = true;
    const parent = this.client.entity(this.instance.entity.parent);
    if (parent) this.latestAnchor.copy(parent);
  }

  /** Forgets the inputs that a lost connection has either delivered by now or never will. */
  forgetInputs(): void {
    if (this.steps.length === 0) return;
    this.steps = [];
    this.started = false;
    this.unapplied = true;
  }

  run(): void {
    const { instance, model } = this;
    const { server } = instance.clock;
    if (this.unapplied) this.rollBack();
    this.takeInput();
    // The picture moves from where it was so as to reach the newest state when that one's tick ends.
    const endMs = instance.clock.startOf(this.tick + 1);
    const share = (server.nowMs - server.lastMs) / (endMs - server.lastMs);
    instance.state = endMs <= server.nowMs ? this.head : model.blend(instance.state, this.head, share);
    instance.raw.setPoint(model.position(instance.state));
  }

  /** Keeps a predicted child on its parent, although the child is drawn in the future and the parent in the past. */
  carry(at: Vector): Vector {
    return this.parent ? at.add(this.shownAt(this.parent)).subtract(this.anchor) : at;
  }

  private get head(): unknown {
    return this.steps.length > 0 ? this.steps.at(-1)?.state : this.base;
  }

  /** The state from which the authority takes its next step, and the last input that it applied. */
  private actual(): { n: number; s: unknown } {
    const { model } = this;
    const { entity } = this.instance;
    const report = entity.fields[model.field];
    const { n = 0, s = model.initial } = report ? JSON.parse(String(report)) : {};
    const agrees = report && vectorOf(model.position(s)).near(entity, entity.precision);
    return { n, s: agrees ? s : model.place(s, entity.at) };
  }

  private rollBack(): void {
    const { instance, model } = this;
    const actual = this.actual();
    const before = this.head;
    // A number that has gone back forgets nothing: the authority has lost inputs, and takes the rest as they come.
    while ((this.steps[0]?.number ?? Infinity) <= actual.n) this.base = this.steps.shift()?.state;
    this.number = Math.max(this.number, actual.n);

    const parent = this.client.entity(instance.entity.parent);
    const fresh = !this.started || instance.jumped;
    const continuing = !fresh && parent === this.parent;
    this.started = true;
    this.unapplied = false;
    if (continuing && model.equal(this.base, actual.s)) return;
    if (continuing && !parent) instance.kind.corrections++;

    this.parent = parent;
    this.anchor.copy(this.latestAnchor);
    let state = actual.s;
    this.base = state;
    for (const step of this.steps) {
      state = model.step(state, step.input, 1 / instance.clock.rate);
      step.state = state;
    }
    if (fresh) {
      instance.state = state;
    } else {
      // The picture is part of a tick behind the newest state, and stays so.
      const shift = vectorOf(model.position(state)).subtract(vectorOf(model.position(before)));
      instance.state = model.place(instance.state, shift.add(instance.raw).point);
    }
    instance.absorb(this.carry(vectorOf(model.position(instance.state))));
  }

  private takeInput(): void {
    const { clock } = this.instance;
    const now = clock.tick;
    const { connected } = this.client;
    if (!connected || this.tick === 0 || this.tick > now + 1) this.tick = now - 1;
    if (!connected) return;
    if (this.tick === now && this.steady) {
      // Waiting for the next tick would delay the response, so a change takes that tick early. Input
      // that changes all the time is never steady, and does not end up a tick ahead for good.
      const text = this.readInput();
      if (text !== this.sent) this.step(text);
    }
    this.tick = Math.max(this.tick, now - 1 - clock.ticksIn(maxCatchUpMs));
    while (this.tick < now) {
      if (this.steps.length < clock.ticksIn(maxUnacknowledgedMs)) {
        this.step(this.readInput());
        continue;
      }
      // Too far ahead to take new input. Repeat the last, in case all were lost: its acknowledgement ends the wait.
      this.steady = false;
      this.transmit();
    }
  }

  private readInput(): string {
    return stringify(this.instance.kind.input?.(this.instance.entity));
  }

  private step(text: string): void {
    // The authority knows the input only by its JSON, so the prediction uses no more than that.
    const input = JSON.parse(text);
    const state = this.model.step(this.head, input, 1 / this.instance.clock.rate);
    this.steps.push({ number: ++this.number, input, state });
    this.steady = text === this.sent;
    this.sent = text;
    this.transmit();
  }

  private transmit(): void {
    this.tick++;
    this.client.input(this.instance.entity, this.model.field, this.number, this.steps.at(-1)?.input);
  }
}
