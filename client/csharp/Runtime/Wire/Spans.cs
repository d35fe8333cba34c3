#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Ambit.Wire
{
    internal static class Spans
    {
        /// <summary>Stands for the indexer, which Debian's build of Mono has under another signature, and so cannot call.</summary>
        public static byte At(this ReadOnlySpan<byte> bytes, int index) => MemoryMarshal.GetReference(bytes.Slice(index, 1));
    }
}
