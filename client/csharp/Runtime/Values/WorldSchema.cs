#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>How much detail a client gets of an entity.</summary>
    public enum Level
    {
        /// <summary>Everything, at the full rate.</summary>
        Foreground,
        /// <summary>Fewer fields, less often.</summary>
        Midground,
        /// <summary>Little but the position.</summary>
        Background,
    }

    /// <summary>How a field's value travels.</summary>
    public enum Form
    {
        /// <summary>No field has this form.</summary>
        None,
        /// <summary>A bool.</summary>
        Flag,
        /// <summary>A signed integer, an enum, or a float that has a precision.</summary>
        Whole,
        /// <summary>An unsigned integer.</summary>
        Natural,
        /// <summary>A float.</summary>
        Real32,
        /// <summary>A double.</summary>
        Real64,
        /// <summary>A string.</summary>
        Text,
        /// <summary>Bytes.</summary>
        Bytes,
        /// <summary>A struct, a list or a map, as protobuf records.</summary>
        Protobuf,
    }

    internal enum Audience
    {
        Everyone,
        Owner,
        Servers,
    }

    internal enum Notify
    {
        OnChange,
        WhileRelevant,
        Always,
    }

    /// <summary>What the gateway says of its world. A later connection may bring another.</summary>
    public sealed class WorldSchema
    {
        private readonly FloatWidths widths;

        internal WorldSchema(Records sent)
        {
            widths = new FloatWidths(this);
            Types = sent.Each(1, type => new TypeSchema(this, type.Message));
            sent[2].Message.Check();
            Descriptors = sent[2].Data.ToArray();
            foreach (Record map in sent.Elements(3, WireType.Delimited))
            {
                Maps[map.Message[1].Text] = (map.Message[2].Double, map.Message[3].Point);
            }
            if (Maps.Values.Any(map => !map.Periods.IsFinite))
            {
                throw new InvalidDataException("a map's period is not a number");
            }
        }

        /// <summary>The world's entity types.</summary>
        public IReadOnlyList<TypeSchema> Types { get; }

        /// <summary>A google.protobuf.FileDescriptorSet with the messages of all fields, for a tool that has no generated code.</summary>
        public ReadOnlyMemory<byte> Descriptors { get; }

        internal Dictionary<string, (double ChunkSize, Point Periods)> Maps { get; } = new();

        /// <summary>A struct is decoded only when the game reads it. One that proves malformed sets this, which ends the connection.</summary>
        internal string? Fault { get; private set; }

        /// <summary>The name of the map of which something may be an instance.</summary>
        internal static string PatternOf(string map) => map.IndexOf('/', StringComparison.Ordinal) is int slash and >= 0 ? map.Substring(0, slash) : map;

        internal T Decode<T>(Codec<T> codec, int number, ReadOnlyMemory<byte> data)
        {
            try
            {
                return codec.Read(new Records(data, new Allowance { Widths = widths }), number);
            }
            catch (InvalidDataException e)
            {
                Fault = e.Message;
                return codec.Read(default, number);
            }
        }

        internal T Decode<T>(ReadOnlyMemory<byte> data) where T : struct, IMessage
        {
            T message = default;
            try
            {
                message.Read(new Records(data, new Allowance { Widths = widths }));
                return message;
            }
            catch (InvalidDataException e)
            {
                Fault = e.Message;
                return default;
            }
        }
    }

    /// <summary>An entity type.</summary>
    public sealed class TypeSchema
    {
        private readonly Dictionary<string, FieldSchema> byName = new();

        internal TypeSchema(WorldSchema world, Records sent)
        {
            World = world;
            Name = sent[1].Text;
            Scale = new Scale(sent[2].Double);
            int count = 0;
            FieldArray = sent.Each(3, field => new FieldSchema(world, count++, field.Message)).ToArray();
            ClientMoves = sent[4].Flag;
            List<double> extent = sent.Each(5, half => half.Double, WireType.Fixed64);
            Extent = extent.Count == 3 ? new Point(extent[0], extent[1], extent[2]) : default;
            HeadingField = sent[6].Text;
            Message = sent[7].Text;
            HasTeams = sent[10].Flag;
            IsCoarse = sent[11].Flag;
            FormerNames = sent.Texts(30);
            Model = Array.Find(FieldArray, field => field.IsModel);
            Channels = Enumerable.Range(0, 3).Select(level => Array.FindAll(FieldArray, field => field.IsChannel && (int)field.Level >= level)).ToArray();
            if (!Array.TrueForAll(FieldArray, field => byName.TryAdd(field.Name, field)))
            {
                throw new InvalidDataException($"two fields of {Name} have one name");
            }
            foreach (FieldSchema field in FieldArray)
            {
                field.FormerNames.RemoveAll(name => !byName.TryAdd(name, field));
            }
        }

        /// <summary>The schema that has the type.</summary>
        public WorldSchema World { get; }

        /// <summary>The type's name.</summary>
        public string Name { get; }

        /// <summary>The full name of its protobuf message.</summary>
        public string Message { get; }

        /// <summary>The entity's own fields, and then those of each component.</summary>
        public IReadOnlyList<FieldSchema> Fields => FieldArray;

        /// <summary>The metres in one step of a position.</summary>
        public double Precision => Scale.Precision;

        /// <summary>Whether the owner writes the position.</summary>
        public bool ClientMoves { get; }

        /// <summary>The half-sizes of the entity's box, or zero.</summary>
        public Point Extent { get; }

        /// <summary>The name of the field that turns the entity, or empty.</summary>
        public string HeadingField { get; }

        /// <summary>Whether the world has teams.</summary>
        public bool HasTeams { get; }

        internal FieldSchema[] FieldArray { get; }

        internal Scale Scale { get; }

        internal bool IsCoarse { get; }

        internal List<string> FormerNames { get; }

        /// <summary>The field that holds a model's state.</summary>
        internal FieldSchema? Model { get; }

        /// <summary>For each level, the fields that are channels of a track.</summary>
        internal FieldSchema[][] Channels { get; }

        /// <summary>Finds a field by its flat name, such as bag.gold, or by a name that it had before.</summary>
        public FieldSchema? Find(string field) => byName.TryGetValue(field, out FieldSchema found) ? found : null;
    }

    /// <summary>A field of an entity type, or of one of its components.</summary>
    public sealed class FieldSchema
    {
        private readonly Audience audience;

        /// <summary>How the name of a team of the field's kind starts, with a space before it. It is null if the field is no team's.</summary>
        private readonly string? teamMark;

        internal FieldSchema(WorldSchema world, int index, Records sent)
        {
            World = world;
            Index = index;
            Name = sent[1].Text;
            Form = (Form)sent[2].Index;
            Level = (Level)(sent[3].Index - 1);
            ClientWrites = sent[4].Flag;
            audience = (Audience)sent[5].Index;
            Notify = (Notify)sent[6].Index;
            Resets = sent[7].Flag;
            Scale = sent[8].Flag ? new Scale(sent[8].Double) : null;
            WrapSteps = sent[9].Int64;
            Default = RawValue.Read(sent[10].Message);
            IsChannel = sent[11].Flag;
            IsModel = !sent[12].Data.IsEmpty;
            IsOptional = sent[13].Flag;
            teamMark = sent[15].Data.IsEmpty ? null : $" {sent[15].Text}/";
            FormerNames = sent.Texts(30);
            if (Form is < Form.Flag or > Form.Protobuf || Level is < Level.Foreground or > Level.Background)
            {
                throw new InvalidDataException($"the field {Name} has an unknown form or level");
            }
        }

        /// <summary>The flat name, such as bag.gold.</summary>
        public string Name { get; }

        /// <summary>How the value travels.</summary>
        public Form Form { get; }

        /// <summary>The furthest level at which the field is sent.</summary>
        public Level Level { get; }

        /// <summary>Whether the owner writes the field.</summary>
        public bool ClientWrites { get; }

        /// <summary>The size of a step, or 0 if the field is not rounded.</summary>
        public double Precision => Scale?.Precision ?? 0;

        internal WorldSchema World { get; }

        internal int Index { get; }

        internal Notify Notify { get; }

        internal bool Resets { get; }

        internal Scale? Scale { get; }

        internal long WrapSteps { get; }

        internal RawValue Default { get; }

        internal bool IsChannel { get; }

        internal bool IsModel { get; }

        internal bool IsOptional { get; }

        internal List<string> FormerNames { get; }

        internal RawValue Unset => Form < Form.Text ? new RawValue(0, Blob.OneByte) : new RawValue(1);

        internal bool Reaches(Level level, Audience viewer, string teams) => Level >= level && Admits(viewer, teams);

        /// <summary>Whether a viewer may know the field, given the teams in the entity's header.</summary>
        internal bool Admits(Audience viewer, string teams) =>
            audience <= viewer || (teamMark != null && (teams.AsSpan().StartsWith(teamMark.AsSpan(1)) || teams.Contains(teamMark, StringComparison.Ordinal)));
    }

    /// <summary>Converts between a number and whole steps, to the same bit as every other SDK.</summary>
    internal sealed class Scale
    {
        public const long MaxSteps = 1L << 44;

        /// <summary>The steps in one unit, or 0 if that is not a whole number.</summary>
        private readonly double perUnit;

        public Scale(double precision)
        {
            Precision = precision > 0 && double.IsFinite(precision) ? precision : throw new InvalidDataException("a precision is not above zero");
            double count = Math.Floor((1 / precision) + 0.5);
            perUnit = count > 1 && 1 / count == precision ? count : 0;
        }

        public double Precision { get; }

        /// <summary>Takes steps modulo a period, if that is not 0.</summary>
        public static long Wrap(long steps, long period) => period <= 0 || (ulong)steps < (ulong)period ? steps : ((steps % period) + period) % period;

        public long ToSteps(double value) => (long)Math.Clamp(Math.Floor((value / Precision) + 0.5), -1e18, 1e18);

        public double FromSteps(long steps) => perUnit > 0 ? steps / perUnit : steps * Precision;

        public Point FromSteps(long x, long y, long z) => new(FromSteps(x), FromSteps(y), FromSteps(z));
    }
}
