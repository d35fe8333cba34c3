#nullable enable
using System.Collections.Generic;

namespace Ambit.Drawing
{
    /// <summary>
    /// The replica has an entity from the moment that the news arrives, and the entity is drawn a cushion later. A game that
    /// went by the replica would show an arrow waiting at the bow, and take it away in mid-air. The scene holds the news back.
    /// </summary>
    internal sealed class Scene
    {
        /// <summary>Bounds the arrivals, events and removals that wait for the drawn clock. Beyond it they fire early.</summary>
        private const int MaxWaiting = 1 << 16;

        private readonly DrawManager manager;
        private readonly Queue<Drawable> arriving = new(), leaving = new();
        private readonly Queue<(double AsOfMs, Entity? Entity, FieldValue Value, IncomingCall? Call)> events = new();
        private readonly List<Drawable> crossing = new();
        private bool isAdvancing;

        public Scene(DrawManager manager) => this.manager = manager;

        /// <summary>Only the keys count. They make a read-only collection that is walked with no garbage.</summary>
        public Dictionary<Drawable, bool> Shown { get; } = new();

        public void Arrive(Drawable drawable, double asOfMs)
        {
            drawable.ArrivesAtMs = asOfMs;
            arriving.Enqueue(drawable);
            KeepWithinBounds();
        }

        public void Happen(Entity? entity, FieldValue value, IncomingCall? call)
        {
            events.Enqueue((manager.Client.AsOfMs, entity, value, call));
            KeepWithinBounds();
        }

        public void Depart(Drawable drawable, Ending ending)
        {
            (drawable.LeavesAtMs, drawable.Ending) = (manager.Client.AsOfMs, ending);
            if (ending == Ending.Destroyed)
            {
                (drawable.Mover as Follower)?.End();
            }
            leaving.Enqueue(drawable);
            KeepWithinBounds();
        }

        public void Show(Drawable drawable)
        {
            drawable.HasCome = true;
            if (drawable.Entity?.IsElsewhere != true && Shown.TryAdd(drawable, true))
            {
                manager.RaiseAdded(drawable);
            }
        }

        public void Hide(Drawable drawable, Ending ending)
        {
            (drawable.Shown, drawable.HasGone) = (drawable.Position + manager.Client.Coordinates.Origin, true);
            Unlist(drawable, ending);
        }

        /// <summary>Tells what is due, or everything.</summary>
        public void Advance(bool everything)
        {
            isAdvancing = true;
            FollowMaps();
            for (int left = arriving.Count; left > 0; left--)
            {
                Drawable drawable = arriving.Dequeue();
                // An extrapolated entity would stand still until its second state came.
                double waitMs = drawable.Mover is Follower { LacksVelocity: true } && drawable.Ending == null ? Follower.MinHorizonMs : 0;
                if (!everything && !Reached(drawable, drawable.ArrivesAtMs + waitMs))
                {
                    arriving.Enqueue(drawable);
                    continue;
                }
                drawable.DropCorrection();
                Show(drawable);
            }
            for (int left = events.Count; left > 0; left--)
            {
                var happened = events.Dequeue();
                if (everything || IsDue(happened.Entity, happened.AsOfMs))
                {
                    manager.RaiseHappened(happened.Entity, happened.Value, happened.Call);
                }
                else
                {
                    events.Enqueue(happened);
                }
            }
            for (int left = leaving.Count; left > 0; left--)
            {
                Leave(leaving.Dequeue(), everything);
            }
            isAdvancing = false;
        }

        private void Leave(Drawable drawable, bool atOnce)
        {
            bool landed = drawable.Ending == Ending.Destroyed && (atOnce || Reached(drawable, drawable.LeavesAtMs));
            if (landed)
            {
                (drawable.Mover as Follower)?.Land();
            }
            // A bullet goes metres in a frame, so one frame shows it at its very end.
            if (atOnce || (drawable.HasCome && Reached(drawable, drawable.LeavesAtMs + (landed ? manager.Clock.LengthMs : 0))))
            {
                Hide(drawable, drawable.Ending!.Value);
                manager.Release(drawable);
            }
            else
            {
                leaving.Enqueue(drawable);
            }
        }

        private void Unlist(Drawable drawable, Ending ending)
        {
            if (Shown.Remove(drawable))
            {
                manager.RaiseRemoved(drawable, ending);
            }
        }

        /// <summary>An entity on a map that the client does not view is not drawn.</summary>
        private void FollowMaps()
        {
            if (manager.Client.Replica.ViewedMaps == null)
            {
                return;
            }
            foreach (Drawable drawable in manager.All)
            {
                if (drawable.HasCome && drawable.Entity!.IsElsewhere == Shown.ContainsKey(drawable))
                {
                    crossing.Add(drawable);
                }
            }
            foreach (Drawable drawable in crossing)
            {
                Unlist(drawable, Ending.OutOfView);
                Show(drawable);
            }
            crossing.Clear();
        }

        private void KeepWithinBounds()
        {
            if (arriving.Count + events.Count + leaving.Count > MaxWaiting && !isAdvancing)
            {
                Advance(true);
            }
        }

        /// <summary>It goes by the clock of other entities even for the player's own, since it is their arrows that hit the player.</summary>
        private bool IsDue(Entity? entity, double asOfMs) => (entity == null ? null : manager.DrawableOf(entity)) switch
        {
            { HasCome: false } => false,
            Drawable drawable when drawable.Ending != null || drawable.Mover is Follower => Reached(drawable, asOfMs),
            _ => manager.Clock.Reached(0, asOfMs),
        };

        /// <summary>A drawable that is drawn in the present has reached all that has arrived.</summary>
        private bool Reached(Drawable drawable, double whenMs) => drawable.Mover is not Follower follower || manager.Clock.Reached(follower.LagMs, whenMs);
    }
}
