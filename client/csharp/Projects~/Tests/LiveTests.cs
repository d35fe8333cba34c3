using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;
using Ambit.Drawing;
using Awkward;
using Harbour;

namespace Ambit.Tests
{
    /// <summary>Generated code against <c>ambit dev</c>, over real sockets.</summary>
    internal static class LiveTests
    {
        private const string HarbourFiles = "internal/test/testworld/files";

        public static void AwkwardValuesComeBackAsTheyWereWritten()
        {
            using var dev = new Dev("internal/cmd/gen/awkward", Awkward.World.Create);
            AmbitClient ops = dev.Dial("ops", Role.Server);
            const string Text = "\"\\\u0001\u2028 ⚓ 😀";
            var tree = new Tree
            {
                Graft = new Tree { Note = "" },
                Rings = new TreeInt64 { Value = long.MinValue },
                Apples = ulong.MaxValue,
                Pruned = false,
                Moods = new[] { Mood.Sour, Mood.Unspecified },
                Carvings = new Dictionary<string, ReadOnlyMemory<byte>> { [Text] = new byte[] { 0, 255 } },
                Age = new Duration { Seconds = 3 },
            };
            var spawn = new SpawnCommand(Awkward.Func.TypeName, Awkward.World.Maps.X9lives)
            {
                Fields =
                {
                    Awkward.Func.Fields.IdField.To(-1), Awkward.Func.Fields.At.To(0.26), Awkward.Func.Fields.TypeField.To(Text), Awkward.Func.Fields.Range.To(ulong.MaxValue),
                    Awkward.Func.Fields.SetRange.To(long.MinValue), Awkward.Func.Fields.X1.To(new byte[] { 1 }), Awkward.Func.Fields.Mood.To(Mood.Sour), Awkward.Func.Fields.Tree.To(tree),
                    Awkward.Func.Fields.Ledger.To(new Dictionary<long, ulong> { [-5] = 6 }), Awkward.Func.Fields.Friend.To(new Ref { Name = "self" }), Awkward.Func.Fields.Side.To(0),
                },
                Name = "self",
            };
            EntityId id = dev.Await(ops.SendAsync(spawn)).Id;
            ops.Send(Command.Follow(id));
            dev.Until(() => ops.Find(id) != null);
            var it = (Awkward.Func)ops.Find(id)!;
            Assert.Equal((-1, 0.3, Text, ulong.MaxValue, long.MinValue, 1, Mood.Sour), (it.IdField, it.At, it.TypeField, it.Range, it.SetRange, it.X1.Length, it.Mood));
            Assert.Equal(Rig.ToHex(Wire.Codec.Encode(tree)), Rig.ToHex(Wire.Codec.Encode(it.Tree)));
            Assert.Equal<(ulong, Entity?, int?, bool)>((6, it, 0, true), (it.Ledger[-5], ops.Resolve(it, it.Friend), it.Side, it.Born == null));

            IReadOnlyList<long>? wide = null;
            it.WideChanged += value => wide = value;
            ops.Send(new SetCommand(id)
            {
                Fields = { Awkward.Func.Fields.Side.To(null) },
                Edits = { Awkward.Func.Fields.Wide.Edit(CollectionEdit.Append, new[] { 0, long.MaxValue }), Awkward.Func.Fields.Ledger.Add(1, entry: "-5") },
                Conditions = { Awkward.Func.Fields.Tree.To(tree) },
            });
            dev.Until(() => wide != null);
            Assert.Equal<(long, ulong, int?)>((long.MaxValue, 7, null), (wide![1], it.Ledger[-5], it.Side));
            Assert.Equal(Text, ((Awkward.Func)dev.Await(ops.SendAsync(Command.Get(id))).Entities[0].Entity).TypeField);
        }

