#nullable enable
using System;
using System.Collections.Generic;

namespace Ambit.Wire
{
    /// <summary>A struct that <c>ambit gen</c> has written for a protobuf message.</summary>
    public interface IMessage
    {
        /// <summary>Sets every member from a message's records.</summary>
        void Read(Records records);

        /// <summary>Writes the members that are not at their defaults.</summary>
        void Write(ProtoWriter writer);
    }

    /// <summary>A message with no members, for a call that takes or gives nothing.</summary>
    public readonly struct Empty : IMessage
    {
        /// <inheritdoc/>
        public void Read(Records records) { }

        /// <inheritdoc/>
        public void Write(ProtoWriter writer) { }
    }

    /// <summary>Reads and writes one member of a protobuf message, with no reflection.</summary>
    public class Codec<T>
    {
        private readonly Func<Records, int, T> read;
        private readonly Action<ProtoWriter, int, T> write;

        internal Codec(Func<Records, int, T> read, Action<ProtoWriter, int, T> write) => (this.read, this.write) = (read, write);

        /// <summary>Reads the member that has a number.</summary>
        public T Read(Records records, int number) => read(records, number);

        /// <summary>Writes the member, unless it is at its default.</summary>
        public void Write(ProtoWriter writer, int number, T value) => write(writer, number, value);
    }

    /// <summary>The codec of a single value, from which those of lists, maps and optional members are made.</summary>
    public sealed class ValueCodec<T> : Codec<T>
    {
        internal ValueCodec(WireType type, Func<Record, T> from, Func<ProtoWriter, int, T, bool> put)
            : base((records, number) => from(records[number]), (writer, number, value) =>
            {
                int start = writer.Length;
                if (!put(writer, number, value))
                {
                    writer.Truncate(start);
                }
            }) => (Type, From, Put) = (type, from, put);

        internal WireType Type { get; }

        internal Func<Record, T> From { get; }

        /// <summary>Writes a record whatever the value, and reports whether that differs from the default.</summary>
        internal Func<ProtoWriter, int, T, bool> Put { get; }
    }

    /// <summary>The codecs of protobuf's types, for generated code.</summary>
    public static class Codec
    {
        /// <summary>bool.</summary>
        public static readonly ValueCodec<bool> OfBool = Number(WireType.Varint, bits => bits != 0, v => v ? 1UL : 0);

        /// <summary>int32.</summary>
        public static readonly ValueCodec<int> OfInt32 = OfEnum(n => n, n => n);

        /// <summary>sint32.</summary>
        public static readonly ValueCodec<int> OfSint32 = Number(WireType.Varint, bits => (int)Records.Unzigzag((uint)bits), v => Records.Zigzag(v));

        /// <summary>sfixed32.</summary>
        public static readonly ValueCodec<int> OfSfixed32 = Number(WireType.Fixed32, bits => (int)bits, v => (uint)v);

        /// <summary>uint32.</summary>
        public static readonly ValueCodec<uint> OfUint32 = Number(WireType.Varint, bits => (uint)bits, v => v);

        /// <summary>fixed32.</summary>
        public static readonly ValueCodec<uint> OfFixed32 = Number(WireType.Fixed32, bits => (uint)bits, v => v);

        /// <summary>int64.</summary>
        public static readonly ValueCodec<long> OfInt64 = Number(WireType.Varint, bits => (long)bits, v => (ulong)v);

        /// <summary>sint64.</summary>
        public static readonly ValueCodec<long> OfSint64 = Number(WireType.Varint, Records.Unzigzag, Records.Zigzag);

        /// <summary>sfixed64.</summary>
        public static readonly ValueCodec<long> OfSfixed64 = Number(WireType.Fixed64, bits => (long)bits, v => (ulong)v);

        /// <summary>uint64.</summary>
        public static readonly ValueCodec<ulong> OfUint64 = Number(WireType.Varint, bits => bits, v => v);

        /// <summary>fixed64.</summary>
        public static readonly ValueCodec<ulong> OfFixed64 = Number(WireType.Fixed64, bits => bits, v => v);

        /// <summary>float.</summary>
        public static readonly ValueCodec<float> OfFloat = Scalar(WireType.Fixed32, record => (float)record.Real, v => (uint)BitConverter.SingleToInt32Bits(v));

