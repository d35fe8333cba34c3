import { readSignal } from "../wire/messages.js";
import type { Connection, Receiver } from "./connection.js";
import { Watchdog } from "./watchdog.js";

/** It gives a stalled player several tries at a balancer before its linger ends. */
const longestWaitMs = 1500;

export interface StandbyLink {
  /** Opens a socket that sends a standby's Hello. */
  open(receiver: Receiver): Connection;
  dialLimitMs(): number;
  timedOut(): void;
  /** A gateway has taken the client, with this first message. The connection is now the link's. */
  moved(connection: Connection, first: Uint8Array): void;
}

/**
 * The search for another gateway while this one is stalled. A gateway cannot tell whether it alone is cut off or the
 * whole cluster is down. So the client keeps its connection, dials beside it, and moves only when a gateway takes it.
 */
export class Standby {
  #connection: Connection | undefined;
  #watchdog: Watchdog | undefined;
  #redial: ReturnType<typeof setTimeout> | undefined;
  #failures = 0;

  constructor(private readonly link: StandbyLink) {
    this.#dial();
  }

  stop(): void {
    clearTimeout(this.#redial);
    this.#watchdog?.stop();
    this.#connection?.close();
    this.#connection = undefined;
  }

  #dial(): void {
    this.#watchdog = new Watchdog(this.link.dialLimitMs(), () => {
      this.link.timedOut();
      this.#retry();
    });
    try {
      this.#connection = this.link.open({ receive: (message) => this.#answered(message), lose: () => this.#retry() });
    } catch {
      this.#retry();
    }
  }

  #answered(message: Uint8Array): void {
    if (!isAcceptance(message)) {
      this.#retry();
      return;
    }
    const connection = this.#connection as Connection;
    this.#connection = undefined;
    this.link.moved(connection, message);
  }

  #retry(): void {
    this.stop();
    this.#failures++;
    this.#redial = setTimeout(() => this.#dial(), backOffMs(this.#failures, longestWaitMs));
  }
}

function isAcceptance(message: Uint8Array): boolean {
  try {
    return readSignal(message)?.goodbye === false;
  } catch {
    return false;
  }
}

/** A jittered wait that doubles with each failure. */
export function backOffMs(failures: number, longestMs: number): number {
  return (Math.min(longestMs, 100 * 2 ** (failures - 1)) * (1 + Math.random())) / 2;
}
