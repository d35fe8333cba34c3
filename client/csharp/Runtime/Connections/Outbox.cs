#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Wire;

namespace Ambit.Connections
{
    /// <summary>A command, from when it is issued until it has an outcome.</summary>
    internal sealed class Request
    {
        /// <summary>A command that has not been sent counts as having a higher number than any other.</summary>
        public const long Unsent = long.MaxValue;

        /// <summary>One that will never be sent counts as having a lower number, so that what it wrote yields to any state.</summary>
        private const long Failed = -1;

        public Request(Op op, byte[] body, Action<Request, Reply> settle) => (Op, Body, Settle) = (op, body, settle);

        public Op Op { get; }

        /// <summary>The encoded command, without its number.</summary>
        public byte[] Body { get; }

        public Action<Request, Reply> Settle { get; }

        public bool IsQuiet { get; set; }

        public bool IsKeyed { get; set; }

        public int Weight { get; set; } = 1;

        public long Number { get; set; } = Unsent;

        public bool IsWaiting { get; set; }

        /// <summary>It is a write that has had no reply, and whose values may be written again.</summary>
        public bool MayRewrite { get; set; }

        /// <summary>When it began to wait, and then when it was sent.</summary>
        public double SinceMs { get; set; }

        public (double SteadyMs, double WallMs)? FirstSent { get; set; }

        /// <summary>An earlier connection may have applied it.</summary>
        public bool MaybeApplied { get; set; }

        /// <summary>It belongs to one connection, and is neither kept nor repeated after that.</summary>
        public bool IsEphemeral { get; set; }

        public bool ChangesNothing => Op is Op.Get or Op.List or Op.Instances or Op.Ping or Op.View or Op.Pin or Op.Serve or Op.Presence or Op.Renew;

        public void Fail(ErrorCode code, string message)
        {
            (MayRewrite, Number) = (false, Failed);
            Settle(this, new Reply(code, message));
        }
    }

    /// <summary>All that a client sends after its Hello: commands, in order and within the gateway's limits, and acknowledgements.</summary>
    internal sealed class Outbox
    {
        private const int MaxWaiting = 65_536, MaxWaitingBytes = 64 << 20, MaxUnsentBytes = 4 << 20;

        /// <summary>Room for an acknowledgement, and for a command's number and framing.</summary>
        private const int OverheadBytes = 32;
        private const int AckEveryBytes = 65_536;
        private const double AckEveryMs = 1000;

        /// <summary>A key is remembered for ten minutes, and a repeat needs time to arrive.</summary>
        private const double RepeatWithinMs = 9 * 60_000;

        private readonly Clock clock;
        private readonly Queue<Request> waiting = new();
        private readonly Dictionary<long, Request> inFlight = new();

        /// <summary>The commands that have their numbers, and leave together.</summary>
        private readonly ProtoWriter message = new();
        private Connection? connection;

        /// <summary>The second connection of a client that is being steered.</summary>
        private Connection? copy;
        private long waitingBytes, inFlightWeight, lastNumber, frames, unackedFrames, unackedBytes;
        private int ackEvery = 1, maxMessageBytes = int.MaxValue, maxInFlight = int.MaxValue;
        private double ackedAtMs;

        public Outbox(Clock clock) => this.clock = clock;

        public bool IsConnected => connection != null;

        /// <summary>While it is set, commands wait for the <see cref="Flush"/> at the end of a poll, so as to share a message.</summary>
        public bool IsCorked { get; set; }

        /// <summary>Queues a command, or fails it.</summary>
        public bool Add(Request request)
        {
            if (waiting.Count >= MaxWaiting || waitingBytes + request.Body.Length > MaxWaitingBytes)
            {
                request.Fail(ErrorCode.RateLimited, "too many commands are waiting to be sent; await some replies first");
                return false;
            }
            request.SinceMs = clock.NowMs;
            return Enqueue(request);
        }

        /// <summary>Sends a quiet command with no request, and so with no garbage, if nothing is ahead of it. It returns the number, or 0.</summary>
        public long TrySendQuiet(ReadOnlySpan<byte> body) =>
            waiting.Count == 0 && body.Length + OverheadBytes <= maxMessageBytes && connection?.UnsentBytes <= MaxUnsentBytes ? Append(body) : 0;

        /// <summary>Starts on a new connection. What <paramref name="first"/> issues goes ahead of the commands that waited.</summary>
        public void Open(Connection opened, Records welcome, Action first)
        {
            MoveTo(opened);
            TakeLimits(welcome);
            lastNumber = 0;
            List<Request> waited = TakeWaiting();
            first();
            foreach (Request request in waited)
            {
                if (request.MaybeApplied && request.FirstSent is var (steadyMs, wallMs) && Math.Max(clock.NowMs - steadyMs, clock.WallMs - wallMs) > RepeatWithinMs)
                {
                    request.Fail(ErrorCode.Unknown, "the reply was lost, and the command's key is too old to repeat it");
                }
                else
                {
                    Enqueue(request);
                }
            }
        }

        /// <summary>Goes on with another connection, with the same numbers and the same commands in flight.</summary>
        public void MoveTo(Connection next) => (connection, frames, unackedFrames, unackedBytes, ackedAtMs) = (next, 0, 0, 0, clock.NowMs);

