#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using Ambit.Replica;
using Ambit.Wire;

namespace Ambit.Connections
{
    /// <summary>Runs one login over as many connections as that takes: it reads each message, and passes its parts to where they belong.</summary>
    internal sealed class Driver
    {
        private const int ReasonSteered = 8;

        /// <summary>A gateway that sends faster than the client reads must not hold up the game's frame for ever.</summary>
        private const int MaxMessagesInAPoll = 4096;

        private readonly AmbitClient client;
        private readonly ClientOptions options;
        private readonly Notices notices;
        private readonly Dialer dialer;
        private readonly Outbox outbox;
        private readonly Steering steering;
        private readonly Backlog backlog = new();
        private readonly List<GatewayEvent> events = new();
        private readonly List<Reply> replies = new();
        private readonly Allowance allowance = new();
        private readonly ProtoWriter pieces = new();
        private readonly Action<Reply> noteRenewal;
        private FrameDecoder? decoder;

        /// <summary>Set from the end of a connection until the next has caught up. Frames then fill the slots, and the replica waits.</summary>
        private bool stale;

        /// <summary>The client has been steered to the present connection, whose view has yet to arrive.</summary>
        private bool crossing;

        /// <summary>What the present gateway has said, and what the game was last told.</summary>
        private bool stalled, reportedStalled;
        private int syncedMeanwhile;

        /// <summary>What the present gateway has said. The replica takes it when it follows this connection.</summary>
        private List<string>? viewedMaps;

        public Driver(AmbitClient client, Uri[] urls, ClientOptions options)
        {
            (this.client, this.options, notices) = (client, options, client.Notices);
            dialer = new Dialer(this, client, urls, options);
            outbox = new Outbox(client.Clock);
            steering = new Steering(outbox);
            Issuer = new Issuer(client, outbox, dialer.Tokens);
            noteRenewal = reply =>
            {
                if (reply.Error != null)
                {
                    dialer.Tokens.RenewalFailed(client.Clock.GatewayMs);
                }
            };
        }

        public Issuer Issuer { get; }

        public Session? Session { get; private set; }

        public Disconnection? End { get; private set; }

        public Transport Transport { get; private set; }

        /// <summary>A game must not notice that it is steered, and its commands go on meanwhile.</summary>
        public bool IsConnected => crossing || (decoder != null && !stale);

        public bool IsSynced => IsConnected && Issuer.Lasting.IsFulfilled;

        public double AsOfMs => decoder?.MsOf(decoder.Tick) ?? 0;

        public void Poll()
        {
            outbox.IsCorked = true;
            steering.Advance();
            // A standby that is accepted has its Welcome waiting.
            for (bool more = End == null; more; more = dialer.Connection?.Kept.Count > 0 && !dialer.IsWelcomed)
            {
                ReceiveAll();
                if (End == null)
                {
                    dialer.Advance();
                }
            }
            Settle(null, false);
            outbox.IsCorked = false;
            outbox.Flush();
            dialer.Connection?.Flush();
        }

        public Task CloseAsync()
        {
            outbox.IsCorked = false;
            outbox.Flush();
            Task closed = dialer.HangUp();
            Ended(End ?? new Disconnection(DisconnectReason.Lost, "the client is closed", false));
            return closed;
        }

        /// <summary>A connection or a dial has ended.</summary>
        public void Ended(Disconnection why)
        {
            if (!why.Retrying || (Session != null && (!stale || crossing)))
            {
                notices.Post(Row.Connection, client.RaiseDisconnected, why);
            }
            (stale, crossing, decoder) = (Session != null, false, null);
            pieces.Truncate();
            steering.Stop();
            outbox.Interrupt();
            if (!why.Retrying)
            {
                End = why;
                outbox.Expire(double.PositiveInfinity, why.Message);
            }
        }

        private void ReceiveAll()
        {
            for (int count = 0; count < MaxMessagesInAPoll && dialer.Connection is Connection connection; count++)
            {
                if (decoder?.Schema.Fault is string fault)
                {
                    dialer.End(DisconnectReason.Lost, Connection.Malformed(fault));
                }
                else if (connection.TryReceive(out ReadOnlyMemory<byte> message))
                {
                    dialer.Heard();
                    Receive(connection, message);
                }
                else if (connection.Failure != null)
                {
                    dialer.End(DisconnectReason.Lost, connection.Failure);
                }
                else
                {
                    return;
                }
            }
        }

