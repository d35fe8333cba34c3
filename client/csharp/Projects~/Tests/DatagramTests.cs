using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Ambit.Connect;
using Ambit.Datagrams;
using Ambit.Wire;

namespace Ambit.Tests
{
    internal static class DatagramTests
    {
        /// <summary>The one that is left out is about the size of WebTransport's datagrams.</summary>
        private static IEnumerable<string> Vectors => Directory.GetFiles("client/conformance/datagram").Where(path => Path.GetFileName(path) != "webtransport.json");

        public static void TheLinkPassesEveryVector()
        {
            Assert.That(Vectors.Any(), "there are vectors");
            foreach (string path in Vectors)
            {
                var end = new End();
                foreach ((JsonObject step, int index) in Rig.StepsOf(path).Select((step, index) => (step, index)))
                {
                    var m = new Members(step);
                    Assert.Equal(Json.Print(new object[] { m.Text("error"), m.List("messages"), m.List("sent_socket"), m.List("sent_datagrams"), m.Flag("on_datagrams") }),
                        end.Play(m, bytes => bytes), $"step {index} of {path}");
                }
            }
        }

        public static void TheHmacAgreesWithTheRuntimesAtEveryLength()
        {
            var (random, key, message) = (new Random(1), new byte[32], new byte[2 * Packet.MaxBytes]);
            random.NextBytes(key);
            using var theirs = new System.Security.Cryptography.HMACSHA256(key);
            var ours = new Hmac(key);
            for (int size = 0; size <= message.Length; size++)
            {
                random.NextBytes(message);
                Assert.That(ours.Compute(message, size).SequenceEqual(theirs.ComputeHash(message, 0, size)), $"the digests of {size} bytes agree");
            }
        }

        public static void ACipherAllocatesNothing()
        {
            using var cipher = new Cipher(new byte[Cipher.KeyBytes]);
            var datagram = new byte[Packet.MaxBytes];
            Assert.Equal(0, Enumerable.Range(0, 3).Min(_ =>
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                cipher.Seal(datagram, 8);
                Assert.That(cipher.Open(datagram, 8), "a sealed datagram opens");
                return GC.GetAllocatedBytesForCurrentThread() - before;
            }), "the bytes allocated");
        }

        public static void MutatedPacketsAreRefusedOrHarmless()
        {
            int Refusals(List<JsonObject> steps, Func<byte[], byte[]> alter) =>
                new End() is var end ? steps.Count(step => end.Play(new Members(step), alter).Contains("malformed", StringComparison.Ordinal)) : 0;
            // That vector's datagrams are in the clear, and are sealed after the mutation, as by a faulty gateway.
            List<JsonObject> steps = Rig.StepsOf("client/conformance/datagram/loss.json");
            int refused = Enumerable.Range(0, 500).Select(seed => new Random(seed)).Sum(random => Refusals(steps, bytes => random.Next(4) > 0 ? bytes : MalformedTests.Mutate(bytes, random)));
            Assert.That(refused > 100, "mutants are refused");
        }

        /// <summary>A client's end of the link, from before the offer. It plays a vector of WebTransport as UDP, under keys of its own.</summary>
        private sealed class End : ICarriers
        {
            private readonly List<string> messages = new(), socket = new(), datagrams = new();
            private readonly Cipher cipher = new(new byte[Cipher.KeyBytes]);
            private DatagramLink? link;
            private bool inTheClear;
            private double offeredAtMs;

            public void SendSocket(ReadOnlySpan<byte> message) => socket.Add(Rig.ToHex(message.ToArray()));

            public void SendDatagram(ReadOnlySpan<byte> datagram)
            {
                byte[] bytes = datagram.ToArray();
                datagrams.Add(Rig.ToHex(inTheClear && cipher.Open(bytes, 8) ? bytes.AsSpan()[4..^Cipher.TagBytes].ToArray() : bytes));
            }

            public string Play(Members step, Func<byte[], byte[]> alter)
            {
                messages.Clear();
                socket.Clear();
                datagrams.Clear();
                double atMs = ((JsonNumber)step["at"]!).Value;
                Drop drop;
                try
                {
                    drop = Give(step, atMs, alter);
                    while (link != null && link.TryTake(out ReadOnlyMemory<byte> message))
                    {
                        messages.Add(Rig.ToHex(message.ToArray()));
                    }
                }
                catch (InvalidDataException)
                {
                    drop = Drop.Malformed;
                }
                link?.Flush(atMs - offeredAtMs);
                return Json.Print(new object[] { drop == Drop.None ? "" : Json.NameOf(drop), messages, socket, datagrams, link?.OnDatagrams ?? false });
            }

            private Drop Give(Members step, double atMs, Func<byte[], byte[]> alter)
            {
                if (step["send"] != null && link == null)
                {
                    SendSocket(Rig.FromHex(step["send"]));
                }
                else if (step["send"] != null)
                {
                    link!.Send(Rig.FromHex(step["send"]));
                }
                else if (step["socket"] != null && link == null)
                {
                    byte[] offer = Rig.FromHex(step["socket"]);
                    inTheClear = new Records(offer.AsMemory(3))[4].Exists;
                    ProtoWriter withKeys = new ProtoWriter().Raw(offer).Bytes(3, new byte[2 * Cipher.KeyBytes]);
                    (link, offeredAtMs) = (new DatagramLink(inTheClear ? withKeys.Memory : offer, this), atMs);
                }
                else if (step["socket"] != null && link!.ReceiveSocket(atMs - offeredAtMs, alter(Rig.FromHex(step["socket"]))))
                {
                    messages.Add(step.Text("socket"));
                }
                return step["datagram"] != null && link != null ? link.ReceiveDatagram(atMs - offeredAtMs, Seal(alter(Rig.FromHex(step["datagram"])))) : Drop.None;
            }

            private byte[] Seal(byte[] datagram)
            {
                if (inTheClear && datagram.Length > 4)
                {
                    Array.Resize(ref datagram, datagram.Length + Cipher.TagBytes);
                    cipher.Seal(datagram, 4);
                }
                return datagram;
            }
        }
    }
}
