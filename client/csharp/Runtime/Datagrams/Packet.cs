#nullable enable
using System;
using Ambit.Wire;

namespace Ambit.Datagrams
{
    /// <summary>A packet's first byte.</summary>
    internal enum PacketKind : byte
    {
        Data,
        Urgent,
        Challenge,
        Response,
        FellBack,
        Offer,
    }

    /// <summary>Says which datagrams have arrived.</summary>
    internal readonly struct Report
    {
        /// <summary>How many datagrams before the newest a report covers.</summary>
        public const int Reach = 32;

        public Report(long newest, uint missing, double delayMs) => (Newest, Missing, DelayMs) = (newest, missing, delayMs);

        public long Newest { get; }

        /// <summary>Bit i is set if the datagram Newest - 1 - i has not arrived.</summary>
        public uint Missing { get; }

        public double DelayMs { get; }

        public bool ShowsMissing(long datagram) => Covers(datagram) && ((Missing >> (int)(Newest - 1 - datagram)) & 1) == 1;

        public bool ShowsArrived(long datagram) => datagram > 0 && (datagram == Newest || (Covers(datagram) && !ShowsMissing(datagram)));

        private bool Covers(long datagram) => datagram < Newest && Newest - datagram <= Reach;
    }

    /// <summary>Reads a packet in place. See "Packets" in docs/datagram-link.md.</summary>
    internal ref struct Packet
    {
        public const int MaxBytes = 1200;

        /// <summary>How far a sender may be ahead of the last ack. It bounds what a receiver holds.</summary>
        public const int Window = 256;

        /// <summary>How long a report or an ack waits for a packet that is sent anyway.</summary>
        public const double AckDelayMs = 100;

        private const long MaxDelayMs = 16_383;
        private const long MaxNumber = (1L << 53) - 1;

        private readonly ReadOnlySpan<byte> bytes;
        private int offset;

        public Packet(ReadOnlySpan<byte> bytes)
        {
            this = default;
            this.bytes = bytes;
            offset = 1;
            Kind = bytes.IsEmpty ? default : (PacketKind)bytes.At(0);
            Ack = Next(MaxNumber);
            Report = new Report(Next(uint.MaxValue), (uint)Next(uint.MaxValue), Next(MaxDelayMs));
        }

        public PacketKind Kind { get; }

        /// <summary>The number of the first segment that the sender has not taken.</summary>
        public long Ack { get; }

        public Report Report { get; }

        /// <summary>Set once some part has failed to parse.</summary>
        public bool IsMalformed { get; private set; }

        /// <summary>Whether a message on the socket is the link's own. No other starts with two zeros.</summary>
        public static bool IsPacket(ReadOnlySpan<byte> message) => message.Length >= 2 && message.At(0) == 0 && message.At(1) == 0;

        public static ProtoWriter Start(ProtoWriter to, PacketKind kind, long ack, Report report) =>
            to.Varint((ulong)kind).Varint((ulong)ack).Varint((ulong)report.Newest).Varint(report.Missing).Varint((ulong)Math.Min(report.DelayMs, MaxDelayMs));

        public bool NextSegment(out long number, out ReadOnlySpan<byte> data)
        {
            number = 0;
            data = default;
            if (IsMalformed || offset >= bytes.Length)
            {
                return false;
            }
            number = Next(MaxNumber);
            int size = (int)Next(MaxBytes);
            IsMalformed |= size > bytes.Length - offset;
            data = IsMalformed ? default : bytes.Slice(offset, size);
            offset += size;
            return !IsMalformed;
        }

        private long Next(long limit)
        {
            IsMalformed |= !Records.TryReadVarint(bytes, ref offset, out ulong value, 8) || value > (ulong)limit;
            return IsMalformed ? 0 : (long)value;
        }
    }
}
