#nullable enable
using System;
using System.Text;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>The value of a field at one moment. A field that this client does not hold reads as zero or empty.</summary>
    public readonly struct FieldValue
    {
        internal readonly RawValue Raw;

        internal FieldValue(FieldSchema field, RawValue raw) => (Field, Raw) = (field, raw);

        /// <summary>The field, or null if it has not reached this client.</summary>
        public FieldSchema? Field { get; }

        /// <summary>Whether the field has reached this client and, if it is optional, is set.</summary>
        public bool HasValue => Field != null && !(Field.IsOptional && Raw.Equals(Field.Unset));

        /// <summary>A bool.</summary>
        public bool AsBool() => AsInt64() != 0;

        /// <summary>An integer, or an enum's number. Cast it for a uint64.</summary>
        public long AsInt64() => Field?.Form is Form.Flag or Form.Whole or Form.Natural && Field.Scale == null ? Raw.Number : (long)AsDouble();

        /// <summary>Any number.</summary>
        public double AsDouble() => Field?.Form switch
        {
            Form.Flag or Form.Whole => Field.Scale?.FromSteps(Raw.Number) ?? Raw.Number,
            Form.Natural => (ulong)Raw.Number,
            Form.Real32 => BitConverter.Int32BitsToSingle((int)Raw.Number),
            Form.Real64 => BitConverter.Int64BitsToDouble(Raw.Number),
            _ => 0,
        };

        /// <summary>A string.</summary>
        public string AsString()
        {
            if (Field?.Form != Form.Text || Raw.Data == null)
            {
                return "";
            }
            return (string)(Raw.Data.Decoded ??= Encoding.UTF8.GetString(Raw.Bytes));
        }

        /// <summary>Bytes, or the protobuf records of a struct, a list or a map.</summary>
        public ReadOnlyMemory<byte> AsBytes() => Field?.Form >= Form.Text ? Raw.Bytes : default;

        /// <summary>A struct, a list or a map. The result is kept, so that reading a field in each frame makes no garbage.</summary>
        internal T Decode<T>(Codec<T> codec, int number)
        {
            if (Field?.Form != Form.Protobuf || Raw.Data == null)
            {
                return codec.Read(default, number);
            }
            if (Raw.Data.Decoded is not T value)
            {
                Raw.Data.Decoded = value = Field.World.Decode(codec, number, Raw.Bytes);
            }
            return value;
        }
    }

    /// <summary>A number or data, as the protobuf message Value has it.</summary>
    internal readonly struct RawValue
    {
        public readonly long Number;

        /// <summary>Null for no bytes.</summary>
        public readonly Blob? Data;

        public RawValue(long number, Blob? data = null) => (Number, Data) = (number, data);

        public byte[] Bytes => Data?.Bytes ?? Array.Empty<byte>();

        public static RawValue Of(byte[] data, long number = 0) => new(number, data.Length == 0 ? null : new Blob(data));

        public static RawValue Read(Records value) => Of(value[2].Data.ToArray(), Records.Unzigzag(value[1].Bits));

        public bool Equals(in RawValue other) => Number == other.Number && (Data == other.Data || Bytes.AsSpan().SequenceEqual(other.Bytes));
    }

    /// <summary>Bytes that never change, and what they were last decoded to.</summary>
    internal sealed class Blob
    {
        /// <summary>Marks an optional number as unset.</summary>
        public static readonly Blob OneByte = new(new byte[1]);

        public Blob(byte[] bytes) => Bytes = bytes;

        public byte[] Bytes { get; }

        public object? Decoded { get; set; }
    }
}
