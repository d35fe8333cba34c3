#nullable enable
using System;
using System.Buffers.Binary;
using System.IO;
using Ambit.Wire;

namespace Ambit.Datagrams
{
    /// <summary>Where a link's packets go.</summary>
    internal interface ICarriers
    {
        void SendSocket(ReadOnlySpan<byte> message);

        /// <summary>It may drop the datagram.</summary>
        void SendDatagram(ReadOnlySpan<byte> datagram);
    }

    /// <summary>Why a datagram was dropped.</summary>
    internal enum Drop
    {
        None,
        Size,
        Forged,
        Repeated,
        Malformed,
    }

    /// <summary>
    /// A client's end of the link that docs/datagram-link.md specifies: one ordered stream of messages each way, which travels
    /// by UDP where that gets through and by the socket where it does not.
    /// It does no I/O and reads no clock. Times count from the gateway's offer. Call <see cref="Flush"/> after anything else.
    /// </summary>
    internal sealed class DatagramLink : IDisposable
    {
        private const int OwnHeadBytes = 8;
        private const int GatewayHeadBytes = 4;
        private const int TokenBytes = 8;
        private const int MaxSegmentHeaderBytes = 10;
        private const int ReportEvery = Report.Reach / 2;
        private const double CopyDelayMs = 15;
        private const double KeepAliveEveryMs = 15_000;

        /// <summary>The second byte of a plain Goodbye, which a gateway may send even after segments.</summary>
        private const byte GoodbyeTag = 0x22;

        private readonly ICarriers carriers;
        private readonly uint id;
        private readonly Cipher sealer;
        private readonly Cipher opener;
        private readonly Incoming incoming = new();
        private readonly Arrivals arrivals = new();
        private readonly Outgoing outgoing = new();
        private readonly Flight flight = new();
        private readonly Route route;

        /// <summary>The datagram that is being filled, or nothing.</summary>
        private readonly ProtoWriter datagram = new();
        private readonly ProtoWriter socketPacket = new();

        /// <summary>One more than the highest segment that came by the socket, and the last ack that was sent there.</summary>
        private long socketEnd, socketAck;
        private double socketAckByMs = double.PositiveInfinity;
        private double keptAliveAtMs;

        /// <summary>Starts from the first packet on the socket, which must be an offer.</summary>
        public DatagramLink(ReadOnlyMemory<byte> first, ICarriers carriers)
        {
            Records offer = first.Length > 2 && first.Span.At(2) == (byte)PacketKind.Offer ? new Records(first.Slice(3)) : default;
            ReadOnlySpan<byte> keys = offer[3].Data.Span;
            if (keys.Length != 2 * Cipher.KeyBytes)
            {
                throw new InvalidDataException("the link's first packet is not an offer of UDP");
            }
            this.carriers = carriers;
            Address = offer[1].Text;
            id = (uint)offer[2].Bits;
            sealer = new Cipher(keys.Slice(0, Cipher.KeyBytes));
            opener = new Cipher(keys.Slice(Cipher.KeyBytes));
            route = new Route(flight, outgoing);
        }

        /// <summary>Where datagrams go, as host:port. The host may be empty.</summary>
        public string Address { get; }

        public bool OnDatagrams => route.OnDatagrams;

        public long UnacknowledgedBytes => outgoing.Bytes;

        public double HeardAtMs => arrivals.NewestAtMs;

        private int DatagramBytes => datagram.Length == 0 ? 0 : datagram.Length + Cipher.TagBytes;

        private bool WindowHasRoom => flight.Bytes + DatagramBytes < flight.Window;

        public void Send(ReadOnlySpan<byte> message)
        {
            if (outgoing.End > 0)
            {
                outgoing.Add(message);
            }
            else
            {
                carriers.SendSocket(message);
            }
        }

        /// <summary>Takes the next whole message of the gateway's stream. It is valid until the link next receives.</summary>
        public bool TryTake(out ReadOnlyMemory<byte> message) => incoming.TryTake(out message);

        /// <summary>Returns true for a plain message, which the caller passes on. If it throws, the connection must end.</summary>
        public bool ReceiveSocket(double atMs, ReadOnlySpan<byte> message)
        {
            if (!Packet.IsPacket(message))
            {
                bool isGoodbye = message.Length > 1 && message.At(0) == 0 && message.At(1) == GoodbyeTag;
                return socketEnd == 0 || isGoodbye ? true : throw new InvalidDataException("a plain message follows a segment");
            }
            var packet = new Packet(message.Slice(2));
            if (message.Length > Packet.MaxBytes || !IsPlausible(packet, PacketKind.FellBack))
            {
                throw new InvalidDataException("a packet of the link does not parse, or speaks of what was never sent");
            }
            outgoing.Acknowledge(packet.Ack);
            while (packet.NextSegment(out long number, out ReadOnlySpan<byte> data))
            {
                incoming.Add(number, data);
                socketEnd = Math.Max(socketEnd, number + 1);
            }
            if (packet.Kind == PacketKind.FellBack)
            {
                route.GatewayFellBack(atMs);
            }
            return false;
        }

