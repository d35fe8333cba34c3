import { ByteReader, join } from "./protobuf.js";

const maxResultBytes = 64 << 20;

export function applyPatch(old: Uint8Array, patch: Uint8Array): Uint8Array {
  const pieces: Uint8Array[] = [];
  let total = 0;
  for (const reader = new ByteReader(patch); !reader.done; ) {
    const head = Number(reader.varint());
    const length = Math.floor(head / 2);
    total += length;
    if (total > maxResultBytes) throw new Error("a patch makes too large a value");
    if (head % 2 === 0) {
      pieces.push(reader.take(length));
      continue;
    }
    const offset = Number(reader.varint());
    if (offset + length > old.length) throw new Error("a patch runs past the old value");
    pieces.push(old.subarray(offset, offset + length));
  }
  return join(pieces);
}
