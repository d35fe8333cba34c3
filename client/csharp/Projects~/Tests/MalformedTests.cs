using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Ambit.Chunks;
using Ambit.Connect;
using Ambit.Drawing;
using Ambit.Wire;
using Harbour;

namespace Ambit.Tests
{
    /// <summary>Whatever a gateway sends, the game neither crashes nor runs out of memory.</summary>
    internal static class MalformedTests
    {
        public static void MutatedMessagesNeverThrowNorAllocateMuch()
        {
            int rounds = Environment.GetEnvironmentVariable("AMBIT_LONG") == "1" ? 3000 : 30, refused = 0, played = 0;
            foreach (string path in Directory.GetFiles("client/conformance/cases").OrderBy(path => path, StringComparer.Ordinal))
            {
                List<byte[]> messages = Rig.StepsOf(path).Where(step => step.ContainsKey("receive") && new Members(step).Count("conn") == 0).Take(40).Select(step => Rig.FromHex(step["receive"])).ToList();
                for (int seed = 0; seed < rounds && messages.Count > 0; seed++, played++)
                {
                    var random = new Random(seed + played);
                    int target = random.Next(messages.Count);
                    byte[] mutant = Mutate(messages[target], random);
                    long before = GC.GetAllocatedBytesForCurrentThread();
                    Rig rig = Watched();
                    try
                    {
                        messages.Select((message, i) => i == target ? mutant : message).ToList().ForEach(message => rig.Receive(message, 10));
                    }
                    catch (Exception thrown)
                    {
                        throw new InvalidOperationException($"{path}, with message {target} as {Rig.ToHex(mutant)}", thrown);
                    }
                    Assert.That(GC.GetAllocatedBytesForCurrentThread() - before < 16 << 20, $"{path} allocates little with message {target} as {Rig.ToHex(mutant)}");
                    refused += rig.Disconnections.Exists(why => why.Message.Contains("malformed", StringComparison.Ordinal)) ? 1 : 0;
                }
            }
            Assert.That(refused > played / 4 && refused < played, $"some mutants are refused and some are not, with {refused} of {played}");
        }

        public static void AFrameThatIsCutAnywhereEndsTheConnectionAndChangesNothing()
        {
            byte[] whole = new FrameWriter().Add(Rig.InHarbour().Client.Session!.Schema, "Sailor", 0, "ann").Finish();
            for (int size = 0; size <= whole.Length; size++)
            {
                Rig rig = Rig.InHarbour();
                rig.Receive(whole.Take(size).ToArray());
                Assert.Equal(size < whole.Length ? (1, 0) : (0, 1), (rig.Disconnections.Count, rig.Client.Entities.Count), $"disconnections and entities after {size} bytes");
            }
        }

        public static void PatchesThatDoubleAValueStopAtTheMemoryLimit()
        {
            Rig rig = Rig.InHarbour(memoryLimit: 1 << 20);
            rig.Receive(new FrameWriter().Add(rig.Client.Session!.Schema, "Barrel", 0).Finish());
            Barrel barrel = rig.Client.Entities.OfType<Barrel>().Single();
            FieldSchema contents = barrel.Type.Find("contents")!;
            rig.Receive(new FrameWriter().Change(0, contents, new byte[1], false).Finish());
            for (int round = 0; round < 30 && rig.Client.IsConnected; round++)
            {
                ulong copyAll = (2 * (ulong)barrel.Contents.Length) + 1;
                rig.Receive(new FrameWriter().Change(0, contents, new ProtoWriter().Varint(copyAll).Varint(0).Varint(copyAll).Varint(0).Written.ToArray(), true).Finish());
            }
            Assert.That(rig.Disconnections.Single().Message.Contains("MemoryLimit", StringComparison.Ordinal), "the error names the limit");
            Assert.Equal(1 << 19, barrel.Contents.Length, "the last value");
        }

        public static void EntitiesThatComeAndGoNeverReachTheMemoryLimit()
        {
            Rig rig = Rig.InHarbour(memoryLimit: 8 << 10);
            WorldSchema schema = rig.Client.Session!.Schema;
            FieldSchema contents = schema.Types.Single(type => type.Name == "Barrel").Find("contents")!;
            for (int round = 0; round < 100; round++)
            {
                rig.Receive(new FrameWriter().Add(schema, "Barrel", (1 << 26) - 1).Finish());
                rig.Receive(new FrameWriter().Change((1 << 26) - 1, contents, new byte[1000], false).Finish());
                rig.Receive(new FrameWriter().Bits(3, 2).Big((1 << 26) - 1).Bits(1, 1).Finish());
            }
            Assert.Equal(0, rig.Disconnections.Count, "disconnections");
        }

