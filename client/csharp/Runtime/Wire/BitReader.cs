#nullable enable
using System;
using System.Buffers.Binary;
using System.IO;
using System.Runtime.CompilerServices;
using System.Text;

namespace Ambit.Wire
{
    /// <summary>Reads the codes of a frame, as "Codes" in docs/protocol.md defines them.</summary>
    internal ref struct BitReader
    {
        /// <summary>A read of eight bytes that starts within a byte gives at least this many bits.</summary>
        private const int PeekBits = 56;

        // .NET Standard cannot count trailing zeros. Multiplying a power of two by a de Bruijn sequence gives a unique index.
        private const ulong DeBruijn = 0x03F79D71B4CB0A89;
        private static readonly byte[] BitOfIndex = IndexBits();

        private readonly ReadOnlySpan<byte> bytes;
        private long position;

        public BitReader(ReadOnlySpan<byte> bytes)
        {
            this.bytes = bytes;
            position = 0;
        }

        /// <summary>How many bytes have been begun.</summary>
        public readonly int BytesRead => (int)((position + 7) >> 3);

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public bool Flag() => Few(1) != 0;

        public ulong Bits(int count) => count <= PeekBits ? Few(count) : Few(32) | (Few(count - 32) << 32);

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public long Small()
        {
            ulong next = Peek() | (1UL << 53);
            int zeros = BitOfIndex[((next & (0 - next)) * DeBruijn) >> 58];
            if (zeros > 52)
            {
                Fail();
            }
            Skip(zeros + 1);
            return (1L << zeros) + (long)Few(zeros) - 1;
        }

        public ulong Big()
        {
            long length = Small();
            if (length > 64)
            {
                Fail();
            }
            return length == 0 ? 0 : (1UL << ((int)length - 1)) + Bits((int)length - 1);
        }

        public long Signed() => Records.Unzigzag(Big());

        public byte[] Data()
        {
            ulong length = Big();
            if (length > (ulong)(bytes.Length - BytesRead))
            {
                Fail();
            }
            byte[] data = length == 0 ? Array.Empty<byte>() : new byte[length];
            for (int i = 0; i < data.Length; i++)
            {
                data[i] = (byte)Few(8);
            }
            return data;
        }

        /// <summary>Reads <c>data</c> as UTF-8. A header mostly repeats its names, so a likely result is passed in, to be reused.</summary>
        public string Text(string likely = "")
        {
            long start = position;
            bool same = Big() == (ulong)likely.Length;
            for (int i = 0; same && i < likely.Length; i++)
            {
                same = likely[i] < 128 && Few(8) == likely[i];
            }
            if (same)
            {
                return likely;
            }
            position = start;
            return Encoding.UTF8.GetString(Data());
        }

        /// <summary>Reads up to <see cref="PeekBits"/> bits.</summary>
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public ulong Few(int count)
        {
            ulong value = Peek() & ((1UL << count) - 1);
            Skip(count);
            return value;
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        private readonly ulong Peek()
        {
            int at = (int)(position >> 3);
            return (at + 8 <= bytes.Length ? BinaryPrimitives.ReadUInt64LittleEndian(bytes.Slice(at, 8)) : Tail(bytes.Slice(at))) >> (int)(position & 7);
        }

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        private void Skip(int count)
        {
            position += count;
            if (position > 8L * bytes.Length)
            {
                Fail();
            }
        }

        private static ulong Tail(ReadOnlySpan<byte> rest)
        {
            ulong value = 0;
            for (int i = 0; i < rest.Length; i++)
            {
                value |= (ulong)rest.At(i) << (8 * i);
            }
            return value;
        }

        private static void Fail() => throw new InvalidDataException("a frame is cut short, or has a number that is too long");

        private static byte[] IndexBits()
        {
            var table = new byte[64];
            for (byte bit = 0; bit < 64; bit++)
            {
                table[(DeBruijn << bit) >> 58] = bit;
            }
            return table;
        }
    }
}
