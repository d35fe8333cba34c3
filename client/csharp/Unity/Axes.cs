#nullable enable
using UnityEngine;

namespace Ambit.Unity
{
    /// <summary>Converts between Ambit's axes, which are right-handed with z up, and Unity's, which are left-handed with y up.</summary>
    public static class Axes
    {
        /// <summary>A position or a direction in Unity's axes.</summary>
        public static Vector3 ToUnity(this Point point) => new((float)point.X, (float)point.Z, (float)point.Y);

        /// <summary>A position or a direction in Ambit's axes.</summary>
        public static Point ToAmbit(this Vector3 vector) => new(vector.x, vector.z, vector.y);

        /// <summary>The rotation that turns an object's forward axis to a heading, which is in degrees from Ambit's x towards its y.</summary>
        public static Quaternion ToRotation(double heading) => Quaternion.Euler(0, (float)(90 - heading), 0);

        /// <summary>The heading of an object's forward axis, from 0 up to 360.</summary>
        public static double ToHeading(Quaternion rotation) => (450 - rotation.eulerAngles.y) % 360;
    }
}
