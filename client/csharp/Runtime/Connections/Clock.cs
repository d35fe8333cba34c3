#nullable enable
using System;
using System.Diagnostics;

namespace Ambit
{
    /// <summary>The client's steady clock, and its estimate of the gateway's, from the reading that had the shortest round trip.</summary>
    internal sealed class Clock
    {
        /// <summary>How fast two clocks may drift apart, and so how fast an old reading loses its worth.</summary>
        private const double Drift = 1e-3;

        /// <summary>The end of the year 9999, which is the last that .NET has.</summary>
        private const double MaxUnixMs = 253_402_300_799_000;

        private readonly Func<TimeSpan>? given;
        private readonly Stopwatch stopwatch = Stopwatch.StartNew();
        private double offsetMs;
        private double errorMs = double.PositiveInfinity;
        private double readAtMs;

        public Clock(Func<TimeSpan>? given)
        {
            this.given = given;
            Restart(DateTimeOffset.UtcNow.ToUnixTimeMilliseconds());
        }

        public double NowMs => (given?.Invoke() ?? stopwatch.Elapsed).Ticks / (double)TimeSpan.TicksPerMillisecond;

        /// <summary>Unlike the steady clock, it may be set back, and it goes on while the machine sleeps.</summary>
        public double WallMs => given != null ? NowMs : DateTimeOffset.UtcNow.ToUnixTimeMilliseconds();

        /// <summary>In Unix milliseconds.</summary>
        public double GatewayMs => NowMs + offsetMs;

        public static DateTimeOffset ToTime(double unixMs)
        {
            double clamped = Math.Clamp(unixMs, 0, MaxUnixMs);
            return DateTimeOffset.FromUnixTimeMilliseconds((long)clamped).AddTicks((long)(clamped % 1 * TimeSpan.TicksPerMillisecond));
        }

        /// <summary>Each gateway has its own clock.</summary>
        public void Restart(double gatewayMs) => (offsetMs, errorMs) = (gatewayMs - NowMs, double.PositiveInfinity);

        /// <summary>Takes the answer to a ping that was sent at a time of the steady clock.</summary>
        public void Read(double gatewayMs, double askedAtMs)
        {
            double nowMs = NowMs, error = (nowMs - askedAtMs) / 2, offset = gatewayMs + error - nowMs;
            double bestError = errorMs + ((nowMs - readAtMs) * Drift);
            // Readings that contradict each other mean that a clock was set, or that this machine slept.
            if (error <= bestError || Math.Abs(offset - offsetMs) > error + bestError)
            {
                (offsetMs, errorMs, readAtMs) = (offset, error, nowMs);
            }
        }
    }

    /// <summary>The bounds on what a gateway can make the client hold.</summary>
    internal static class Limits
    {
        /// <summary>One message, once its pieces are joined. It has room for the longest value.</summary>
        public const int MessageBytes = 80 << 20;

        /// <summary>What a second connection has brought while the client is being steered.</summary>
        public const int KeptBytes = 64 << 20;
    }
}
