#nullable enable
using System;
using System.IO;
using Ambit.Wire;

namespace Ambit.Datagrams
{
    /// <summary>Puts the gateway's segments in order, and cuts their stream into messages.</summary>
    internal sealed class Incoming
    {
        /// <summary>The segments that are early, by their numbers modulo the window. The buffers are reused.</summary>
        private readonly ProtoWriter?[] early = new ProtoWriter?[Packet.Window];
        private readonly bool[] held = new bool[Packet.Window];
        private readonly ByteQueue stream = new();
        private int heldCount;

        /// <summary>The number of the first segment that has not joined the stream.</summary>
        public long Next { get; private set; }

        /// <summary>Whether a segment waits for an earlier one.</summary>
        public bool HasGap => heldCount > 0;

        /// <summary>Takes a segment whose number is within the window.</summary>
        public void Add(long number, ReadOnlySpan<byte> data)
        {
            long place = number % Packet.Window;
            if (number == Next)
            {
                stream.Add(data);
                for (place = ++Next % Packet.Window; held[place]; place = ++Next % Packet.Window)
                {
                    stream.Add(early[place]!.Written);
                    held[place] = false;
                    heldCount--;
                }
            }
            else if (number > Next && !held[place])
            {
                (early[place] ??= new ProtoWriter()).Truncate().Raw(data);
                held[place] = true;
                heldCount++;
            }
        }

        /// <summary>The message is valid until the next <see cref="Add"/>.</summary>
        public bool TryTake(out ReadOnlyMemory<byte> message)
        {
            message = default;
            int prefix = 0;
            bool whole = Records.TryReadVarint(stream.Waiting, ref prefix, out ulong size, 8);
            if (whole ? size > Limits.MessageBytes : prefix == 8)
            {
                throw new InvalidDataException("a message on the link is too long");
            }
            if (!whole || stream.Count - prefix < (int)size)
            {
                return false;
            }
            message = stream.Take(prefix + (int)size).Slice(prefix);
            return true;
        }
    }

    /// <summary>Records which datagrams have come. It is both the guard against repeats and the source of reports.</summary>
    internal sealed class Arrivals
    {
        private long newest;
        private uint missing;

        public double NewestAtMs { get; private set; }

        /// <summary>How many have come since the last report.</summary>
        public int Unreported { get; private set; }

        public double ReportByMs { get; set; } = double.PositiveInfinity;

        /// <summary>Whether a datagram has come before, or is too old to tell.</summary>
        public bool Has(long number) => number <= newest && !new Report(newest, missing, 0).ShowsMissing(number);

        public void Add(double atMs, long number)
        {
            Unreported++;
            long ahead = number - newest;
            if (ahead < 0)
            {
                missing &= ~(1u << (int)(-ahead - 1));
                return;
            }
            missing = ahead > Report.Reach ? uint.MaxValue : (uint)(((ulong)missing << (int)ahead) | ((1UL << ((int)ahead - 1)) - 1));
            (newest, NewestAtMs) = (number, atMs);
        }

        /// <summary>Returns a report, and counts it as sent.</summary>
        public Report TakeReport(double atMs)
        {
            (Unreported, ReportByMs) = (0, double.PositiveInfinity);
            return new Report(newest, missing, atMs - NewestAtMs);
        }
    }
}
