#nullable enable
using System;
using System.Buffers.Binary;
using System.Collections.Generic;
using System.IO;
using System.Text;

namespace Ambit.Wire
{
    /// <summary>How a protobuf record's value is laid out.</summary>
    public enum WireType
    {
        /// <summary>A varint.</summary>
        Varint = 0,
        /// <summary>Eight bytes.</summary>
        Fixed64 = 1,
        /// <summary>A length, and that many bytes.</summary>
        Delimited = 2,
        /// <summary>Four bytes.</summary>
        Fixed32 = 5,
    }

    /// <summary>Two bytes of protobuf can become an object of hundreds, so the elements of all lists in one message are counted.</summary>
    internal sealed class Allowance
    {
        private const int MaxElements = 1 << 20;

        private int spent;

        /// <summary>It is set when generated code reads the message.</summary>
        public FloatWidths? Widths { get; set; }

        public Allowance Renew()
        {
            spent = 0;
            return this;
        }

        public void Spend() => spent = spent < MaxElements ? spent + 1 : throw new InvalidDataException("a message's lists have over a million elements");
    }

    /// <summary>One record of a protobuf message.</summary>
    public readonly struct Record
    {
        private readonly int depth;
        private readonly Allowance? allowance;

        internal Record(int number, WireType type, ulong bits, ReadOnlyMemory<byte> data, int depth, Allowance? allowance) =>
            (Number, Type, Bits, Data, this.depth, this.allowance) = (number, type, bits, data, depth, allowance);

        /// <summary>The field's number, or 0 for a record that is absent.</summary>
        public int Number { get; }

        /// <summary>The layout of the value.</summary>
        public WireType Type { get; }

        /// <summary>The value, unless it is length-delimited.</summary>
        public ulong Bits { get; }

        /// <summary>The value, if it is length-delimited.</summary>
        public ReadOnlyMemory<byte> Data { get; }

        /// <summary>Whether the message has the record.</summary>
        public bool Exists => Number != 0;

        /// <summary>The data as UTF-8.</summary>
        public string Text => Encoding.UTF8.GetString(Data.Span);

        /// <summary>The data as a message.</summary>
        public Records Message => new(Data, allowance, depth + 1);

        internal long Int64 => (long)Bits;

        /// <summary>A count, an index or an enum, which must not turn negative however large it is.</summary>
        internal int Index => (int)Math.Min(Bits, int.MaxValue);

        internal bool Flag => Bits != 0;

        internal double Double => BitConverter.Int64BitsToDouble(Int64);

        /// <summary>A float or a double, whichever the record holds.</summary>
        internal double Real => Type == WireType.Fixed32 ? BitConverter.Int32BitsToSingle((int)Bits) : Double;

        internal EntityId Id => new(Bits);

        internal Point Point => new(Message[1].Double, Message[2].Double, Message[3].Double);
    }

