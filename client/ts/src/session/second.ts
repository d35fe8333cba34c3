import { Writer } from "../wire/protobuf.js";
import type { Connection, Receiver } from "./connection.js";

const maxKeptBytes = 64 << 20;

/**
 * The connection to the gateway that is to take the client over. The game should not notice the move, so what arrives
 * here is only kept while the first connection goes on. Once that has ended, the messages are applied as in a resume.
 */
export class Second implements Receiver {
  readonly connection: Connection;
  kept: Uint8Array[] = [];
  /** Why nothing more will arrive. */
  lost: string | undefined;
  #bytes = 0;
  #frames = 0;

  /** `answered` runs at the first message, from when the client's commands must come this way too. */
  constructor(
    readonly url: string,
    open: (receiver: Receiver) => Connection,
    private readonly answered: (second: Second) => void,
  ) {
    this.connection = open(this);
  }

  receive(message: Uint8Array): void {
    this.#bytes += message.length;
    if (this.#bytes > maxKeptBytes) {
      this.close();
      return;
    }
    if (this.kept.push(message) === 1) this.answered(this);
    if (message[0] !== 0) this.send(new Writer().number(2, ++this.#frames).finish());
  }

  lose(cause: string): void {
    this.lost ??= cause;
  }

  send(message: Uint8Array<ArrayBuffer>): void {
    if (this.lost === undefined) this.connection.send(message);
  }

  close(): void {
    this.kept = [];
    this.lost = "";
    this.connection.close();
  }
}
