#nullable enable
using System;
using System.IO;

namespace Ambit.Wire
{
    /// <summary>Applies the difference between two long values. See "Patches" in docs/protocol.md.</summary>
    internal static class Patch
    {
        private const int MaxBytes = 64 << 20;

        /// <summary>Checks a patch, and returns the size of its result.</summary>
        public static int Measure(ReadOnlySpan<byte> old, ReadOnlySpan<byte> patch)
        {
            long size = 0;
            for (int offset = 0; offset < patch.Length && size <= MaxBytes;)
            {
                size += NextPart(old, patch, ref offset).Length;
            }
            return size <= MaxBytes ? (int)size : throw new InvalidDataException("a patch gives more than 64 MiB");
        }

        public static void Apply(ReadOnlySpan<byte> old, ReadOnlySpan<byte> patch, Span<byte> result)
        {
            for (int offset = 0; offset < patch.Length;)
            {
                ReadOnlySpan<byte> part = NextPart(old, patch, ref offset);
                part.CopyTo(result);
                result = result.Slice(part.Length);
            }
        }

        private static ReadOnlySpan<byte> NextPart(ReadOnlySpan<byte> old, ReadOnlySpan<byte> patch, ref int offset)
        {
            ulong head = Records.ReadBits(patch, ref offset, WireType.Varint);
            bool copies = (head & 1) == 1;
            ulong start = copies ? Records.ReadBits(patch, ref offset, WireType.Varint) : (ulong)offset;
            ReadOnlySpan<byte> source = copies ? old : patch;
            ulong size = head / 2;
            if (start > (ulong)source.Length || size > (ulong)source.Length - start)
            {
                throw new InvalidDataException("a patch runs past its end, or past that of the old value");
            }
            offset += copies ? 0 : (int)size;
            return source.Slice((int)start, (int)size);
        }
    }
}