        private void Receive(Connection connection, ReadOnlyMemory<byte> message)
        {
            // All that can be malformed is read here, before any of it is applied.
            (int Reason, string Message)? goodbye;
            (string Url, byte[] Ticket)? steer;
            Session? greeted = null;
            Records sent;
            try
            {
                if (!JoinPieces(ref message))
                {
                    outbox.ReportReceiving();
                    return;
                }
                int start = decoder?.Read(message.Span) ?? (!message.IsEmpty && message.Span.At(0) == 0 ? 1 : throw new InvalidDataException("a frame came before the welcome"));
                sent = new Records(message.Slice(start), allowance.Renew());
                goodbye = sent[4].Exists ? (sent[4].Message[1].Index, sent[4].Message[2].Text) : null;
                steer = sent[10].Exists ? (sent[10].Message[1].Text, sent[10].Message[2].Data.ToArray()) : null;
                if (decoder != null)
                {
                    ReadEventsAndReplies(sent, decoder);
                }
                else if (goodbye == null && message.Length > 1 && (sent[1].Exists || !sent[6].Exists))
                {
                    greeted = new Session(sent[1].Message);
                }
            }
            catch (InvalidDataException e)
            {
                dialer.End(DisconnectReason.Lost, Connection.Malformed(e.Message));
                return;
            }

            if (decoder != null)
            {
                Apply(decoder, message.Span.At(0) == 0 ? 0 : message.Length);
            }
            else if (greeted != null)
            {
                Welcomed(connection, greeted, sent[1].Message);
            }
            if (sent[6].Exists)
            {
                dialer.SetStalled(stalled = sent[6].Flag);
            }
            Settle(decoder?.Touched, sent[11].Flag);
            // A handler may have closed the client.
            if (steer is var (url, ticket) && End == null)
            {
                Steer(connection, url, ticket);
            }
            if (goodbye is var (reason, text) && End == null)
            {
                TakeGoodbye(reason, text);
            }
        }

        /// <summary>Reports false for a piece that is not the last. The last becomes the whole message.</summary>
        private bool JoinPieces(ref ReadOnlyMemory<byte> message)
        {
            Record piece = !message.IsEmpty && message.Span.At(0) == 0 ? new Records(message.Slice(1))[5] : default;
            if (!piece.Exists)
            {
                return true;
            }
            ReadOnlySpan<byte> data = piece.Message[1].Data.Span;
            pieces.Raw(pieces.Length + data.Length <= Limits.MessageBytes ? data : throw new InvalidDataException("a message's pieces are too long"));
            if (!piece.Message[2].Flag)
            {
                return false;
            }
            message = pieces.Memory;
            pieces.Truncate();
            return true;
        }

        private void ReadEventsAndReplies(Records sent, FrameDecoder current)
        {
            events.Clear();
            replies.Clear();
            foreach (Record record in sent.All(2))
            {
                allowance.Spend();
                if (GatewayEvent.Read(record.Message, current) is GatewayEvent happened)
                {
                    events.Add(happened);
                }
            }
            foreach (Record record in sent.All(3))
            {
                allowance.Spend();
                replies.Add(new Reply(record.Message, current.Schema, client));
            }
        }

        private void Welcomed(Connection connection, Session session, Records welcome)
        {
            dialer.Welcomed(welcome[5].Bits);
            if (Session == null)
            {
                notices.Post(Row.Connection, client.RaiseReady, session);
            }
            TakeTeams(session, session.Teams);
            client.Coordinates.TakeLoops(session.Schema);
            decoder = new FrameDecoder(session.Schema, welcome[8].Int64, session.TickRate, client.Coordinates, options.MemoryLimit);
            (stalled, viewedMaps) = (false, null);
            session.Destroyed.ForEach(client.Replica.NoteDestroyed);
            backlog.Restart();
            if (crossing)
            {
                outbox.TakeLimits(welcome);
                return;
            }
            client.Clock.Restart(welcome[4].Int64 / 1000.0);
            dialer.Tokens.Expires(welcome[11].Int64 * 1000.0, client.Clock.GatewayMs);
            outbox.Open(connection, welcome, Issuer.Lasting.RepeatAll);
            Issuer.RewriteLost();
        }

        /// <summary>Makes a session the present one. The user's teams are no part of the view, so they wait for no resume.</summary>
        private void TakeTeams(Session session, IReadOnlyList<string> teams)
        {
            if (Session?.Teams.SequenceEqual(teams) == false)
            {
                notices.Post(Row.Events, client.RaiseTeams, teams);
            }
            (Session, session.Teams) = (session, teams);
        }

