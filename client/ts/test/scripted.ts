import { setImmediate as turn } from "node:timers/promises";
import type { Socket, SocketConstructor } from "../src/index.js";

/** A socket whose gateway is the test. */
export class ScriptedSocket extends EventTarget implements Socket {
  binaryType = "";
  readonly bufferedAmount = 0;
  readonly sent: Uint8Array[] = [];
  closed = false;

  send(message: Uint8Array): void {
    this.sent.push(message);
  }

  close(): void {
    this.closed = true;
  }

  /** Resolves when the client has done all that the message leads to. */
  async receive(message: Uint8Array): Promise<void> {
    this.dispatchEvent(new MessageEvent("message", { data: Uint8Array.from(message).buffer }));
    await turn();
  }

  cut(): void {
    this.dispatchEvent(new Event("close"));
  }
}

/** Gives a constructor for a client's options, and each socket that the client opens with it. */
export function scriptedSockets(): { WebSocket: SocketConstructor; next(): Promise<ScriptedSocket> } {
  const made: ScriptedSocket[] = [];
  let announce = () => {};
  return {
    WebSocket: class extends ScriptedSocket {
      constructor() {
        super();
        made.push(this);
        announce();
      }
    },
    async next() {
      if (made.length === 0) await new Promise<void>((resolve) => (announce = resolve));
      const socket = made.shift() as ScriptedSocket;
      socket.dispatchEvent(new Event("open"));
      return socket;
    },
  };
}
