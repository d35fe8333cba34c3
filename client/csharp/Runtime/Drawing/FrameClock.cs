#nullable enable
using System;

namespace Ambit.Drawing
{
    /// <summary>The stretch of a timeline that the present frame covers, by the gateway's clock.</summary>
    internal struct Stretch
    {
        public double LastMs, NowMs;

        public void Advance(double lengthMs, double targetMs)
        {
            (LastMs, NowMs) = (NowMs, NowMs + lengthMs);
            double offMs = targetMs - NowMs;
            if (Math.Abs(offMs) > FrameClock.SnapBeyondMs)
            {
                Shift(offMs);
            }
            else
            {
                NowMs += Math.Clamp(offMs, -lengthMs * FrameClock.Slew, lengthMs * FrameClock.Slew);
            }
        }

        public void Shift(double byMs) => (LastMs, NowMs) = (LastMs + byMs, NowMs + byMs);
    }

    /// <summary>Keeps two timelines that neither jump nor run backwards for small errors.</summary>
    internal sealed class FrameClock
    {
        /// <summary>A timeline that is off runs up to a twentieth faster or slower, which the eye does not catch.</summary>
        public const double Slew = 1.0 / 20;

        /// <summary>An error that would take too long to slew away.</summary>
        public const double SnapBeyondMs = 500;

        /// <summary>Follows the gateway's clock, and paces the inputs.</summary>
        public Stretch Server;

        /// <summary>The past in which other entities are shown.</summary>
        public Stretch View;
        public double CushionMs = 100, SmoothingMs = 100;
        public int Rate = 1;

        /// <summary>How long the present frame is.</summary>
        public double LengthMs;

        /// <summary>How long the last ping's reply took to come.</summary>
        public double PingDelayMs;

        // A state that arrives at local time t was taken at about t + lead, give or take jitter. Measuring
        // that directly makes the view independent of how well the gateway's clock is known.
        private double localMs, leadMs, jitterMs;
        private bool started, measured;

        public double TickMs => 1000.0 / Rate;

        /// <summary>When a state that arrives now was taken.</summary>
        public double ArrivingMs => localMs + leadMs;

        public long TicksIn(double ms) => (long)Math.Floor(ms * Rate / 1000);

        public double StartOf(long tick) => tick * 1000.0 / Rate;

        /// <summary>
        /// Whether an entity with so much lag of its own is drawn as of a time, or later. A time that lies far ahead of the
        /// arriving states is by another gateway's clock, and is not waited for.
        /// </summary>
        public bool Reached(double lagMs, double whenMs) => View.NowMs - lagMs >= whenMs || whenMs > ArrivingMs + (2 * SnapBeyondMs);

        /// <summary>Starts a frame. Until something moves, the delay of a ping's reply stands in for that of states.</summary>
        public void Advance(double nowMs, double serverMs)
        {
            LengthMs = started ? Math.Max(0, nowMs - localMs) : 0;
            (localMs, started) = (started ? localMs + LengthMs : nowMs, true);
            Server.Advance(LengthMs, serverMs);
            leadMs = measured ? leadMs : serverMs - localMs - PingDelayMs - TickMs;
            View.Advance(LengthMs, ArrivingMs - (2 * jitterMs) - Math.Max(CushionMs, TickMs));
        }

        /// <summary>Takes the time of the newest state that arrived during the last frame.</summary>
        public void Measure(double takenMs)
        {
            // After a pause there is no telling when the state arrived.
            if (LengthMs > SnapBeyondMs)
            {
                return;
            }
            if (!measured)
            {
                // Nothing has moved yet, so nobody sees the view jump.
                View.Shift(takenMs - ArrivingMs);
                (leadMs, measured) = (takenMs - localMs, true);
                return;
            }
            // One stale state must not drag the view far.
            double offMs = Math.Max(takenMs - ArrivingMs, -SnapBeyondMs);
            leadMs += offMs / 16;
            jitterMs += (Math.Min(Math.Abs(offMs), SnapBeyondMs) - jitterMs) / 16;
        }
    }

    /// <summary>What is left of a jump that is being spread over several frames.</summary>
    internal struct Correction
    {
        public Point Offset;
        private double forMs;

        public void Add(Point jump, FrameClock clock) => (Offset, forMs) = (Offset + jump, clock.SmoothingMs);

        /// <summary>Takes a frame's share off.</summary>
        public void Fade(FrameClock clock)
        {
            double leftMs = forMs - clock.LengthMs;
            (Offset, forMs) = leftMs < 1 ? default : (Offset * (leftMs / forMs), leftMs);
        }
    }
}
