#nullable enable
using System;
using Ambit.Wire;

namespace Ambit.Connections
{
    /// <summary>
    /// The second connection of a client that is being passed to another gateway: steps 1 to 4 of "Steering" in docs/protocol-client.md.
    /// Its messages are kept undecoded until the first gateway lets go.
    /// </summary>
    internal sealed class Steering
    {
        /// <summary>What it costs to keep a message, beyond its bytes.</summary>
        private const int OverheadBytes = 32;

        private readonly Outbox outbox;
        private readonly ProtoWriter ack = new();
        private byte[] ticket = Array.Empty<byte>();
        private long keptBytes, frames;

        public Steering(Outbox outbox) => this.outbox = outbox;

        public Connection? Second { get; private set; }

        public void Start(Connection second, byte[] newTicket) => (Second, ticket, keptBytes, frames) = (second, newTicket, 0, 0);

        public void Advance()
        {
            while (Second != null && Second.TryReceiveNew(out ReadOnlyMemory<byte> message))
            {
                keptBytes += message.Length + OverheadBytes;
                if (keptBytes > Limits.KeptBytes)
                {
                    Stop();
                    return;
                }
                if (Second.Kept.Count == 0)
                {
                    outbox.StartCopying(Second, ticket);
                }
                Second.Kept.Enqueue(message.ToArray());
                if (!message.IsEmpty && message.Span.At(0) != 0)
                {
                    Second.Send(ack.Truncate().Number(2, ++frames).Written);
                }
            }
            Second?.Flush();
        }

        /// <summary>Gives the second connection up to the caller.</summary>
        public Connection? Take()
        {
            Connection? taken = Second;
            Second = null;
            outbox.StopCopying();
            return taken;
        }

        public void Stop() => Take()?.CloseAsync();
    }
}
