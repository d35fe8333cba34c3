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
  /** What carried it on this connection. */
  errand: Errand | undefined;
  state: "asked" | "accepted" | "fulfilled" | "toRetry";
  /** Its `synced` has been reported. */
  reported: boolean;
}

/** A user's order that has no reply yet. */
interface Request {
  readonly command: Command;
  readonly errand: () => Errand | undefined;
  /** A later order for the same thing has been accepted. */
  replaced: boolean;
}

/** What a client has asked for that outlasts a connection, and how far a gateway has got with it. */
export class Standing {
  private readonly orders = new Map<string, Order>();
  private readonly pins = new Map<string, Level>();
  /** In the order of their issue. */
  private readonly unanswered = new Set<Request>();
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
    return this.unanswered.size === 0 && [...this.orders.values()].every((order) => order.state === "fulfilled");
  }

  /** Notes a user's command, and returns what must hear of its outcome. */
  watch(command: Command, errand: () => Errand | undefined): ((outcome: Outcome) => void) | undefined {
    if (command.op === "pin")
      return (outcome) => outcome instanceof CommandError || this.pin(command.id.toLowerCase(), command.level);
    if (command.op !== "view" && command.op !== "serve" && command.op !== "presence") return undefined;
    const request = { command: JSON.parse(stringify({ ...command, key: undefined })), errand, replaced: false };
    this.unanswered.add(request);
    return (outcome) => {
      if (!(outcome instanceof CommandError) && !request.replaced) this.accept(request);
      this.unanswered.delete(request);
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
      // Sent behind a newer order of the user's, it would undo that.
      if (order.state === "toRetry" && nowMs >= this.retryAtMs && this.unanswered.size === 0) this.ask(name, order);
    }
    if (!this.fulfilled) return false;
    this.repinned ??= this.repin(decoder, nowMs);
    const heldUp = ([id, level]: [string, Level]) => (decoder.byId.get(id)?.level ?? 0) <= levels.indexOf(level);
    return nowMs >= this.pinDeadlineMs || [...this.repinned].every(heldUp);
  }

  private accept(request: Request): void {
    const { command } = request;
    const name = this.nameOf(command);
    for (const earlier of this.unanswered) {
      if (earlier === request) break;
      if (this.nameOf(earlier.command) !== name) continue;
      earlier.replaced = true;
      const errand = earlier.errand();
      if (errand) errand.fleeting = true;
    }
    if (command.op === "view" && !command.map && !command.follow) this.orders.delete(name);
    else this.orders.set(name, { command, errand: request.errand(), state: stateOnReply(command), reported: false });
  }

  private nameOf(command: Command): string {
    return command.op === "view" && this.isServer() ? `view ${command.name ?? ""}` : command.op;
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
