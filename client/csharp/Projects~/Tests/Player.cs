using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Ambit.Chunks;
using Ambit.Connect;
using Ambit.Drawing;

namespace Ambit.Tests
{
    /// <summary>Plays the conformance cases for their judge, as docs/conformance.md says.</summary>
    internal sealed class Player
    {
        private readonly Rig rig;
        private readonly Interpreter interpreter;
        private readonly List<JsonObject> events = new(), sent = new();
        private readonly List<string> dials = new();
        private readonly List<int> closed = new();
        private DrawManager? manager;
        private Prediction<Pond.Body>? skaters;
        private ChunkTracker? tracker;
        private float push;

        /// <summary>It is added up from its event, so that the cases check the shifts too.</summary>
        private Point origin;

        private Player(Members start)
        {
            string[] urls = start.Names("urls"), tokens = start.Names("tokens");
            var options = new ClientOptions { Token = start.Text("token") };
            int fetched = 0;
            options.FetchToken = tokens.Length == 0 ? null : () => Task.FromResult(tokens[Math.Min(fetched++, tokens.Length - 1)]);
            urls.Skip(1).ToList().ForEach(url => options.Fallbacks.Add(new Uri(url)));
            rig = new Rig(options, urls[0])
            {
                Dialled = url => dials.Add(url.OriginalString),
                Sent = (conn, data) => sent.Add(new JsonObject { ["conn"] = conn, ["data"] = Rig.ToHex(data) }),
                Closed = closed.Add,
            };
            interpreter = new Interpreter(rig.Client, events.Add);
            rig.Client.OriginShifted += shift => origin += shift;
            rig.Client.ImageChanged += entity => Print("image", entity);
            rig.Client.Disconnected += why =>
            {
                if (rig.Client.Session == null)
                {
                    interpreter.Printer.Print("disconnected", ("retrying", why.Retrying), ("reason", why.Reason));
                }
            };
        }

        public static int Run()
        {
            Player? player = null;
            while (Console.ReadLine() is string line)
            {
                var m = new Members(Json.Parse(line));
                player = m["start"] != null ? new Player(new Members(m["start"])) : player!;
                Console.WriteLine(Json.Print(player.Play(m)));
            }
            return 0;
        }

        private static double Number(object? json) => (json as JsonNumber)?.Value ?? 0;

        private static Chunk ReadChunk(object? json) =>
            new Members(json) is var m ? new Chunk(m.Text("map"), (long)Number(m["x"]), (long)Number(m["y"]), (long)Number(m["z"])) : default;

        private static JsonObject Show(Chunk chunk) => new() { ["map"] = chunk.Map, ["x"] = chunk.X, ["y"] = chunk.Y, ["z"] = chunk.Z };

        private static JsonObject ById(IEnumerable<(Entity Entity, Point At)> places)
        {
            var json = new JsonObject();
            places.ToList().ForEach(place => json[place.Entity.Id.ToString()] = place.At);
            return json;
        }

        private JsonObject Play(Members m)
        {
            events.Clear();
            sent.Clear();
            dials.Clear();
            closed.Clear();
            rig.Now += TimeSpan.FromMilliseconds(Number(m["wait"]));
            push = m["push"] != null ? (float)Number(m["push"]) : push;
            Act(m);
            rig.Client.Poll();
            manager?.Update();
            var answer = new JsonObject { ["events"] = events, ["dials"] = dials, ["sent"] = sent, ["closed"] = closed };
            if (m.Flag("look"))
            {
                (answer["replica"], answer["origin"], answer["corrections"]) = (interpreter.Printer.ShowReplica(), origin, skaters?.Corrections);
                answer["at"] = ById(rig.Client.Entities.Select(entity => (entity, entity.Position)));
                answer["drawn"] = ById(manager?.Drawables.Select(drawable => (drawable.Entity!, drawable.Position)) ?? Array.Empty<(Entity, Point)>());
            }
            return answer;
        }

        private void Act(Members m)
        {
            (string Member, Action Act)[] actions =
            {
                ("receive", () => rig.Sockets[(int)m.Count("conn")].Unread.Enqueue(Rig.FromHex(m["receive"]))),
                ("lose", () => rig.Sockets[(int)m.Count("lose")].Failure = "the socket died"),
                ("command", () => interpreter.CarryOut(m.Raw("command")!, 1)),
                ("origin_radius", () => rig.Client.Coordinates.OriginRadius = Number(m["origin_radius"])),
                ("interpolate", () => Drawing().Interpolate(m.Names("interpolate"))),
                ("predict", () => skaters = Drawing().Predict(new Skating(), _ => new Pond.Stick { Push = push })),
                ("track", Track),
                ("load", () => tracker!.Load(ReadChunk(m["load"]))),
                ("unload", () => tracker!.Unload(ReadChunk(m["unload"]))),
                ("conceal", () => tracker!.Conceal(rig.Client.Find(m.Id("conceal"))!)),
                ("reveal", () => tracker!.Conceal(rig.Client.Find(m.Id("reveal"))!, false)),
            };
            actions.FirstOrDefault(action => m[action.Member] != null).Act?.Invoke();
        }

        private void Print(string name, Entity entity) => interpreter.Printer.Print(name, ("id", entity.Id));

        private DrawManager Drawing()
        {
            if (manager == null)
            {
                manager = new DrawManager(rig.Client);
                manager.Added += drawable => Print("draw", drawable.Entity!);
                manager.Removed += (drawable, ending) => interpreter.Printer.Print("undraw", ("id", drawable.Entity!.Id), ("ending", ending));
            }
            return manager;
        }

        private void Track()
        {
            tracker = new ChunkTracker(rig.Client);
            tracker.Shown += entity => Print("show", entity);
            tracker.Hidden += entity => Print("hide", entity);
            tracker.Crossed += (entity, from, to) => interpreter.Printer.Print("cross", ("id", entity.Id), ("from", Show(from)), ("to", Show(to)));
        }

        /// <summary>The cases' calls are in JSON, so the player has no typed entities.</summary>
        private sealed class Skating : Model<Entity, Pond.Stick, Pond.Body>
        {
            public Skating() : base("Skater", "body", 1) { }

            public override Pond.Body Advance(Pond.Body state, Pond.Stick input, double dt, Entity entity)
            {
                state.X += input.Push * entity["pace"].AsDouble() * dt;
                state.Effort = (float)(state.Effort + ((double)input.Push * input.Push * dt));
                return state;
            }

            public override Point PositionOf(Pond.Body state) => new(state.X, state.Y, state.Z);

            public override Pond.Body Place(Pond.Body state, Point at) => new() { X = at.X, Y = at.Y, Z = at.Z, Effort = state.Effort };

            public override bool Agrees(Pond.Body predicted, Pond.Body actual) => (PositionOf(predicted) - PositionOf(actual)).Reach < 0.001 && predicted.Effort == actual.Effort;
        }
    }
}
