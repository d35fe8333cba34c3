#nullable enable
using System;
using System.Collections.Generic;

namespace Ambit.Drawing
{
    /// <summary>
    /// A player is drawn in the present, and other entities in the past, so a sword would trail behind the hand that holds it.
    /// What hangs from one of the player's own entities is therefore drawn from its parent and its offset, not from its states.
    /// </summary>
    internal sealed class Cargo
    {
        /// <summary>Stops a cycle, which attachments that were read at different moments could make.</summary>
        private const int MaxDepth = 64;

        private readonly DrawManager manager;
        private readonly Dictionary<Entity, Item> items = new();

        public Cargo(DrawManager manager) => this.manager = manager;

        public void Add(Entity entity)
        {
            if (!items.ContainsKey(entity) && manager.Client.Replica.OffsetOf(entity) != null)
            {
                items[entity] = new Item();
            }
        }

        public void NoteJump(Entity entity)
        {
            if (items.TryGetValue(entity, out Item item))
            {
                item.Jumped = true;
            }
        }

        public void Forget(Entity entity) => items.Remove(entity);

        public Point At(Entity entity) => At(entity, manager.DrawableOf(entity));

        /// <summary>Where an entity is drawn, in the map's coordinates.</summary>
        public Point At(Entity entity, Drawable? drawable, int depth = 0)
        {
            Point loose = drawable?.Mover != null && !drawable.Jumped ? drawable.Shown : entity.InMap;
            if (items.Count == 0 || !items.TryGetValue(entity, out Item item))
            {
                return loose;
            }
            if (item.Parent is not Entity parent || item.Offset is not Point offset || depth > MaxDepth)
            {
                return loose + item.Slack.Offset;
            }
            double angle = parent.Heading * Math.PI / 180, sin = Math.Sin(angle), cos = Math.Cos(angle);
            var turned = new Point((offset.X * cos) - (offset.Y * sin), (offset.X * sin) + (offset.Y * cos), offset.Z);
            return At(parent, manager.DrawableOf(parent), depth + 1) + turned + item.Slack.Offset;
        }

        public void Run()
        {
            foreach (Item item in items.Values)
            {
                item.Slack.Fade(manager.Clock);
            }
            // Each change leaves its entity drawn where it was, so the order of the changes does not matter.
            foreach ((Entity entity, Item item) in items)
            {
                Drawable? drawable = manager.DrawableOf(entity);
                // A predicted passenger keeps to its parent by itself.
                Point? offset = drawable?.Mover is Predictor ? null : manager.Client.Replica.OffsetOf(entity);
                Entity? parent = offset == null ? null : manager.Client.Find(entity.Parent);
                if (parent != item.Parent || offset != item.Offset)
                {
                    Point before = At(entity);
                    (item.Parent, item.Offset) = (parent, offset);
                    Point after = At(entity);
                    item.Slack.Add(entity.Header.Loop.Nearest(before, after) - after, manager.Clock);
                }
                (item.Slack, item.Jumped) = (item.Jumped || drawable?.HasCome == false ? default : item.Slack, false);
            }
        }

        /// <summary>An entity that the player carries, or has carried.</summary>
        private sealed class Item
        {
            /// <summary>Null while the entity is not carried.</summary>
            public Entity? Parent;
            public Point? Offset;

            /// <summary>What is left of the jump that a change of parent or offset would have been.</summary>
            public Correction Slack;

            /// <summary>The next change must not be smoothed.</summary>
            public bool Jumped;
        }
    }
}
