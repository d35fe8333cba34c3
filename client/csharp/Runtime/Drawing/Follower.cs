#nullable enable
using System;
using System.Collections.Generic;

namespace Ambit.Drawing
{
    /// <summary>Shows an entity that is not predicted, between or just beyond the positions that have arrived.</summary>
    internal sealed class Follower : Mover
    {
        /// <summary>The gap between background states in a world that does not set their rate.</summary>
        public const double MinHorizonMs = 500;

        private const double MaxHorizonMs = 2000;
        private const int MaxSamples = 64;

        /// <summary>A longer gap between two states is a rest, and says nothing of how often they come.</summary>
        private const double MaxIntervalMs = 1000;

        /// <summary>Times that differ by less are the same tick.</summary>
        private const double RoundingMs = 0.01;

        /// <summary>A predicted spawn flies a quarter slower, until it is as far in the past as all else.</summary>
        private const double CatchUp = 1.0 / 4;

        /// <summary>Oldest first. There is always one.</summary>
        private readonly List<(double TakenMs, Point At)> samples = new(8);

        /// <summary>How often states come, and the time between the last two.</summary>
        private double intervalMs, gapMs;

        /// <summary>The predicted spawn that the entity took over, while it is drawn ahead of others, with a lag below 0.</summary>
        private Guess? course;

        /// <summary>When that course began, and the moment that the last frame showed on it, which stays put if the view jumps.</summary>
        private double bornAtMs, drawnAsOfMs;

        /// <summary>The entity was destroyed at its newest sample.</summary>
        private bool ended;

        /// <summary>An update may have changed where the last frame should have shown the entity.</summary>
        private bool revised;

        public Follower(Drawable drawable) : base(drawable) => NoteMove(true);

        /// <summary>Puts an entity whose states are further apart than the cushion that much further in the past.</summary>
        public double LagMs { get; private set; }

        /// <summary>Whether the entity is to be extrapolated, and only one of its states has come.</summary>
        public bool LacksVelocity => Extrapolates && samples.Count == 1;

        /// <summary>A distant entity is sent seldom, so it goes straight on where others wait.</summary>
        private bool Extrapolates => Entity.Level == Level.Background && !Entity.IsMine;

        /// <summary>
        /// When its entity arrives, a predicted spawn is a round trip and a cushion ahead of it. To go back there would be a jump,
        /// and to stay ahead would have a bullet fly through targets that are drawn in the past. So the follower starts with a
        /// lag below zero, which shrinks to nothing. Where it has no states it follows the predicted path.
        /// </summary>
        public void SetCourse(Guess guess)
        {
            (double takenMs, Point first) = samples[0];
            double nearest = double.PositiveInfinity;
            bornAtMs = takenMs;
            // The entity may have flown for some ticks before its first state was taken.
            for (double flownMs = 0; flownMs <= MinHorizonMs; flownMs += Clock.TickMs)
            {
                double distance = (Entity.Header.Loop.Nearest(guess.At(flownMs), first) - first).Length;
                (nearest, bornAtMs) = distance < nearest ? (distance, takenMs - flownMs) : (nearest, bornAtMs);
            }
            (course, drawnAsOfMs) = (guess, bornAtMs + guess.AgeMs);
            LagMs = Clock.View.NowMs - drawnAsOfMs;
            Drawable.Jumped = false;
        }

        public void End() => ended = revised = true;

        /// <summary>Puts the entity exactly where it was destroyed.</summary>
        public void Land()
        {
            Drawable.Jumped = true;
            Drawable.Place(samples[^1].At);
        }

        public override void NoteMove(bool teleported)
        {
            revised = true;
            if (teleported)
            {
                (course, LagMs, intervalMs, gapMs) = (null, 0, 0, 0);
                samples.Clear();
                samples.Add((Entity.TimeMs, Entity.InMap));
                return;
            }
            (double lastMs, Point last) = samples[^1];
            Point at = Entity.Header.Loop.Nearest(Entity.InMap, last);
            double sinceMs = Entity.TimeMs - lastMs;
            if (sinceMs < RoundingMs)
            {
                samples[^1] = (lastMs, at);
                return;
            }
            // One long gap is a pause, and two in a row are a slow rate.
            intervalMs = Math.Min(sinceMs, gapMs) is > 0 and <= MaxIntervalMs and double shorter ? shorter : Clock.TickMs;
            gapMs = sinceMs;

            double shownMs = Clock.View.LastMs - LagMs;
            while (samples.Count > 1 && (samples[1].TakenMs <= shownMs || samples.Count >= MaxSamples - 1))
            {
                samples.RemoveAt(0);
            }
            if (lastMs < shownMs && gapMs > intervalMs + Clock.TickMs + RoundingMs && !Extrapolates && course == null)
            {
                // It stood still until just now, and must not be shown creeping since it stopped.
                samples.Add((Entity.TimeMs - intervalMs, last));
            }
            samples.Add((Entity.TimeMs, at));
        }

        public override void Run()
        {
            if (course != null)
            {
                CheckCourse();
            }
            bool extrapolates = Extrapolates;
            if (extrapolates && course == null && LagMs != 0)
            {
                (LagMs, revised) = (0, true);
            }
            if (revised)
            {
                revised = false;
                Drawable.Absorb(Locate(Clock.View.LastMs - LagMs));
            }
            if (course != null)
            {
                LagMs = Math.Min(0, LagMs + (Clock.LengthMs * CatchUp));
                drawnAsOfMs = Clock.View.NowMs - LagMs;
            }
            else if (!extrapolates)
            {
                // Too little lag stutters, so it grows faster than it shrinks.
                LagMs += Math.Clamp(Math.Max(0, intervalMs - Clock.CushionMs) - LagMs, -Clock.LengthMs * FrameClock.Slew, Clock.LengthMs / 4);
            }
            Drawable.Place(Locate(Clock.View.NowMs - LagMs));
        }

        /// <summary>A change of level may change where the last frame should have shown the entity.</summary>
        public void Revise() => revised = true;

        /// <summary>Leaves the course once the entity is no longer ahead, or has stopped.</summary>
        private void CheckCourse()
        {
            bool stopped = !ended && Clock.View.NowMs > samples[^1].TakenMs + (Extrapolates ? MinHorizonMs : 2 * Clock.TickMs);
            LagMs = Clock.View.LastMs - drawnAsOfMs;
            if (stopped || LagMs >= -RoundingMs)
            {
                (course, LagMs, revised) = (null, 0, true);
            }
        }

        private Point Locate(double whenMs)
        {
            int next = 0;
            while (next < samples.Count && samples[next].TakenMs <= whenMs)
            {
                next++;
            }
            (double takenMs, Point at) = samples[Math.Max(0, next - 1)];
            if (next > 0 && next < samples.Count)
            {
                return Point.Lerp(at, samples[next].At, (whenMs - takenMs) / (samples[next].TakenMs - takenMs));
            }
            if (next > 0 && ended)
            {
                return at;
            }
            if (course != null)
            {
                return at + course.At(whenMs - bornAtMs) - course.At(takenMs - bornAtMs);
            }
            // An entity that stops says nothing, so once the next state is overdue the guess is taken back.
            double sinceMs = whenMs - takenMs, aheadMs = Math.Max(0, Math.Min(sinceMs, (2 * Math.Clamp(gapMs, MinHorizonMs, MaxHorizonMs)) - sinceMs));
            return next < 2 || !Extrapolates ? at : at + ((at - samples[next - 2].At) * (aheadMs / gapMs));
        }
    }
}
