import { join } from "./protobuf.js";

export const maxMessageBytes = 128 << 20;

/** Puts together the long messages of one connection. */
export class Pieces {
  private readonly parts: Uint8Array[] = [];
  private bytes = 0;

  /** Returns the whole message if this piece is its last. */
  join({ data, last }: { data: Uint8Array; last: boolean }): Uint8Array | undefined {
    this.bytes += data.length;
    if (this.bytes > maxMessageBytes) throw new Error("a message is over 128 MiB");
    this.parts.push(data);
    if (!last) return undefined;
    this.bytes = 0;
    return join(this.parts.splice(0));
  }
}
