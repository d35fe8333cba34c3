import type { Client } from "../client.js";
import type { Seen } from "../command.js";
import type { HeldEntity } from "../replica/entity.js";
import type { Member, Message } from "../values/descriptors.js";
import { type Json, same } from "../values/json.js";
import { completeInput, readReport, roundFloats } from "../values/model.js";
import { noBytes } from "../wire/protobuf.js";
import type { Entity } from "../world.js";
import type { Ray } from "./aim.js";
import { maxCatchUpMs } from "./clock.js";
import type { Driver, Instance, Update } from "./instance.js";
import type { FixedModel } from "./model.js";
import type { PredictedSpawn, Send } from "./spawns.js";
import { type Position, Vector, vectorOf } from "./vector.js";

/** How far a prediction may run ahead of the authority. */
const maxUnacknowledgedMs = 2000;

/** One input, and the state that it was predicted to give. */
interface Step {
  readonly number: number;
  readonly input: unknown;
  state: unknown;
  /** These two are set if the input has predicted spawns. The report that acknowledges the input stands for a reply. */
  prediction?: number;
  settle?(failed: boolean): void;
}

/** Runs an owned entity ahead of the authority, as "Inputs" in docs/protocol.md says. */
export class Predictor implements Driver {
  /** The state before the first of the steps, which are those not yet acknowledged. */
  private base: unknown;
  private steps: Step[] = [];
  private started = false;
  private unapplied = true;

  /** The authority's last report, and where the entity was when that came. */
  private report: HeldEntity["report"];
  private readonly reportedAt = new Vector();
  private reportedParent = "";

