#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Replica;
using Ambit.Wire;

namespace Ambit.Connections
{
    /// <summary>A kind of event, by its number in the protobuf message Event.</summary>
    internal enum EventKind
    {
        None,
        Called,
        Written,
        Synced,
        Joined,
        Left,
        Predicted,
        Carried,
        Teams = 10,
        ViewedMaps,
    }

    /// <summary>An event of a ServerMessage. Only the members of its kind are set.</summary>
    internal sealed class GatewayEvent
    {
        public EventKind Kind;
        public EntityId Id, Parent;
        public long Number;
        public int Index;
        public Point Offset;
        public FieldValue Value;
        public IncomingCall? Call;

        /// <summary>A user, teams or maps.</summary>
        public List<string> Names = null!;

        /// <summary>Gives null for an event that means nothing to this client.</summary>
        public static GatewayEvent? Read(Records sent, FrameDecoder decoder)
        {
            var kind = EventKind.ViewedMaps;
            while (kind > EventKind.None && !sent[(int)kind].Exists)
            {
                kind--;
            }
            Record record = sent[(int)kind];
            Records inner = record.Message;
            return kind switch
            {
                EventKind.Called => new() { Kind = kind, Id = inner[1].Id, Call = new IncomingCall(inner, decoder.Schema) },
                EventKind.Written when decoder.ById.GetValueOrDefault(inner[1].Id)?.Type.FieldArray.ElementAtOrDefault(inner[2].Index) is FieldSchema field =>
                    new() { Kind = kind, Id = inner[1].Id, Value = new FieldValue(field, RawValue.Read(inner[3].Message)) },
                EventKind.Synced => new() { Kind = kind, Number = record.Int64 },
                EventKind.Joined or EventKind.Left => new() { Kind = kind, Names = new() { record.Text } },
                EventKind.Predicted => new() { Kind = kind, Id = inner[1].Id, Number = inner[2].Int64, Index = inner[3].Index },
                EventKind.Carried => new() { Kind = kind, Id = inner[1].Id, Parent = inner[2].Id, Offset = inner[3].Point },
                EventKind.Teams or EventKind.ViewedMaps => new() { Kind = kind, Names = inner.Texts(1) },
                _ => null,
            };
        }
    }

    /// <summary>Knows who is online, and keeps the events that arrive while a client resumes.</summary>
    internal sealed class Backlog
    {
        private const int MaxKept = 4096, MaxUsers = 1 << 20;

        private SortedSet<string> online = new(StringComparer.Ordinal);
        private SortedSet<string> onlineNow = new(StringComparer.Ordinal);
        private List<GatewayEvent> kept = new();

        /// <summary>Notes an event that is being delivered.</summary>
        public void Note(GatewayEvent happened) => Track(online, happened);

        /// <summary>A new connection tells who is online from the start, and its values are newer than any kept write.</summary>
        public void Restart()
        {
            onlineNow = new SortedSet<string>(StringComparer.Ordinal);
            kept.RemoveAll(happened => happened.Kind != EventKind.Called);
        }

        /// <summary>If too many events are kept, it returns the calls so that they are delivered early, and forgets the rest.</summary>
        public IEnumerable<IncomingCall> Keep(GatewayEvent happened)
        {
            if (!Track(onlineNow, happened))
            {
                kept.Add(happened);
            }
            return kept.Count > MaxKept ? TakeKept().Select(early => early.Call).OfType<IncomingCall>() : Array.Empty<IncomingCall>();
        }

        /// <summary>Returns the kept events, and how the list of users differs.</summary>
        public List<GatewayEvent> Release()
        {
            kept.AddRange(onlineNow.Except(online).Select(user => new GatewayEvent { Kind = EventKind.Joined, Names = new() { user } }));
            kept.AddRange(online.Except(onlineNow).Select(user => new GatewayEvent { Kind = EventKind.Left, Names = new() { user } }));
            online = onlineNow;
            return TakeKept();
        }

        private static bool Track(SortedSet<string> users, GatewayEvent happened)
        {
            if (happened.Kind == EventKind.Joined && users.Count < MaxUsers)
            {
                users.Add(happened.Names[0]);
            }
            if (happened.Kind == EventKind.Left)
            {
                users.Remove(happened.Names[0]);
            }
            return happened.Kind is EventKind.Joined or EventKind.Left;
        }

        private List<GatewayEvent> TakeKept()
        {
            List<GatewayEvent> taken = kept;
            kept = new List<GatewayEvent>();
            return taken;
        }
    }
}
