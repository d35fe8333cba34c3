#nullable enable
using System;
using System.Net;
using System.Net.Sockets;
using System.Threading.Tasks;

namespace Ambit.Datagrams
{
    /// <summary>
    /// A UDP socket that never blocks and never throws: a datagram that cannot be sent is lost, like any other.
    /// It is connected to the gateway, since .NET allocates on each send otherwise. That ties it to one local address,
    /// so it is opened afresh when the gateway has gone quiet.
    /// </summary>
    internal sealed class UdpPort : IDisposable
    {
        private readonly Task<IPAddress[]> addresses;
        private readonly int port;

        /// <summary>One byte over the limit, to tell a datagram that is too long.</summary>
        private readonly byte[] buffer = new byte[Packet.MaxBytes + 1];
        private readonly byte[] sending = new byte[Packet.MaxBytes];
        private Socket? socket;
        private double openedAtMs;
        private int openings;

        public UdpPort(string address, Uri gateway)
        {
            int colon = address.LastIndexOf(':');
            string host = colon > 0 ? address.Substring(0, colon).Trim('[', ']') : gateway.IdnHost;
            port = ushort.TryParse(address.AsSpan(colon + 1), out ushort parsed) ? parsed : 0;
            addresses = IPAddress.TryParse(host, out IPAddress literal) ? Task.FromResult(new[] { literal }) : Task.Run(() => ResolveAsync(host));
        }

        public void Send(ReadOnlySpan<byte> datagram, double atMs, double heardAtMs)
        {
            if (socket == null || atMs - Math.Max(heardAtMs, openedAtMs) > Route.QuietLimitMs)
            {
                Open(atMs);
            }
            // Mono would copy a span to a new array.
            datagram.CopyTo(sending);
            socket?.Send(sending, 0, datagram.Length, SocketFlags.None, out _);
        }

        /// <summary>An error comes out as an empty datagram.</summary>
        public bool TryReceive(out Span<byte> datagram)
        {
            // Mono makes garbage in a receive that would block, so ask first.
            bool ready = IsReadable();
            datagram = ready ? buffer.AsSpan(0, Math.Max(0, socket!.Receive(buffer, 0, buffer.Length, SocketFlags.None, out _))) : default;
            return ready;
        }

        public void Dispose()
        {
            socket?.Dispose();
            socket = null;
        }

        private static async Task<IPAddress[]> ResolveAsync(string host)
        {
            try
            {
                return await Dns.GetHostAddressesAsync(host).ConfigureAwait(false);
            }
            catch (Exception e) when (e is SocketException or ArgumentException)
            {
                return Array.Empty<IPAddress>();
            }
        }

        private bool IsReadable()
        {
            try
            {
                return socket?.Poll(0, SelectMode.SelectRead) == true;
            }
            catch (SocketException)
            {
                // A phone may take a suspended game's sockets away. The next send opens another.
                Dispose();
                return false;
            }
        }

        private void Open(double atMs)
        {
            Dispose();
            if (!addresses.IsCompletedSuccessfully || addresses.Result.Length == 0 || port == 0)
            {
                return;
            }
            // A name may have addresses that lead nowhere, so each opening takes the next.
            IPAddress address = addresses.Result[openings++ % addresses.Result.Length];
            openedAtMs = atMs;
            try
            {
                socket = new Socket(address.AddressFamily, SocketType.Dgram, ProtocolType.Udp) { ReceiveBufferSize = 1 << 20 };
                socket.Connect(address, port);
                socket.Blocking = false;
            }
            catch (SocketException)
            {
                Dispose();
            }
        }
    }
}
