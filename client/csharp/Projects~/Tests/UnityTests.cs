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
                    typeof(EntitySpawner).GetMethod("Update", BindingFlags.NonPublic | BindingFlags.Instance).Invoke(spawner, null);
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
    }
}
