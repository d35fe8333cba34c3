import type { Command, Reply } from "../command.js";
import { CommandError } from "../errors.js";
import type { Writing } from "../replica/own.js";
import type { Welcome } from "../wire/messages.js";
import { type Wide, Writer } from "../wire/protobuf.js";
import type { Connection } from "./connection.js";
import type { Second } from "./second.js";

export type Outcome = Reply | CommandError;
export type Settle = (outcome: Outcome) => void;

const maxWaiting = 65_536;
const maxWaitingBytes = 64 << 20;
const maxUnsentBytes = 4 << 20;
/** Room for an acknowledgement, and for a command's number and framing. */
const overheadBytes = 32;
const ackEveryBytes = 65_536;
const ackEveryMs = 1000;
/** A key is remembered for ten minutes, and a repeat needs time to arrive. */
const repeatWithinMs = 9 * 60_000;
const repeatableOps = ["get", "list", "ping", "view", "pin", "serve", "presence", "token"];

/** A command, from when it is issued until it has an outcome. */
export class Request implements Writing {
  number = Infinity;
  waiting = false;
  mayRewrite: boolean;
  /** By `performance.now`: when it began to wait, and then when it was sent. */
  sinceMs = performance.now();
  /** By `Date.now`, which may be set back, and by `performance.now`, which may stop while a machine sleeps. */
  firstSent: { readonly wallMs: number; readonly steadyMs: number } | undefined;
  /** An earlier connection may have applied it. */
  maybeApplied = false;
  /** It belongs to one connection, and is neither kept nor repeated after that. */
  ephemeral = false;
  readonly repeatable: boolean;
  readonly keyed: boolean;
  /** How many commands it counts as, among those in flight. */
  readonly weight: number;

  constructor(
    command: Command,
    readonly body: Uint8Array,
    readonly quiet: boolean,
    readonly grant: Wide,
    readonly settle: Settle,
  ) {
    this.repeatable = repeatableOps.includes(command.op);
    this.keyed = !!command.key;
    this.weight = (command.op === "transact" && Math.min(command.commands?.length, 16)) || 1;
    this.mayRewrite = command.op === "set" && !command.key && Object.keys(command.if ?? {}).length === 0;
  }

  /** The time since it was first sent, by whichever clock says more. */
  get ageMs(): number {
    const { firstSent } = this;
    return firstSent ? Math.max(Date.now() - firstSent.wallMs, performance.now() - firstSent.steadyMs) : 0;
  }
}

/** All that a client sends after its Hello: commands, in order and within the gateway's limits, and acknowledgements. */
export class Outbox {
  #queue: Request[] = [];
  #queuedBytes = 0;
  readonly #inFlight = new Map<number, Request>();
  #inFlightWeight = 0;
  #current: { connection: Connection; welcome: Welcome } | undefined;
  /** While the client is being steered, its commands go here too. */
  #second: Second | undefined;
  #lastNumber = 0;
  #maxMessageBytes = Infinity;
  #flushPlanned = false;

  #frames = 0;
  #unackedFrames = 0;
  #unackedBytes = 0;
  #ackedAtMs = 0;

  get connected(): boolean {
    return this.#current !== undefined;
  }