        /// <summary>Decrypts in place. A bad datagram is dropped, and changes nothing.</summary>
        public Drop ReceiveDatagram(double atMs, Span<byte> arrived)
        {
            int size = arrived.Length - GatewayHeadBytes - Cipher.TagBytes;
            if (size < 1 || arrived.Length > Packet.MaxBytes)
            {
                return Drop.Size;
            }
            if (!opener.Open(arrived, GatewayHeadBytes))
            {
                return Drop.Forged;
            }
            long number = BinaryPrimitives.ReadUInt32BigEndian(arrived);
            if (arrivals.Has(number))
            {
                return Drop.Repeated;
            }
            var packet = new Packet(arrived.Slice(GatewayHeadBytes, size));
            bool isChallenge = packet.Kind == PacketKind.Challenge && size == 1 + TokenBytes;
            if (!isChallenge && !IsPlausible(packet, PacketKind.Urgent))
            {
                return Drop.Malformed;
            }
            arrivals.Add(atMs, number);
            if (!isChallenge)
            {
                TakePacket(atMs, packet);
            }
            else if (!route.IsExhausted)
            {
                StartDatagram().Varint((ulong)PacketKind.Response).Raw(arrived.Slice(GatewayHeadBytes + 1, TokenBytes));
                Emit(atMs, false);
            }
            return Drop.None;
        }

        /// <summary>Sends all that is due.</summary>
        public void Flush(double atMs)
        {
            route.Choose(atMs);
            if (!route.IsExhausted)
            {
                FlushDatagrams(atMs);
            }
            FlushSocket(atMs);
        }

        /// <summary>Sends all that is unacknowledged on the socket, which the caller then closes.</summary>
        public void Finish(double atMs)
        {
            Flush(atMs);
            for (int index = 0; outgoing.At(index, int.MaxValue) is Segment segment; index++)
            {
                if (OnDatagrams || segment.Due)
                {
                    SendPacket(segment);
                }
            }
        }

        public void Dispose()
        {
            sealer.Dispose();
            opener.Dispose();
        }

        /// <summary>Each carrier has one kind of packet besides data.</summary>
        private bool IsPlausible(Packet packet, PacketKind otherKind)
        {
            bool inWindow = true;
            while (packet.NextSegment(out long number, out _))
            {
                inWindow &= number < incoming.Next + Packet.Window;
            }
            return inWindow && !packet.IsMalformed && (packet.Kind == PacketKind.Data || packet.Kind == otherKind)
                && packet.Ack <= outgoing.End && packet.Report.Newest <= flight.Last;
        }

        private void TakePacket(double atMs, Packet packet)
        {
            outgoing.Acknowledge(packet.Ack);
            route.Works |= flight.TakeReport(atMs, packet.Report);
            if (OnDatagrams)
            {
                outgoing.TakeReport(packet.Report);
            }
            bool hasSegments = false;
            while (packet.NextSegment(out long number, out ReadOnlySpan<byte> data))
            {
                incoming.Add(number, data);
                hasSegments = true;
            }
            if (packet.Kind == PacketKind.Urgent || (hasSegments && (incoming.HasGap || arrivals.Unreported >= ReportEvery)))
            {
                arrivals.ReportByMs = atMs;
            }
            else if (hasSegments)
            {
                arrivals.ReportByMs = Math.Min(arrivals.ReportByMs, atMs + Packet.AckDelayMs);
            }
        }

        private void FlushDatagrams(double atMs)
        {
            bool probing = route.ProbeByMs(arrivals.NewestAtMs) <= atMs;
            if (OnDatagrams)
            {
                WriteSegments(atMs, probing);
            }
            route.ProbedAtMs = probing ? atMs : route.ProbedAtMs;
            // A datagram is only ever left open with segments in it.
            bool hasSegments = datagram.Length > 0;
            if (probing || hasSegments || arrivals.ReportByMs <= atMs)
            {
                SendData(atMs, probing, hasSegments);
            }
        }

