#nullable enable
using System;

namespace Ambit
{
    /// <summary>A position or a displacement, in metres. Z is up, and the axes are right-handed.</summary>
    public readonly struct Point : IEquatable<Point>
    {
        /// <summary>Makes a point.</summary>
        public Point(double x, double y, double z) => (X, Y, Z) = (x, y, z);

        /// <summary>The first axis on the ground.</summary>
        public double X { get; }

        /// <summary>The second axis on the ground.</summary>
        public double Y { get; }

        /// <summary>The height.</summary>
        public double Z { get; }

        /// <summary>The distance from zero.</summary>
        public double Length => Math.Sqrt(Dot(this, this));

        internal bool IsFinite => double.IsFinite(X) && double.IsFinite(Y) && double.IsFinite(Z);

        /// <summary>The greatest distance from zero along one axis.</summary>
        internal double Reach => Math.Max(Math.Abs(X), Math.Max(Math.Abs(Y), Math.Abs(Z)));

        /// <summary>Adds two points.</summary>
        public static Point operator +(Point a, Point b) => new(a.X + b.X, a.Y + b.Y, a.Z + b.Z);

        /// <summary>Subtracts two points.</summary>
        public static Point operator -(Point a, Point b) => new(a.X - b.X, a.Y - b.Y, a.Z - b.Z);

        /// <summary>Scales a point.</summary>
        public static Point operator *(Point a, double factor) => new(a.X * factor, a.Y * factor, a.Z * factor);

        /// <summary>Compares exactly.</summary>
        public static bool operator ==(Point a, Point b) => a.X == b.X && a.Y == b.Y && a.Z == b.Z;

        /// <summary>Compares exactly.</summary>
        public static bool operator !=(Point a, Point b) => !(a == b);

        /// <summary>The point that is a share of the way from one to another.</summary>
        public static Point Lerp(Point a, Point b, double share) => a + ((b - a) * share);

        /// <summary>The scalar product.</summary>
        public static double Dot(Point a, Point b) => (a.X * b.X) + (a.Y * b.Y) + (a.Z * b.Z);

        /// <inheritdoc/>
        public bool Equals(Point other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Point other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(X + 0.0, Y + 0.0, Z + 0.0);

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");
    }
}
