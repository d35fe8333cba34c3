#nullable enable
using System;
using System.Collections.Generic;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>Moves an entity, or changes its fields. All of it takes effect, or none.</summary>
    public sealed class SetCommand : Command
    {
        /// <summary>Starts a command that changes nothing yet.</summary>
        public SetCommand(EntityId id) : base(Op.Set, id) { }

        /// <summary>Where to move the entity.</summary>
        public Point? Position { get; set; }

        /// <summary>Where to put an attached entity, in its parent's own axes.</summary>
        public Point? Offset { get; set; }

        /// <summary>The fields to write.</summary>
        public List<FieldWrite> Fields { get; } = new();

        /// <summary>The edits to make, after the writes.</summary>
        public List<FieldEdit> Edits { get; } = new();

        /// <summary>The command fails with a conflict unless these fields have these values.</summary>
        public List<FieldWrite> Conditions { get; } = new();

        /// <summary>A move's date, as "Dated moves" in docs/protocol.md has it, or 0.</summary>
        internal int MadeAt { get; set; }

        internal override string? TypeName =>
            Fields.Find(write => write.Type != null).Type ?? Conditions.Find(write => write.Type != null).Type ?? Edits.Find(edit => edit.Type != null)?.Type;

        private protected override void WriteOp(ProtoWriter op, Placing placing, ulong grant)
        {
            op.Point(1, placing.Of(Id, Position)).Number(3, (long)grant).Point(4, Offset).Number(15, MadeAt);
            Write(op, 2, Fields);
            Write(op, 6, Conditions);
            foreach (FieldEdit edit in Edits)
            {
                edit.WriteTo(op, 5);
            }
        }
    }

    /// <summary>Creates an entity. A player becomes the owner of what it spawns. The reply has the id.</summary>
    public sealed class SpawnCommand : Command
    {
        private readonly string type;
        private readonly string map;
        private readonly Point at;

        /// <summary>Starts a command for an entity whose fields are at their defaults.</summary>
        public SpawnCommand(string type, string map, Point at = default) : base(Op.Spawn) => (this.type, this.map, this.at) = (type, map, at);

        /// <summary>The fields to write.</summary>
        public List<FieldWrite> Fields { get; } = new();

        /// <summary>For a server: who is to own the entity.</summary>
        public string? Owner { get; set; }

        /// <summary>A name that is unique on the map.</summary>
        public string? Name { get; set; }

        /// <summary>For a server: the entity's teams.</summary>
        public List<string> Teams { get; } = new();

        internal long Prediction { get; set; }

        private protected override void WriteOp(ProtoWriter op, Placing placing, ulong grant) =>
            Write(op.Text(1, type).Text(2, map).Point(3, placing.On(map, at)).Text(5, Owner).Text(6, Name).Texts(7, Teams).Number(15, Prediction), 4, Fields);
    }

    /// <summary>Calls a method of an entity. A generated class makes these in its <c>Calls</c>.</summary>
    public sealed class CallCommand : Command
    {
        private readonly string method;
        private readonly string? json;
        private readonly byte[]? args;

        /// <summary>Makes a call whose arguments and result are in protobuf's JSON mapping.</summary>
        public CallCommand(EntityId id, string method, string json = "{}") : base(Op.Call, id) => (this.method, this.json) = (method, json);

        private CallCommand(EntityId id, string type, string method, byte[] args) : base(Op.Call, id) => (TypeName, this.method, this.args) = (type, method, args);

        /// <summary>What the player saw, for lag compensation. <see cref="Drawing.DrawManager.Aim"/> gives it.</summary>
        public Seen Seen { get; set; }

        internal long Prediction { get; set; }

        internal override string? TypeName { get; }

        /// <summary>Makes a call whose arguments and result are generated structs.</summary>
        public static CallCommand Of<T>(EntityId id, string type, string method, T args) where T : struct, IMessage => new(id, type, method, Codec.Encode(args));

        private protected override void WriteOp(ProtoWriter op, Placing placing, ulong grant)
        {
            op.Text(1, method).Number(8, Prediction);
            Seen.WriteTo(args == null ? op.Text(2, json) : op.Bytes(4, args), placing, 3, 10);
        }
    }

    /// <summary>One tick of input to a model. It is reused.</summary>
    internal sealed class InputCommand : Command
    {
        public InputCommand(EntityId id, string field) : base(Op.Input, id) => Field = field;

        public string Field { get; }

        public long Number { get; set; }

        public ProtoWriter Data { get; } = new();

        public Seen Seen { get; set; }

        public long Prediction { get; set; }

        private protected override void WriteOp(ProtoWriter op, Placing placing, ulong grant) =>
            Seen.WriteTo(op.Text(1, Field).Number(2, Number).Bytes(4, Data.Written).Number(7, Prediction), placing, 5, 6);
    }

    /// <summary>The moment at which a client showed other entities, and where it drew the few that matter to a shot.</summary>
    public readonly struct Seen
    {
        private readonly double atMs;
        private readonly (EntityId Id, Point At)[]? sightings;

        internal Seen(double atMs, (EntityId, Point)[]? sightings) => (this.atMs, this.sightings) = (atMs, sightings);

        internal void WriteTo(ProtoWriter op, Placing placing, int timeRecord, int sightingRecord)
        {
            op.Number(timeRecord, (long)Math.Round(atMs * 1000));
            foreach ((EntityId id, Point at) in sightings ?? Array.Empty<(EntityId, Point)>())
            {
                int start = op.Begin(sightingRecord);
                op.Fixed(1, id.Value).Point(2, placing.Of(id, at)).End(start);
            }
        }
    }
}
