#nullable enable
using System;

namespace Ambit.Datagrams
{
    /// <summary>The client's choice of carrier for what it sends, by "Changing the carrier" in docs/datagram-link.md.</summary>
    internal sealed class Route
    {
        /// <summary>A little over the gateway's heartbeat. A client that hears nothing for so long may have a new address.</summary>
        public const double QuietLimitMs = 1250;

        private const double ProbeEveryMs = 50;
        private const double ProbeForMs = 400;
        private const double LongestWaitMs = 2000;
        private const double FollowAfterMs = 300;
        private const double MinSearchEveryMs = 200;
        private const double MaxSearchEveryMs = 4000;

        /// <summary>A path that loses one segment so often, as one does that drops large datagrams, is avoided for a while.</summary>
        private const int MaxLosses = 10;
        private const double AvoidForMs = 60_000;

        /// <summary>It leaves room for the datagrams of one flush, since no number may be used twice.</summary>
        private const long LastNumber = uint.MaxValue - (4 * Packet.Window);

        private readonly Flight flight;
        private readonly Outgoing outgoing;
        private double fellAtMs;
        private double avoidUntilMs;

        public Route(Flight flight, Outgoing outgoing) => (this.flight, this.outgoing) = (flight, outgoing);

        public bool OnDatagrams { get; private set; }

        /// <summary>A datagram that was sent since the last fall-back has been reported.</summary>
        public bool Works { get; set; }

        /// <summary>The gateway has yet to be told of a fall-back.</summary>
        public bool MustTell { get; set; }

        public double ProbedAtMs { get; set; } = double.NegativeInfinity;

        public bool IsExhausted => flight.Last >= LastNumber;

        /// <summary>When the client should next ask for a report.</summary>
        public double ProbeByMs(double heardAtMs)
        {
            if (!OnDatagrams)
            {
                double everyMs = Math.Clamp((ProbedAtMs - fellAtMs) / 16, MinSearchEveryMs, MaxSearchEveryMs);
                return Works && avoidUntilMs <= ProbedAtMs ? double.PositiveInfinity : Math.Max(ProbedAtMs + everyMs, avoidUntilMs);
            }
            if (double.IsFinite(flight.AwaitedSinceMs))
            {
                return Math.Max(flight.OverdueAtMs, ProbedAtMs + ProbeEveryMs);
            }
            // The gateway may have all that was sent, and be slow to take it. Only an answer will then bring the ack.
            return outgoing.Bytes > 0 ? flight.ReportedAtMs + Packet.AckDelayMs : heardAtMs + QuietLimitMs;
        }

        /// <summary>Moves to datagrams or back, if that is due.</summary>
        public void Choose(double atMs)
        {
            if (!OnDatagrams)
            {
                TryDatagrams(atMs);
            }
            else if (atMs >= Math.Min(flight.OverdueAtMs + Math.Max(ProbeForMs, 2 * flight.RoundTripMs), flight.AwaitedSinceMs + LongestWaitMs))
            {
                FallBack(atMs);
                flight.Shrink();
                MustTell = true;
            }
            else if (IsExhausted || (outgoing.Segments.Count > 0 && outgoing.Segments[0].Losses >= MaxLosses))
            {
                FallBack(atMs);
                avoidUntilMs = atMs + AvoidForMs;
            }
        }

        public void GatewayFellBack(double atMs)
        {
            if (OnDatagrams && atMs - flight.ReportedAtMs > FollowAfterMs)
            {
                FallBack(atMs);
            }
        }

        private void TryDatagrams(double atMs)
        {
            if (!Works || atMs < avoidUntilMs || IsExhausted)
            {
                return;
            }
            // Segment 0 is empty, and goes by the socket alone, so that no segment overtakes a plain message.
            if (outgoing.End == 0)
            {
                outgoing.Cut();
            }
            if (outgoing.Acknowledged > 0)
            {
                OnDatagrams = true;
                // Probes that were lost on the way here must not count as a wait.
                flight.ReportedAtMs = atMs;
                outgoing.Rewind();
            }
        }

        private void FallBack(double atMs)
        {
            (OnDatagrams, Works, fellAtMs) = (false, false, atMs);
            flight.ForgetAll();
            outgoing.Rewind();
        }
    }
}
