import type { Command } from "../command.js";
import { CommandError } from "../errors.js";
import type { Decoder } from "../replica/replica.js";
import { stringify } from "../values/json.js";
import { levels } from "../values/schema.js";
import type { Level } from "../world.js";
import type { Outcome, Request } from "./outbox.js";

const retryMs = 250;
const pinWaitMs = 1000;
const maxPins = 65_536;
const temporaryFailures = ["unavailable", "unknown", "rate_limited"];

/** A view, the methods served, or the wish for presence. */
interface LastingCommand {
  readonly command: Command;
  /** The request that carried it on this connection. */
  request: Request | undefined;
  state: "asked" | "accepted" | "fulfilled" | "toRetry";
  /** Its `synced` has been reported. */
  reported: boolean;
}

/** A user's lasting command that has no reply yet. */
interface Unanswered {
  readonly command: Command;
  readonly request: () => Request | undefined;
  /** A later command for the same thing has been accepted. */
  replaced: boolean;
}

/**
 * The commands whose effect outlasts their reply. A gateway forgets them with the connection, so they are repeated on
 * the next, and a resume ends once all are in force again.
 */
export class Lasting {
  private readonly commands = new Map<string, LastingCommand>();
  private readonly pins = new Map<string, Level>();
  /** In the order of their issue. */
  private readonly unanswered = new Set<Unanswered>();
  private retryAtMs = 0;
  /** The pins that were repeated on this connection and have not been refused. */
  private repinned: Map<string, Level> | undefined;
  private pinDeadlineMs = 0;

  /** `repeat` sends a command on the present connection alone. */
  constructor(
    private readonly repeat: (command: Command, settle: (outcome: Outcome) => void) => Request | undefined,
    private readonly isServer: () => boolean,
  ) {}

  /** Whether every view has arrived, and `serve` and `presence` are in force. */
  get fulfilled(): boolean {
    return this.unanswered.size === 0 && [...this.commands.values()].every((lasting) => lasting.state === "fulfilled");
  }

  /** Notes a user's command, and returns what must hear of its outcome. */
  watch(command: Command, request: () => Request | undefined): ((outcome: Outcome) => void) | undefined {
    if (command.op === "pin")
      return (outcome) => outcome instanceof CommandError || this.pin(command.id.toLowerCase(), command.level);
    if (command.op !== "view" && command.op !== "serve" && command.op !== "presence") return undefined;
    const issued = { command: JSON.parse(stringify({ ...command, key: undefined })), request, replaced: false };
    this.unanswered.add(issued);
    return (outcome) => {
      if (!(outcome instanceof CommandError) && !issued.replaced) this.accept(issued);
      this.unanswered.delete(issued);
    };
  }

  /** Takes a `synced` event, and reports whether the user should hear of it. */
  synced(number: number): boolean {
    const lasting = [...this.commands.values()].find(({ request }) => request?.number === number);
    if (!lasting) return true;
    const { reported } = lasting;
    lasting.state = "fulfilled";
    lasting.reported = true;
    return !reported;
  }

  /** Starts on a new connection. */
  repeatAll(): void {
    this.repinned = undefined;
    for (const [name, lasting] of this.commands) this.ask(name, lasting);
  }

  /** Takes a resume a step further, and reports whether the new connection has caught up. */
  caughtUp(decoder: Decoder, nowMs: number): boolean {
    for (const [name, lasting] of this.commands) {
      // A retry waits while the user has a newer command under way, which it could undo.
      if (lasting.state === "toRetry" && nowMs >= this.retryAtMs && this.unanswered.size === 0) this.ask(name, lasting);
    }
    if (!this.fulfilled) return false;
    this.repinned ??= this.repin(decoder, nowMs);
    const heldUp = ([id, level]: [string, Level]) => (decoder.byId.get(id)?.level ?? 0) <= levels.indexOf(level);
    return nowMs >= this.pinDeadlineMs || [...this.repinned].every(heldUp);
  }

  private accept(issued: Unanswered): void {
    const { command } = issued;
    const name = this.nameOf(command);
    for (const earlier of this.unanswered) {
      if (earlier === issued) break;
      if (this.nameOf(earlier.command) !== name) continue;
      earlier.replaced = true;
      const request = earlier.request();
      if (request) request.ephemeral = true;
    }
    if (command.op === "view" && !command.map && !command.follow) this.commands.delete(name);
    else this.commands.set(name, { command, request: issued.request(), state: stateOnReply(command), reported: false });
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

  private ask(name: string, lasting: LastingCommand): void {
    lasting.state = "asked";
    lasting.request = this.repeat(lasting.command, (outcome) => {
      if (!(outcome instanceof CommandError)) {
        lasting.state = stateOnReply(lasting.command);
      } else if (temporaryFailures.includes(outcome.code)) {
        lasting.state = "toRetry";
        this.retryAtMs = performance.now() + retryMs;
      } else if (this.commands.get(name) === lasting) {
        this.commands.delete(name);
      }
    });
  }
}

function stateOnReply(command: Command): LastingCommand["state"] {
  return command.op === "view" ? "accepted" : "fulfilled";
}