  /** The last input's number, the tick that it is for, and the input itself. */
  private number = 0;
  private tick = 0;
  private sent: Json | undefined;
  /** The last input that the authority has reported, and the last that asked for or changed anything. */
  private applied = 0;
  private active = 0;
  /** No input is being sent, since the authority's idle steps come to the same. */
  private resting = false;
  /** What `applied` was at the last disagreement. */
  private disputed = 0;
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
    private readonly seen: (ray?: Ray) => Seen,
    /** In the map's coordinates. */
    private readonly shownAt: (entity: Entity) => Position,
    private readonly shownState: () => unknown,
    private readonly predict: (spawns: readonly PredictedSpawn[], send: Send) => void,
  ) {
    this.sent = completeInput(this.messages.input, {});
    this.note("teleported");
  }

  /** The position comes more often than the report, and the two fit together only when the report has just come. */
  note(update: Update): void {
    const entity = this.instance.entity;
    const placed = update === "teleported" || entity.parent !== this.reportedParent || !this.started;
    if (!placed && entity.report === this.report) return;
    this.report = entity.report;
    this.reportedAt.setPoint(placed || !entity.report ? entity.mapAt : entity.report.at);
    this.reportedParent = entity.parent;
    this.unapplied = true;
    const parent = this.client.entity(this.instance.entity.parent);
    if (parent) this.latestAnchor.setPoint(parent.mapAt);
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
    // A report that only acknowledges inputs changes no field, and so comes with no callback.
    this.note("changed");
    if (this.unapplied) this.rollBack();
    this.takeInput();
    // The picture moves from where it was so as to reach the newest state when that one's tick ends.
    const endMs = instance.clock.startOf(this.tick + 1);
    const share = (server.nowMs - server.lastMs) / (endMs - server.lastMs);
    instance.state =
      endMs <= server.nowMs ? this.head : model.blend(instance.beside(instance.state, this.head), this.head, share);
    instance.raw.setPoint(model.position(instance.state));
  }

  /** Keeps a predicted child on its parent, although the child is drawn in the future and the parent in the past. */
  carry(at: Vector): Vector {
    return this.parent ? at.add(this.shownAt(this.parent)).subtract(this.anchor) : at;
  }

  private get head(): unknown {
    return this.steps.length > 0 ? this.steps.at(-1)?.state : this.base;
  }

  /** The model's field, and the messages of its input and its state, as the present connection describes them. */
  private get messages(): { member: Member; input: Message; state: Message } {
    const { entity } = this.instance;
    const { member, input } = entity.schema.model ?? {};
    if (!member?.message || !input) throw new Error(`${entity.type} no longer has a model`);
    return { member, input, state: member.message };
  }

  /** The state from which the authority takes its next step, and the last input that it applied. */
  private actual(): { applied: number; state: unknown } {
    const { model, messages, reportedAt } = this;
    const { entity } = this.instance;
    const { applied, empty } = readReport(messages.member, this.report?.data ?? noBytes);
    const state = roundFloats(messages.state, entity.fields[model.field] ?? {});
    const agrees =
      !empty && vectorOf(model.position(state)).beside(reportedAt, entity.loop).near(reportedAt, entity.precision);
    return { applied, state: agrees ? state : model.place(state, reportedAt.point) };
  }

  private advance(state: unknown, input: unknown): unknown {
    const { entity, clock } = this.instance;
    const stepped = roundFloats(this.messages.state, this.model.step(state, input, 1 / clock.rate, entity) as Json);
    const wrapped = this.instance.wrapped(stepped);
    return wrapped === stepped ? stepped : roundFloats(this.messages.state, wrapped as Json);
  }

  /** Steps again even if the authority's state is the predicted one, since the fields that steps read may have changed. */
  private rollBack(): void {
    const { instance, model } = this;
    const { applied, state: actual } = this.actual();
    const before = this.head;
    // A number that has gone back forgets nothing: the authority has lost inputs, and takes the rest as they come.
    while ((this.steps[0]?.number ?? Infinity) <= applied) {
      const step = this.steps.shift() as Step;
      this.base = step.state;
      step.settle?.(false);
    }
    this.applied = applied;
    this.number = Math.max(this.number, applied);
    const predicted = this.base;
    let state = actual;
    this.base = state;
    for (const step of this.steps) {
      state = this.advance(state, step.input);
      step.state = state;
    }

    const parent = this.client.entity(instance.entity.parent);
    const fresh = !this.started || instance.jumped;
    this.started = true;
    this.unapplied = false;
    if (!fresh && !parent && !this.parent) {
      if (model.equal(instance.beside(predicted, actual), actual) && model.equal(instance.beside(before, state), state))
        return;
      // The idle steps that follow a push are reported one by one, and are all one correction.
      if (this.resting || applied !== this.disputed) instance.kind.corrections++;
    }
    this.resting = false;
    this.disputed = applied;

    this.parent = parent;
    this.anchor.copy(this.latestAnchor);
    if (fresh) {
      instance.state = state;
    } else {
      // The picture is part of a tick behind the newest state, and stays so.
      const shift = vectorOf(model.position(state)).subtract(vectorOf(model.position(instance.beside(before, state))));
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
      const input = this.readInput();
      if (!same(input, this.sent)) this.step(input);
    }
    this.tick = Math.max(this.tick, now - 1 - clock.ticksIn(maxCatchUpMs));
    while (this.tick < now) {
      if (this.steps.length < clock.ticksIn(maxUnacknowledgedMs)) {
        this.step(this.readInput());
        continue;
      }
      // Too far ahead to take new input. Repeat the last, in case all were lost: its acknowledgement ends the wait.
      this.steady = false;
      this.tick++;
      this.transmit();
    }
  }

  /** The authority knows an input only by its encoding, so the prediction uses no more than that. */
  private readInput(): Json {
    return completeInput(this.messages.input, this.instance.kind.input?.(this.instance.entity));
  }

  /** Takes a step on an input and sends the input, unless the player is at rest and the authority knows. */
  private step(input: Json): void {
    const { head, model } = this;
    const state = this.advance(head, input);
    this.tick++;
    this.steady = same(input, this.sent);
    this.sent = input;
    const unchanged = this.steady && same(head as Json, state as Json);
    if (!unchanged || !same(input, completeInput(this.messages.input, model.idle?.(head))))
      this.active = this.number + 1;
    this.resting = this.applied >= this.active;
    if (this.resting) return;
    const step = { number: ++this.number, input, state };
    const spawns = model.spawns?.(this.shownState(), input);
    if (spawns?.length) this.predict(spawns, (prediction, settle) => Object.assign(step, { prediction, settle }));
    this.steps.push(step);
    this.transmit();
  }

  private transmit(): void {
    const { instance, model } = this;
    const { input, prediction } = this.steps.at(-1) as Step;
    const seen = this.seen(model.aim?.(this.shownState(), input));
    this.client.input(instance.entity, model.field, this.number, input, { ...seen, prediction });
  }
}
