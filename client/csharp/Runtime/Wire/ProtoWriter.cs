#nullable enable
using System;
using System.Buffers.Binary;
using System.Collections.Generic;
using System.Text;

namespace Ambit.Wire
{
    /// <summary>A buffer that grows as protobuf is written to it. A method that takes a number leaves out a default value.</summary>
    public sealed class ProtoWriter
    {
        private byte[] buffer = new byte[128];

        /// <summary>How many bytes have been written.</summary>
        public int Length { get; private set; }

        /// <summary>What has been written. It is valid until the next write.</summary>
        public Span<byte> Written => buffer.AsSpan(0, Length);

        internal ReadOnlyMemory<byte> Memory => buffer.AsMemory(0, Length);

        /// <summary>Writes a record's number and wire type.</summary>
        public ProtoWriter Tag(int number, WireType type) => Varint(((ulong)number << 3) | (uint)type);

        /// <summary>Writes a varint, with no tag.</summary>
        public ProtoWriter Varint(ulong value)
        {
            for (; value > 127; value >>= 7)
            {
                Extend(1)[0] = (byte)(value | 128);
            }
            Extend(1)[0] = (byte)value;
            return this;
        }

        /// <summary>Writes the bits of a number in a wire type, with no tag.</summary>
        public ProtoWriter Bits(WireType type, ulong bits)
        {
            switch (type)
            {
                case WireType.Fixed64:
                    BinaryPrimitives.WriteUInt64LittleEndian(Extend(8), bits);
                    return this;
                case WireType.Fixed32:
                    BinaryPrimitives.WriteUInt32LittleEndian(Extend(4), (uint)bits);
                    return this;
                default:
                    return Varint(bits);
            }
        }

        /// <summary>Writes bytes as they are.</summary>
        public ProtoWriter Raw(ReadOnlySpan<byte> bytes)
        {
            bytes.CopyTo(Extend(bytes.Length));
            return this;
        }

        /// <summary>Starts a length-delimited record. Pass the result to <see cref="End"/>.</summary>
        public int Begin(int number) => Tag(number, WireType.Delimited).Length;

        /// <summary>Ends a record, by putting the length before its contents.</summary>
        public ProtoWriter End(int start)
        {
            int size = Length - start;
            int prefix = Varint((ulong)size).Length - start - size;
            Span<byte> length = stackalloc byte[prefix];
            Written.Slice(start + size).CopyTo(length);
            Buffer.BlockCopy(buffer, start, buffer, start + prefix, size);
            length.CopyTo(buffer.AsSpan(start));
            return this;
        }

        internal ProtoWriter Truncate(int length = 0)
        {
            Length = length;
            return this;
        }

        internal ProtoWriter Number(int number, long value) => value == 0 ? this : Tag(number, WireType.Varint).Varint((ulong)value);

        internal ProtoWriter Flag(int number, bool value) => Number(number, value ? 1 : 0);

        internal ProtoWriter Fixed(int number, ulong bits) => bits == 0 ? this : Tag(number, WireType.Fixed64).Bits(WireType.Fixed64, bits);

        internal ProtoWriter Double(int number, double value) => Fixed(number, (ulong)BitConverter.DoubleToInt64Bits(value));

        /// <summary>Writes a record even if it is empty.</summary>
        internal ProtoWriter Bytes(int number, ReadOnlySpan<byte> bytes) => Tag(number, WireType.Delimited).Varint((ulong)bytes.Length).Raw(bytes);

        internal ProtoWriter Text(int number, string? text) => string.IsNullOrEmpty(text) ? this : TextEvenIfEmpty(number, text);

        internal ProtoWriter TextEvenIfEmpty(int number, string text)
        {
            int size = Encoding.UTF8.GetByteCount(text);
            Encoding.UTF8.GetBytes(text, Tag(number, WireType.Delimited).Varint((ulong)size).Extend(size));
            return this;
        }

        internal ProtoWriter Texts(int number, IEnumerable<string>? texts)
        {
            foreach (string text in texts ?? Array.Empty<string>())
            {
                TextEvenIfEmpty(number, text);
            }
            return this;
        }

        internal ProtoWriter Point(int number, Point? point)
        {
            if (point is not Point at)
            {
                return this;
            }
            if (!at.IsFinite)
            {
                throw new CommandException(ErrorCode.Invalid, $"{at} is not a position");
            }
            int start = Begin(number);
            return Double(1, at.X).Double(2, at.Y).Double(3, at.Z).End(start);
        }

        /// <summary>Adds bytes for the caller to fill.</summary>
        internal Span<byte> Extend(int count)
        {
            if (buffer.Length - Length < count)
            {
                Array.Resize(ref buffer, Math.Max(checked(Length + count), 2 * buffer.Length));
            }
            Length += count;
            return buffer.AsSpan(Length - count, count);
        }
    }
}
