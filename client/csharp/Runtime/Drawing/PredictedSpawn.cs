#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Replica;

namespace Ambit.Drawing
{
    /// <summary>An entity that a command is expected to make.</summary>
    public sealed class PredictedSpawn
    {
        /// <summary>
        /// Takes a type that the manager moves, and where the entity will be so many seconds after its spawn. The path is in the
        /// client's coordinates as they are now, and must depend on its argument alone.
        /// </summary>
        public PredictedSpawn(string type, Func<double, Point> path) => (Type, Path) = (type, path);

        internal string Type { get; }

        internal Func<double, Point> Path { get; }
    }

    /// <summary>A predicted spawn that is being shown.</summary>
    internal sealed class Guess
    {
        private readonly Func<double, Point> path;
        private readonly Point origin;
        private readonly Guard guard;
        private Point last;

        public Guess(Drawable drawable, Func<double, Point> path, Point origin, (long, int) mark, Guard guard) =>
            (Drawable, this.path, this.origin, Mark, this.guard) = (drawable, path, origin, mark, guard);

        public Drawable Drawable { get; }

        /// <summary>What the entity's <see cref="Entity.Prediction"/> will be.</summary>
        public (long Number, int Index) Mark { get; }

        public double AgeMs { get; set; }

        /// <summary>The age at which it is withdrawn.</summary>
        public double LimitMs { get; set; }

        /// <summary>In the map's coordinates, but not wrapped. While the game's path throws, the guess stays where it was.</summary>
        public Point At(double ageMs)
        {
            try
            {
                last = path(Math.Max(0, ageMs) / 1000);
            }
            catch (Exception thrown)
            {
                guard.Keep(thrown);
            }
            return last + origin;
        }
    }

    /// <summary>The spawns that are shown, and whose entities have not come. See "Predicted spawns" in docs/protocol.md.</summary>
    internal sealed class Guesses
    {
        private const double AfterReplyMs = 300, MaxWaitMs = 3000;
        private const int MaxWaiting = 1024;

        private readonly DrawManager manager;

        /// <summary>Oldest first.</summary>
        private readonly List<Guess> waiting = new();
        private long lastNumber;

        public Guesses(DrawManager manager) => this.manager = manager;

        /// <summary>Shows spawns, and returns the number to send with what makes them, or 0 if there are none.</summary>
        public long Show(IReadOnlyList<PredictedSpawn> spawns) => spawns.Count == 0 ? 0 : ShowSome(spawns);

        /// <summary>The authority has dealt with what was sent under a number.</summary>
        public void Settle(long number, bool failed)
        {
            foreach (Guess guess in waiting)
            {
                guess.LimitMs = guess.Mark.Number != number ? guess.LimitMs : failed ? 0 : Math.Min(guess.LimitMs, guess.AgeMs + AfterReplyMs);
            }
        }

        /// <summary>Gives the guess that has been standing in for a new entity, if any.</summary>
        public Guess? Take(Entity entity)
        {
            foreach (Guess guess in waiting)
            {
                if (guess.Mark == entity.Prediction && (guess.Drawable.Type == entity.Type.Name || entity.Type.FormerNames.Contains(guess.Drawable.Type)))
                {
                    waiting.Remove(guess);
                    return guess;
                }
            }
            return null;
        }

        /// <summary>It runs before the frame's events, so that a spawn which one of those predicts is first drawn at its start.</summary>
        public void Run()
        {
            for (int i = waiting.Count - 1; i >= 0; i = Math.Min(i, waiting.Count) - 1)
            {
                Guess guess = waiting[i];
                guess.AgeMs += manager.Clock.LengthMs;
                guess.Drawable.Shown = guess.At(guess.AgeMs);
                if (guess.AgeMs >= guess.LimitMs || !manager.Client.IsConnected)
                {
                    Withdraw(guess);
                }
            }
        }

        private long ShowSome(IReadOnlyList<PredictedSpawn> spawns)
        {
            if (spawns.FirstOrDefault(spawn => !manager.Moves(spawn.Type)) is PredictedSpawn stray)
            {
                throw new InvalidOperationException($"The manager does not move {stray.Type}. Interpolate it before predicting its spawn.");
            }
            // An entity keeps its number for life, so a game that has been started again must not repeat one.
            long number = lastNumber = Math.Max(lastNumber + 1, (long)(manager.Client.Clock.GatewayMs * 1000));
            for (int i = 0; i < spawns.Count; i++)
            {
                int index = spawns.Take(i).Count(earlier => earlier.Type == spawns[i].Type);
                var guess = new Guess(new Drawable(manager, spawns[i].Type), spawns[i].Path, manager.Client.Coordinates.Origin, (number, index), manager.Guard) { LimitMs = MaxWaitMs };
                guess.Drawable.Shown = guess.At(0);
                waiting.Add(guess);
                manager.Scene.Show(guess.Drawable);
            }
            while (waiting.Count > MaxWaiting)
            {
                Withdraw(waiting[0]);
            }
            return number;
        }

        private void Withdraw(Guess guess)
        {
            waiting.Remove(guess);
            manager.Scene.Hide(guess.Drawable, Ending.Withdrawn);
        }
    }
}