        private void Apply(FrameDecoder current, int frameBytes)
        {
            if (frameBytes > 0)
            {
                outbox.CountFrame(frameBytes);
            }
            foreach (Reply reply in replies)
            {
                if (!outbox.Answer(reply))
                {
                    notices.Post(Row.Replies, client.RaiseIfRefused, reply);
                }
            }
            foreach (GatewayEvent happened in events)
            {
                Route(happened);
            }
            if (stale)
            {
                client.Replica.SkipFrame(current);
            }
            else
            {
                client.Replica.ApplyFrame(current, events);
            }
        }

        private void Route(GatewayEvent happened)
        {
            switch (happened.Kind)
            {
                case EventKind.Synced:
                    syncedMeanwhile += Issuer.Lasting.Synced(happened.Number) ? 1 : 0;
                    break;
                case EventKind.ViewedMaps:
                    viewedMaps = happened.Names;
                    break;
                case EventKind.Teams:
                    TakeTeams(Session!, happened.Names);
                    break;
                case var _ when !stale:
                    backlog.Note(happened);
                    break;
                default:
                    // A call that this client must answer cannot wait for the resume.
                    foreach (IncomingCall call in happened.Call?.Ticket > 0 ? new[] { happened.Call } : backlog.Keep(happened))
                    {
                        notices.Called(call, client.Find(call.Id));
                    }
                    break;
            }
        }

        /// <summary>Does whatever is due after a message, or at the end of a poll, and raises the events.</summary>
        private void Settle(List<Slot>? touched, bool arrived)
        {
            if (decoder == null)
            {
                outbox.Expire(client.Clock.NowMs - options.Patience.TotalMilliseconds, "there is no connection to a gateway");
                notices.Fire();
                return;
            }
            if (stale && (crossing ? arrived : HasCaughtUp(decoder)))
            {
                Resume(decoder);
            }
            for (; !stale && syncedMeanwhile > 0; syncedMeanwhile--)
            {
                notices.Post(Row.Synced, client.RaiseSynced);
            }
            client.Replica.ViewedMaps = stale ? client.Replica.ViewedMaps : viewedMaps;
            client.Replica.Focus.Follow(touched);
            // The end of a stall is reported only once the replica is current again.
            if (stalled != reportedStalled && (stalled || !stale))
            {
                notices.Post(Row.Connection, client.RaiseStalled, reportedStalled = stalled);
            }
            if (dialer.Connection!.OnDatagrams != (Transport == Transport.Udp))
            {
                notices.Post(Row.Connection, client.RaiseTransport, Transport = dialer.Connection.OnDatagrams ? Transport.Udp : Transport.WebSocket);
            }
            if (dialer.Tokens.TakeRenewal(client.Clock.GatewayMs) is string token)
            {
                Issuer.Issue(Command.Renew(token), noteRenewal);
            }
            notices.Fire();
        }

        private bool HasCaughtUp(FrameDecoder current)
        {
            if (client.Replica.ViewedMaps != null)
            {
                Issuer.Lasting.EnsureView();
            }
            return Issuer.Lasting.CatchUp(current);
        }

        private void Resume(FrameDecoder current)
        {
            if (crossing)
            {
                notices.Post(Row.Connection, client.RaiseGateway, dialer.Connection!.Url);
            }
            else
            {
                Issuer.RewriteOvertaken(current);
                notices.Post(Row.Connection, client.RaiseResumed);
            }
            (stale, crossing) = (false, false);
            client.Replica.Resume(current, backlog.Release());
        }

        private void Steer(Connection present, string address, byte[] ticket)
        {
            steering.Stop();
            if (!stale && Uri.TryCreate(address, UriKind.Absolute, out Uri url) && Connection.IsGateway(url) && (url.Scheme == "wss" || present.Url.Scheme != "wss"))
            {
                steering.Start(dialer.Visit(url, ticket), ticket);
            }
        }

        private void TakeGoodbye(int reason, string message)
        {
            if (reason != ReasonSteered || steering.Second == null)
            {
                dialer.End(reason is >= 1 and < ReasonSteered ? (DisconnectReason)(reason - 1) : DisconnectReason.Lost, message);
                return;
            }
            Connection next = steering.Take()!;
            dialer.Adopt(next);
            outbox.MoveTo(next);
            (stale, crossing, decoder) = (true, true, null);
            pieces.Truncate();
        }
    }
}
