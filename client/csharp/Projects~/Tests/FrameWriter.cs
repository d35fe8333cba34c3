using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using Ambit.Wire;

namespace Ambit.Tests
{
    /// <summary>Writes the frames that the conformance cases do not have.</summary>
    internal sealed class FrameWriter
    {
        private readonly List<bool> bits = new();

        /// <summary>Starts the frame of the next tick.</summary>
        public FrameWriter() => Bits(1, 1).Small(1);

        public FrameWriter Bits(ulong value, int count)
        {
            bits.AddRange(Enumerable.Range(0, count).Select(bit => ((value >> bit) & 1) == 1));
            return this;
        }

        public FrameWriter Small(ulong value) => Bits(0, Length(value + 1) - 1).Bits(1, 1).Bits(value + 1, Length(value + 1) - 1);

        public FrameWriter Big(ulong value) => Small((ulong)Length(value)).Bits(value, Math.Max(0, Length(value) - 1));

        public FrameWriter Data(byte[] data) => data.Aggregate(Big((ulong)data.Length), (frame, next) => frame.Bits(next, 8));

        /// <summary>Adds an entity at zero, which has a track that goes one step along x in each update.</summary>
        public FrameWriter Add(WorldSchema schema, string typeName, ulong slot, string owner = "")
        {
            TypeSchema type = schema.Types.Single(each => each.Name == typeName);
            Bits(2, 2).Big(slot).Bits(1, 1).Bits(slot + 1, 64).Small((ulong)schema.Types.ToList().IndexOf(type)).Big(0).Small(0);
            _ = owner.Length > 0 ? Small(1).Big(0) : Small(0);
            Bits(1, 1).Data(Encoding.UTF8.GetBytes(owner)).Bits(0, 1).Bits(1, 1).Data(Encoding.UTF8.GetBytes("coast")).Big(0).Big(1);
            Bits(1, 1).Small(0).Big(0).Big(0).Big(0).Small(0).Bits(1, 1).Small(0);
            for (int channel = 0; channel < 3 + type.Channels[0].Length; channel++)
            {
                Big(0).Big(Records.Zigzag(channel == 0 ? 1 : 0)).Big(0);
            }
            return this;
        }

        /// <summary>Advances the tracks of the first slots.</summary>
        public FrameWriter Advance(int slots) =>
            Enumerable.Range(0, slots).Aggregate(Bits(1, 2).Small((ulong)slots - 1), (frame, _) => frame.Small(0).Bits(1, 1).Small(0));

        /// <summary>Gives a field that has data a new value, or a patch.</summary>
        public FrameWriter Change(ulong slot, FieldSchema field, byte[] data, bool isPatch) =>
            Bits(1, 2).Small(0).Small(slot).Bits(0, 2).Small(1).Small((ulong)field.Index).Bits(isPatch ? 1UL : 0, 1).Data(data);

        public byte[] Finish()
        {
            Bits(0, 2);
            var bytes = new byte[(bits.Count + 7) / 8];
            new System.Collections.BitArray(bits.ToArray()).CopyTo(bytes, 0);
            return bytes;
        }

        private static int Length(ulong value) => value == 0 ? 0 : 1 + Length(value >> 1);
    }
}
