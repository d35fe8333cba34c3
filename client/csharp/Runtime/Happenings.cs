#nullable enable

namespace Ambit
{
    /// <summary>Why an entity or a drawable has gone.</summary>
    public enum Ending
    {
        /// <summary>The entity no longer exists.</summary>
        Destroyed,
        /// <summary>This client no longer sees it.</summary>
        OutOfView,
        /// <summary>It was a predicted spawn, and the real entity did not come.</summary>
        Withdrawn,
    }

    /// <summary>What carries the client's messages.</summary>
    public enum Transport
    {
        /// <summary>The WebSocket.</summary>
        WebSocket,
        /// <summary>Datagrams.</summary>
        Udp,
    }

    /// <summary>Why a connection has ended.</summary>
    public enum DisconnectReason
    {
        /// <summary>The link broke or fell silent, or the gateway sent something malformed.</summary>
        Lost,
        /// <summary>The gateway is shutting down.</summary>
        Shutdown,
        /// <summary>The client did not keep up.</summary>
        TooSlow,
        /// <summary>The same user has logged in elsewhere.</summary>
        Replaced,
        /// <summary>A server has disconnected the user.</summary>
        Kicked,
        /// <summary>The token has expired.</summary>
        TokenExpired,
        /// <summary>The gateway does not accept the login.</summary>
        Refused,
    }

    /// <summary>The end of a connection, or the failure of the first login.</summary>
    public sealed class Disconnection
    {
        internal Disconnection(DisconnectReason reason, string message, bool retrying) => (Reason, Message, Retrying) = (reason, message, retrying);

        /// <summary>The kind of cause.</summary>
        public DisconnectReason Reason { get; }

        /// <summary>The cause, in words.</summary>
        public string Message { get; }

        /// <summary>Whether the client dials again. If not, it has ended for good.</summary>
        public bool Retrying { get; }

        /// <inheritdoc/>
        public override string ToString() => $"{Reason}: {Message}";
    }
}
