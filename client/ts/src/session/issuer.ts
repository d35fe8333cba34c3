import type { Command } from "../command.js";
import { CommandError, messageOf } from "../errors.js";
import type { Notices } from "../replica/notices.js";
import { position, type SetCommand, type Writing } from "../replica/own.js";
import type { Decoder, Replica } from "../replica/replica.js";
import { same } from "../values/json.js";
import { Audience } from "../values/schema.js";
import { encodeCommand } from "../wire/commands.js";
import { noBytes, type Wide } from "../wire/protobuf.js";
import { Errand, type Outbox, type Outcome } from "./outbox.js";

export type Settle = (outcome: Outcome) => void;

/** Turns commands into errands, and shows an owner's writes in the replica as they go out. */
export class Issuer {
  constructor(
    private readonly outbox: Outbox,
    private readonly replica: Replica,
    private readonly notices: Notices,
  ) {}

  /** `settle` runs once, which is before this returns if the command cannot be sent. */
  issue(command: Command, quiet: boolean, settle: Settle): Errand | undefined {
    const { own, entities } = this.replica;
    const entity = command.op === "set" ? entities.get(String(command.id).toLowerCase()) : undefined;
    const planned = entity && own.plan(entity, command as SetCommand);
    // A grant of 0 tells the gateway that the write is not shown here, so it comes back if it succeeds.
    const grant = entity && (planned || entity.audience !== Audience.owner) ? entity.grant : 0;
    const errand = this.prepare(command, quiet, grant, settle);
    if (!errand) return undefined;
    // With no connection, an owner's move is only remembered. The newest is written on the next one.
    if (!(quiet && planned && !this.outbox.connected)) this.outbox.push(errand);
    if (planned) {
      own.apply(entity, command as SetCommand, planned, errand);
      this.notices.now("wrote", entity);
    }
    return errand;
  }

  /** Sends a command of the client's own, on the present connection alone. */
  fleeting(command: Command, settle: Settle, grant: Wide = 0): Errand | undefined {
    const errand = this.prepare(command, false, grant, settle);
    if (!errand) return undefined;
    errand.fleeting = true;
    this.outbox.push(errand);
    return errand;
  }

  /** Writes again, on a new connection, what the last one may have lost. */
  rewriteLost(): void {
    this.replica.own.rewrite(() => true, this.rewrite);
  }

  /** Writes once more what the gateway had read but not applied when it took an entity's first state. */
  rewriteOvertaken(decoder: Decoder): void {
    this.replica.own.rewrite((entity, name, { number }) => {
      const slot = decoder.byId.get(entity.id);
      if (slot?.audience !== Audience.owner) return false;
      if (name === position) {
        const there = [0, 1, 2].map((axis) => slot.type.scale.fromSteps(slot.steps(axis)));
        return number <= slot.positionSeen && slot.grant === entity.grant && !same(there, entity.at);
      }
      const field = slot.type.byName.get(name);
      return (
        !!field && number <= (slot.fieldSeen?.get(field) ?? 0) && !same(slot.values[field.index], entity.fields[name])
      );
    }, this.rewrite);
  }

  private readonly rewrite = (set: SetCommand, grant: Wide): Writing =>
    this.fleeting(set, () => {}, grant) ?? { number: 0, waiting: false, mayRewrite: false, grant };

  private prepare(command: Command, quiet: boolean, grant: Wide, settle: Settle): Errand | undefined {
    let body = noBytes;
    let refusal: CommandError | undefined;
    try {
      body = encodeCommand(command, quiet, grant);
    } catch (thrown) {
      refusal = new CommandError("invalid", messageOf(thrown));
    }
    const errand = new Errand(command, body, quiet, grant, settle);
    refusal ??= this.outbox.refusal(errand);
    if (!refusal) return errand;
    settle(refusal);
    return undefined;
  }
}
