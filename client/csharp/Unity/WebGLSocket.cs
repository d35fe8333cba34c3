#if UNITY_WEBGL && !UNITY_EDITOR
#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

namespace Ambit.Unity
{
    /// <summary>The browser's WebSocket, by way of WebGLSocket.jslib. A WebGL build has neither threads nor ClientWebSocket.</summary>
    internal sealed class WebGLSocket : IWebSocket
    {
        private const int Open = 0, ClosedByPeer = 1;

        private readonly int handle;
        private byte[] sending = new byte[1024], receiving = new byte[16 << 10];

        public WebGLSocket(Uri url) => handle = AmbitSocketOpen(url.AbsoluteUri);

        public string? Failure => AmbitSocketState(handle) == Open ? null : "the browser's WebSocket has closed";

        public bool ClosedCleanly => AmbitSocketState(handle) == ClosedByPeer;

        public long UnsentBytes => AmbitSocketUnsent(handle);

        public void Send(ReadOnlySpan<byte> message)
        {
            sending = message.Length > sending.Length ? new byte[2 * message.Length] : sending;
            message.CopyTo(sending);
            AmbitSocketSend(handle, sending, message.Length);
        }

        public bool TryReceive(out ReadOnlyMemory<byte> message)
        {
            int size = AmbitSocketReceive(handle, receiving, receiving.Length);
            if (size > receiving.Length)
            {
                receiving = new byte[size];
                size = AmbitSocketReceive(handle, receiving, size);
            }
            message = receiving.AsMemory(0, Math.Max(0, size));
            return size >= 0;
        }

        public Task CloseAsync()
        {
            AmbitSocketClose(handle);
            return Task.CompletedTask;
        }

        [DllImport("__Internal")]
        private static extern int AmbitSocketOpen([MarshalAs(UnmanagedType.LPStr)] string url);

        [DllImport("__Internal")]
        private static extern int AmbitSocketState(int handle);

        [DllImport("__Internal")]
        private static extern int AmbitSocketUnsent(int handle);

        [DllImport("__Internal")]
        private static extern void AmbitSocketSend(int handle, byte[] message, int size);

        /// <summary>Returns the next message's size, or -1 if there is none. It takes the message only if that fits.</summary>
        [DllImport("__Internal")]
        private static extern int AmbitSocketReceive(int handle, [Out] byte[] buffer, int room);

        [DllImport("__Internal")]
        private static extern void AmbitSocketClose(int handle);
    }
}
#endif
