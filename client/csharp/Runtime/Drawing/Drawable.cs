#nullable enable

namespace Ambit.Drawing
{
    /// <summary>
    /// Something to draw: an entity of a type that the manager moves, or a predicted spawn. It comes and goes when the drawn
    /// clock gets there. A predicted spawn stays the same drawable when its real entity arrives.
    /// </summary>
    public sealed class Drawable
    {
        /// <summary>A distance, in metres, that is only rounding.</summary>
        private const double Negligible = 1e-6;

        // Positions here are in the map's coordinates, so nothing changes when the origin moves. On a looping map they may be
        // any image of the place, and two are brought to the same side of the seam before they are blended or subtracted.
        internal Point Shown;

        /// <summary>With none, the entity is drawn as the replica has it.</summary>
        internal Mover? Mover;

        /// <summary>The change since the last frame must not be smoothed.</summary>
        internal bool Jumped = true;

        /// <summary>These two are on the drawn clock.</summary>
        internal double ArrivesAtMs, LeavesAtMs;

        /// <summary>There is none while the entity is in the replica.</summary>
        internal Ending? Ending;

        /// <summary>The drawn clock has reached its arrival, and its removal.</summary>
        internal bool HasCome, HasGone;

        private readonly DrawManager manager;
        private Correction correction;

        internal Drawable(DrawManager manager, string type) => (this.manager, Type) = (manager, type);

        /// <summary>The name of the entity's type.</summary>
        public string Type { get; }

        /// <summary>Null while the drawable is only predicted. The entity may have left the replica already.</summary>
        public Entity? Entity { get; internal set; }

        /// <summary>Where to draw it in this frame, in the client's coordinates. From its removal on, that is where it ended.</summary>
        public Point Position => Entity == null || HasGone ? Shown - manager.Client.Coordinates.Origin : manager.Show(Entity, this);

        /// <summary>For the game, such as the object that draws it.</summary>
        public object? Tag { get; set; }

        internal FrameClock Clock => manager.Clock;

        /// <summary>
        /// Keeps a correction from showing as a jump. It takes where the last frame would have put the drawable, had it known
        /// what this frame does, and adds the difference to the offset that <see cref="Place"/> fades out.
        /// </summary>
        internal void Absorb(Point hindsight)
        {
            Point jump = Shown - Entity!.Header.Loop.Nearest(hindsight + correction.Offset, Shown);
            if (jump.Reach > Negligible)
            {
                correction.Add(jump, Clock);
            }
        }

        /// <summary>Puts the drawable exactly where its mover has it.</summary>
        internal void DropCorrection() => (Shown, correction) = (Shown - correction.Offset, default);

        internal void Place(Point at)
        {
            correction = Jumped ? default : correction;
            correction.Fade(Clock);
            (Shown, Jumped) = (at + correction.Offset, false);
        }
    }

    /// <summary>Works out a drawable's position in each frame.</summary>
    internal abstract class Mover
    {
        protected Mover(Drawable drawable) => (Drawable, Entity, Clock) = (drawable, drawable.Entity!, drawable.Clock);

        protected Drawable Drawable { get; }

        protected Entity Entity { get; }

        protected FrameClock Clock { get; }

        public abstract void NoteMove(bool teleported);

        public abstract void Run();
    }
}
