#nullable enable
using System;
using System.Globalization;
using System.Text;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>A value for a field. Generated code makes these with <see cref="Field{T}.To"/>.</summary>
    public readonly struct FieldWrite
    {
        private const long MaxExactInteger = 1L << 53;

        private readonly Kind kind;
        private readonly double number;
        private readonly string? json;

        /// <summary>What an owner's replica holds for it, if the field has this form.</summary>
        private readonly Form form;
        private readonly RawValue value;

        private FieldWrite(string field, Kind kind, double number = 0, string? json = null, Form form = Form.None, RawValue value = default, string? type = null) =>
            (Field, this.kind, this.number, this.json, this.form, this.value, Type) = (field, kind, number, json, form, value, type);

        private enum Kind
        {
            Number,
            Json,
            Default,
            Records,
        }

        /// <summary>The field's flat name, such as bag.gold.</summary>
        public string Field { get; }

        /// <summary>The entity type, which the gateway needs so as to read records.</summary>
        internal string? Type { get; }

        /// <summary>Writes a number.</summary>
        public static FieldWrite Of(string field, double value) => new(field, Kind.Number, value);

        /// <summary>Writes an integer, or an enum's number.</summary>
        public static FieldWrite Of(string field, long value) =>
            value is > -MaxExactInteger and < MaxExactInteger ? Of(field, (double)value) : Scalar(field, Quote(value.ToString(CultureInfo.InvariantCulture)), Form.Whole, new RawValue(value));

        /// <summary>Writes a uint64.</summary>
        public static FieldWrite Of(string field, ulong value) =>
            value < MaxExactInteger ? Of(field, (double)value) : Scalar(field, Quote(value.ToString(CultureInfo.InvariantCulture)), Form.Natural, new RawValue((long)value));

        /// <summary>Writes a bool.</summary>
        public static FieldWrite Of(string field, bool value) => Scalar(field, value ? "true" : "false", Form.Flag, new RawValue(value ? 1 : 0));

        /// <summary>Writes a string.</summary>
        public static FieldWrite Of(string field, string value) => Scalar(field, Quote(value), Form.Text, RawValue.Of(Encoding.UTF8.GetBytes(value)));

        /// <summary>Writes bytes.</summary>
        public static FieldWrite Of(string field, ReadOnlyMemory<byte> value) => Scalar(field, Quote(Convert.ToBase64String(value.Span)), Form.Bytes, RawValue.Of(value.ToArray()));

        /// <summary>Puts the field back to its default.</summary>
        public static FieldWrite Default(string field) => new(field, Kind.Default, json: "null");

        /// <summary>Writes any value, in protobuf's JSON mapping. An owner sees it once the gateway has taken it.</summary>
        public static FieldWrite Json(string field, string json) => new(field, Kind.Json, json: json);

        internal static FieldWrite Records(string type, string field, byte[] records) => new(field, Kind.Records, value: RawValue.Of(records), type: type);

        /// <summary>Works out what the gateway will store. It fails if the write will be refused, or if only the gateway can tell.</summary>
        internal bool TryPredict(FieldSchema field, out RawValue stored)
        {
            stored = kind == Kind.Default ? field.Default : value;
            if (kind != Kind.Number)
            {
                return kind == Kind.Default || field.Form == form;
            }
            // The gateway stores -0 as 0.
            double tidy = number == 0 ? 0 : number;
            long steps = field.Scale?.ToSteps(tidy) ?? 0;
            (bool fits, long bits) = field.Form switch
            {
                Form.Whole when field.Scale != null => (Math.Abs(tidy) < double.MaxValue && steps is >= -Scale.MaxSteps and <= Scale.MaxSteps, Scale.Wrap(steps, field.WrapSteps)),
                Form.Whole or Form.Natural => (tidy == Math.Floor(tidy) && Math.Abs(tidy) < MaxExactInteger && (tidy >= 0 || field.Form == Form.Whole), (long)tidy),
                Form.Real32 => (float.IsFinite((float)tidy), (float)tidy == 0 ? 0L : (uint)BitConverter.SingleToInt32Bits((float)tidy)),
                Form.Real64 => (double.IsFinite(tidy), BitConverter.DoubleToInt64Bits(tidy)),
                _ => (false, 0L),
            };
            stored = new RawValue(bits);
            return fits;
        }

        /// <summary>The write that gives a scalar field the value that it has now.</summary>
        internal static FieldWrite Again(string field, FieldValue held) => held.Field?.Form switch
        {
            _ when !held.HasValue => Default(field),
            Form.Flag => Of(field, held.AsBool()),
            Form.Whole when held.Field.Scale == null => Of(field, held.AsInt64()),
            Form.Natural => Of(field, (ulong)held.AsInt64()),
            Form.Text => Of(field, held.AsString()),
            Form.Bytes => Of(field, held.AsBytes()),
            Form.Protobuf => Default(field),
            _ => Of(field, held.AsDouble()),
        };

        internal void WriteTo(ProtoWriter command, int record)
        {
            int start = command.Begin(record);
            command.Text(1, Field);
            _ = kind switch
            {
                Kind.Number => command.Tag(2, WireType.Fixed64).Bits(WireType.Fixed64, (ulong)BitConverter.DoubleToInt64Bits(number)),
                Kind.Records => command.Bytes(4, value.Bytes),
                _ => command.TextEvenIfEmpty(3, json ?? ""),
            };
            command.End(start);
        }

        private static FieldWrite Scalar(string field, string json, Form form, RawValue value) => new(field, Kind.Json, json: json, form: form, value: value);

        private static string Quote(string text)
        {
            var quoted = new StringBuilder("\"");
            foreach (char c in text ?? throw new ArgumentNullException(nameof(text)))
            {
                _ = c is < ' ' or '"' or '\\' ? quoted.Append("\\u").Append(((int)c).ToString("x4", CultureInfo.InvariantCulture)) : quoted.Append(c);
            }
            return quoted.Append('"').ToString();
        }
    }

    /// <summary>The ways to edit a list or a map.</summary>
    public enum CollectionEdit
    {
        /// <summary>Adds values at the end of a list.</summary>
        Append,
        /// <summary>Takes the first occurrence of each value out of a list.</summary>
        Remove,
        /// <summary>Replaces or adds entries of a map.</summary>
        Put,
        /// <summary>Takes keys out of a map.</summary>
        Delete,
    }

    /// <summary>Changes part of a field, without reading it first. An owner sees the result once the gateway has taken it.</summary>
    public sealed class FieldEdit
    {
        private readonly Action<ProtoWriter> change;

        private FieldEdit(string field, Action<ProtoWriter> change, string? type = null) => (Field, this.change, Type) = (field, change, type);

        internal string Field { get; }

        internal string? Type { get; }

        /// <summary>Adds to a number, or to one entry of a map of numbers. A sum outside the bounds fails the command with a conflict.</summary>
        public static FieldEdit Add(string field, decimal amount, decimal? min = null, decimal? max = null, string? entry = null) =>
            AddJson(field, amount.ToString(CultureInfo.InvariantCulture), min?.ToString(CultureInfo.InvariantCulture), max?.ToString(CultureInfo.InvariantCulture), entry);

        /// <summary>As <see cref="Add"/>, with numbers in JSON.</summary>
        public static FieldEdit AddJson(string field, string amount, string? min = null, string? max = null, string? entry = null) => new(field, edit =>
        {
            if ((min ?? max ?? entry) == null)
            {
                edit.Text(2, amount);
                return;
            }
            int start = edit.Begin(8);
            edit.Text(1, amount).Text(2, min).Text(3, max);
            (entry == null ? edit : edit.TextEvenIfEmpty(4, entry)).End(start);
        });

        /// <summary>Overwrites bytes from an offset on. The field grows if it must.</summary>
        public static FieldEdit Splice(string field, uint offset, ReadOnlyMemory<byte> bytes) => new(field, edit =>
        {
            int start = edit.Begin(7);
            edit.Number(1, offset).Bytes(2, bytes.Span).End(start);
        });

        /// <summary>Edits a list or a map, by an operand in JSON.</summary>
        public static FieldEdit Json(string field, CollectionEdit how, string json) => new(field, edit => edit.Text(3 + (int)how, json));

        internal static FieldEdit Records(string type, string field, CollectionEdit how, byte[] records) => new(field, edit => edit.Bytes(9 + (int)how, records), type);

        internal void WriteTo(ProtoWriter command, int record)
        {
            int start = command.Begin(record);
            change(command.Text(1, Field));
            command.End(start);
        }
    }
}
