import { messageOf } from "../errors.js";
import type { DatagramSessionConstructor } from "../options.js";
import { Watchdog } from "../session/watchdog.js";
import { DatagramLink } from "./link.js";
import { WebTransportCarrier } from "./webtransport.js";

/**
 * How long a connection outlasts its socket without a datagram. It is two heartbeats, and short, since a browser cannot
 * tell a gateway that has crashed from a change of its own address.
 */
const silenceLimitMs = 2000;
/** How long a closed connection has to deliver its last commands. */
export const closeGraceMs = 1000;

/** The socket under a link, and whoever gets the messages. */
export interface LinkedSocket {
  readonly url: string;
  send(message: Uint8Array<ArrayBuffer>): void;
  receive(message: Uint8Array): void;
  lose(cause: string): void;
}

/** Runs the link over a socket and a WebTransport session, from the gateway's offer on. */
export class Linked {
  readonly link: DatagramLink;
  /** Datagrams have got through. */
  canOutlastSocket = false;

  readonly #carrier: WebTransportCarrier;
  readonly #offeredAtMs = performance.now();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #timerAtMs = Infinity;
  /** Set once the socket has broken. */
  #watchdog: Watchdog | undefined;
  /** Once the link is closed it only repairs what it has sent, and once it has stopped it does nothing. */
  #closed = false;
  #stopped = false;
  #stopTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    WebTransport: DatagramSessionConstructor,
    offer: Uint8Array,
    private readonly socket: LinkedSocket,
  ) {
    this.#carrier = new WebTransportCarrier(WebTransport, offer, socket.url, (datagram) => {
      this.#watchdog?.allow(silenceLimitMs);
      this.#deliver(() => this.link.receiveDatagram(this.#now(), datagram));
    });
    this.link = new DatagramLink({
      sendSocket: (message) => {
        const isBroken = this.#watchdog !== undefined;
        if (!isBroken && !this.#closed) socket.send(message);
      },
      sendDatagram: (datagram) => this.#carrier.send(datagram),
    });
    this.#flush();
  }

  send(message: Uint8Array<ArrayBuffer>): void {
    this.link.send(message);
    this.#flush();
  }

  receiveSocket(message: Uint8Array): void {
    this.#deliver(() => this.link.receiveSocket(this.#now(), message));
  }

  /** Goes on by datagrams alone, after an end of the socket that the gateway did not announce. */
  outlastSocket(cause: string): void {
    if (this.#watchdog) return;
    this.#watchdog = new Watchdog(silenceLimitMs, () => this.socket.lose(cause));
    // A new address ends the session too, and the browser may take half a minute to notice.
    this.#carrier.open();
  }

  /** The socket may be dead, so datagrams go on until the gateway has everything, or until `stop`. */
  close(): void {
    if (this.#closed) return;
    this.link.finish(this.#now());
    this.#closed = true;
    this.#watchdog?.stop();
    this.#stopTimer = setTimeout(() => this.stop(), closeGraceMs);
    this.#flush();
  }

  stop(): void {
    this.#closed = this.#stopped = true;
    clearTimeout(this.#timer);
    clearTimeout(this.#stopTimer);
    this.#watchdog?.stop();
    this.#carrier.close();
  }

  #now(): number {
    return performance.now() - this.#offeredAtMs;
  }

  #deliver(take: () => Uint8Array[]): void {
    let messages: Uint8Array[];
    try {
      messages = take();
    } catch (thrown) {
      if (!this.#closed) this.socket.lose(`the gateway sent a malformed message: ${messageOf(thrown)}`);
      return;
    }
    for (const message of messages) if (!this.#closed) this.socket.receive(message);
    this.#flush();
  }

  /** Every arrival flushes, so a hidden page, whose timers are slow, still answers the gateway's probes. */
  #flush(): void {
    if (this.#closed && this.link.unacknowledgedBytes === 0) this.stop();
    if (this.#stopped) return;
    const nowMs = this.#now();
    const wakeAtMs = this.link.flush(nowMs);
    this.canOutlastSocket ||= this.link.onDatagrams;
    if (wakeAtMs >= this.#timerAtMs) return;
    clearTimeout(this.#timer);
    this.#timerAtMs = wakeAtMs;
    this.#timer = setTimeout(
      () => {
        this.#timerAtMs = Infinity;
        this.#flush();
      },
      Math.ceil(wakeAtMs - nowMs),
    );
  }
}
