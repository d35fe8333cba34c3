#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Replica;

namespace Ambit.Connections
{
    /// <summary>
    /// The commands whose effect outlasts their reply: views, the methods served, presence and pins. A gateway forgets them with
    /// the connection, so they are repeated on the next, and a resume ends once all are in force again.
    /// </summary>
    internal sealed class Lasting
    {
        private const double RetryMs = 250, PinWaitMs = 1000;
        private const int MaxPins = 65_536;

        private readonly Issuer issuer;
        private readonly AmbitClient client;
        private readonly List<Standing> inForce = new();

        /// <summary>The game's lasting commands that have no reply yet, in the order of their issue.</summary>
        private readonly List<Standing> unanswered = new();
        private readonly Dictionary<EntityId, Level> pins = new();

        /// <summary>The pins that were repeated on this connection and have not been refused.</summary>
        private Dictionary<EntityId, Level>? repinned;
        private double retryAtMs, pinsByMs;

        public Lasting(Issuer issuer, AmbitClient client) => (this.issuer, this.client) = (issuer, client);

        private enum State
        {
            Asked,
            Accepted,
            Fulfilled,
            ToRetry,
        }

        /// <summary>Whether every view has arrived, and the rest are in force.</summary>
        public bool IsFulfilled => unanswered.Count == 0 && inForce.TrueForAll(standing => standing.State == State.Fulfilled);

        public void Issued(Request request, Command command, byte[] body) =>
            unanswered.Add(new Standing(command, body) { Request = request });

        public void Settled(Request request, Reply reply)
        {
            int index = unanswered.FindIndex(standing => standing.Request == request);
            if (index < 0)
            {
                return;
            }
            Standing settled = unanswered[index];
            unanswered.RemoveAt(index);
            // A game's request is ephemeral only once a later one has replaced it.
            if (request.IsEphemeral || reply.Error != null)
            {
                return;
            }
            foreach (Standing earlier in unanswered.Take(index).Where(earlier => Replaces(settled, earlier)))
            {
                earlier.Request!.IsEphemeral = true;
            }
            inForce.RemoveAll(standing => Replaces(settled, standing));
            if (!settled.EndsView)
            {
                settled.Accept();
                inForce.Add(settled);
            }
        }

        public void Pinned(EntityId id, Level? level)
        {
            pins.Remove(id);
            if (pins.Count == MaxPins)
            {
                ForgetPins(pinned => client.Find(pinned) == null);
            }
            if (level != null && pins.Count < MaxPins)
            {
                pins.Add(id, level.Value);
            }
        }

        /// <summary>Takes a synced event, and reports whether the game should hear of it.</summary>
        public bool Synced(long number)
        {
            Standing? view = inForce.Find(standing => standing.Request?.Number == number);
            bool isNews = view?.IsReported != true;
            if (view != null)
            {
                (view.State, view.IsReported) = (State.Fulfilled, true);
            }
            return isNews;
        }

        /// <summary>Starts on a new connection.</summary>
        public void RepeatAll()
        {
            repinned = null;
            inForce.OrderBy(standing => standing.Command.Op).ToList().ForEach(Ask);
        }

        /// <summary>Entities that are held from anywhere need no view, but only a synced says that they are back. A view of nothing has one.</summary>
        public void EnsureView()
        {
            if (unanswered.Count == 0 && !inForce.Exists(standing => standing.Command.Op == Op.View))
            {
                inForce.Add(new Standing(Command.EndView(), issuer.Encode(Command.EndView())) { IsReported = true });
                Ask(inForce[^1]);
            }
        }

        /// <summary>Takes a resume a step further, and reports whether the new connection has caught up.</summary>
        public bool CatchUp(FrameDecoder decoder)
        {
            // A retry waits while the game has a newer command under way, which it could undo.
            if (client.Clock.NowMs >= retryAtMs && unanswered.Count == 0)
            {
                inForce.FindAll(standing => standing.State == State.ToRetry).ForEach(Ask);
            }
            if (!IsFulfilled)
            {
                return false;
            }
            repinned ??= Repin(decoder);
            return client.Clock.NowMs >= pinsByMs || repinned.All(pin => !(decoder.ById.GetValueOrDefault(pin.Key)?.Header.Level > pin.Value));
        }

        private bool Replaces(Standing later, Standing earlier) =>
            later.Command.Op == earlier.Command.Op && (later.Command.Text == earlier.Command.Text || client.Session?.Role != Role.Server);

        private void ForgetPins(Func<EntityId, bool> isGone) => pins.Keys.Where(isGone).ToList().ForEach(id => pins.Remove(id));

        private Dictionary<EntityId, Level> Repin(FrameDecoder decoder)
        {
            ForgetPins(id => !decoder.ById.ContainsKey(id));
            var awaited = new Dictionary<EntityId, Level>(pins);
            foreach ((EntityId id, Level level) in pins)
            {
                issuer.Repeat(Op.Pin, issuer.Encode(Command.Pin(id, level)), (_, reply) =>
                {
                    if (reply.Error != null)
                    {
                        awaited.Remove(id);
                    }
                });
            }
            pinsByMs = client.Clock.NowMs + PinWaitMs;
            return awaited;
        }

        private void Ask(Standing standing)
        {
            standing.State = State.Asked;
            standing.Request = issuer.Repeat(standing.Command.Op, standing.Body, (_, reply) =>
            {
                switch (reply.Error?.Code)
                {
                    case null:
                        standing.Accept();
                        break;
                    case ErrorCode.Unavailable or ErrorCode.Unknown or ErrorCode.RateLimited:
                        (standing.State, retryAtMs) = (State.ToRetry, client.Clock.NowMs + RetryMs);
                        break;
                    default:
                        inForce.Remove(standing);
                        break;
                }
            });
        }

        private sealed class Standing
        {
            public Standing(Command command, byte[] body) => (Command, Body) = (command, body);

            public Command Command { get; }

            public byte[] Body { get; }

            /// <summary>The request that carried it on this connection.</summary>
            public Request? Request { get; set; }

            public State State { get; set; }

            /// <summary>Its synced has been reported.</summary>
            public bool IsReported { get; set; }

            public bool EndsView => Command.Op == Op.View && Command.Id.IsNone && string.IsNullOrEmpty(Command.Place.Map);

            public void Accept() => State = Command.Op == Op.View ? State.Accepted : State.Fulfilled;
        }
    }
}
