using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading.Tasks;
using Ambit.Chunks;
using Ambit.Connections;
using Ambit.Drawing;
using Ambit.Wire;
using Harbour;

namespace Ambit.Tests
{
    /// <summary>What is particular to this SDK. The conformance cases have what all SDKs share.</summary>
    internal static class ClientTests
    {
        /// <summary>The runtime now and then grows a cache of its own on this thread. The SDK would allocate alike in every run.</summary>
        public static void ASteadyFrameAllocatesNothing() => Assert.Equal(0, Enumerable.Range(0, 3).Min(_ => AllocatedInSteadyFrames()), "the bytes allocated");

        public static void AHandlerThatThrowsStopsNeitherOtherEventsNorTheManager()
        {
            Rig rig = Rig.InHarbour();
            WorldSchema schema = rig.Client.Session!.Schema;
            rig.Client.Added += entity => throw new FormatException(entity.ToString());
            var tracker = new ChunkTracker(rig.Client);
            tracker.Load(new Chunk("coast", 0, 0, 0));
            var thrown = Assert.Throws<AggregateException>(() => rig.Receive(new FrameWriter().Add(schema, "Barrel", 0).Add(schema, "Barrel", 1).Finish()));
            Assert.Equal((2, 2), (thrown.InnerExceptions.Count, rig.Client.Entities.Count(tracker.IsShown)), "exceptions and shown entities");
            rig.Receive(new FrameWriter().Advance(2).Finish());
            Assert.That(rig.Client.Entities.All(entity => entity.Position.X == 0.01), "the client goes on");
        }

        public static void AFactoryThatThrowsCostsTheReplicaNothing()
        {
            var rig = new Rig(new ClientOptions { CreateEntity = type => type == "Buoy" ? throw new FormatException(type) : Harbour.World.Create(type) });
            rig.Client.Poll();
            rig.Receive(Rig.HarbourWelcome);
            WorldSchema schema = rig.Client.Session!.Schema;
            Assert.Throws<FormatException>(() => rig.Receive(new FrameWriter().Add(schema, "Buoy", 0).Add(schema, "Barrel", 1).Finish()));
            Assert.Equal((2, 1), (rig.Client.Entities.Count, rig.Client.Entities.OfType<Barrel>().Count()), "entities and barrels");
        }

        public static void ASocketThatCannotBeOpenedIsAFailedDial()
        {
            var rig = new Rig { Dialled = _ => throw new PlatformNotSupportedException("no sockets here") };
            rig.Client.Poll();
            rig.Client.Poll();
            Assert.Equal("ws://gateway/ws: no sockets here", rig.Client.End?.Message);
        }

        public static void APathThatThrowsDoesNotStopTheManager()
        {
            Rig rig = Rig.InHarbour();
            var manager = new DrawManager(rig.Client);
            manager.Interpolate(Barrel.TypeName);
            manager.Update();
            manager.Spawn(new SpawnCommand(Barrel.TypeName, "coast"), new[] { new PredictedSpawn(Barrel.TypeName, seconds => seconds > 0 ? throw new FormatException() : default) });
            for (int frame = 0; frame < 40 && manager.Drawables.Count > 0; frame++)
            {
                rig.Receive(new byte[1], 100);
                Assert.Throws<FormatException>(() => manager.Update());
            }
            Assert.Equal(0, manager.Drawables.Count, "the spawns that outlast their wait");
        }

        public static void AHandlerMayCloseTheClientAndNoTaskIsLeftWaiting()
        {
            Rig rig = Rig.InHarbour();
            WorldSchema schema = rig.Client.Session!.Schema;
            (int added, int closed) = (0, 0);
            rig.Closed = _ => closed++;
            Task<Reply> sent = rig.Client.SendAsync(Command.Destroy(new EntityId(1)));
            rig.Client.Added += _ =>
            {
                added++;
                rig.Client.Dispose();
            };
            rig.Receive(new FrameWriter().Add(schema, "Barrel", 0).Add(schema, "Barrel", 1).Finish());
            Task<Reply> late = rig.Client.SendAsync(Command.Ping());
            rig.Receive(new byte[1], 60_000);
            Assert.Equal((1, 1, 1), (added, closed, rig.Sockets.Count), "events, closes and dials");
            Assert.Equal((ErrorCode.Unknown, ErrorCode.Unavailable), (CodeOf(sent), CodeOf(late)));
        }

