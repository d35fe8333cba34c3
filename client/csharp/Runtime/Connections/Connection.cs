#nullable enable
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.CodeAnalysis;
using System.IO;
using System.Threading.Tasks;
using Ambit.Datagrams;

namespace Ambit.Connections
{
    /// <summary>One socket, and the datagram link if the gateway offers one. Together they carry one stream of messages each way.</summary>
    [SuppressMessage("Design", "CA1001", Justification = "CloseAsync frees it.")]
    internal sealed class Connection : ICarriers
    {
        /// <summary>How long a connection outlasts its socket without a datagram: two heartbeats.</summary>
        private const double OutlastMs = 2000;
        private const double CloseWithinMs = 1000;

        /// <summary>Anyone can send to a UDP port, and a flood must not hold up the game's frame.</summary>
        private const int MaxDatagramsInARow = 4096;

        private readonly IWebSocket socket;
        private readonly Clock clock;
        private readonly bool wantsDatagrams;
        private DatagramLink? link;
        private UdpPort? udp;
        private double offeredAtMs;

        /// <summary>The link's time, as of its last call.</summary>
        private double linkMs;
        private bool hasUsedDatagrams, isClosed;

        public Connection(Uri url, ClientOptions options, Clock clock, ReadOnlySpan<byte> hello)
        {
            (Url, this.clock, wantsDatagrams) = (url, clock, options.UseDatagrams);
            try
            {
                socket = options.OpenSocket(url);
            }
            catch (Exception thrown)
            {
                socket = new UnopenedSocket(thrown.Message);
            }
            socket.Send(hello);
        }

        public Uri Url { get; }

        /// <summary>Messages that were received ahead of their use. <see cref="TryReceive"/> gives these first.</summary>
        public Queue<byte[]> Kept { get; } = new();

        /// <summary>Why no more will arrive. It is set only once all that did arrive has been taken.</summary>
        public string? Failure { get; private set; }

        public bool OnDatagrams => link?.OnDatagrams ?? false;

        public long UnsentBytes => Math.Max(socket.UnsentBytes, link?.UnacknowledgedBytes ?? 0);

        public static bool IsGateway(Uri? url) => url is { IsAbsoluteUri: true, Scheme: "ws" or "wss" };

        public static string Malformed(string fault) => $"the gateway sent a malformed message: {fault}";

        public void Send(ReadOnlySpan<byte> message)
        {
            if (link == null)
            {
                socket.Send(message);
                return;
            }
            link.Send(message);
            Flush();
        }

        /// <summary>Lets the link send what is due.</summary>
        public void Flush()
        {
            link?.Flush(linkMs = clock.NowMs - offeredAtMs);
            hasUsedDatagrams |= OnDatagrams;
        }

        /// <summary>The message is valid until the next call.</summary>
        public bool TryReceive(out ReadOnlyMemory<byte> message)
        {
            bool isKept = Kept.TryDequeue(out byte[] kept);
            message = kept;
            return isKept || TryReceiveNew(out message);
        }

        public bool TryReceiveNew(out ReadOnlyMemory<byte> message)
        {
            message = default;
            try
            {
                return Failure == null && TryRead(out message);
            }
            catch (InvalidDataException e)
            {
                Failure = Malformed(e.Message);
                return false;
            }
        }

        public Task CloseAsync()
        {
            link?.Finish(linkMs = clock.NowMs - offeredAtMs);
            isClosed = true;
            Task closed = socket.CloseAsync();
            return link == null ? closed : Task.WhenAll(closed, Task.Run(() => LingerAsync(link, udp!)));
        }

        void ICarriers.SendSocket(ReadOnlySpan<byte> message)
        {
            // The link lingers on another thread.
            if (!isClosed)
            {
                socket.Send(message);
            }
        }

        void ICarriers.SendDatagram(ReadOnlySpan<byte> datagram) => udp!.Send(datagram, linkMs, link!.HeardAtMs);

        private bool TryRead(out ReadOnlyMemory<byte> message)
        {
            linkMs = clock.NowMs - offeredAtMs;
            for (int count = 0; count < MaxDatagramsInARow; count++)
            {
                // Another thread may end the socket, just after a last message.
                string? socketFailure = socket.Failure;
                if (link != null && link.TryTake(out message))
                {
                    return true;
                }
                if (socket.TryReceive(out message))
                {
                    if (IsPlain(message))
                    {
                        return true;
                    }
                }
                else if (udp != null && udp.TryReceive(out Span<byte> datagram))
                {
                    link!.ReceiveDatagram(linkMs, datagram);
                }
                else
                {
                    // A change of address breaks the socket, and datagrams go on.
                    bool outlasts = hasUsedDatagrams && socketFailure != null && !socket.ClosedCleanly && linkMs - link!.HeardAtMs < OutlastMs;
                    Failure = socketFailure == null || outlasts ? null : $"{Url}: {socketFailure}";
                    return false;
                }
            }
            message = default;
            return false;
        }

        private bool IsPlain(ReadOnlyMemory<byte> message)
        {
            if (link != null || !wantsDatagrams || !Packet.IsPacket(message.Span))
            {
                return link?.ReceiveSocket(linkMs, message.Span) ?? true;
            }
            link = new DatagramLink(message, this);
            udp = new UdpPort(link.Address, Url);
            (offeredAtMs, linkMs) = (clock.NowMs, 0);
            return false;
        }

        /// <summary>The socket may be dead, so datagrams go on until the gateway has the last commands. Nobody polls by now.</summary>
        private async Task LingerAsync(DatagramLink closed, UdpPort port)
        {
            double closedAtMs = linkMs;
            for (var since = Stopwatch.StartNew(); closed.UnacknowledgedBytes > 0 && !socket.ClosedCleanly && since.ElapsedMilliseconds < CloseWithinMs;)
            {
                await Task.Delay(15).ConfigureAwait(false);
                linkMs = closedAtMs + since.ElapsedMilliseconds;
                Repair(closed, port);
            }
            closed.Dispose();
            port.Dispose();
        }

        private void Repair(DatagramLink closed, UdpPort port)
        {
            for (int count = 0; count < Packet.Window && port.TryReceive(out Span<byte> datagram); count++)
            {
                closed.ReceiveDatagram(linkMs, datagram);
            }
            closed.Flush(linkMs);
        }

        /// <summary>Stands for a socket that could not be opened, so that the dial fails like any other.</summary>
        private sealed class UnopenedSocket : IWebSocket
        {
            public UnopenedSocket(string failure) => Failure = failure;

            public string Failure { get; }

            public bool ClosedCleanly => false;

            public long UnsentBytes => 0;

            public void Send(ReadOnlySpan<byte> message) { }

            public bool TryReceive(out ReadOnlyMemory<byte> message)
            {
                message = default;
                return false;
            }

            public Task CloseAsync() => Task.CompletedTask;
        }
    }
}
