#nullable enable
using System;
using System.Globalization;

namespace Ambit
{
    /// <summary>Names an entity for its whole life. The default names none.</summary>
    public readonly struct EntityId : IEquatable<EntityId>
    {
        /// <summary>Wraps an id's bits.</summary>
        public EntityId(ulong value) => Value = value;

        /// <summary>The id's bits.</summary>
        public ulong Value { get; }

        /// <summary>Whether this is the default, which names no entity.</summary>
        public bool IsNone => Value == 0;

        /// <summary>Compares two ids.</summary>
        public static bool operator ==(EntityId a, EntityId b) => a.Value == b.Value;

        /// <summary>Compares two ids.</summary>
        public static bool operator !=(EntityId a, EntityId b) => a.Value != b.Value;

        /// <summary>Reads 16 hexadecimal digits.</summary>
        public static bool TryParse(string? text, out EntityId id)
        {
            ulong value = 0;
            bool parsed = text?.Length == 16 && ulong.TryParse(text, NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture, out value);
            id = new EntityId(value);
            return parsed;
        }

        /// <inheritdoc/>
        public bool Equals(EntityId other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is EntityId other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => Value.GetHashCode();

        /// <summary>Gives 16 hexadecimal digits, or nothing for the default.</summary>
        public override string ToString() => IsNone ? "" : Value.ToString("x16", CultureInfo.InvariantCulture);
    }
}
