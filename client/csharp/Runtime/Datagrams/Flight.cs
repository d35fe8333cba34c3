#nullable enable
using System;
using System.Collections.Generic;

namespace Ambit.Datagrams
{
    /// <summary>
    /// Follows the client's datagrams until they are reported, and from that measures the path and controls congestion.
    /// The figures are those of "Loss" and "Congestion" in docs/datagram-link.md.
    /// </summary>
    internal sealed class Flight
    {
        private const int MinWindow = 2 * Packet.MaxBytes;
        private const int MaxWindow = Packet.Window * Packet.MaxBytes;
        private const double MaxQueueingMs = 150;
        private const double LossMemoryMs = 10_000;
        private const double MaxPatienceMs = 1000;

        /// <summary>Bounds the record of datagrams, against a gateway that reports none.</summary>
        private const int MaxUnreported = 4 * Packet.Window;

        /// <summary>InFlight counts a datagram's own bytes, and those that were unreported before it.</summary>
        private readonly List<(double AtMs, int Size, int InFlight, bool Awaited)> unreported = new();
        private double variationMs;
        private double leastRoundTripMs;
        private bool slowStart = true;

        /// <summary>The last datagram that was sent before the window last shrank.</summary>
        private long shrunkAfter;

        /// <summary>The number of the last datagram sent.</summary>
        public long Last { get; private set; }

        /// <summary>The size of the datagrams that no report has passed.</summary>
        public int Bytes { get; private set; }

        public int Window { get; private set; } = 10 * Packet.MaxBytes;

        public double ReportedAtMs { get; set; }

        /// <summary>Until then each segment is sent twice.</summary>
        public double LossyUntilMs { get; private set; }

        public double RoundTripMs { get; private set; }

        /// <summary>Since when the client has waited for a report and had none, or infinity if none is owed.</summary>
        public double AwaitedSinceMs
        {
            get
            {
                int oldest = unreported.FindIndex(datagram => datagram.Awaited);
                return oldest < 0 ? double.PositiveInfinity : Math.Max(unreported[oldest].AtMs, ReportedAtMs);
            }
        }

        /// <summary>When a report is late, if nothing has been lost.</summary>
        public double OverdueAtMs => AwaitedSinceMs + Math.Min(RoundTripMs + Math.Max(4 * variationMs, 10) + Packet.AckDelayMs, MaxPatienceMs);

        public void Sent(double atMs, int size, bool awaited)
        {
            if (unreported.Count == MaxUnreported)
            {
                Forget(MaxUnreported / 2);
            }
            Last++;
            Bytes += size;
            unreported.Add((atMs, size, Bytes, awaited));
        }

        public void ForgetAll() => Forget(unreported.Count);

        /// <summary>Returns whether the report shows a datagram that was still followed.</summary>
        public bool TakeReport(double atMs, Report report)
        {
            long number = Last - unreported.Count;
            if (report.Newest <= number)
            {
                return false;
            }
            int count = (int)(report.Newest - number);
            Measure(Math.Max(atMs - unreported[count - 1].AtMs - report.DelayMs, 1));
            bool queueing = RoundTripMs > leastRoundTripMs + MaxQueueingMs;
            for (int i = 0; i < count; i++)
            {
                bool lost = report.ShowsMissing(++number);
                LossyUntilMs = lost ? atMs + LossMemoryMs : LossyUntilMs;
                (_, int size, int inFlight, _) = unreported[i];
                if (number <= shrunkAfter)
                {
                    continue;
                }
                // A flow below the least window has nothing to give up, and a window that is not used proves nothing.
                if ((lost || queueing) && inFlight > MinWindow)
                {
                    Shrink();
                }
                else if (!lost && !queueing && inFlight > Window / 2)
                {
                    Window = Math.Min(Window + (slowStart ? size : Packet.MaxBytes * size / Window), MaxWindow);
                }
            }
            Forget(count);
            // The client is not the cause of this delay. The route has changed, or another flow fills the queue.
            if (queueing && Window == MinWindow)
            {
                leastRoundTripMs = RoundTripMs;
            }
            ReportedAtMs = atMs;
            return true;
        }

        public void Shrink() => (Window, slowStart, shrunkAfter) = (Math.Max(Window * 7 / 10, MinWindow), false, Last);

        private void Forget(int count)
        {
            for (int i = 0; i < count; i++)
            {
                Bytes -= unreported[i].Size;
            }
            unreported.RemoveRange(0, count);
        }

        /// <summary>Smooths the round trip as RFC 6298 does.</summary>
        private void Measure(double sampleMs)
        {
            if (leastRoundTripMs == 0)
            {
                (RoundTripMs, leastRoundTripMs, variationMs) = (sampleMs, sampleMs, sampleMs / 2);
                return;
            }
            variationMs += (Math.Abs(RoundTripMs - sampleMs) - variationMs) / 4;
            RoundTripMs += (sampleMs - RoundTripMs) / 8;
            leastRoundTripMs = Math.Min(leastRoundTripMs, sampleMs);
        }
    }
}
