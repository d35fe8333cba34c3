#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Replica;

namespace Ambit
{
    /// <summary>
    /// Converts between a map's coordinates and the client's, which are those of every position that the client gives or takes.
    /// The two differ by the origin. On a looping map the client's coordinates also run on past the seam, so that whatever is
    /// near the view has coordinates near the view's.
    /// </summary>
    public sealed class Coordinates
    {
        private Dictionary<string, Loop> loops = new();
        private double originRadius;

        internal Coordinates() { }

        /// <summary>The point, in the map's coordinates, that is zero in the client's. Setting it raises no event.</summary>
        public Point Origin { get; set; }

        /// <summary>
        /// If above zero, the origin jumps to the view whenever that is further away than this on some axis, and
        /// <see cref="AmbitClient.OriginShifted"/> is raised. That keeps an engine's floats exact in a large world.
        /// </summary>
        public double OriginRadius
        {
            get => originRadius;
            set => originRadius = value is 0 or >= 1 ? value : throw new ArgumentOutOfRangeException(nameof(value), value, "The radius is 0, or at least 1 m.");
        }

        internal bool HasLoops => loops.Count > 0;

        /// <summary>The periods of a map or an instance, in metres. One is 0 if its axis does not loop.</summary>
        public Point Periods(string map) => LoopOf(map).Periods;

        /// <summary>The client's coordinates of a place, such as one that a field or the game's own data holds.</summary>
        public Point FromMap(string map, Point at) => Show(LoopOf(map), at);

        /// <summary>The map's coordinates of a position. On an axis that loops, they are from 0 up to the period.</summary>
        public Point ToMap(string map, Point at) => LoopOf(map).Wrap(at + Origin);

        internal Point Show(Loop loop, Point at) => loop.ImageOf(at) - Origin;

        internal Loop LoopOf(string map)
        {
            // Cutting an instance's name would make garbage, and a world has few maps that loop.
            foreach (KeyValuePair<string, Loop> loop in loops)
            {
                if (map.StartsWith(loop.Key, StringComparison.Ordinal) && (map.Length == loop.Key.Length || map[loop.Key.Length] == '/'))
                {
                    return loop.Value;
                }
            }
            return Loop.Flat;
        }

        /// <summary>A game's coordinates must not jump at a reconnect, so a loop that is known stays.</summary>
        internal void TakeLoops(WorldSchema schema) => loops = schema.Maps.Where(map => map.Value.Periods != default).ToDictionary(
            map => map.Key,
            map => loops.TryGetValue(map.Key, out Loop known) && known.Periods == map.Value.Periods ? known : new Loop(map.Value.Periods));
    }
}
