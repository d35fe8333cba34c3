#nullable enable
using System;
using System.Collections.Generic;
using Ambit.Wire;

namespace Ambit.Datagrams
{
    /// <summary>A part of the client's stream that the gateway has yet to acknowledge.</summary>
    internal sealed class Segment
    {
        public readonly ProtoWriter Data = new();
        public long Number;

        /// <summary>It must be sent.</summary>
        public bool Due;

        /// <summary>It should be sent once more, in case it is lost.</summary>
        public bool WantsCopy;

        /// <summary>A report has shown one of its datagrams, although no ack covers it yet.</summary>
        public bool Arrived;

        /// <summary>The last datagram that held it, and the one before. Zero is none.</summary>
        public long Datagram, Earlier;
        public double SentAtMs;
        public int Losses;

        public void Rewind() => (Due, WantsCopy, Arrived, Datagram, Earlier, Losses) = (true, false, false, 0, 0, 0);

        public void WriteTo(ProtoWriter packet) => packet.Varint((ulong)Number).Varint((ulong)Data.Length).Raw(Data.Written);
    }

    /// <summary>
    /// Holds the client's stream until the gateway acknowledges it, whichever carrier took it. A socket may be dead without
    /// saying so, and what went there must then go by datagram after all.
    /// </summary>
    internal sealed class Outgoing
    {
        private const int MaxSegmentBytes = Packet.MaxBytes - 50;

        private readonly ByteQueue uncut = new();
        private readonly ProtoWriter prefix = new();
        private readonly Stack<Segment> spare = new();

        public List<Segment> Segments { get; } = new();

        /// <summary>The number of the next segment to be cut. Until segment 0 has been cut, messages go plain on the socket.</summary>
        public long End { get; private set; }

        /// <summary>The bytes that are unacknowledged, whether or not they are in segments yet.</summary>
        public long Bytes { get; private set; }

        public long Acknowledged => End - Segments.Count;

        public void Add(ReadOnlySpan<byte> message)
        {
            uncut.Add(prefix.Truncate().Varint((ulong)message.Length).Written);
            uncut.Add(message);
            Bytes += prefix.Length + message.Length;
        }

        public void Cut()
        {
            Segment segment = spare.Count > 0 ? spare.Pop() : new Segment();
            segment.Data.Truncate().Raw(uncut.Take(Math.Min(uncut.Count, MaxSegmentBytes)).Span);
            segment.Number = End++;
            segment.Rewind();
            Segments.Add(segment);
        }

        /// <summary>The unacknowledged segment at an index within the window, which is cut now if it is the next.</summary>
        public Segment? At(int index, int window = Packet.Window)
        {
            if (index < window && index == Segments.Count && uncut.Count > 0)
            {
                Cut();
            }
            return index < Math.Min(window, Segments.Count) ? Segments[index] : null;
        }

        public void Acknowledge(long ack)
        {
            int count = (int)Math.Max(0, ack - Acknowledged);
            for (int i = 0; i < count; i++)
            {
                Bytes -= Segments[i].Data.Length;
                spare.Push(Segments[i]);
            }
            Segments.RemoveRange(0, count);
        }

        /// <summary>Marks the segments that have arrived, and those whose last datagram has been passed over.</summary>
        public void TakeReport(Report report)
        {
            foreach (Segment segment in Segments)
            {
                if (segment.Arrived || report.ShowsArrived(segment.Datagram) || report.ShowsArrived(segment.Earlier))
                {
                    (segment.Arrived, segment.Due, segment.WantsCopy) = (true, false, false);
                }
                else if (!segment.Due && segment.Datagram < report.Newest)
                {
                    (segment.Due, segment.WantsCopy) = (true, false);
                    segment.Losses++;
                }
            }
        }

        /// <summary>Has every segment sent again, on a new carrier.</summary>
        public void Rewind() => Segments.ForEach(segment => segment.Rewind());
    }
}