        /// <summary>double.</summary>
        public static readonly ValueCodec<double> OfDouble = Scalar(WireType.Fixed64, record => record.Real, v => (ulong)BitConverter.DoubleToInt64Bits(v));

        /// <summary>string.</summary>
        public static readonly ValueCodec<string> OfString = new(WireType.Delimited, record => record.Text, (writer, number, v) =>
        {
            writer.TextEvenIfEmpty(number, v);
            return v.Length > 0;
        });

        /// <summary>bytes.</summary>
        public static readonly ValueCodec<ReadOnlyMemory<byte>> OfBytes = new(WireType.Delimited, record => record.Data.IsEmpty ? default : record.Data.ToArray(), (writer, number, v) =>
        {
            writer.Bytes(number, v.Span);
            return !v.IsEmpty;
        });

        /// <summary>An enum, with the casts that generic code cannot make.</summary>
        public static ValueCodec<T> OfEnum<T>(Func<int, T> fromNumber, Func<T, int> toNumber) =>
            Number(WireType.Varint, bits => fromNumber((int)bits), v => (ulong)(long)toNumber(v));

        /// <summary>A message.</summary>
        public static ValueCodec<T> OfMessage<T>() where T : struct, IMessage => new(WireType.Delimited, record =>
        {
            T message = default;
            if (record.Exists)
            {
                message.Read(record.Message);
            }
            return message;
        }, (writer, number, message) =>
        {
            int start = writer.Begin(number);
            message.Write(writer);
            bool hasMembers = writer.Length > start;
            writer.End(start);
            return hasMembers;
        });

        /// <summary>A member that tells unset from its default.</summary>
        public static Codec<T?> Optional<T>(ValueCodec<T> codec) where T : struct => new(
            (records, number) => records[number] is { Exists: true } record ? codec.From(record) : null,
            (writer, number, value) =>
            {
                if (value is T set)
                {
                    codec.Put(writer, number, set);
                }
            });

        /// <summary>A string that tells unset from empty.</summary>
        public static Codec<string?> Optional(ValueCodec<string> codec) => new(
            (records, number) => records[number] is { Exists: true } record ? codec.From(record) : null,
            (writer, number, value) =>
            {
                if (value != null)
                {
                    codec.Put(writer, number, value);
                }
            });

        /// <summary>A repeated member. One of floats or doubles names the message that declares it, since the world may have the other width.</summary>
        public static Codec<IReadOnlyList<T>> OfList<T>(ValueCodec<T> element, string? message = null) => new(
            (records, number) => !records[number].Exists ? Array.Empty<T>()
                : records.Each(number, element.From, (message == null ? null : records.WidthOf(message, number)) ?? element.Type),
            (writer, number, list) =>
            {
                for (int i = 0; i < list.Count; i++)
                {
                    element.Put(writer, number, list[i]);
                }
            });

        /// <summary>A map.</summary>
        public static Codec<IReadOnlyDictionary<TKey, TValue>> OfMap<TKey, TValue>(ValueCodec<TKey> key, ValueCodec<TValue> value)
        {
            var none = new Dictionary<TKey, TValue>();
            return new((records, number) =>
            {
                Dictionary<TKey, TValue> map = records[number].Exists ? new() : none;
                foreach (Record entry in records.Elements(number, WireType.Delimited))
                {
                    map[key.Read(entry.Message, 1)] = value.Read(entry.Message, 2);
                }
                return map;
            }, (writer, number, map) =>
            {
                foreach (KeyValuePair<TKey, TValue> entry in map)
                {
                    int start = writer.Begin(number);
                    key.Put(writer, 1, entry.Key);
                    value.Put(writer, 2, entry.Value);
                    writer.End(start);
                }
            });
        }

        internal static byte[] Encode<T>(T message) where T : struct, IMessage
        {
            var writer = new ProtoWriter();
            message.Write(writer);
            return writer.Written.ToArray();
        }

        private static ValueCodec<T> Number<T>(WireType type, Func<ulong, T> fromBits, Func<T, ulong> toBits) => Scalar(type, record => fromBits(record.Bits), toBits);

        private static ValueCodec<T> Scalar<T>(WireType type, Func<Record, T> from, Func<T, ulong> toBits) => new(type, from, (writer, number, value) =>
        {
            ulong bits = toBits(value);
            writer.Tag(number, type).Bits(type, bits);
            return bits != 0;
        });
    }
}
