using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using Ambit.Connect;
using Ambit.Drawing;
using Shooter;

namespace Ambit.Tests
{
    /// <summary>
    /// A player of examples/shooter, whom tests/csharp runs a frame at a time. Each input line has the frame's time in ticks and
    /// the gateway's messages. Each output line has the client's messages, and what it has seen so far.
    /// </summary>
    internal static class ShooterClient
    {
        private const double BoltSpeed = 20;

        public static int Run()
        {
            var sent = new List<string>();
            var rig = new Rig(new ClientOptions { User = "ann", CreateEntity = World.Create }) { Sent = (_, message) => sent.Add(Rig.ToHex(message)) };
            AmbitClient client = rig.Client;
            var manager = new DrawManager(client);
            var walking = new Walking(client);
            // The circle crosses the borders of four groups, and is wide enough to scrape along the camp's walls.
            Prediction<Stance> prediction = manager.Predict(walking, _ => new Stick { X = (float)Math.Cos(rig.Now.TotalSeconds * 1.25), Y = (float)Math.Sin(rig.Now.TotalSeconds * 1.25) });
            manager.Interpolate(Bolt.TypeName);
            (int shots, int boltsShown, int boltsMatched, int tracers) = (0, 0, 0, 0);
            Shooter.Player? me = null;
            client.Refused += error => throw error;
            client.Ready += session => client.Send(Command.Follow(session.Owned[0]));
            client.Added += entity =>
            {
                if (entity is Shooter.Player { IsMine: true } player)
                {
                    me = player;
                    me.FiredCalled += (tracer, _) => tracers += tracer.X != 0 ? 1 : 0;
                }
            };
            manager.Added += drawable => boltsShown += drawable.Type == Bolt.TypeName ? 1 : 0;
            manager.Removed += (drawable, ending) => boltsMatched += drawable.Entity is Bolt && ending == Ending.Destroyed ? 1 : 0;
            client.Poll();

            while (Console.ReadLine()?.Split(' ') is string[] words)
            {
                rig.Now = TimeSpan.FromTicks(long.Parse(words[0], CultureInfo.InvariantCulture));
                words.Skip(1).ToList().ForEach(hex => rig.Sockets[^1].Unread.Enqueue(Rig.FromHex(hex)));
                client.Poll();
                manager.Update();
                if (me != null && rig.Now.TotalSeconds > 5 * (shots + 1) && shots < 10)
                {
                    Fire(manager, client, me, ++shots);
                }
                Console.WriteLine(Json.Print(new JsonObject
                {
                    ["sent"] = sent,
                    ["id"] = me?.Id,
                    ["corrections"] = prediction.Corrections,
                    ["scrapes"] = walking.Scrapes,
                    ["shots"] = shots,
                    ["boltsShown"] = boltsShown,
                    ["boltsMatched"] = boltsMatched,
                    ["tracers"] = tracers,
                }));
                sent.Clear();
            }
            return 0;
        }

        private static void Fire(DrawManager manager, AmbitClient client, Entity me, double angle)
        {
            (Point from, Point direction) = (manager.PositionOf(me), new Point(Math.Cos(angle), Math.Sin(angle), 0));
            manager.Spawn(Shooter.Player.Calls.FireCrossbow(me.Id, new Aim { Angle = angle }), new[] { new PredictedSpawn(Bolt.TypeName, seconds => from + (direction * (BoltSpeed * seconds))) });
            CallCommand rifle = Shooter.Player.Calls.FireRifle(me.Id, new Aim { Angle = angle });
            rifle.Seen = manager.Aim(me, from, direction);
            client.Send(rifle);
        }

        /// <summary>This is Walking, from examples/shooter/rules.</summary>
        private sealed class Walking : PlayerModel
        {
            private const double Radius = 0.5, Speed = 6;

            private readonly AmbitClient client;

            public Walking(AmbitClient client) => this.client = client;

            public int Scrapes { get; private set; }

            public override Stance Advance(Stance state, Stick input, double dt, Shooter.Player entity)
            {
                if (entity.Health == 0)
                {
                    return state;
                }
                var stick = new Point(input.X, input.Y, 0);
                Point at = PositionOf(state) + (stick * (Speed * dt / Math.Max(1, stick.Length)));
                foreach (Wall wall in client.Entities.OfType<Wall>().OrderBy(wall => wall.Name, StringComparer.Ordinal))
                {
                    Point low = wall.MapPosition - new Point(wall.Width / 2, wall.Depth / 2, 0);
                    var nearest = new Point(Math.Clamp(at.X, low.X, low.X + wall.Width), Math.Clamp(at.Y, low.Y, low.Y + wall.Depth), 0);
                    if ((at - nearest).Length is > 0 and < Radius and double gap)
                    {
                        at = Point.Lerp(nearest, at, Radius / gap);
                        Scrapes++;
                    }
                }
                return Place(state, at);
            }

            public override Point PositionOf(Stance state) => new(state.X, state.Y, 0);

            public override Stance Place(Stance state, Point at) => new() { X = at.X, Y = at.Y };
        }
    }
}
