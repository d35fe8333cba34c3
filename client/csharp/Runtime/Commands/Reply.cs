#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>Why a command failed.</summary>
    public enum ErrorCode
    {
        /// <summary>No failure has this code.</summary>
        None,
        /// <summary>The command makes no sense.</summary>
        Invalid,
        /// <summary>The entity or the map does not exist.</summary>
        NotFound,
        /// <summary>The name is taken.</summary>
        Exists,
        /// <summary>The role or the token does not allow it.</summary>
        Forbidden,
        /// <summary>Someone else has authority over the value.</summary>
        NotAuthority,
        /// <summary>A condition does not hold.</summary>
        Conflict,
        /// <summary>It is past a limit of size.</summary>
        TooLarge,
        /// <summary>It is past a limit of rate.</summary>
        RateLimited,
        /// <summary>It was not applied, and may be tried again.</summary>
        Unavailable,
        /// <summary>It may have been applied. Repeat it only with its key.</summary>
        Unknown,
    }

    /// <summary>The failure of a command.</summary>
    public sealed class CommandException : Exception
    {
        /// <summary>Makes a failure.</summary>
        public CommandException(ErrorCode code, string message, int? index = null) : base(message) => (Code, Index) = (code, index);

        /// <summary>The kind of failure.</summary>
        public ErrorCode Code { get; }

        /// <summary>Which command of a transaction was refused, from 0.</summary>
        public int? Index { get; }
    }

    /// <summary>The outcome of a command. Only the members that concern the command are set.</summary>
    public sealed class Reply
    {
        private readonly WorldSchema? schema;
        private readonly byte[] result = Array.Empty<byte>();

        internal Reply(ErrorCode code, string message) => Error = new CommandException(code, message);

        internal Reply(Records sent, WorldSchema schema, AmbitClient client)
        {
            this.schema = schema;
            Number = sent[1].Int64;
            if (sent[2].Exists)
            {
                Records failure = sent[2].Message;
                var code = (ErrorCode)failure[1].Index;
                Error = new CommandException(code is > ErrorCode.None and < ErrorCode.Unknown ? code : ErrorCode.Unknown, failure[2].Text, failure[3].Exists ? failure[3].Index : null);
            }
            Id = sent[3].Id;
            Next = sent[5].Id;
            ResultJson = sent[6].Text;
            TimeMs = sent[7].Int64 / 1000.0;
            NextInstance = sent[10].Text;
            result = sent[11].Data.ToArray();
            // A ping's reply comes every second, and should not bring empty lists with it.
            Entities = sent[4].Exists ? ReadEntities(sent, schema, client) : Entities;
            Ids = sent[8].Exists ? sent.Each(8, inner => inner.Message[3].Id) : Ids;
            Instances = sent[9].Exists ? sent.Each(9, instance => (instance.Message[1].Text, instance.Message[2].Index)) : Instances;
            Members = sent[15].Exists ? sent.Texts(15) : Members;
        }

        /// <summary>Why the command failed, or null if it succeeded.</summary>
        public CommandException? Error { get; }

        /// <summary>The entity that was spawned.</summary>
        public EntityId Id { get; }

        /// <summary>For each command of a transaction, the entity that it spawned, or none.</summary>
        public IReadOnlyList<EntityId> Ids { get; } = Array.Empty<EntityId>();

        /// <summary>What a get or a list has read.</summary>
        public IReadOnlyList<EntityRecord> Entities { get; } = Array.Empty<EntityRecord>();

        /// <summary>Where the next page of a list starts, or none after the last.</summary>
        public EntityId Next { get; }

        /// <summary>A page of instances.</summary>
        public IReadOnlyList<(string Name, int Players)> Instances { get; } = Array.Empty<(string, int)>();

        /// <summary>Where the next page of instances starts, or empty after the last.</summary>
        public string NextInstance { get; } = "";

        /// <summary>The members of a team.</summary>
        public IReadOnlyList<string> Members { get; } = Array.Empty<string>();

        /// <summary>The result of a call that was made in JSON.</summary>
        public string ResultJson { get; } = "";

        /// <summary>The gateway's clock, as a ping read it.</summary>
        public DateTimeOffset Time => Clock.ToTime(TimeMs);

        internal long Number { get; }

        internal double TimeMs { get; }

        /// <summary>The result of a call that was made with generated code.</summary>
        public T Result<T>() where T : struct, IMessage => schema?.Decode<T>(result) ?? default;

        private static List<EntityRecord> ReadEntities(Records sent, WorldSchema schema, AmbitClient client) => sent.Each(4, entity => new EntityRecord(entity.Message, schema, client));
    }

    /// <summary>An entity as a get or a list has read it. It is no part of the replica, and never changes.</summary>
    public sealed class EntityRecord
    {
        internal EntityRecord(Records sent, WorldSchema schema, AmbitClient client)
        {
            List<RawValue> values = sent.Each(10, value => RawValue.Read(value.Message));
            TypeSchema? type = sent[2].Index < schema.Types.Count ? schema.Types[sent[2].Index] : null;
            if (type == null || type.FieldArray.Length != values.Count)
            {
                throw new InvalidDataException("a reply has an entity that does not fit the schema");
            }
            Entity = client.NewEntity(sent[1].Id, type, sent[3].Text);
            (Entity.Header.Owner, Entity.Header.Parent, Entity.Header.Map) = (sent[4].Text, sent[5].Id, sent[6].Text);
            (Entity.Header.Teams, Entity.Header.Loop) = (string.Join(" ", sent.Texts(15)), client.Coordinates.LoopOf(Entity.Map));
            Entity.InMap = type.Scale.FromSteps(Records.Unzigzag(sent[7].Bits), Records.Unzigzag(sent[8].Bits), Records.Unzigzag(sent[9].Bits));
            Entity.Values = Array.ConvertAll(type.FieldArray, field => new FieldValue(field, values[field.Index]));
            (IsHidden, IsAsleep, IsParked, HandOvers) = (sent[11].Flag, sent[12].Flag, sent[13].Flag, sent[14].Int64);
        }

        /// <summary>The entity, with all its fields.</summary>
        public Entity Entity { get; }

        /// <summary>Whether it is hidden.</summary>
        public bool IsHidden { get; }

        /// <summary>Whether it is dormant.</summary>
        public bool IsAsleep { get; }

        /// <summary>Whether it waits for its owner to come back.</summary>
        public bool IsParked { get; }

        /// <summary>How many times it has changed group.</summary>
        public long HandOvers { get; }
    }

    /// <summary>A call that has reached this client.</summary>
    public sealed class IncomingCall
    {
        private readonly WorldSchema schema;
        private readonly byte[] args;

        internal IncomingCall(Records sent, WorldSchema schema) =>
            (this.schema, Id, Method, ArgsJson, From, Ticket, Key, args, Type) =
                (schema, sent[1].Id, sent[2].Text, sent[3].Text, sent[4].Text, sent[5].Bits, sent[6].Text, sent[7].Data.ToArray(), sent[8].Text);

        /// <summary>The entity that was called. This client need not hold it.</summary>
        public EntityId Id { get; }

        /// <summary>The name of that entity's type, if the client has generated code.</summary>
        public string Type { get; }

        /// <summary>The method's name.</summary>
        public string Method { get; }

        /// <summary>The user who made the call.</summary>
        public string From { get; }

        /// <summary>If it is not 0, this client serves the method, and must pass it to <see cref="Command.Answer"/>.</summary>
        public ulong Ticket { get; }

        /// <summary>The caller's key, or empty.</summary>
        public string Key { get; }

        /// <summary>The arguments, if the client has no generated code.</summary>
        public string ArgsJson { get; }

        /// <summary>The arguments, if the client has generated code.</summary>
        public T Args<T>() where T : struct, IMessage => schema.Decode<T>(args);
    }
}
