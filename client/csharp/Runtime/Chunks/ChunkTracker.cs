#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Replica;

namespace Ambit.Chunks
{
    /// <summary>
    /// Shows an entity only while it overlaps a chunk of terrain that the game has loaded. It goes by the positions in the
    /// replica, and sends nothing.
    /// </summary>
    public sealed class ChunkTracker : IObserver, IDisposable
    {
        /// <summary>The most chunks under which one entity is indexed, and all together. Any other entity is checked at each load instead.</summary>
        private const int MaxIndexed = 4096, MaxIndexedInAll = 1 << 20;

        private readonly AmbitClient client;
        private readonly Dictionary<Entity, Tracked> tracked = new();
        private readonly HashSet<Chunk> loaded = new();
        private readonly Dictionary<Chunk, HashSet<Tracked>> byChunk = new();
        private readonly HashSet<Tracked> oversized = new();

        /// <summary>Sets that chunks have emptied, kept so that a crossing makes no garbage.</summary>
        private readonly Stack<HashSet<Tracked>> spare = new();
        private readonly Dictionary<string, Grid> grids = new();
        private Session? gridsOf;
        private double indexedInAll;

        /// <summary>Follows a client's entities, present and future. No chunk is loaded at first.</summary>
        public ChunkTracker(AmbitClient client)
        {
            this.client = client ?? throw new ArgumentNullException(nameof(client));
            client.Notices.Observers = client.Notices.Observers.Append(this).ToArray();
            foreach (Entity entity in client.Entities)
            {
                Admit(entity);
            }
        }

        /// <summary>An entity is to be shown. This and <see cref="Hidden"/> alternate for each entity.</summary>
        public event Action<Entity>? Shown;

        /// <summary>An entity is no longer to be shown. One that leaves the replica is hidden first.</summary>
        public event Action<Entity>? Hidden;

        /// <summary>An entity has gone from one chunk to another. It is raised before any showing or hiding that follows.</summary>
        public event Action<Entity, Chunk, Chunk>? Crossed;

        /// <summary>The chunk of a point in the client's coordinates. Before the first login, it is chunk 0.</summary>
        public Chunk Locate(string map, Point at) => GridOf(map).At(client.Coordinates.ToMap(map, at));

        /// <summary>The chunk of an entity's position.</summary>
        public Chunk Locate(Entity entity) => GridOf(entity.Map).At(entity.MapPosition);

        /// <summary>Says that a chunk is loaded, and shows the entities that were waiting for it. Before the first login, it must be wrapped.</summary>
        public void Load(Chunk chunk) => SetLoaded(chunk, true);

        /// <summary>Says that a chunk is gone, and hides the entities that are left with none.</summary>
        public void Unload(Chunk chunk) => SetLoaded(chunk, false);

        /// <summary>Hides an entity on this client alone, wherever it is, or stops doing so. It lasts while the entity is in view.</summary>
        public void Conceal(Entity entity, bool concealed = true)
        {
            // Another handler may ask about an entity before the tracker has heard of it.
            if (entity.IsInView)
            {
                Tracked it = Admit(entity);
                it.IsConcealed = concealed;
                Notify(it);
            }
        }

        /// <summary>Whether an entity is to be shown.</summary>
        public bool IsShown(Entity entity) => tracked.TryGetValue(entity, out Tracked it) && it.IsShown;

        /// <summary>Stops following the client, and leaves it open.</summary>
        public void Dispose() => client.Notices.Observers = client.Notices.Observers.Where(observer => observer != this).ToArray();

        void IObserver.Note(Happening what, Entity entity, in FieldValue value)
        {
            switch (what)
            {
                case Happening.Added:
                    Notify(Admit(entity));
                    break;
                case Happening.Glided or Happening.Teleported or Happening.ChangedMap or Happening.Wrote:
                case Happening.Changed when value.Field!.Name == entity.Type.HeadingField:
                    Follow(entity);
                    break;
                case Happening.Destroyed or Happening.OutOfView when tracked.Remove(entity, out Tracked it):
                    Unindex(it);
                    Notify(it);
                    break;
            }
        }