        public static void AStructThatIsMalformedInsideReadsAsEmptyAndEndsTheConnection()
        {
            Rig rig = Rig.InHarbour();
            rig.Receive(new FrameWriter().Add(rig.Client.Session!.Schema, "Barrel", 0).Finish());
            Barrel barrel = rig.Client.Entities.OfType<Barrel>().Single();
            rig.Receive(new FrameWriter().Change(0, barrel.Type.Find("stamps")!, new ProtoWriter().Bytes(9, new byte[] { 0x12, 9 }).Written.ToArray(), false).Finish());
            Assert.Equal(0, barrel.Stamps.Count, "stamps");
            rig.Client.Poll();
            Assert.Equal(DisconnectReason.Lost, rig.Disconnections.Single().Reason);
        }

        public static void ADeepValueDoesNotOverflowTheStack()
        {
            var tree = new ProtoWriter();
            foreach (int start in Enumerable.Range(0, 5000).Select(_ => tree.Begin(1)).Reverse())
            {
                tree.End(start);
            }
            Assert.Throws<InvalidDataException>(() => Codec.OfMessage<Awkward.Tree>().Read(new Records(tree.Written.ToArray()), 1));
        }

        public static void PiecesWithNoEndAreRefused()
        {
            Rig rig = Rig.InHarbour();
            byte[] piece = new ProtoWriter().Varint(0).Bytes(5, new ProtoWriter().Bytes(1, new byte[1 << 20]).Written).Written.ToArray();
            for (int count = 0; count < 100 && rig.Client.IsConnected; count++)
            {
                rig.Receive(piece);
            }
            Assert.That(rig.Disconnections.Single().Message.Contains("too long", StringComparison.Ordinal), "the error names the cause");
        }

        public static void AReplyWithAMillionEmptyNamesIsRefused()
        {
            Rig rig = Rig.InHarbour();
            ProtoWriter members = Enumerable.Range(0, 1 << 20).Aggregate(new ProtoWriter(), (reply, _) => reply.Bytes(15, default));
            rig.Receive(new ProtoWriter().Varint(0).Bytes(3, members.Written).Written.ToArray());
            Assert.That(rig.Disconnections.Single().Message.Contains("million", StringComparison.Ordinal), "the error names the cause");
        }

        internal static byte[] Mutate(byte[] message, Random random)
        {
            List<byte> bytes = message.ToList();
            for (int left = 1 + random.Next(3); left > 0 && bytes.Count > 0; left--)
            {
                int at = random.Next(bytes.Count);
                Action[] mutations =
                {
                    () => bytes[at] ^= (byte)(1 << random.Next(8)),
                    () => bytes[at] ^= (byte)(1 << random.Next(8)),
                    () => bytes[at] = (byte)random.Next(256),
                    () => bytes.RemoveRange(at, bytes.Count - at),
                    () => bytes.RemoveAt(at),
                    () => bytes.InsertRange(at, Enumerable.Repeat((byte)(255 * random.Next(2)), 1 + random.Next(9))),
                };
                mutations[random.Next(mutations.Length)]();
            }
            return bytes.ToArray();
        }

        /// <summary>A client whose game draws, tracks chunks, and reads all that it is given.</summary>
        private static Rig Watched()
        {
            var rig = new Rig(new ClientOptions { CreateEntity = type => World.Create(type) ?? Pond.World.Create(type) });
            var manager = new DrawManager(rig.Client);
            manager.Interpolate("Sailor", "Barrel", "Ferry", "Puck", "Skater");
            new ChunkTracker(rig.Client).Load(new Chunk("coast", 0, 0, 0));
            void Read(Entity entity)
            {
                Array.ForEach(entity.GetType().GetProperties(), property => _ = property.GetIndexParameters().Length == 0 ? property.GetValue(entity) : null);
                manager.Update();
            }
            rig.Client.Added += Read;
            rig.Client.Moved += (entity, _) => Read(entity);
            rig.Client.Changed += (entity, _) => Read(entity);
            rig.Client.Ready += session => _ = rig.Client.Now;
            rig.Client.Coordinates.OriginRadius = 100;
            rig.Client.Poll();
            return rig;
        }
    }
}
