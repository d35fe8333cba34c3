#nullable enable
using System;
using System.Buffers.Binary;
using System.Security.Cryptography;

namespace Ambit.Datagrams
{
    /// <summary>One direction's AES_128_CTR_HMAC_SHA256_80, of RFC 9605. A datagram's head ends with its number.</summary>
    internal sealed class Cipher : IDisposable
    {
        public const int KeyBytes = 48;
        public const int TagBytes = 10;

        private const int BlockBytes = 16;
        private const int PreambleBytes = 36;

        /// <summary>Aes.Create finds its class by reflection, which fails once IL2CPP has stripped that class.</summary>
        private readonly AesManaged aes = new();
        private readonly ICryptoTransform blocks;
        private readonly Hmac hmac;
        private readonly byte[] counters = new byte[Packet.MaxBytes];
        private readonly byte[] keystream = new byte[Packet.MaxBytes];
        private readonly byte[] signed = new byte[PreambleBytes + Packet.MaxBytes];

        public Cipher(ReadOnlySpan<byte> key)
        {
            // .NET has no counter mode, which is the bare block cipher applied to counters.
            aes.Mode = CipherMode.ECB;
            aes.Padding = PaddingMode.None;
            aes.Key = key.Slice(0, BlockBytes).ToArray();
            blocks = aes.CreateEncryptor();
            hmac = new Hmac(key.Slice(BlockBytes));
        }

        /// <summary>Encrypts in place, and fills in the tag at the datagram's end.</summary>
        public void Seal(Span<byte> datagram, int headBytes)
        {
            Span<byte> untagged = datagram.Slice(0, datagram.Length - TagBytes);
            Mask(untagged, headBytes);
            TagOf(untagged, headBytes).CopyTo(datagram.Slice(untagged.Length));
        }

        /// <summary>Decrypts in place, unless the datagram is forged.</summary>
        public bool Open(Span<byte> datagram, int headBytes)
        {
            Span<byte> untagged = datagram.Slice(0, datagram.Length - TagBytes);
            if (!CryptographicOperations.FixedTimeEquals(TagOf(untagged, headBytes), datagram.Slice(untagged.Length)))
            {
                return false;
            }
            Mask(untagged, headBytes);
            return true;
        }

        public void Dispose()
        {
            blocks.Dispose();
            aes.Dispose();
        }

        private void Mask(Span<byte> untagged, int headBytes)
        {
            Span<byte> body = untagged.Slice(headBytes);
            int size = 0;
            for (; size < body.Length; size += BlockBytes)
            {
                untagged.Slice(headBytes - 4, 4).CopyTo(counters.AsSpan(size + 8));
                BinaryPrimitives.WriteInt32BigEndian(counters.AsSpan(size + 12), size / BlockBytes);
            }
            blocks.TransformBlock(counters, 0, size, keystream, 0);
            for (int i = 0; i < body.Length; i++)
            {
                body[i] ^= keystream[i];
            }
        }

        private ReadOnlySpan<byte> TagOf(ReadOnlySpan<byte> untagged, int headBytes)
        {
            BinaryPrimitives.WriteInt64BigEndian(signed, headBytes);
            BinaryPrimitives.WriteInt64BigEndian(signed.AsSpan(8), untagged.Length - headBytes);
            BinaryPrimitives.WriteInt64BigEndian(signed.AsSpan(16), TagBytes);
            untagged.Slice(headBytes - 4, 4).CopyTo(signed.AsSpan(PreambleBytes - 4));
            untagged.CopyTo(signed.AsSpan(PreambleBytes));
            return hmac.Compute(signed, PreambleBytes + untagged.Length).Slice(0, TagBytes);
        }
    }
}
