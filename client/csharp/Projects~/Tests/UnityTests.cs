using System;
using System.Linq;
using System.Reflection;
using Ambit.Drawing;
using Ambit.Unity;
using UnityEngine;

namespace Ambit.Tests
{
    internal static class UnityTests
    {
        public static void AHeadingTurnsAnObjectTheWayThatItsEntityGoes()
        {
            foreach (double heading in new[] { 0, 30, 90, 200 })
            {
                Vector3 way = new Point(Math.Cos(heading * Math.PI / 180), Math.Sin(heading * Math.PI / 180), 2).ToUnity();
                // Unity's yaw turns the forward axis, z, towards x.
                double yaw = Axes.ToRotation(heading).eulerAngles.y * Math.PI / 180;
                Assert.That(Math.Abs(Math.Sin(yaw) - way.x) + Math.Abs(Math.Cos(yaw) - way.z) < 1e-6 && way.y == 2, $"the heading {heading} points along the way");
                Assert.Equal((heading, 2.0), (Axes.ToHeading(Axes.ToRotation(heading)), way.ToAmbit().Z));
            }
        }

        public static void AViewMayPredictASpawnOrThrowWithoutStoppingTheOthers()
        {
            Rig rig = Rig.InHarbour();
            var (manager, spawner) = (new DrawManager(rig.Client), new EntitySpawner());
            spawner.Bind("Barrel", new Gun());
            spawner.Bind("Buoy", new EntityView());
            spawner.Follow(manager);
            manager.Spawn(Shot, Shots("Barrel"));
            manager.Spawn(Shot, Shots("Barrel"));
            spawner.transform.Children.ForEach(gun => ((Gun)gun).Manager = manager);
            Run(spawner, "Update");
            Assert.Equal((4, 2), (spawner.transform.Children.Count, UnityEngine.Debug.Exceptions.Count), "objects and logged exceptions");
        }

        public static void AConnectionThatHasEndedStartsAfresh()
        {
            var connection = new AmbitConnection();
            var spawner = new EntitySpawner();
            connection.Siblings.Add(spawner);
            spawner.Bind("Barrel", new EntityView());
            var options = new ClientOptions();
            AmbitClient first = connection.Connect(options);
            Assert.Throws<InvalidOperationException>(() => connection.Connect(options));
            connection.Manager!.Spawn(Shot, Shots("Barrel"));
            first.Dispose();
            Assert.That(connection.Connect(options).End == null, "there is a new client");
            Assert.That(spawner.transform.Children.Single().gameObject.IsDestroyed, "the old client's object is destroyed");
        }

        public static void ASpawnersObjectFollowsItsEntityAndEndsWithIt()
        {
            Rig rig = Rig.InHarbour();
            var (manager, spawner) = (new DrawManager(rig.Client), new EntitySpawner());
            spawner.Bind("Barrel", new EntityView());
            spawner.Follow(manager);
            void Frames(byte[] message, int count)
            {
                for (; count > 0; count--)
                {
                    rig.Receive(message, 50);
                    manager.Update();
                    Run(spawner, "Update");
                }
            }
            Frames(new FrameWriter().Add(rig.Client.Session!.Schema, "Barrel", 0).Add(rig.Client.Session.Schema, "Buoy", 1).Finish(), 1);
            Frames(new FrameWriter().Advance(1).Finish(), 20);
            Component view = spawner.transform.Children.Single();
            Assert.That(view.transform.position.x is > 0.15f and < 0.2f, $"the object is a little behind its entity, at {view.transform.position.x}");
            Frames(new FrameWriter().Bits(3, 2).Big(0).Bits(1, 1).Finish(), 1);
            Assert.That(!view.gameObject.IsDestroyed, "the object waits for the drawn clock");
            Frames(new FrameWriter().Finish(), 10);
            Assert.That(view.gameObject.IsDestroyed, "the object is destroyed");
        }

        private static SpawnCommand Shot => new("Barrel", "coast");

        private static PredictedSpawn[] Shots(string type) => new[] { new PredictedSpawn(type, _ => default) };

        private static void Run(MonoBehaviour script, string message) => script.GetType().GetMethod(message, BindingFlags.NonPublic | BindingFlags.Instance).Invoke(script, null);

        private sealed class Gun : EntityView
        {
            public DrawManager? Manager { get; set; }

            protected internal override void OnFrame()
            {
                Manager!.Spawn(Shot, Shots("Buoy"));
                throw new FormatException();
            }
        }
    }
}