        public void TakeLimits(Records welcome)
        {
            ackEvery = Math.Max(1, welcome[9].Index);
            maxMessageBytes = welcome[10].Flag ? welcome[10].Index : int.MaxValue;
            maxInFlight = welcome[12].Flag ? welcome[12].Index : int.MaxValue;
        }

        public void StartCopying(Connection second, byte[] ticket)
        {
            SendIfAny();
            connection?.Send(new ProtoWriter().Bytes(10, ticket).Written);
            copy = second;
        }

        public void StopCopying() => copy = null;

        /// <summary>The connection has ended.</summary>
        public void Interrupt()
        {
            if (connection == null)
            {
                return;
            }
            List<Request> requests = inFlight.Values.OrderBy(request => request.Number).Concat(TakeWaiting()).ToList();
            (connection, inFlightWeight) = (null, 0);
            inFlight.Clear();
            message.Truncate();
            foreach (Request request in requests)
            {
                request.MaybeApplied = request.FirstSent != null && !request.ChangesNothing;
                if (request.IsEphemeral || (request.MaybeApplied && !request.IsKeyed))
                {
                    request.Settle(request, new Reply(ErrorCode.Unknown, "the connection ended before the reply came"));
                    continue;
                }
                (request.Number, request.SinceMs) = (Request.Unsent, clock.NowMs);
                Enqueue(request);
            }
        }

        /// <summary>Fails the commands that have waited for a connection since a time or longer.</summary>
        public void Expire(double sinceMs, string why)
        {
            while (connection == null && waiting.Count > 0 && waiting.Peek().SinceMs <= sinceMs)
            {
                Request request = Dequeue();
                request.Fail(request.MaybeApplied ? ErrorCode.Unknown : ErrorCode.Unavailable, why);
            }
        }

        /// <summary>Reports whether the reply was awaited, as that to a quiet command is not.</summary>
        public bool Answer(Reply reply)
        {
            if (!inFlight.Remove(reply.Number, out Request request))
            {
                return false;
            }
            inFlightWeight -= request.Weight;
            request.MayRewrite = false;
            request.Settle(request, request.MaybeApplied && reply.Error?.Code == ErrorCode.Unavailable ? new Reply(ErrorCode.Unknown, reply.Error.Message) : reply);
            return true;
        }

        public void CountFrame(int bytes) => (frames, unackedFrames, unackedBytes) = (frames + 1, unackedFrames + 1, unackedBytes + bytes);

        /// <summary>Tells the gateway now and then that a long message is still arriving.</summary>
        public void ReportReceiving()
        {
            if (connection != null && clock.NowMs - ackedAtMs > AckEveryMs)
            {
                message.Flag(4, true);
                Send();
            }
        }

        /// <summary>Sends the commands that there is room for, and an acknowledgement if one is due.</summary>
        public void Flush()
        {
            if (connection == null || IsCorked)
            {
                return;
            }
            while (waiting.TryPeek(out Request request) && connection.UnsentBytes <= MaxUnsentBytes
                && (request.IsQuiet || inFlightWeight + request.Weight <= Math.Max(maxInFlight, request.Weight)))
            {
                Dequeue().Number = Append(request.Body);
                request.SinceMs = clock.NowMs;
                request.FirstSent ??= (clock.NowMs, clock.WallMs);
                if (!request.IsQuiet)
                {
                    inFlight[request.Number] = request;
                    inFlightWeight += request.Weight;
                }
            }
            bool ackIsDue = unackedFrames >= ackEvery || unackedBytes >= AckEveryBytes || (unackedFrames > 0 && clock.NowMs - ackedAtMs > AckEveryMs);
            if (ackIsDue || message.Length > 0)
            {
                Send();
            }
        }

        private bool Enqueue(Request request)
        {
            if (request.Body.Length + OverheadBytes > maxMessageBytes)
            {
                request.Fail(ErrorCode.TooLarge, $"the command has {request.Body.Length} bytes, and a message may have {maxMessageBytes}");
                return false;
            }
            waitingBytes += request.Body.Length;
            waiting.Enqueue(request);
            return request.IsWaiting = true;
        }

        private Request Dequeue()
        {
            Request request = waiting.Dequeue();
            waitingBytes -= request.Body.Length;
            request.IsWaiting = false;
            return request;
        }

        private List<Request> TakeWaiting() => Enumerable.Range(0, waiting.Count).Select(_ => Dequeue()).ToList();

        private long Append(ReadOnlySpan<byte> body)
        {
            if ((long)message.Length + body.Length + OverheadBytes > maxMessageBytes)
            {
                SendIfAny();
            }
            int start = message.Begin(3);
            message.Number(1, ++lastNumber).Raw(body).End(start);
            return lastNumber;
        }

        private void SendIfAny()
        {
            if (message.Length > 0)
            {
                Send();
            }
        }

        private void Send()
        {
            if (message.Length > 0 && copy?.Failure == null)
            {
                copy?.Send(message.Written);
            }
            connection?.Send(message.Number(2, frames).Written);
            message.Truncate();
            (unackedFrames, unackedBytes, ackedAtMs) = (0, 0, clock.NowMs);
        }
    }
}
