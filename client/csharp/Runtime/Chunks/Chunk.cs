#nullable enable
using System;
using System.Collections.Generic;

namespace Ambit.Chunks
{
    /// <summary>
    /// A cube of a map whose side is the map's chunk_size. Chunk 0 starts at the map's own origin, and chunk -1 ends there.
    /// On an axis that loops, chunks are given from 0 up to the period, and any image of one is accepted.
    /// </summary>
    public readonly struct Chunk : IEquatable<Chunk>
    {
        /// <summary>Names a chunk.</summary>
        public Chunk(string map, long x, long y, long z) => (Map, X, Y, Z) = (map, x, y, z);

        /// <summary>The map or the instance.</summary>
        public string Map { get; }

        /// <summary>The count of chunks along x.</summary>
        public long X { get; }

        /// <summary>The count of chunks along y.</summary>
        public long Y { get; }

        /// <summary>The count of chunks along z.</summary>
        public long Z { get; }

        /// <summary>Compares two chunks.</summary>
        public static bool operator ==(Chunk a, Chunk b) => a.X == b.X && a.Y == b.Y && a.Z == b.Z && a.Map == b.Map;

        /// <summary>Compares two chunks.</summary>
        public static bool operator !=(Chunk a, Chunk b) => !(a == b);

        /// <inheritdoc/>
        public bool Equals(Chunk other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Chunk other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(Map, X, Y, Z);

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"{Map} ({X}, {Y}, {Z})");
    }

    /// <summary>How one map is cut into chunks.</summary>
    internal readonly struct Grid
    {
        private const double MaxCell = 1e15;

        private readonly string map;
        private readonly double side;

        /// <summary>How many chunks the map has on each axis, or 0 for an axis that does not loop.</summary>
        private readonly (long X, long Y, long Z) periods;

        public Grid(AmbitClient client, string map)
        {
            (double size, Point metres) = client.Session?.Schema.Maps.GetValueOrDefault(WorldSchema.PatternOf(map)) ?? default;
            Point count = size > 0 ? metres * (1 / size) : default;
            (this.map, side, periods) = (map, size, ((long)Math.Round(count.X), (long)Math.Round(count.Y), (long)Math.Round(count.Z)));
        }

        /// <summary>The chunk of a point in the map's coordinates, not wrapped.</summary>
        public Chunk At(Point at) => new(map, Cell(at.X), Cell(at.Y), Cell(at.Z));

        public Chunk Wrap(long x, long y, long z) => new(map, Scale.Wrap(x, periods.X), Scale.Wrap(y, periods.Y), Scale.Wrap(z, periods.Z));

        private long Cell(double metres) => side > 0 && Math.Floor(metres / side) is var cell && Math.Abs(cell) < MaxCell ? (long)cell : 0;
    }

    /// <summary>The chunks that the upright box around an entity's turned extent overlaps: from low to high, both included.</summary>
    internal readonly struct Region
    {
        /// <summary>A box that only touches a chunk does not overlap it.</summary>
        private const double Touching = 1e-6;

        public Region(Entity entity, Grid grid)
        {
            Point half = entity.Type.Extent;
            if (half != default)
            {
                double angle = entity.Heading * Math.PI / 180, sin = Math.Abs(Math.Sin(angle)), cos = Math.Abs(Math.Cos(angle));
                half = new Point(Reach((half.X * cos) + (half.Y * sin)), Reach((half.X * sin) + (half.Y * cos)), Reach(half.Z));
            }
            (Grid, Low, High) = (grid, grid.At(entity.MapPosition - half), grid.At(entity.MapPosition + half));
        }

        public Grid Grid { get; }

        public Chunk Low { get; }

        public Chunk High { get; }

        public double Size => Side(Low.X, High.X) * Side(Low.Y, High.Y) * Side(Low.Z, High.Z);

        /// <summary>The chunk at an index below <see cref="Size"/>.</summary>
        public Chunk this[long index]
        {
            get
            {
                long width = High.X - Low.X + 1, depth = High.Y - Low.Y + 1;
                return Grid.Wrap(Low.X + (index % width), Low.Y + (index / width % depth), Low.Z + (index / width / depth));
            }
        }

        public bool Contains(Chunk chunk)
        {
            Chunk past = Grid.Wrap(chunk.X - Low.X, chunk.Y - Low.Y, chunk.Z - Low.Z);
            return chunk.Map == Low.Map && past.X >= 0 && past.Y >= 0 && past.Z >= 0 && past.X <= High.X - Low.X && past.Y <= High.Y - Low.Y && past.Z <= High.Z - Low.Z;
        }

        private static double Side(long low, long high) => Math.Max(0, high - low + 1);

        private static double Reach(double half) => Math.Max(0, half - Touching);
    }
}
