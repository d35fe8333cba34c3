const maxMessageBytes = 128 << 20;

export interface Piece {
  readonly data: Uint8Array;
  readonly last: boolean;
}

/** Puts together the long messages of one connection. */
export class Pieces {
  private parts: Uint8Array[] = [];
  private bytes = 0;

  /** Returns the whole message if this piece is its last. */
  join({ data, last }: Piece): Uint8Array | undefined {
    this.bytes += data.length;
    if (this.bytes > maxMessageBytes) throw new Error("a message is over 128 MiB");
    this.parts.push(data);
    if (!last) return undefined;
    const whole = new Uint8Array(this.bytes);
    let offset = 0;
    for (const part of this.parts) {
      whole.set(part, offset);
      offset += part.length;
    }
    this.parts = [];
    this.bytes = 0;
    return whole;
  }
}
