#nullable enable
using System;

namespace Ambit.Replica
{
    /// <summary>
    /// How a map's ends are joined. On an axis that loops, one place has many coordinates, a period apart, and each is an image
    /// of the place. The arithmetic is that of "What a game is shown" in docs/protocol-client.md, which every SDK must do to the same bit.
    /// </summary>
    internal sealed class Loop
    {
        public static readonly Loop Flat = new(default);

        /// <summary>A larger double has lost its millimetres, so it goes to the gateway unwrapped, to be refused.</summary>
        private const double MaxWrapped = 1e12;

        /// <summary>The periods are in metres, and 0 for an axis that does not loop.</summary>
        public Loop(Point periods) => (Periods, Centre, IsFlat) = (periods, periods * 0.5, periods == default);

        public Point Periods { get; }

        public bool IsFlat { get; }

        /// <summary>The images that a game is shown are those nearest to this.</summary>
        public Point Centre { get; set; }

        /// <summary>The image from 0 up to the period.</summary>
        public Point Wrap(Point at) => new(Wrap(at.X, Periods.X), Wrap(at.Y, Periods.Y), Wrap(at.Z, Periods.Z));

        public Point Nearest(Point at, Point to) =>
            IsFlat ? at : new(Nearest(at.X, to.X, Periods.X), Nearest(at.Y, to.Y, Periods.Y), Nearest(at.Z, to.Z, Periods.Z));

        public Point ImageOf(Point at) => IsFlat ? at : Nearest(at, Centre);

        public (long X, long Y, long Z) PeriodSteps(Scale scale) => (Steps(Periods.X, scale), Steps(Periods.Y, scale), Steps(Periods.Z, scale));

        /// <summary>Where the gateway will have an entity that is put at a position.</summary>
        public Point Round(Point at, Scale scale)
        {
            (long x, long y, long z) = PeriodSteps(scale);
            at = Wrap(at);
            return scale.FromSteps(Scale.Wrap(scale.ToSteps(at.X), x), Scale.Wrap(scale.ToSteps(at.Y), y), Scale.Wrap(scale.ToSteps(at.Z), z));
        }

        /// <summary>Whether two points are further apart than a share of the period, on some axis that loops.</summary>
        public bool Separates(Point a, Point b, double share) =>
            Exceeds(a.X - b.X, Periods.X * share) || Exceeds(a.Y - b.Y, Periods.Y * share) || Exceeds(a.Z - b.Z, Periods.Z * share);

        private static bool Exceeds(double gap, double limit) => limit > 0 && Math.Abs(gap) > limit;

        private static long Steps(double period, Scale scale) => period > 0 ? Math.Max(1, scale.ToSteps(period)) : 0;

        private static double Wrap(double metres, double period) =>
            period > 0 && (metres < 0 || metres >= period) && Math.Abs(metres) <= MaxWrapped ? ((metres % period) + period) % period : metres;

        private static double Nearest(double metres, double to, double period) => period > 0 ? metres - (period * Math.Floor(((metres - to) / period) + 0.5)) : metres;
    }
}
