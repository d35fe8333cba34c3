#nullable enable
using System;
using System.Collections.Generic;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>A kind of command, by its number in the protobuf message Command.</summary>
    internal enum Op
    {
        None = 0,
        Set = 5,
        View,
        Spawn,
        Destroy,
        Get,
        List,
        Teleport,
        Own,
        Attach,
        Hide,
        Call,
        Sleep,
        Pin,
        Serve,
        Answer,
        Presence,
        Drop,
        Renew,
        Kick,
        Ping,
        Input,
        Transact,
        Instances = 28,
        Team = 40,
        Share,
    }

    /// <summary>
    /// Something to ask of the world, through <see cref="AmbitClient.Send"/>. Positions are in the client's coordinates.
    /// docs/commands.md says what each command does, and which need the server role.
    /// </summary>
    public class Command
    {
        private readonly Action<ProtoWriter, Placing>? writeOp;

        internal Command(Op op, EntityId id = default, Action<ProtoWriter, Placing>? writeOp = null) => (Op, Id, this.writeOp) = (op, id, writeOp);

        /// <summary>The entity that the command is about, or none.</summary>
        public EntityId Id { get; internal set; }

        /// <summary>A command that is repeated with the same key takes effect once. The client repeats it by itself after a lost connection.</summary>
        public string? Key { get; set; }

        /// <summary>For a server: how long the key holds, if longer than ten minutes.</summary>
        public TimeSpan KeyFor { get; set; }

        internal Op Op { get; }

        /// <summary>A view's name, or a renewal's token.</summary>
        internal string Text { get; private set; } = "";

        /// <summary>A view's place.</summary>
        internal (string? Map, Point At) Place { get; private set; }

        internal Level? PinLevel { get; private set; }

        /// <summary>How many commands it counts as, among those in flight.</summary>
        internal int Weight { get; private set; } = 1;

        /// <summary>The entity's type, if the gateway needs that so as to read protobuf.</summary>
        internal virtual string? TypeName => null;

        /// <summary>Views the surroundings of a place, which a player may not. Only a server can have several views, which it tells apart by name.</summary>
        public static Command View(string map, Point at, string name = "") =>
            new(Op.View, default, (op, placing) => op.Text(1, map).Point(2, placing.On(map, at)).Text(3, name)) { Text = name, Place = (map, at) };

        /// <summary>Views the surroundings of an entity, wherever it goes. A player may only follow one that it owns.</summary>
        public static Command Follow(EntityId id, string name = "") => new(Op.View, id, (op, _) => op.Text(3, name)) { Text = name };

        /// <summary>Ends a view.</summary>
        public static Command EndView(string name = "") => Follow(default, name);

        /// <summary>Holds an entity at a level or a nearer one. Null ends the pin.</summary>
        public static Command Pin(EntityId id, Level? level) => new(Op.Pin, id, (op, _) => op.Number(1, (int?)level + 1 ?? 0)) { PinLevel = level };

        /// <summary>Destroys an entity.</summary>
        public static Command Destroy(EntityId id) => new(Op.Destroy, id);

        /// <summary>Reads the gateway's clock, which makes <see cref="AmbitClient.Now"/> more exact.</summary>
        public static Command Ping() => new(Op.Ping);

        /// <summary>Renews the login. With <see cref="ClientOptions.FetchToken"/> the client does that by itself.</summary>
        public static Command Renew(string token) => new(Op.Renew, default, (op, _) => op.Text(1, token)) { Text = token };

        /// <summary>Reads one entity, wherever it is.</summary>
        public static Command Get(EntityId id) => new(Op.Get, id);

        /// <summary>Reads the entity that has a name.</summary>
        public static Command Get(string map, string name) => new(Op.Get, default, (op, _) => op.Text(1, map).Text(2, name));

        /// <summary>Reads a page of the matching entities. For the next page, pass <see cref="Reply.Next"/>.</summary>
        public static Command List(string map, string? type = null, string? owner = null, (Point, Point)? box = null, EntityId after = default) =>
            // A box may reach across a seam, which its wrapped corners would not say.
            new(Op.List, default, (op, placing) =>
                op.Text(1, map).Text(2, type).Text(3, owner).Point(4, placing.On(null, box?.Item1)).Point(4, placing.On(null, box?.Item2)).Fixed(5, after.Value));

        /// <summary>Makes an entity jump, perhaps to another map.</summary>
        public static Command Teleport(EntityId id, Point to, string? map = null) => new(Op.Teleport, id, (op, placing) => op.Text(1, map).Point(2, placing.On(map, to)));

        /// <summary>Gives an entity to a user, or to nobody.</summary>
        public static Command Own(EntityId id, string? owner) => new(Op.Own, id, (op, _) => op.Text(1, owner));

        /// <summary>Attaches an entity to a parent, or to none.</summary>
        public static Command Attach(EntityId id, EntityId parent) => new(Op.Attach, id, (op, _) => op.Fixed(1, parent.Value));

        /// <summary>Hides an entity from all but its owner and servers, or shows it.</summary>
        public static Command Hide(EntityId id, bool hidden = true) => new(Op.Hide, id, (op, _) => op.Flag(1, hidden));

        /// <summary>Makes an entity dormant, or wakes it.</summary>
        public static Command Sleep(EntityId id, bool asleep = true) => new(Op.Sleep, id, (op, _) => op.Flag(1, asleep));

        /// <summary>Changes the members of a team.</summary>
        public static Command Team(string team, IEnumerable<string>? add = null, IEnumerable<string>? remove = null) =>
            new(Op.Team, default, (op, _) => op.Text(1, team).Texts(2, add).Texts(3, remove));

        /// <summary>Replaces an entity's teams.</summary>
        public static Command Share(EntityId id, params string[] teams) => new(Op.Share, id, (op, _) => op.Texts(1, teams));

        /// <summary>Says which methods this client answers.</summary>
        public static Command Serve(params string[] methods) => new(Op.Serve, default, (op, _) => op.Texts(1, methods));

        /// <summary>Answers the call that has an <see cref="IncomingCall.Ticket"/>.</summary>
        public static Command Answer<T>(ulong ticket, T result) where T : struct, IMessage =>
            new(Op.Answer, default, (op, _) => op.Fixed(1, ticket).Bytes(4, Codec.Encode(result)));

        /// <summary>Answers a call with a result in JSON.</summary>
        public static Command AnswerJson(ulong ticket, string json) => new(Op.Answer, default, (op, _) => op.Fixed(1, ticket).Text(2, json));

        /// <summary>Answers a call with a failure.</summary>
        public static Command Refuse(ulong ticket, ErrorCode code, string message) => new(Op.Answer, default, (op, _) =>
        {
            int start = op.Fixed(1, ticket).Begin(3);
            op.Number(1, (int)code).Text(2, message).End(start);
        });

        /// <summary>Starts the events <see cref="AmbitClient.Joined"/> and <see cref="AmbitClient.Left"/>.</summary>
        public static Command Presence() => new(Op.Presence);

        /// <summary>Disconnects a user.</summary>
        public static Command Kick(string user, string? reason = null) => new(Op.Kick, default, (op, _) => op.Text(1, user).Text(2, reason));

        /// <summary>Deletes an instance.</summary>
        public static Command Drop(string map, bool ifEmpty = false) => new(Op.Drop, default, (op, _) => op.Text(1, map).Flag(2, ifEmpty));

        /// <summary>Lists a page of a map's instances. For the next page, pass <see cref="Reply.NextInstance"/>.</summary>
        public static Command Instances(string map, string? after = null) => new(Op.Instances, default, (op, _) => op.Text(1, map).Text(2, after));

        /// <summary>Makes up to 16 sets, spawns, changes of owner and destructions take effect together or not at all.</summary>
        public static Command Transact(params Command[] commands) => new(Op.Transact, default, (op, placing) =>
        {
            foreach (Command command in commands)
            {
                int start = op.Begin(1);
                command.Encode(op, placing, false, 0);
                op.End(start);
            }
        })
        { Weight = Math.Clamp(commands.Length, 1, 16) };

        /// <summary>Encodes all but the command's number.</summary>
        internal void Encode(ProtoWriter command, Placing placing, bool quiet, ulong grant, bool withKey = true)
        {
            if (withKey)
            {
                command.Text(3, Key).Number(27, (long)Math.Clamp(Math.Ceiling(KeyFor.TotalSeconds), 0, uint.MaxValue));
            }
            int start = command.Flag(2, quiet).Fixed(4, Id.Value).Text(29, TypeName).Begin((int)Op);
            WriteOp(command, placing, grant);
            command.End(start);
        }

        private protected virtual void WriteOp(ProtoWriter op, Placing placing, ulong grant) => writeOp?.Invoke(op, placing);

        private protected static void Write(ProtoWriter op, int record, List<FieldWrite> writes)
        {
            foreach (FieldWrite write in writes)
            {
                write.WriteTo(op, record);
            }
        }
    }

    /// <summary>
    /// Puts a command's positions into the map's coordinates. That is done once, when the command is issued, so that a repeat
    /// means the same place wherever the origin has gone meanwhile. Where the map is not known, the gateway wraps. It does
    /// under a key too: a key holds only for the very same command, whatever the client knows at each repeat.
    /// </summary>
    internal readonly struct Placing
    {
        /// <summary>Null for a command that is in the map's coordinates already.</summary>
        private readonly AmbitClient? client;
        private readonly bool keyed;

        public Placing(AmbitClient client, bool keyed) => (this.client, this.keyed) = (client, keyed);

        public Point? On(string? map, Point? at) => client == null || at == null ? at : client.Coordinates.ToMap(keyed ? "" : map ?? "", at.Value);

        public Point? Of(EntityId id, Point? at) => On(client?.Find(id)?.Map, at);
    }
}
