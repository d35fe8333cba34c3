import { messageOf } from "../errors.js";
import type { Socket, SocketConstructor } from "../options.js";

const closeGraceMs = 1000;

export async function defaultSocket(): Promise<SocketConstructor> {
  const { WebSocket } = globalThis as { WebSocket?: SocketConstructor };
  if (WebSocket) return WebSocket;
  try {
    return (await import("ws")).default;
  } catch {
    throw new Error("there is no global WebSocket; install the package ws, or pass options.WebSocket");
  }
}

export interface Receiver {
  receive(message: Uint8Array): void;
  lose(cause: string): void;
}

/** One socket, which sends its Hello as soon as it opens. Once it is closed, its receiver hears nothing more. */
export class Connection {
  #closed = false;
  #gone = false;
  readonly #socket: Socket;

  constructor(
    WebSocket: SocketConstructor,
    url: string,
    hello: Uint8Array<ArrayBuffer>,
    public receiver: Receiver,
  ) {
    this.#socket = new WebSocket(url);
    const lose = (cause: string) => this.receiver.lose(`${url}: ${cause}`);
    const on = (type: Parameters<Socket["addEventListener"]>[0], hear: (event: Record<string, unknown>) => void) =>
      this.#socket.addEventListener(type, (event) => {
        this.#gone ||= type === "close";
        if (!this.#closed) hear(event as Record<string, unknown>);
      });
    this.#socket.binaryType = "arraybuffer";
    on("open", () => this.send(hello));
    on("message", ({ data }) => {
      if (typeof data === "string") lose("the gateway sent text");
      else this.receiver.receive(new Uint8Array(data as ArrayBuffer));
    });
    on("error", ({ message }) => lose(messageOf(message || "the connection failed")));
    on("close", () => lose("the connection was closed"));
  }

  get unsentBytes(): number {
    return this.#socket.bufferedAmount;
  }

  send(message: Uint8Array<ArrayBuffer>): void {
    this.#socket.send(message);
  }

  close(): void {
    this.#closed = true;
    if (this.#gone) return;
    if (this.#socket.terminate) {
      // A peer that never answers must not keep a Node process alive.
      const timer = setTimeout(() => this.#socket.terminate?.(), closeGraceMs);
      this.#socket.addEventListener("close", () => clearTimeout(timer));
    }
    this.#socket.close(1000);
  }
}
