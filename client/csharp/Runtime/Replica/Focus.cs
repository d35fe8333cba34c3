#nullable enable
using System;
using System.Collections.Generic;

namespace Ambit.Replica
{
    /// <summary>Keeps the client's coordinates near the view. The focus never jumps at a seam, but goes on past the period.</summary>
    internal sealed class Focus
    {
        /// <summary>
        /// The share of a period by which a centre may lag behind the view. Whenever a centre moves, every entity must be checked
        /// for a new image, which is too much for every frame.
        /// </summary>
        private const double CentreSlack = 1.0 / 64;

        private readonly Coordinates coordinates;
        private readonly Dictionary<EntityId, Entity> entities;
        private readonly Notices notices;

        public Focus(Coordinates coordinates, Dictionary<EntityId, Entity> entities, Notices notices) =>
            (this.coordinates, this.entities, this.notices) = (coordinates, entities, notices);

        /// <summary>The view's entity, or else its place as the image that the game gave.</summary>
        public (EntityId Follow, string? Map, Point At) View { get; set; }

        /// <summary>Entities that no frame has touched may have new images.</summary>
        public bool Recentred { get; set; }

        /// <summary>
        /// Takes the position that an owner has given its entity. A game may keep that position in variables of its own, so if the
        /// view follows the entity, the very image that was written becomes the one that is shown.
        /// </summary>
        public void PlacedByOwner(Entity entity, Point given)
        {
            if (entity.Id == View.Follow)
            {
                Recentre(entity.Header.Loop, given + coordinates.Origin);
            }
            entity.LastImage = entity.Image;
        }

        /// <summary>Runs after anything that may have moved entities or the view.</summary>
        public void Follow(List<Slot>? touched)
        {
            if (entities.TryGetValue(View.Follow, out Entity followed))
            {
                MoveTo(followed.Header.Loop, followed.Image);
            }
            else if (!string.IsNullOrEmpty(View.Map))
            {
                MoveTo(coordinates.LoopOf(View.Map), View.At);
            }
            for (int i = 0; coordinates.HasLoops && i < touched?.Count; i++)
            {
                CheckImage(touched[i].Held);
            }
            if (Recentred && coordinates.HasLoops)
            {
                foreach (Entity entity in entities.Values)
                {
                    CheckImage(entity);
                }
            }
            Recentred = false;
        }

        private void MoveTo(Loop loop, Point at)
        {
            Recentre(loop, at);
            if (coordinates.OriginRadius > 0 && (at - coordinates.Origin).Reach > coordinates.OriginRadius)
            {
                var origin = new Point(Math.Floor(at.X + 0.5), Math.Floor(at.Y + 0.5), Math.Floor(at.Z + 0.5));
                notices.OriginShifted(origin - coordinates.Origin);
                coordinates.Origin = origin;
            }
        }

        private void Recentre(Loop loop, Point at)
        {
            if (loop.Separates(at, loop.Centre, CentreSlack))
            {
                (loop.Centre, Recentred) = (at, true);
            }
        }

        /// <summary>Tells of an entity whose image has jumped to the other side of the view.</summary>
        private void CheckImage(Entity? entity)
        {
            if (entity?.IsInView != true)
            {
                return;
            }
            Point image = entity.Image;
            if (entity.LastImage is Point last && entity.Header.Loop.Separates(image, last, 0.5))
            {
                notices.Post(Row.Images, Happening.Image, entity);
            }
            entity.LastImage = image;
        }
    }
}
