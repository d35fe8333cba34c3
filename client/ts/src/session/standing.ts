import type { Command } from "../command.js";
import { CommandError } from "../errors.js";
import type { Decoder } from "../replica/replica.js";
import { stringify } from "../values/json.js";
import { levels } from "../values/schema.js";
import type { Level } from "../world.js";
import type { Errand, Outcome } from "./outbox.js";

const retryMs = 250;
const pinWaitMs = 1000;
const maxPins = 65_536;
const passingFailures = ["unavailable", "unknown", "rate_limited"];

/** A view, the methods served, or the wish for presence. */
interface Order {
  readonly command: Command;
  /** Of two orders for one thing, the one issued later counts. */
  readonly serial: number;
  /** What carried it on this connection. */
  errand: Errand | undefined;
  state: "asked" | "accepted" | "fulfilled" | "toRetry";
  /** Its `synced` has been reported. */
  reported: boolean;
}

/** What a client has asked for that outlasts a connection, and how far a gateway has got with it. */
export class Standing {
  private readonly orders = new Map<string, Order>();
  private readonly pins = new Map<string, Level>();
  private serial = 0;
  private unanswered = 0;
  private retryAtMs = 0;
  /** The pins that were repeated on this connection and have not been refused. */
  private repinned: Map<string, Level> | undefined;
  private pinDeadlineMs = 0;

  /** `repeat` sends a command on the present connection alone. */
  constructor(
    private readonly repeat: (command: Command, settle: (outcome: Outcome) => void) => Errand | undefined,
    private readonly isServer: () => boolean,
  ) {}

  /** Whether every view has arrived, and `serve` and `presence` are in force. */
  get fulfilled(): boolean {
    return this.unanswered === 0 && [...this.orders.values()].every((order) => order.state === "fulfilled");
  }

  /** Notes a user's command, and returns what must hear of its outcome. */
  watch(command: Command): ((outcome: Outcome, errand: Errand | undefined) => void) | undefined {
    if (command.op === "pin")
      return (outcome) => outcome instanceof CommandError || this.pin(command.id, command.level);
    if (command.op !== "view" && command.op !== "serve" && command.op !== "presence") return undefined;
    const serial = ++this.serial;
    const copy: Command = JSON.parse(stringify({ ...command, key: undefined }));
    this.unanswered++;
    return (outcome, errand) => {
      this.unanswered--;
      const name = copy.op === "view" && this.isServer() ? `view ${copy.name ?? ""}` : copy.op;
      if (outcome instanceof CommandError || (this.orders.get(name)?.serial ?? 0) > serial) return;
      if (copy.op === "view" && !copy.map && !copy.follow) this.orders.delete(name);
      else this.orders.set(name, { command: copy, serial, errand, state: stateOnReply(copy), reported: false });
    };
  }

  /** Takes a `synced` event, and reports whether the user should hear of it. */
  synced(number: number): boolean {
    const order = [...this.orders.values()].find(({ errand }) => errand?.number === number);
    if (!order) return true;
    const { reported } = order;
    order.state = "fulfilled";
    order.reported = true;
    return !reported;
  }

  /** Starts on a new connection. */
  repeatAll(): void {
    this.repinned = undefined;
    for (const [name, order] of this.orders) this.ask(name, order);
  }

  /** Takes a resume a step further, and reports whether the new connection has caught up. */
  caughtUp(decoder: Decoder, nowMs: number): boolean {
    for (const [name, order] of this.orders) {
      if (order.state === "toRetry" && nowMs >= this.retryAtMs) this.ask(name, order);
    }
    if (!this.fulfilled) return false;
    this.repinned ??= this.repin(decoder, nowMs);
    const heldUp = ([id, level]: [string, Level]) => (decoder.byId.get(id)?.level ?? 0) <= levels.indexOf(level);
    return nowMs >= this.pinDeadlineMs || [...this.repinned].every(heldUp);
  }

  private pin(id: string, level: Level | "" | undefined): void {
    this.pins.delete(id);
    if (level) this.pins.set(id, level);
    for (const oldest of this.pins.keys()) {
      if (this.pins.size <= maxPins) break;
      this.pins.delete(oldest);
    }
  }

  private repin(decoder: Decoder, nowMs: number): Map<string, Level> {
    for (const id of this.pins.keys()) if (!decoder.byId.has(id)) this.pins.delete(id);
    const repinned = new Map(this.pins);
    for (const [id, level] of this.pins) {
      this.repeat({ op: "pin", id, level }, (outcome) => outcome instanceof CommandError && repinned.delete(id));
    }
    this.pinDeadlineMs = nowMs + pinWaitMs;
    return repinned;
  }

  private ask(name: string, order: Order): void {
    order.state = "asked";
    order.errand = this.repeat(order.command, (outcome) => {
      if (!(outcome instanceof CommandError)) {
        order.state = stateOnReply(order.command);
      } else if (passingFailures.includes(outcome.code)) {
        order.state = "toRetry";
        this.retryAtMs = performance.now() + retryMs;
      } else if (this.orders.get(name) === order) {
        this.orders.delete(name);
      }
    });
  }
}

function stateOnReply(command: Command): Order["state"] {
  return command.op === "view" ? "accepted" : "fulfilled";
}