        private Grid GridOf(string map)
        {
            // Instances come and go, and a new login may bring another world.
            if (gridsOf != client.Session || grids.Count > MaxIndexed)
            {
                gridsOf = client.Session;
                grids.Clear();
            }
            return grids.TryGetValue(map, out Grid grid) ? grid : grids[map] = new Grid(client, map);
        }

        private Tracked Admit(Entity entity)
        {
            if (!tracked.TryGetValue(entity, out Tracked it))
            {
                it = tracked[entity] = new Tracked(entity) { Chunk = Locate(entity) };
                Index(it, new Region(entity, GridOf(entity.Map)));
            }
            return it;
        }

        private void Follow(Entity entity)
        {
            if (!tracked.TryGetValue(entity, out Tracked it))
            {
                return;
            }
            var region = new Region(entity, GridOf(entity.Map));
            if (region.Low != it.Region.Low || region.High != it.Region.High)
            {
                Unindex(it);
                Index(it, region);
            }
            Chunk from = it.Chunk;
            it.Chunk = region.Grid.At(entity.MapPosition);
            if (from != it.Chunk)
            {
                client.Notices.Guard.Run(move => move.Crossed?.Invoke(move.entity, move.from, move.Chunk), (Crossed, entity, from, it.Chunk));
            }
            Notify(it);
        }

        private void Index(Tracked it, Region region)
        {
            it.Region = region;
            if (region.Size > MaxIndexed || indexedInAll > MaxIndexedInAll)
            {
                oversized.Add(it);
                foreach (Chunk chunk in loaded)
                {
                    it.LoadedChunks += region.Contains(chunk) ? 1 : 0;
                }
                return;
            }
            indexedInAll += region.Size;
            for (int i = 0; i < region.Size; i++)
            {
                if (!byChunk.TryGetValue(region[i], out HashSet<Tracked> overlapping))
                {
                    overlapping = byChunk[region[i]] = spare.Count > 0 ? spare.Pop() : new HashSet<Tracked>();
                }
                // A box that is longer than a loop meets a chunk twice.
                it.LoadedChunks += overlapping.Add(it) && loaded.Contains(region[i]) ? 1 : 0;
            }
        }

        private void Unindex(Tracked it)
        {
            it.LoadedChunks = 0;
            double indexed = oversized.Remove(it) ? 0 : it.Region.Size;
            indexedInAll -= indexed;
            for (int i = 0; i < indexed; i++)
            {
                if (byChunk.TryGetValue(it.Region[i], out HashSet<Tracked> overlapping) && overlapping.Remove(it) && overlapping.Count == 0)
                {
                    byChunk.Remove(it.Region[i]);
                    spare.Push(overlapping);
                }
            }
        }

        private void SetLoaded(Chunk given, bool isLoaded)
        {
            Chunk chunk = GridOf(given.Map).Wrap(given.X, given.Y, given.Z);
            if (isLoaded ? loaded.Add(chunk) : loaded.Remove(chunk))
            {
                List<Tracked> touched = oversized.Where(it => it.Region.Contains(chunk))
                    .Concat(byChunk.GetValueOrDefault(chunk) ?? Enumerable.Empty<Tracked>()).OrderBy(it => it.Entity.Arrival).ToList();
                touched.ForEach(it => it.LoadedChunks += isLoaded ? 1 : -1);
                touched.ForEach(Notify);
            }
        }

        /// <summary>What a handler throws comes out of the next poll.</summary>
        private void Notify(Tracked it)
        {
            if (it.IsShown != (it.LoadedChunks > 0 && !it.IsConcealed))
            {
                it.IsShown = !it.IsShown;
                client.Notices.Guard.Run(it.IsShown ? Shown : Hidden, it.Entity);
            }
        }

        private sealed class Tracked
        {
            public readonly Entity Entity;
            public Chunk Chunk;
            public Region Region;

            /// <summary>How many chunks of the region are loaded.</summary>
            public int LoadedChunks;
            public bool IsConcealed;

            /// <summary>What the game was last told.</summary>
            public bool IsShown;

            public Tracked(Entity entity) => Entity = entity;
        }
    }
}
