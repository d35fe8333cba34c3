using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using Ambit.Connect;

namespace Ambit.Tests
{
    /// <summary>Times the frames of a file, as "The benchmark" in docs/conformance.md says.</summary>
    internal static class Benchmark
    {
        private const int TimedFrames = 200, Passes = 8;

        public static int Run(string path)
        {
            var messages = new List<byte[]>();
            for (var file = new BinaryReader(File.OpenRead(path)); file.BaseStream.Position < file.BaseStream.Length;)
            {
                messages.Add(file.ReadBytes(file.ReadInt32()));
            }
            (double Ns, double Bytes, long Moves) best = (double.PositiveInfinity, 0, 0);
            for (int pass = 0; pass < Passes; pass++)
            {
                var timed = Time(messages);
                best = timed.Ns < best.Ns ? timed : best;
            }
            Console.WriteLine(Json.Print(new JsonObject { ["ns_per_frame"] = (long)best.Ns, ["allocs_per_frame"] = best.Bytes, ["moves"] = best.Moves }));
            return 0;
        }

        private static (double Ns, double Bytes, long Moves) Time(List<byte[]> messages)
        {
            var rig = new Rig();
            (long moves, double sum) = (0, 0);
            rig.Client.Moved += (entity, _) => (moves, sum) = (moves + 1, sum + entity.Position.X);
            rig.Client.Poll();
            messages.GetRange(0, messages.Count - TimedFrames).ForEach(message => rig.Receive(message, 33));
            // A game's entities soon are in the oldest generation.
            GC.Collect();
            moves = 0;
            var took = Stopwatch.StartNew();
            long allocated = GC.GetAllocatedBytesForCurrentThread();
            for (int i = messages.Count - TimedFrames; i < messages.Count; i++)
            {
                rig.Receive(messages[i], 33);
            }
            return (took.Elapsed.TotalMilliseconds * 1e6 / TimedFrames, (GC.GetAllocatedBytesForCurrentThread() - allocated) / (double)TimedFrames, moves);
        }
    }
}
