import type { DatagramSession, DatagramSessionConstructor, DatagramSink } from "../options.js";
import { backOffMs } from "../session/standby.js";
import { Records } from "../wire/protobuf.js";
import { segmentWindow } from "./packet.js";

/** A browser logs each session that fails, so a client whose datagrams are blocked soon tries only seldom. */
const longestWaitMs = 60_000;

/** Keeps a WebTransport session open at the place that a gateway has offered. Without one, datagrams are dropped. */
export class WebTransportCarrier {
  readonly #url: string;
  readonly #hashes: Uint8Array<ArrayBuffer>[];
  #session: DatagramSession | undefined;
  #writer: ReturnType<DatagramSink["getWriter"]> | undefined;
  #unsent = 0;
  #failures = 0;
  #retry: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly WebTransport: DatagramSessionConstructor,
    offer: Uint8Array,
    socketUrl: string,
    private readonly receive: (datagram: Uint8Array) => void,
  ) {
    const records = new Records(offer);
    // An empty host stands for the socket's, whose URL may be relative to the page.
    const { hostname } = new URL(socketUrl, (globalThis as { location?: { href: string } }).location?.href);
    this.#url = records.text(4).replace("//:", () => `//${hostname}:`);
    this.#hashes = records.all(5).map((hash) => new Uint8Array(hash as Uint8Array));
    this.open();
  }

  /** Replaces the session, if there is one. */
  open(): void {
    this.close();
    void this.#serve();
  }

  send(datagram: Uint8Array): void {
    if (!this.#writer || this.#unsent >= segmentWindow) return;
    const settled = () => this.#unsent--;
    this.#unsent++;
    this.#writer.write(datagram).then(settled, settled);
  }

  close(): void {
    clearTimeout(this.#retry);
    this.#session?.close();
    this.#session = this.#writer = undefined;
  }

  async #serve(): Promise<void> {
    let session: DatagramSession | undefined;
    try {
      const serverCertificateHashes = this.#hashes.map((value) => ({ algorithm: "sha-256", value }));
      session = new this.WebTransport(this.#url, { serverCertificateHashes });
      this.#session = session;
      session.closed.catch(() => {});
      await session.ready;
      await this.#read(session);
    } catch {
      // The socket carries on, whatever the cause.
    }
    if (this.#session !== session) return;
    this.close();
    this.#retry = setTimeout(() => this.open(), backOffMs(++this.#failures, longestWaitMs));
  }

  async #read(session: DatagramSession): Promise<void> {
    if (this.#session !== session) return;
    const { datagrams } = session;
    // By default a browser keeps only the newest few datagrams while a page is busy drawing.
    datagrams.incomingHighWaterMark = segmentWindow;
    // Browsers have one or the other, as the standard has changed.
    this.#writer = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
    const reader = datagrams.readable.getReader();
    for (let read = await reader.read(); read.value && this.#session === session; read = await reader.read()) {
      this.#failures = 0;
      this.receive(read.value);
    }
  }
}
