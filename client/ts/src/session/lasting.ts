import type { Command } from "../command.js";
import { CommandError } from "../errors.js";
import type { Decoder } from "../replica/replica.js";
import { stringify } from "../values/json.js";
import { levels } from "../values/schema.js";
import type { Level } from "../world.js";
import type { Outcome, Request, Settle } from "./outbox.js";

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

/**
 * The commands whose effect outlasts their reply. A gateway forgets them with the connection, so they are repeated on
 * the next, and a resume ends once all are in force again.
 */
export class Lasting {
  readonly #commands = new Map<string, LastingCommand>();
  readonly #pins = new Map<string, Level>();
  /** The user's lasting commands that have no reply yet, in the order of their issue. */
  readonly #unanswered = new Map<Request, Command>();
  #retryAtMs = 0;
  /** The pins that were repeated on this connection and have not been refused. */
  #repinned: Map<string, Level> | undefined;
  #pinDeadlineMs = 0;

  /** `repeat` sends a command on the present connection alone. */
  constructor(
    private readonly repeat: (command: Command, settle: Settle) => Request | undefined,
    private readonly isServer: () => boolean,
  ) {}

  /** Whether every view has arrived, and `serve` and `presence` are in force. */
  get fulfilled(): boolean {
    return (
      this.#unanswered.size === 0 && [...this.#commands.values()].every((lasting) => lasting.state === "fulfilled")
    );
  }

  /** Takes what `copyIfLasting` gave for a user's command. */
  issued(command: Command, request: Request): void {
    this.#unanswered.set(request, command);
  }

  settled(request: Request, outcome: Outcome): void {
    const command = this.#unanswered.get(request);
    // A user's request is ephemeral only once a later one has replaced it.
    if (command && !request.ephemeral && !(outcome instanceof CommandError)) this.#accept(command, request);
    this.#unanswered.delete(request);
  }

  pin(id: string, level: Level | "" | undefined): void {
    this.#pins.delete(id);
    if (level) this.#pins.set(id, level);
    const [oldest = ""] = this.#pins.keys();
    if (this.#pins.size > maxPins) this.#pins.delete(oldest);
  }

  /** Takes a `synced` event, and reports whether the user should hear of it. */
  synced(number: number): boolean {
    const lasting = [...this.#commands.values()].find(({ request }) => request?.number === number);
    if (!lasting) return true;
    const { reported } = lasting;
    lasting.state = "fulfilled";
    lasting.reported = true;
    return !reported;
  }

  /** Starts on a new connection. */
  repeatAll(): void {
    this.#repinned = undefined;
    for (const [name, lasting] of this.#commands) this.#ask(name, lasting);
  }

  /** Entities that are held from anywhere need no view, but only a `synced` says that they are back. A view of nothing has one. */
  ensureView(): void {
    if (this.#unanswered.size > 0 || [...this.#commands.values()].some(({ command }) => command.op === "view")) return;
    const command: Command = { op: "view" };
    const lasting: LastingCommand = { command, request: undefined, state: "asked", reported: true };
    this.#commands.set(this.#nameOf(command), lasting);
    this.#ask(this.#nameOf(command), lasting);
  }

  /** Takes a resume a step further, and reports whether the new connection has caught up. */
  catchUp(decoder: Decoder, nowMs: number): boolean {
    for (const [name, lasting] of this.#commands) {
      // A retry waits while the user has a newer command under way, which it could undo.
      if (lasting.state === "toRetry" && nowMs >= this.#retryAtMs && this.#unanswered.size === 0)
        this.#ask(name, lasting);
    }
    if (!this.fulfilled) return false;
    this.#repinned ??= this.#repin(decoder, nowMs);
    const heldUp = ([id, level]: [string, Level]) => (decoder.byId.get(id)?.level ?? 0) <= levels.indexOf(level);
    return nowMs >= this.#pinDeadlineMs || [...this.#repinned].every(heldUp);
  }

  #accept(command: Command, request: Request): void {
    const name = this.#nameOf(command);
    for (const [earlier, itsCommand] of this.#unanswered) {
      if (earlier === request) break;
      if (this.#nameOf(itsCommand) === name) earlier.ephemeral = true;
    }
    if (command.op === "view" && !command.map && !command.follow) this.#commands.delete(name);
    else this.#commands.set(name, { command, request, state: stateOnReply(command), reported: false });
  }

  #nameOf(command: Command): string {
    return command.op === "view" && this.isServer() ? `view ${command.name ?? ""}` : command.op;
  }

  #repin(decoder: Decoder, nowMs: number): Map<string, Level> {
    for (const id of this.#pins.keys()) if (!decoder.byId.has(id)) this.#pins.delete(id);
    const repinned = new Map(this.#pins);
    for (const [id, level] of this.#pins) {
      this.repeat({ op: "pin", id, level }, (outcome) => {
        if (outcome instanceof CommandError) repinned.delete(id);
      });
    }
    this.#pinDeadlineMs = nowMs + pinWaitMs;
    return repinned;
  }

  #ask(name: string, lasting: LastingCommand): void {
    lasting.state = "asked";
    lasting.request = this.repeat(lasting.command, (outcome) => {
      if (!(outcome instanceof CommandError)) {
        lasting.state = stateOnReply(lasting.command);
      } else if (temporaryFailures.includes(outcome.code)) {
        lasting.state = "toRetry";
        this.#retryAtMs = performance.now() + retryMs;
      } else if (this.#commands.get(name) === lasting) {
        this.#commands.delete(name);
      }
    });
  }
}

/** It copies, since the user may reuse the object, and drops the key, since each repeat must take effect. */
export function copyIfLasting(command: Command): Command | undefined {
  if (command.op !== "view" && command.op !== "serve" && command.op !== "presence") return undefined;
  return JSON.parse(stringify({ ...command, key: undefined }));
}

function stateOnReply(command: Command): LastingCommand["state"] {
  return command.op === "view" ? "accepted" : "fulfilled";
}
