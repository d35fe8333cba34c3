#nullable enable
using System;
using System.Collections.Generic;
using System.Threading.Tasks;
using Ambit.Replica;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>How an entity got to its position.</summary>
    public enum Motion
    {
        /// <summary>It travelled there.</summary>
        Glide,
        /// <summary>It jumped, so do not draw it on the way.</summary>
        Teleport,
        /// <summary>It jumped to another map.</summary>
        NewMap,
    }

    /// <summary>
    /// An entity of the replica. The object always shows the present state, and stays the same from its arrival to its removal,
    /// even across reconnects. <c>ambit gen</c> writes a subclass for each type.
    /// </summary>
    public class Entity
    {
        internal Header Header;
        internal Point InMap;
        internal double TimeMs;

        /// <summary>By index. One that is not held has no field.</summary>
        internal FieldValue[] Values = Array.Empty<FieldValue>();

        /// <summary>Where the game last heard that it is, origin aside. It is kept only in a world that has a loop.</summary>
        internal Point? LastImage;

        /// <summary>Counts the entities in the order of their arrival.</summary>
        internal long Arrival;

        /// <summary>The predicted spawn that the entity stands for, if the number is not 0.</summary>
        internal (long Number, int Index) Prediction;

        /// <summary>How the gateway last said that it stands on a parent.</summary>
        internal (EntityId Parent, Point Offset) Carried;

        /// <summary>The records of the model's field as they last came, and where the entity was then.</summary>
        internal (Blob? Data, Point At) Report;

        /// <summary>Only the client makes entities, by way of <see cref="ClientOptions.CreateEntity"/>.</summary>
        protected internal Entity() { }

        /// <summary>Raised after <see cref="AmbitClient.Moved"/>, for this entity alone.</summary>
        public event Action<Motion>? Moved;

        /// <summary>Raised after <see cref="AmbitClient.Removed"/>, for this entity alone.</summary>
        public event Action<Ending>? Removed;

        /// <summary>The client that has the entity.</summary>
        public AmbitClient Client { get; private set; } = null!;

        /// <summary>The id, which never changes.</summary>
        public EntityId Id { get; private set; }

        /// <summary>The entity's type.</summary>
        public TypeSchema Type { get; internal set; } = null!;

        /// <summary>A name that is unique on its map, or empty.</summary>
        public string Name { get; private set; } = "";

        /// <summary>The user who owns it, or empty.</summary>
        public string Owner => Header.Owner;

        /// <summary>Whether this client's user owns it.</summary>
        public bool IsMine => Owner.Length > 0 && Owner == Client.Session?.User;

        /// <summary>What it is attached to, or none.</summary>
        public EntityId Parent => Header.Parent;

        /// <summary>The map or the instance that it is on.</summary>
        public string Map => Header.Map;

        /// <summary>How much detail this client gets of it.</summary>
        public Level Level => Header.Level;

        /// <summary>Those of its teams that this client may know of.</summary>
        public IReadOnlyList<string> Teams => Header.Teams.Split(' ', StringSplitOptions.RemoveEmptyEntries);

        /// <summary>The newest position, in the client's <see cref="Coordinates"/>.</summary>
        public Point Position => Client.Coordinates.Show(Header.Loop, InMap);

        /// <summary>The newest position, in the map's coordinates.</summary>
        public Point MapPosition => InMap;

        /// <summary>When it was at that position, by the gateway's clock.</summary>
        public DateTimeOffset Time => Clock.ToTime(TimeMs);

        /// <summary>The degrees by which it is turned from x towards y, if its type has a heading.</summary>
        public double Heading => this[Type.HeadingField].AsDouble();

        /// <summary>Whether it is in the replica. One that has been removed keeps its last state.</summary>
        public bool IsInView { get; internal set; }

        /// <summary>Whether it is on a map that this client does not view, as a distant member of a team may be.</summary>
        public bool IsElsewhere => Client.Replica.ViewedMaps?.Contains(Map) == false;

        internal Point Image => Header.Loop.ImageOf(InMap);

        /// <summary>Reads a field by its flat name, such as bag.gold.</summary>
        public FieldValue this[string field] => Type.Find(field) is FieldSchema found ? Values[found.Index] : default;

        /// <summary>
        /// Moves an entity whose position has client authority, and perhaps writes a field such as its heading. It shows here at
        /// once. There is no reply, and a failure raises <see cref="AmbitClient.Refused"/>.
        /// </summary>
        public void Move(Point position, FieldWrite? with = null) => Client.Issuer.SetQuietly(Id, position, with);

        /// <summary>Writes fields together. An owner's writes to scalars show here at once.</summary>
        public Task SetAsync(params FieldWrite[] fields)
        {
            var command = new SetCommand(Id);
            command.Fields.AddRange(fields);
            return Client.SendAsync(command);
        }

        /// <inheritdoc/>
        public override string ToString() => $"{Type.Name} {Id}";

        internal Entity Start(AmbitClient client, EntityId id, TypeSchema type, string name)
        {
            (Client, Id, Type, Name, Values) = (client, id, type, name, new FieldValue[type.FieldArray.Length]);
            Header = new Header { Owner = "", Map = "", Teams = "", Loop = Loop.Flat };
            return this;
        }

        internal void RaiseMoved(Motion motion) => Moved?.Invoke(motion);

        internal void RaiseRemoved(Ending ending) => Removed?.Invoke(ending);

        internal void RaiseCalled(IncomingCall call) => OnCalled(call);

        internal void RaiseChanged(FieldValue value)
        {
            OnChanged(value.Field!.Name, value);
            // The code may have been generated before a rename.
            foreach (string name in value.Field.FormerNames)
            {
                OnChanged(name, value);
            }
        }

        /// <summary>Raises a generated class's event for a field.</summary>
        protected virtual void OnChanged(string field, FieldValue value) { }

        /// <summary>Raises a generated class's event for a call.</summary>
        protected virtual void OnCalled(IncomingCall incoming) { }

        /// <summary>Writes a field for a generated property. There is no reply, and a failure raises <see cref="AmbitClient.Refused"/>.</summary>
        protected void SetQuietly(FieldWrite write) => Client.Issuer.SetQuietly(Id, null, write);

        /// <summary>Makes a call for a generated method.</summary>
        protected Task<T> CallAsync<T>(CallCommand command) where T : struct, IMessage => Client.SendAsync(command, reply => reply.Result<T>());
    }
}
