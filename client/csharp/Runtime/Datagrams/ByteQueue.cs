#nullable enable
using System;

namespace Ambit.Datagrams
{
    /// <summary>A stream of bytes that is added to at one end and taken from at the other.</summary>
    internal sealed class ByteQueue
    {
        private byte[] buffer = new byte[4096];
        private int start;

        public int Count { get; private set; }

        public ReadOnlySpan<byte> Waiting => buffer.AsSpan(start, Count);

        public void Add(ReadOnlySpan<byte> bytes)
        {
            int needed = Count + bytes.Length;
            if (start + needed > buffer.Length)
            {
                byte[] roomy = 2 * needed > buffer.Length ? new byte[2 * needed] : buffer;
                Waiting.CopyTo(roomy);
                (buffer, start) = (roomy, 0);
            }
            bytes.CopyTo(buffer.AsSpan(start + Count));
            Count = needed;
        }

        /// <summary>The result is valid until the next <see cref="Add"/>.</summary>
        public ReadOnlyMemory<byte> Take(int count)
        {
            start += count;
            Count -= count;
            return buffer.AsMemory(start - count, count);
        }
    }
}