    /// <summary>A protobuf message, read in place. Reading one that is malformed throws <see cref="InvalidDataException"/>.</summary>
    public readonly struct Records
    {
        /// <summary>Readers of nested messages recurse, and an overflow of the stack cannot be caught.</summary>
        private const int MaxDepth = 256;

        private readonly ReadOnlyMemory<byte> data;
        private readonly Allowance? allowance;
        private readonly int depth;

        /// <summary>Wraps the bytes of a message.</summary>
        public Records(ReadOnlyMemory<byte> data) : this(data, null) { }

        internal Records(ReadOnlyMemory<byte> data, Allowance? allowance, int depth = 0) =>
            (this.data, this.allowance, this.depth) = depth <= MaxDepth ? (data, allowance, depth) : throw new InvalidDataException("a value nests too deeply");

        /// <summary>The last record that has a number, or an absent one, whose values are zero and empty.</summary>
        public Record this[int number]
        {
            get
            {
                Record last = default;
                foreach (Record record in All(number))
                {
                    last = record;
                }
                return last;
            }
        }

        /// <summary>The records that have a number, in order.</summary>
        public Cursor All(int number) => new(this, number);

        /// <summary>The numbers of a repeated field, whether or not they are packed.</summary>
        public IEnumerable<Record> Elements(int number, WireType type)
        {
            foreach (Record record in All(number))
            {
                if (record.Type == type)
                {
                    allowance?.Spend();
                    yield return record;
                    continue;
                }
                for (int offset = 0; offset < record.Data.Length;)
                {
                    allowance?.Spend();
                    yield return new Record(number, type, ReadBits(record.Data.Span, ref offset, type), default, depth, null);
                }
            }
        }

        internal WireType? WidthOf(string message, int number) => allowance?.Widths?.Of(message, number);

        internal List<T> Each<T>(int number, Func<Record, T> read, WireType type = WireType.Delimited)
        {
            var all = new List<T>();
            foreach (Record record in Elements(number, type))
            {
                all.Add(read(record));
            }
            return all;
        }

        internal List<string> Texts(int number) => Each(number, record => record.Text);

        internal List<EntityId> Ids(int number) => Each(number, record => record.Id, WireType.Fixed64);

        /// <summary>Throws unless the bytes are whole records.</summary>
        internal void Check() => _ = this[0];

        internal static long Unzigzag(ulong bits) => (long)(bits >> 1) ^ -(long)(bits & 1);

        internal static ulong Zigzag(long number) => (ulong)((number << 1) ^ (number >> 63));

        /// <summary>Reports false for a varint that is cut short, or longer than allowed.</summary>
        internal static bool TryReadVarint(ReadOnlySpan<byte> bytes, ref int offset, out ulong value, int maxBytes = 10)
        {
            value = 0;
            for (int shift = 0; shift < 7 * maxBytes && offset < bytes.Length; shift += 7)
            {
                byte next = bytes.At(offset++);
                value |= (ulong)(next & 127) << shift;
                if (next < 128)
                {
                    return true;
                }
            }
            return false;
        }

        internal static ulong ReadBits(ReadOnlySpan<byte> bytes, ref int offset, WireType type) => type switch
        {
            WireType.Varint when TryReadVarint(bytes, ref offset, out ulong value) => value,
            WireType.Fixed64 when (offset += 8) <= bytes.Length => BinaryPrimitives.ReadUInt64LittleEndian(bytes.Slice(offset - 8)),
            WireType.Fixed32 when (offset += 4) <= bytes.Length => BinaryPrimitives.ReadUInt32LittleEndian(bytes.Slice(offset - 4)),
            _ => throw new InvalidDataException("a protobuf record is cut short, or has an unknown wire type"),
        };

        /// <summary>Walks through the records that have one number, in a <c>foreach</c> that makes no garbage.</summary>
        public struct Cursor
        {
            private readonly Records message;
            private readonly int number;
            private int offset;

            internal Cursor(Records message, int number) => (this.message, this.number, offset, Current) = (message, number, 0, default);

            /// <summary>The record that the cursor is at.</summary>
            public Record Current { get; private set; }

            /// <summary>Returns the cursor itself.</summary>
            public readonly Cursor GetEnumerator() => this;

            /// <summary>Goes to the next record, if there is one.</summary>
            public bool MoveNext()
            {
                ReadOnlySpan<byte> bytes = message.data.Span;
                while (offset < bytes.Length)
                {
                    ulong tag = ReadBits(bytes, ref offset, WireType.Varint);
                    var type = (WireType)(tag & 7);
                    bool delimited = type == WireType.Delimited;
                    ulong bits = ReadBits(bytes, ref offset, delimited ? WireType.Varint : type);
                    if (tag < 8 || tag > uint.MaxValue || (delimited && bits > (ulong)(bytes.Length - offset)))
                    {
                        throw new InvalidDataException("a protobuf record is cut short, or has no number");
                    }
                    int size = delimited ? (int)bits : 0;
                    offset += size;
                    if ((int)(tag >> 3) == number)
                    {
                        Current = new Record(number, type, delimited ? 0 : bits, message.data.Slice(offset - size, size), message.depth, message.allowance);
                        return true;
                    }
                }
                return false;
            }
        }
    }
}