        public static void ARetryOfALocalRefusalWaitsForTheNextPoll()
        {
            Rig rig = Rig.InHarbour();
            int tries = 0;
            void Try() => rig.Client.Send(Command.View("coast", new Point(double.NaN, 0, 0)), reply =>
            {
                tries += reply.Error?.Code == ErrorCode.Invalid ? 1 : 100;
                Try();
            });
            Try();
            Assert.Equal(0, tries, "the tries before a poll");
            rig.Client.Poll();
            Assert.Equal(1, tries, "the tries");
        }

        public static void ALongFrameDoesNotPassForSilence()
        {
            Rig rig = Rig.InHarbour();
            rig.Receive(new byte[1], 15_000);
            Assert.That(rig.Client.IsConnected, "the heartbeat that waited keeps the connection");
        }

        public static void ALoginServiceThatFailsIsNamed()
        {
            var rig = new Rig(new ClientOptions { FetchToken = () => throw new TimeoutException("no answer") });
            rig.Client.Poll();
            Assert.Equal("FetchToken failed: no answer", rig.Client.End?.Message);
        }

        public static void AGamesOwnExpClaimIsNotTheExpiry()
        {
            string claims = Convert.ToBase64String(Encoding.UTF8.GetBytes("{\"a\":{\"exp\":5},\"b\":\"\\\"exp\\\":6{\",\"exp\" : 1.7e9}")).TrimEnd('=');
            Assert.Equal((1.7e12, 0.0), (Tokens.ExpiryMsOf($"x.{claims}.y"), Tokens.ExpiryMsOf("x.!.y")));
        }

        public static void CodeFromBeforeARenameKeepsWorking()
        {
            ProtoWriter field = new ProtoWriter().Text(1, "label").Number(2, (int)Form.Text).Number(3, 1).Text(30, "mark");
            ProtoWriter type = new ProtoWriter().Text(1, "Cask").Double(2, 0.01).Bytes(3, field.Written).Text(30, "Barrel");
            ProtoWriter welcome = new ProtoWriter().Bytes(6, new ProtoWriter().Bytes(1, type.Written).Written).Number(7, 20);
            var rig = new Rig();
            rig.Client.Poll();
            rig.Receive(new ProtoWriter().Varint(0).Bytes(1, welcome.Written).Written.ToArray());
            rig.Receive(new FrameWriter().Add(rig.Client.Session!.Schema, "Cask", 0).Finish());
            var barrel = (Barrel)rig.Client.Entities.Single();
            string? heard = null;
            barrel.MarkChanged += mark => heard = mark;
            rig.Receive(new FrameWriter().Change(0, barrel.Type.Fields[0], Encoding.UTF8.GetBytes("rum"), false).Finish());
            Assert.Equal(("rum", "rum"), (heard, barrel.Mark));
        }