        public static void APlayerMovesCallsAndCarriesOverUdp()
        {
            using var dev = new Dev(HarbourFiles, Harbour.World.Create);
            AmbitClient ann = dev.Dial("ann", Role.Player), ops = dev.Dial("ops", Role.Server);
            dev.Until(() => ann.Transport == Transport.Udp);
            ops.Called += call => ops.Send(Command.Answer(call.Ticket, new Deal { Cost = 3L * call.Args<Offer>().Amount }));
            dev.Await(ops.SendAsync(Command.Serve("Trade")));
            EntityId id = dev.Await(ann.SendAsync(new SpawnCommand(Sailor.TypeName, Harbour.World.Maps.Coast))).Id;
            EntityId barrel = dev.Await(ops.SendAsync(new SpawnCommand(Barrel.TypeName, Harbour.World.Maps.Coast, new Point(0, 2, 0)))).Id;
            dev.Await(ops.SendAsync(Command.Attach(barrel, id)));
            var manager = new DrawManager(ann) { Smoothing = TimeSpan.Zero };
            ann.Send(Command.Follow(id));
            ops.Send(Command.Follow(id));
            dev.Until(() => ann.Find(barrel) != null && ann.Replica.OffsetOf(ann.Find(barrel)!) != null && ops.Find(id) != null);
            Sailor me = (Sailor)ann.Find(id)!, seen = (Sailor)ops.Find(id)!;

            me.Move(new Point(5.004, 0, 0));
            me.Motto = "onward";
            manager.Update();
            manager.Update();
            Assert.Equal((5.0, "onward"), (me.Position.X, me.Motto), "what the owner sees at once");
            Assert.That((manager.PositionOf(ann.Find(barrel)!) - new Point(5, 2, 0)).Length < 1e-6, "the barrel is drawn on its carrier at once");
            dev.Until(() => seen.Position.X == 5 && seen.Motto == "onward");

            Assert.Equal(12, dev.Await(me.TradeAsync(new Offer { Amount = 4 })).Cost, "the cost");
            string? whispered = null;
            me.WhisperCalled += (words, call) => whispered = $"{call.From}: {words.Text}";
            ops.Send(Sailor.Calls.Whisper(id, new Words { Text = "land" }));
            dev.Until(() => whispered == "ops: land");
            Assert.Equal(ErrorCode.NotAuthority, Assert.Throws<CommandException>(() => dev.Await(ann.SendAsync(new SetCommand(id) { Fields = { Sailor.Fields.Stamina.To(1) } }))).Code);

            me.Motto = "last words";
            Assert.That(ann.CloseAsync().Wait(TimeSpan.FromSeconds(30)), "the client closes");
            dev.Until(() => seen.Motto == "last words");
        }

        private sealed class Dev : IDisposable
        {
            private readonly Process process;
            private readonly Uri url;
            private readonly Func<string, Entity?> create;
            private readonly List<AmbitClient> clients = new();

            public Dev(string world, Func<string, Entity?> create)
            {
                this.create = create;
                process = Process.Start(new ProcessStartInfo(".tools/bin/ambit", $"dev {world} --listen 127.0.0.1:0 --admin 127.0.0.1:0") { UseShellExecute = false, RedirectStandardOutput = true, RedirectStandardError = true });
                url = new Uri(Regex.Match(process.StandardOutput.ReadLine(), @"url=(\S+)").Groups[1].Value);
            }

            public AmbitClient Dial(string user, Role role)
            {
                var client = new AmbitClient(url, new ClientOptions { User = user, Role = role, CreateEntity = create });
                client.Refused += error => throw error;
                clients.Add(client);
                return client;
            }

            /// <summary>Runs frames until something is so.</summary>
            public void Until(Func<bool> holds)
            {
                for (var waited = Stopwatch.StartNew(); !holds(); Thread.Sleep(5))
                {
                    Assert.That(waited.Elapsed.TotalSeconds < 60, $"the wait ends, with {string.Join(", ", clients.Select(client => client.End))}");
                    clients.ForEach(client => client.Poll());
                }
            }

            public T Await<T>(Task<T> task)
            {
                Until(() => task.IsCompleted);
                return task.GetAwaiter().GetResult();
            }

            public void Dispose()
            {
                clients.ForEach(client => client.Dispose());
                process.Kill();
                process.WaitForExit();
                process.Dispose();
            }
        }
    }
}
