#nullable enable
using System;
using System.Buffers;
using System.Collections.Concurrent;
using System.Diagnostics.CodeAnalysis;
using System.IO;
using System.Net.WebSockets;
using System.Threading;
using System.Threading.Tasks;

namespace Ambit
{
    /// <summary>The default socket. It runs a <see cref="ClientWebSocket"/> on the thread pool, and hands messages over through queues.</summary>
    [SuppressMessage("Design", "CA1001", Justification = "CloseAsync frees it.")]
    public sealed class SystemWebSocket : IWebSocket
    {
        /// <summary>A gateway cuts its messages to 8 KiB, so this is ample.</summary>
        private const int MaxMessageBytes = 1 << 20;

        /// <summary>While the game does not poll, the socket reads this much, and then lets TCP hold the gateway back.</summary>
        private const int MaxUnreadBytes = 16 << 20;
        private const int CloseWithinMs = 1000;

        private readonly ClientWebSocket socket = new();
        private readonly CancellationTokenSource abort = new();
        private readonly ConcurrentQueue<ArraySegment<byte>> unsent = new();
        private readonly ConcurrentQueue<ArraySegment<byte>> unread = new();

        /// <summary>It is released once for each message to send, and once more to close.</summary>
        private readonly SemaphoreSlim toSend = new(0);
        private readonly Task running;
        private byte[]? lent;
        private long unsentBytes;
        private long unreadBytes;
        private volatile string? failure;
        private volatile bool closing;

        /// <summary>Starts to connect. <paramref name="configure"/> may set a proxy, headers or certificates.</summary>
        public SystemWebSocket(Uri url, Action<ClientWebSocketOptions>? configure = null)
        {
            configure?.Invoke(socket.Options);
            running = Task.Run(() => RunAsync(url));
        }

        /// <inheritdoc/>
        public string? Failure => failure;

        /// <inheritdoc/>
        public bool ClosedCleanly { get; private set; }

        /// <inheritdoc/>
        public long UnsentBytes => Interlocked.Read(ref unsentBytes);

        /// <inheritdoc/>
        public void Send(ReadOnlySpan<byte> message)
        {
            if (!closing && failure == null)
            {
                Interlocked.Add(ref unsentBytes, message.Length);
                unsent.Enqueue(Copy(message));
                toSend.Release();
            }
        }

        /// <inheritdoc/>
        public bool TryReceive(out ReadOnlyMemory<byte> message)
        {
            if (lent != null)
            {
                ArrayPool<byte>.Shared.Return(lent);
            }
            bool received = unread.TryDequeue(out ArraySegment<byte> next);
            (message, lent) = (next, next.Array);
            Interlocked.Add(ref unreadBytes, -(lent?.Length ?? 0));
            return received;
        }

        /// <inheritdoc/>
        public async Task CloseAsync()
        {
            if (closing)
            {
                return;
            }
            closing = true;
            toSend.Release();
            await Task.WhenAny(running, Task.Delay(socket.State == WebSocketState.Open ? CloseWithinMs : 0)).ConfigureAwait(false);
            abort.Cancel();
            socket.Dispose();
        }

        private static ArraySegment<byte> Copy(ReadOnlySpan<byte> message)
        {
            byte[] copy = ArrayPool<byte>.Shared.Rent(Math.Max(1, message.Length));
            message.CopyTo(copy);
            return new ArraySegment<byte>(copy, 0, message.Length);
        }

        private async Task RunAsync(Uri url)
        {
            try
            {
                await socket.ConnectAsync(url, abort.Token).ConfigureAwait(false);
                _ = SendAllAsync();
                await ReceiveAllAsync().ConfigureAwait(false);
                ClosedCleanly = true;
                failure = "the connection was closed";
            }
            catch (Exception thrown)
            {
                // Runtimes differ in what a socket throws.
                failure = thrown.GetBaseException().Message;
            }
        }

        private async Task ReceiveAllAsync()
        {
            var buffer = new byte[16 << 10];
            for (int size = 0; ;)
            {
                if (size == buffer.Length)
                {
                    Array.Resize(ref buffer, size < MaxMessageBytes ? 2 * size : throw new InvalidDataException("the gateway sent a message that is too long"));
                }
                ValueWebSocketReceiveResult part = await socket.ReceiveAsync(buffer.AsMemory(size), CancellationToken.None).ConfigureAwait(false);
                if (part.MessageType == WebSocketMessageType.Close)
                {
                    return;
                }
                size += part.MessageType == WebSocketMessageType.Binary ? part.Count : throw new InvalidDataException("the gateway sent text");
                if (part.EndOfMessage)
                {
                    ArraySegment<byte> message = Copy(buffer.AsSpan(0, size));
                    Interlocked.Add(ref unreadBytes, message.Array.Length);
                    unread.Enqueue(message);
                    size = 0;
                }
                while (Interlocked.Read(ref unreadBytes) > MaxUnreadBytes)
                {
                    await Task.Delay(10, abort.Token).ConfigureAwait(false);
                }
            }
        }

        private async Task SendAllAsync()
        {
            try
            {
                while (true)
                {
                    await toSend.WaitAsync().ConfigureAwait(false);
                    if (!unsent.TryDequeue(out ArraySegment<byte> message))
                    {
                        await socket.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, "", abort.Token).ConfigureAwait(false);
                        return;
                    }
                    await socket.SendAsync(message, WebSocketMessageType.Binary, true, CancellationToken.None).ConfigureAwait(false);
                    Interlocked.Add(ref unsentBytes, -message.Count);
                    ArrayPool<byte>.Shared.Return(message.Array);
                }
            }
            catch (Exception)
            {
                // The receiver meets the same fault, after it has read what came before, which may be a Goodbye.
            }
        }
    }
}