        public static void CodeFromBeforeAWideningReadsItsFloats()
        {
            ProtoWriter doubles = new ProtoWriter().Number(3, 6).Number(5, 1);
            ProtoWriter file = new ProtoWriter().Text(2, "clash")
                .Bytes(4, new ProtoWriter().Text(1, "Codecs").Bytes(2, doubles.Written).Written).Bytes(4, new ProtoWriter().Text(1, "Cask").Bytes(2, doubles.Written).Written);
            ProtoWriter type = new ProtoWriter().Text(1, "Cask").Double(2, 0.01).Text(7, "clash.Cask").Text(30, "Barrel");
            var schema = new WorldSchema(new Records(new ProtoWriter().Bytes(1, type.Written).Bytes(2, new ProtoWriter().Bytes(1, file.Written).Written).Memory));
            ReadOnlyMemory<byte> packed = new ProtoWriter().Bytes(6, BitConverter.GetBytes(0.1).Concat(BitConverter.GetBytes(-2.0)).ToArray()).Memory;
            Assert.That(schema.Decode<System2.Codecs2>(packed).F.SequenceEqual(new[] { 0.1f, -2 }), "a struct's list is narrowed");
            Assert.That(schema.Decode(Codec.OfList(Codec.OfFloat, "clash.Barrel"), 6, packed).SequenceEqual(new[] { 0.1f, -2 }), "a renamed entity's list is narrowed");
            Assert.Equal(0.1f, schema.Decode(Codec.OfFloat, 1, new ProtoWriter().Double(1, 0.1).Memory), "a member");
            Assert.Equal(0.5, schema.Decode(Codec.OfDouble, 1, Rig.FromHex("0d0000003f")), "a member from a gateway of the old world");
        }

        public static void GeneratedStructsHaveEveryKindOfNumber()
        {
            var sent = new System2.Codecs2 { A = uint.MaxValue, B = -2, C = ulong.MaxValue, D = -4, E = int.MinValue, F = new[] { 0.5f, 0 }, G = 7 };
            byte[] encoded = Codec.Encode(sent);
            Assert.Equal("0dffffffff15feffffff19ffffffffffffffff21fcffffffffffffff28ffffffff0f350000003f35000000003807", Rig.ToHex(encoded));
            System2.Codecs2 read = Codec.OfMessage<System2.Codecs2>().Read(new Records(new ProtoWriter().Bytes(1, encoded).Written.ToArray()), 1);
            Assert.Equal((sent.A, sent.B, sent.C, sent.D, sent.E, sent.G), (read.A, read.B, read.C, read.D, read.E, read.G));
            Assert.That(read.F.SequenceEqual(sent.F), "the list comes back");
        }

        public static void SettingAMemberOfAOneofClearsTheOthers()
        {
            var tree = new Awkward.Tree { Apples = 3, Note = "" };
            Assert.Equal<(ulong?, string?, int)>((null, "", 0), (tree.Apples, tree.Note, tree.Moods.Count));
        }

        private static long AllocatedInSteadyFrames()
        {
            const int Others = 200;
            Rig rig = Rig.InHarbour();
            WorldSchema schema = rig.Client.Session!.Schema;
            var manager = new DrawManager(rig.Client);
            manager.Interpolate(Sailor.TypeName);
            new ChunkTracker(rig.Client).Load(new Chunk("coast", 0, 0, 0));
            rig.Receive(Enumerable.Range(0, Others + 1).Aggregate(new FrameWriter(), (frame, slot) => frame.Add(schema, "Sailor", (ulong)slot, slot == Others ? "ann" : "")).Finish());
            Sailor me = rig.Client.Entities.OfType<Sailor>().Single(sailor => sailor.IsMine);
            byte[] steady = new FrameWriter().Advance(Others).Finish();
            (int moves, double sum) = (0, 0);
            rig.Client.Moved += (_, _) => moves++;

            var allocated = new long[100];
            for (int frame = 0; frame < allocated.Length; frame++)
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                rig.Receive(steady, 50);
                me.Move(new Point(frame / 100.0, 0, 0), Sailor.Fields.Yaw.To(frame));
                manager.Update();
                foreach (Drawable drawable in manager.Drawables)
                {
                    sum += drawable.Position.X + ((Sailor)drawable.Entity!).Stamina;
                }
                allocated[frame] = GC.GetAllocatedBytesForCurrentThread() - before;
            }
            Assert.Equal((Others * allocated.Length, Others + 1), (moves, manager.Drawables.Count), "moves and drawables");
            // The manager pings in every twentieth frame.
            return allocated.Where((_, frame) => frame >= 30 && frame % 20 != 0).Sum();
        }

        private static ErrorCode CodeOf(Task task) => (task.Exception?.InnerException as CommandException)?.Code ?? ErrorCode.None;
    }
}
