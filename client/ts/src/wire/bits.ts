import { formatId, toText, unzigzag, viewOf, type Wide } from "./protobuf.js";

/** How many bits one unaligned load of four bytes is sure to hold. */
const span = 24;
const spanMask = (1 << span) - 1;

/** Reads the codes of a frame. Only a number past 2^53 costs a bigint. */
export class BitReader {
  private readonly view: DataView;
  private readonly end: number;
  private position = 0;

  constructor(private readonly bytes: Uint8Array) {
    this.view = viewOf(bytes);
    this.end = bytes.length * 8;
  }

  /** The whole bytes that have not been read. */
  rest(): Uint8Array {
    return this.bytes.subarray((this.position + 7) >>> 3);
  }

  /** Up to 53 bits. */
  bits(n: number): number {
    if (n > span) return this.bits(span) + this.bits(n - span) * (1 << span);
    const value = this.peek() & ((1 << n) - 1);
    this.skip(n);
    return value;
  }

  flag(): boolean {
    return this.bits(1) === 1;
  }

  small(): number {
    const word = this.peek();
    const n = 31 - Math.clz32(word & -word);
    if (n < 0 || 2 * n + 1 > span) return this.longSmall();
    this.skip(2 * n + 1);
    const mask = (1 << n) - 1;
    return mask + ((word >> (n + 1)) & mask);
  }

  scaled(k: number): number {
    return this.small() * powerOfTwo(k) + this.bits(k);
  }

  wide(): Wide {
    const n = this.small();
    if (n <= 53) return n === 0 ? 0 : powerOfTwo(n - 1) + this.bits(n - 1);
    if (n > 64) throw new Error("a number has over 64 bits");
    return BigInt(this.bits(32)) + (BigInt(powerOfTwo(n - 33) + this.bits(n - 33)) << 32n);
  }

  /** A `big` that a double must hold. */
  big(): number {
    const n = this.wide();
    if (typeof n === "bigint") throw new Error("a number is out of range");
    return n;
  }

  signed(): number {
    return unzigzag(this.big());
  }

  id(): string {
    const low = this.bits(32);
    return formatId(this.bits(32), low);
  }

  data(): Uint8Array {
    const length = this.big();
    const start = this.position >>> 3;
    const shift = this.position & 7;
    this.skip(length * 8);
    const data = new Uint8Array(length);
    const { bytes } = this;
    for (let i = 0; i < length; i++) data[i] = ((bytes[start + i] ?? 0) | ((bytes[start + i + 1] ?? 0) << 8)) >> shift;
    return data;
  }

  text(): string {
    return toText(this.data());
  }

  private longSmall(): number {
    let n = 0;
    while (n <= 52 && !this.flag()) n++;
    if (n > 52) throw new Error("a small number has over 52 bits");
    return powerOfTwo(n) - 1 + this.bits(n);
  }

  private peek(): number {
    const first = this.position >>> 3;
    let word = 0;
    if (this.position + 32 <= this.end) word = this.view.getInt32(first, true);
    else for (let i = this.bytes.length - 1; i >= first; i--) word = (word << 8) | this.view.getUint8(i);
    return (word >> (this.position & 7)) & spanMask;
  }

  private skip(n: number): void {
    if (n > this.end - this.position) throw new Error("the frame ends too soon");
    this.position += n;
  }
}

function powerOfTwo(n: number): number {
  return n < 30 ? 1 << n : 2 ** n;
}
