#nullable enable
using System;
using System.Buffers.Binary;
using System.Linq;

namespace Ambit.Datagrams
{
    /// <summary>
    /// HMAC-SHA256, by RFC 2104 and FIPS 180-4. Mono's, which is Unity's, leaves 400 bytes of garbage for each message, and a
    /// game has a datagram in every frame. No branch or index here depends on the key or on the message's bytes.
    /// </summary>
    internal sealed class Hmac
    {
        private const int BlockBytes = 64, DigestBytes = 32, LengthBytes = 8;

        private static readonly uint[] Initial = FractionsOfRoots(2, 8), RoundConstants = FractionsOfRoots(3, 64);

        /// <summary>The states of the two hashes once they have taken the padded key.</summary>
        private readonly uint[] inner, outer;
        private readonly uint[] state = new uint[8], schedule = new uint[64];
        private readonly byte[] tail = new byte[2 * BlockBytes], digest = new byte[DigestBytes];

        /// <summary>Takes a key of at most 64 bytes.</summary>
        public Hmac(ReadOnlySpan<byte> key) => (inner, outer) = (TakeKey(key, 0x36), TakeKey(key, 0x5c));

        /// <summary>The result is valid until the next call.</summary>
        public ReadOnlySpan<byte> Compute(byte[] message, int size)
        {
            Hash(inner, message, size);
            Hash(outer, digest, DigestBytes);
            return digest;
        }

        /// <summary>The standard's constants are the first 32 bits after the point, of a root of each of the first primes.</summary>
        private static uint[] FractionsOfRoots(int degree, int count) => Enumerable.Range(2, 320)
            .Where(number => Enumerable.Range(2, number - 2).All(divisor => number % divisor != 0)).Take(count)
            .Select(prime => (uint)(long)(Math.Pow(prime, 1.0 / degree) % 1 * (1L << 32))).ToArray();

        private uint[] TakeKey(ReadOnlySpan<byte> key, byte pad)
        {
            var block = new byte[BlockBytes];
            key.CopyTo(block);
            Initial.CopyTo(state, 0);
            Compress(Array.ConvertAll(block, each => (byte)(each ^ pad)), 0);
            return state.ToArray();
        }

        private void Hash(uint[] keyed, byte[] message, int size)
        {
            keyed.CopyTo(state, 0);
            int rest = size % BlockBytes, padded = rest < BlockBytes - LengthBytes ? BlockBytes : 2 * BlockBytes;
            for (int at = 0; at < size - rest; at += BlockBytes)
            {
                Compress(message, at);
            }
            Array.Clear(tail, 0, padded);
            Buffer.BlockCopy(message, size - rest, tail, 0, rest);
            tail[rest] = 0x80;
            BinaryPrimitives.WriteInt64BigEndian(tail.AsSpan(padded - LengthBytes), 8L * (BlockBytes + size));
            for (int at = 0; at < padded; at += BlockBytes)
            {
                Compress(tail, at);
            }
            for (int i = 0; i < state.Length; i++)
            {
                BinaryPrimitives.WriteUInt32BigEndian(digest.AsSpan(4 * i), state[i]);
            }
        }

        private void Compress(byte[] bytes, int at)
        {
            static uint Rotate(uint word, int bits) => (word >> bits) | (word << (32 - bits));

            uint[] w = schedule;
            for (int t = 0; t < 16; t++, at += 4)
            {
                w[t] = (uint)((bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3]);
            }
            for (int t = 16; t < 64; t++)
            {
                uint near = w[t - 2], far = w[t - 15];
                w[t] = (Rotate(near, 17) ^ Rotate(near, 19) ^ (near >> 10)) + w[t - 7] + (Rotate(far, 7) ^ Rotate(far, 18) ^ (far >> 3)) + w[t - 16];
            }
            uint a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
            for (int t = 0; t < 64; t++)
            {
                uint t1 = h + (Rotate(e, 6) ^ Rotate(e, 11) ^ Rotate(e, 25)) + ((e & f) ^ (~e & g)) + RoundConstants[t] + w[t];
                uint t2 = (Rotate(a, 2) ^ Rotate(a, 13) ^ Rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
                (a, b, c, d, e, f, g, h) = (t1 + t2, a, b, c, d + t1, e, f, g);
            }
            (state[0], state[1], state[2], state[3]) = (state[0] + a, state[1] + b, state[2] + c, state[3] + d);
            (state[4], state[5], state[6], state[7]) = (state[4] + e, state[5] + f, state[6] + g, state[7] + h);
        }
    }
}
