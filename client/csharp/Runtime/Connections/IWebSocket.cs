#nullable enable
using System;
using System.Threading.Tasks;

namespace Ambit
{
    /// <summary>
    /// A WebSocket with binary messages, which starts to connect when it is made. Implement it for a platform on which
    /// <see cref="SystemWebSocket"/> does not work. The client uses it from one thread, and no member may block or throw.
    /// </summary>
    public interface IWebSocket
    {
        /// <summary>Why the socket has ended, or null while it connects or is open. Messages that came before may still be received.</summary>
        string? Failure { get; }

        /// <summary>Whether the other end sent a close frame. With datagrams, another thread reads it for up to a second after <see cref="CloseAsync"/>.</summary>
        bool ClosedCleanly { get; }

        /// <summary>How many bytes wait to be sent.</summary>
        long UnsentBytes { get; }

        /// <summary>Copies a message, and sends it as soon as the socket is open.</summary>
        void Send(ReadOnlySpan<byte> message);

        /// <summary>Takes the next message that has arrived. It need only stay valid until the next call.</summary>
        bool TryReceive(out ReadOnlyMemory<byte> message);

        /// <summary>Sends what waits, closes the socket, and frees it, within about a second.</summary>
        Task CloseAsync();
    }
}
