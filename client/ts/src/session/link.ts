import { messageOf } from "../errors.js";
import type { Options } from "../options.js";
import { numberIn } from "../wire/commands.js";
import { type Goodbye, readGreeting, roles, type Welcome } from "../wire/messages.js";
import { Writer } from "../wire/protobuf.js";
import { Connection, defaultSocket } from "./connection.js";
import { Tokens } from "./token.js";

const protocolVersion = 1;
const firstWaitMs = 100;
const longestWaitMs = 3000;
/** A connection that lasts this long was a good one, so the waits start again from the shortest. */
const steadyMs = 5000;
// Silence is counted in checks, not in time. A page that wakes from a freeze may run a timer before
// it reads the messages that have waited.
const silenceCheckMs = 5000;
const silentChecksAllowed = 3;

export interface LinkEvents {
  welcomed(welcome: Welcome, connection: Connection): void;
  receive(message: Uint8Array): void;
  /** A connection or a dial has ended. */
  ended(why: Goodbye, retrying: boolean): void;
}

/** Keeps a client connected: it dials, logs in, notices silence, and dials again. */
export class Link {
  readonly tokens: Tokens;

  private connection: Connection | undefined;
  /** Rises when a dial or a connection ends, which voids whatever it still awaits. */
  private generation = 0;
  private stopped = false;
  private dials = 0;
  private failures = 0;
  private login = "";
  private welcomedAtMs: number | undefined;
  private everWelcomed = false;
  private expiredToken: string | undefined;
  private silentChecks = 0;
  private watchdog: ReturnType<typeof setInterval> | undefined;
  private redial: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly urls: readonly string[],
    private readonly options: Options,
    private readonly events: LinkEvents,
  ) {
    this.tokens = new Tokens(options);
  }

  dial(): void {
    const { generation } = this;
    this.silentChecks = 0;
    this.watchdog = setInterval(() => {
      if (++this.silentChecks > silentChecksAllowed) this.lose("the gateway has been silent for too long");
    }, silenceCheckMs);
    this.open(generation, this.dials++).catch((thrown) => {
      if (generation === this.generation) this.lose(messageOf(thrown));
    });
  }

  lose(message: string): void {
    this.end({ reason: "lost", message });
  }

  end(why: Goodbye): void {
    if (this.stopped) return;
    const wasSteady = this.welcomedAtMs !== undefined && performance.now() - this.welcomedAtMs > steadyMs;
    this.hangUp();
    this.failures = wasSteady ? 1 : this.failures + 1;
    const retrying = this.mayRetry(why);
    if (why.reason === "token_expired") this.expiredToken = this.tokens.current;
    this.stopped = !retrying;
    this.events.ended(why, retrying);
    if (this.stopped) return;

    // A hidden page's timers may come a minute late, by when its player would be gone.
    if (!this.everWelcomed || (this.failures <= this.urls.length && isHidden())) {
      this.dial();
      return;
    }
    const waitMs = Math.min(longestWaitMs, firstWaitMs * 2 ** (this.failures - 1));
    this.redial = setTimeout(() => this.dial(), (waitMs * (1 + Math.random())) / 2);
  }

  stop(): void {
    this.stopped = true;
    this.hangUp();
  }

  private mayRetry({ reason }: Goodbye): boolean {
    const dialsLeft = this.everWelcomed ? Infinity : this.urls.length - this.dials;
    if (reason === "lost" || reason === "shutdown" || reason === "too_slow") return dialsLeft > 0;
    // A first connection gets one dial more than it has URLs, for a fresh token.
    const mayRefresh = this.tokens.canFetch && this.tokens.current !== this.expiredToken && dialsLeft >= 0;
    return reason === "token_expired" && mayRefresh;
  }

  private hangUp(): void {
    this.generation++;
    this.welcomedAtMs = undefined;
    clearInterval(this.watchdog);
    clearTimeout(this.redial);
    this.connection?.close();
    this.connection = undefined;
  }

  private async open(generation: number, attempt: number): Promise<void> {
    const WebSocket = this.options.WebSocket ?? (await defaultSocket());
    const token = attempt === 0 && this.tokens.current ? this.tokens.current : await this.nextToken();
    if (generation !== this.generation) return;
    this.tokens.current = token;
    if (token === this.expiredToken) {
      this.end({ reason: "token_expired", message: "fetchToken gave the token that has expired" });
      return;
    }
    const { user, role } = this.options;
    const hello = new Writer().number(1, protocolVersion).text(2, token).text(3, user);
    hello.number(4, role && numberIn(roles, role));
    hello.id(5, this.login).number(6, attempt);

    const url = this.urls[attempt % this.urls.length] as string;
    const connection: Connection = new Connection(new WebSocket(url), {
      opened: () => connection.send(new Writer().message(1, hello).finish()),
      receive: (message) => {
        this.silentChecks = 0;
        if (this.welcomedAtMs === undefined) this.greeted(message, connection);
        else this.events.receive(message);
      },
      lost: (cause) => this.lose(`${url}: ${cause}`),
    });
    this.connection = connection;
  }

  private nextToken(): Promise<string> {
    return this.tokens.fetch().catch((thrown) => {
      // The old token may still be good, and a game should outlast its login service.
      if (this.everWelcomed && this.tokens.current !== this.expiredToken) return this.tokens.current;
      throw thrown;
    });
  }

  private greeted(message: Uint8Array, connection: Connection): void {
    let greeting: Welcome | Goodbye;
    try {
      greeting = readGreeting(message);
    } catch (thrown) {
      greeting = { reason: "lost", message: `the gateway's first message is malformed: ${messageOf(thrown)}` };
    }
    if ("reason" in greeting) {
      this.end(greeting);
      return;
    }
    this.login = greeting.login;
    this.welcomedAtMs = performance.now();
    this.everWelcomed = true;
    this.events.welcomed(greeting, connection);
  }
}

function isHidden(): boolean {
  return (globalThis as { document?: { hidden?: boolean } }).document?.hidden === true;
}
