#nullable enable
using System;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>A field whose type is known. <c>ambit gen</c> declares one for each field of a world.</summary>
    public sealed class Field<T>
    {
        private readonly Func<FieldValue, T> read;
        private readonly Func<T, FieldWrite> write;
        private readonly Func<CollectionEdit, T, FieldEdit>? edit;

        internal Field(string name, Func<FieldValue, T> read, Func<T, FieldWrite> write, Func<CollectionEdit, T, FieldEdit>? edit = null) =>
            (Name, this.read, this.write, this.edit) = (name, read, write, edit);

        /// <summary>The flat name, such as bag.gold.</summary>
        public string Name { get; }

        /// <summary>Converts a value of this field.</summary>
        public T From(FieldValue value) => read(value);

        /// <summary>Makes a write or a condition. For an optional field, null stands for the default.</summary>
        public FieldWrite To(T value) => write(value);

        /// <inheritdoc cref="FieldEdit.Add"/>
        public FieldEdit Add(decimal amount, decimal? min = null, decimal? max = null, string? entry = null) => FieldEdit.Add(Name, amount, min, max, entry);

        /// <summary>Edits a list or a map. Of entries to delete, only the keys count.</summary>
        public FieldEdit Edit(CollectionEdit how, T operand) => edit?.Invoke(how, operand) ?? throw new InvalidOperationException($"{Name} is neither a list nor a map");
    }

    /// <summary>Declares typed fields, for generated code.</summary>
    public static class Field
    {
        /// <summary>A bool.</summary>
        public static Field<bool> OfBool(string name) => new(name, v => v.AsBool(), v => FieldWrite.Of(name, v));

        /// <summary>A 32-bit integer.</summary>
        public static Field<int> OfInt32(string name) => OfEnum(name, n => n, n => n);

        /// <summary>An unsigned 32-bit integer.</summary>
        public static Field<uint> OfUInt32(string name) => new(name, v => (uint)v.AsInt64(), v => FieldWrite.Of(name, (long)v));

        /// <summary>A 64-bit integer.</summary>
        public static Field<long> OfInt64(string name) => new(name, v => v.AsInt64(), v => FieldWrite.Of(name, v));

        /// <summary>An unsigned 64-bit integer.</summary>
        public static Field<ulong> OfUInt64(string name) => new(name, v => (ulong)v.AsInt64(), v => FieldWrite.Of(name, v));

        /// <summary>A float that has no precision.</summary>
        public static Field<float> OfFloat(string name) => new(name, v => (float)v.AsDouble(), v => FieldWrite.Of(name, (double)v));

        /// <summary>A double, or a float that has a precision.</summary>
        public static Field<double> OfDouble(string name) => new(name, v => v.AsDouble(), v => FieldWrite.Of(name, v));

        /// <summary>A string.</summary>
        public static Field<string> OfString(string name) => new(name, v => v.AsString(), v => FieldWrite.Of(name, v));

        /// <summary>Bytes.</summary>
        public static Field<ReadOnlyMemory<byte>> OfBytes(string name) => new(name, v => v.AsBytes(), v => FieldWrite.Of(name, v));

        /// <summary>An enum, with the casts that generic code cannot make.</summary>
        public static Field<T> OfEnum<T>(string name, Func<int, T> fromNumber, Func<T, int> toNumber) =>
            new(name, v => fromNumber((int)v.AsInt64()), v => FieldWrite.Of(name, (long)toNumber(v)));

        /// <summary>A scalar that may be unset.</summary>
        public static Field<T?> Optional<T>(Field<T> field) where T : struct =>
            new(field.Name, v => v.HasValue ? field.From(v) : null, v => v is T set ? field.To(set) : FieldWrite.Default(field.Name));

        /// <summary>A string that may be unset.</summary>
        public static Field<string?> Optional(Field<string> field) =>
            new(field.Name, v => v.HasValue ? field.From(v) : null, v => v != null ? field.To(v) : FieldWrite.Default(field.Name));

        /// <summary>A struct, a list or a map, which has a number in the message that declares it.</summary>
        public static Field<T> OfRecords<T>(string type, string name, int number, Codec<T> codec)
        {
            byte[] Encode(T value)
            {
                var records = new ProtoWriter();
                codec.Write(records, number, value);
                return records.Written.ToArray();
            }
            return new(name, v => v.Decode(codec, number), v => FieldWrite.Records(type, name, Encode(v)), (how, v) => FieldEdit.Records(type, name, how, Encode(v)));
        }
    }

    /// <summary>The message ambit.v1.Ref: it points to an entity by id, or by name on the same map. See <see cref="AmbitClient.Resolve"/>.</summary>
    public struct Ref : IMessage
    {
        private string? component;
        private string? name;

        /// <summary>The entity's id, if the reference is by id.</summary>
        public EntityId Id { get; set; }

        /// <summary>A component of the entity, or empty.</summary>
        public string Component { readonly get => component ?? ""; set => component = value; }

        /// <summary>The entity's name, if the reference is by name.</summary>
        public string Name { readonly get => name ?? ""; set => name = value; }

        /// <inheritdoc/>
        public void Read(Records records) =>
            (Id, component, name) = (EntityId.TryParse(records[1].Text, out EntityId id) ? id : default, records[2].Text, records[3].Text);

        /// <inheritdoc/>
        public readonly void Write(ProtoWriter writer) => writer.Text(1, Id.ToString()).Text(2, component).Text(3, name);
    }
}