        /// <summary>Writes repairs, then new segments and then copies.</summary>
        private void WriteSegments(double atMs, bool probing)
        {
            // The first probe of a wait holds a segment, which spares a lost last datagram one round trip.
            double sinceMs = flight.AwaitedSinceMs;
            if (probing && double.IsFinite(sinceMs) && route.ProbedAtMs <= sinceMs
                && outgoing.Segments.Find(segment => !segment.Arrived) is Segment oldest && oldest.Number < outgoing.Acknowledged + Packet.Window)
            {
                Write(atMs, oldest);
            }
            for (int index = 0; WindowHasRoom && outgoing.At(index) is Segment segment; index++)
            {
                if (segment.Due)
                {
                    Write(atMs, segment);
                }
            }
            foreach (Segment segment in outgoing.Segments)
            {
                bool canRideAlong = segment.SentAtMs < atMs && datagram.Length > 0 && Fits(segment);
                if (segment.WantsCopy && (canRideAlong || atMs >= segment.SentAtMs + CopyDelayMs))
                {
                    segment.WantsCopy = false;
                    // Copies get only what is left of the window, so they never add to congestion.
                    if (WindowHasRoom)
                    {
                        Write(atMs, segment);
                    }
                }
            }
        }

        private bool Fits(Segment segment) => DatagramBytes + MaxSegmentHeaderBytes + segment.Data.Length <= Packet.MaxBytes;

        private void Write(double atMs, Segment segment)
        {
            if (!Fits(segment))
            {
                SendData(atMs, false, true);
            }
            segment.WriteTo(OpenDatagram(atMs));
            segment.WantsCopy = segment.Due && atMs < flight.LossyUntilMs;
            (segment.Due, segment.SentAtMs, segment.Earlier, segment.Datagram) = (false, atMs, segment.Datagram, flight.Last + 1);
        }

        private ProtoWriter OpenDatagram(double atMs) =>
            datagram.Length > 0 ? datagram : Packet.Start(StartDatagram(), PacketKind.Data, incoming.Next, arrivals.TakeReport(atMs));

        private ProtoWriter StartDatagram()
        {
            BinaryPrimitives.WriteUInt32BigEndian(datagram.Extend(4), id);
            BinaryPrimitives.WriteUInt32BigEndian(datagram.Extend(4), (uint)(flight.Last + 1));
            return datagram;
        }

        private void SendData(double atMs, bool probing, bool hasSegments)
        {
            OpenDatagram(atMs);
            // A client that is using up either window cannot wait for a report that comes at leisure.
            bool isPressed = flight.Bytes + DatagramBytes > flight.Window / 2 || outgoing.Segments.Count > Packet.Window / 2;
            if (probing || (hasSegments && isPressed))
            {
                datagram.Written[OwnHeadBytes] = (byte)PacketKind.Urgent;
            }
            Emit(atMs, probing || hasSegments);
        }

        private void Emit(double atMs, bool awaited)
        {
            datagram.Extend(Cipher.TagBytes);
            sealer.Seal(datagram.Written, OwnHeadBytes);
            flight.Sent(atMs, datagram.Length, awaited);
            carriers.SendDatagram(datagram.Written);
            datagram.Truncate();
        }

        private void FlushSocket(double atMs)
        {
            for (int index = 0; !OnDatagrams && outgoing.At(index) is Segment segment; index++)
            {
                if (segment.Due)
                {
                    SendPacket(segment);
                }
                segment.Due = false;
            }
            // What came by the socket is acknowledged there, since datagrams in return may be what is failing.
            long unacknowledged = Math.Min(incoming.Next, socketEnd) - socketAck;
            if (unacknowledged > 0)
            {
                socketAckByMs = Math.Min(socketAckByMs, atMs + (socketAck == 0 || unacknowledged >= ReportEvery ? 0 : Packet.AckDelayMs));
            }
            bool mustKeepAlive = outgoing.End > 0 && atMs >= keptAliveAtMs + KeepAliveEveryMs;
            keptAliveAtMs = mustKeepAlive ? atMs : keptAliveAtMs;
            if (mustKeepAlive || route.MustTell || socketAckByMs <= atMs)
            {
                SendPacket(null);
            }
        }

        private void SendPacket(Segment? segment)
        {
            Packet.Start(socketPacket.Truncate().Varint(0).Varint(0), route.MustTell ? PacketKind.FellBack : PacketKind.Data, incoming.Next, default);
            segment?.WriteTo(socketPacket);
            (route.MustTell, socketAck, socketAckByMs) = (false, incoming.Next, double.PositiveInfinity);
            carriers.SendSocket(socketPacket.Written);
        }
    }
}