  /** Why a command cannot be taken, if it cannot. */
  refusal({ body }: Request): CommandError | undefined {
    if (body.length + overheadBytes > this.#maxMessageBytes) return this.#tooLarge(body);
    if (this.#queue.length < maxWaiting && this.#queuedBytes + body.length <= maxWaitingBytes) return undefined;
    return new CommandError("rate_limited", "too many commands are waiting to be sent; await some replies first");
  }

  /** Commands that are issued together leave in one message. */
  push(request: Request): void {
    request.waiting = true;
    this.#queue.push(request);
    this.#queuedBytes += request.body.length;
    if (this.#flushPlanned) return;
    this.#flushPlanned = true;
    queueMicrotask(() => {
      this.#flushPlanned = false;
      this.flush();
    });
  }

  /** Starts on a new connection. What `first` issues goes ahead of the commands that waited. */
  open(connection: Connection, welcome: Welcome, first: () => void): void {
    this.changeOver(connection, welcome);
    this.#lastNumber = 0;
    const waited = this.#take(() => true);
    first();
    for (const request of waited) {
      if (request.maybeApplied && request.ageMs > repeatWithinMs) {
        fail(request, new CommandError("unknown", "the reply was lost, and the command's key is too old to repeat it"));
      } else if (request.body.length + overheadBytes > this.#maxMessageBytes) {
        fail(request, this.#tooLarge(request.body));
      } else {
        this.push(request);
      }
    }
  }

  /** Tells the gateway that each command from now on also goes to a second connection. */
  copyTo(second: Second, ticket: Uint8Array): void {
    this.#second = second;
    if (this.#current) this.#send(this.#current.connection, new Writer().bytes(10, ticket));
  }

  /** Goes on over another connection, with the same numbers and the same commands in flight. */
  changeOver(connection: Connection, welcome: Welcome): void {
    this.#current = { connection, welcome };
    this.#second = undefined;
    this.#maxMessageBytes = welcome.maxMessageBytes;
    this.#frames = 0;
    this.#acknowledged();
  }

  /** The connection has ended. */
  interrupt(): void {
    this.#current = undefined;
    const requests = [...this.#inFlight.values(), ...this.#take(() => true)];
    this.#inFlight.clear();
    this.#inFlightWeight = 0;
    for (const request of requests) {
      request.maybeApplied = request.firstSent !== undefined && !request.repeatable;
      if (request.ephemeral || (request.maybeApplied && !request.keyed)) {
        request.settle(new CommandError("unknown", "the connection ended before the reply came"));
        continue;
      }
      request.number = Infinity;
      request.sinceMs = performance.now();
      this.push(request);
    }
  }

  /** Fails the commands that have waited for a connection since before a time. */
  expire(beforeMs: number, why: string): void {
    if (this.#current) return;
    for (const request of this.#take((waiting) => waiting.sinceMs < beforeMs)) {
      fail(request, new CommandError(request.maybeApplied ? "unknown" : "unavailable", why));
    }
  }

  /** Reports whether the reply was awaited, as that to a quiet command is not. */
  answer(number: number, outcome: Outcome): boolean {
    const request = this.#inFlight.get(number);
    if (!request) return false;
    this.#inFlight.delete(number);
    this.#inFlightWeight -= request.weight;
    request.mayRewrite = false;
    const uncertain = request.maybeApplied && outcome instanceof CommandError && outcome.code === "unavailable";
    request.settle(uncertain ? new CommandError("unknown", outcome.message) : outcome);
    return true;
  }

  countFrame(bytes: number): void {
    this.#frames++;
    this.#unackedFrames++;
    this.#unackedBytes += bytes;
  }

  /** Tells the gateway now and then that a long message is still arriving. */
  reportReceiving(): void {
    if (!this.#current || performance.now() - this.#ackedAtMs <= ackEveryMs) return;
    this.#send(this.#current.connection, new Writer().number(4, true));
  }

  /** Sends the commands that there is room for, and an acknowledgement if one is due. */
  flush(): void {
    if (!this.#current) return;
    const { connection, welcome } = this.#current;
    let message: Writer | undefined;
    let sent = 0;
    for (const request of this.#queue) {
      const full = this.#inFlightWeight + request.weight > Math.max(welcome.maxInFlight, request.weight);
      if (!request.quiet && full) break;
      if (message && message.length + request.body.length + overheadBytes > this.#maxMessageBytes) {
        this.#sendCommands(connection, message);
        message = undefined;
      }
      if (!message && connection.unsentBytes > maxUnsentBytes) break;
      message ??= new Writer();
      this.#dispatch(request);
      message.message(3, new Writer().number(1, request.number).raw(request.body));
      sent++;
    }
    if (sent > 0) this.#queue.splice(0, sent);
    if (message) this.#sendCommands(connection, message);
    else if (this.#ackIsDue(welcome)) this.#send(connection, new Writer());
  }

  #sendCommands(connection: Connection, message: Writer): void {
    this.#second?.send(message.finish());
    this.#send(connection, message);
  }

  #dispatch(request: Request): void {
    request.number = ++this.#lastNumber;
    request.waiting = false;
    request.firstSent ??= { wallMs: Date.now(), steadyMs: performance.now() };
    request.sinceMs = performance.now();
    this.#queuedBytes -= request.body.length;
    if (request.quiet) return;
    this.#inFlight.set(request.number, request);
    this.#inFlightWeight += request.weight;
  }

  #ackIsDue({ ackEvery }: Welcome): boolean {
    if (this.#unackedFrames === 0) return false;
    const overdue = performance.now() - this.#ackedAtMs > ackEveryMs;
    return overdue || this.#unackedFrames >= ackEvery || this.#unackedBytes >= ackEveryBytes;
  }

  #send(connection: Connection, message: Writer): void {
    connection.send(message.number(2, this.#frames).finish());
    this.#acknowledged();
  }

  #acknowledged(): void {
    this.#unackedFrames = this.#unackedBytes = 0;
    this.#ackedAtMs = performance.now();
  }

  #take(wanted: (request: Request) => boolean): Request[] {
    const taken = this.#queue.filter(wanted);
    if (taken.length > 0) this.#queue = this.#queue.filter((request) => !wanted(request));
    for (const request of taken) {
      request.waiting = false;
      this.#queuedBytes -= request.body.length;
    }
    return taken;
  }

  #tooLarge(body: Uint8Array): CommandError {
    const limit = this.#maxMessageBytes;
    return new CommandError("too_large", `the command has ${body.length} bytes, and a message may have ${limit}`);
  }
}

function fail(request: Request, error: CommandError): void {
  request.mayRewrite = false;
  request.settle(error);
}
