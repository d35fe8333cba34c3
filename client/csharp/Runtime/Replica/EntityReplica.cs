#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Connections;

namespace Ambit.Replica
{
    /// <summary>The entities in view. It follows a connection's slots, and says what must fire, as "The replica" in docs/protocol-client.md does.</summary>
    internal sealed class EntityReplica
    {
        private readonly AmbitClient client;
        private readonly Notices notices;
        private readonly Dictionary<(string Map, string Name), Entity> byName = new();

        /// <summary>The entities that an unfinished resume has learnt to be destroyed.</summary>
        private readonly HashSet<EntityId> destroyed = new();

        /// <summary>The fields that have a Written among the present message's events.</summary>
        private readonly HashSet<(ulong Id, string Field)> written = new();
        private long arrivals;

        public EntityReplica(AmbitClient client, Notices notices)
        {
            (this.client, this.notices) = (client, notices);
            Focus = new Focus(client.Coordinates, Entities, notices);
        }

        public Dictionary<EntityId, Entity> Entities { get; } = new();

        public OwnWrites Own { get; } = new();

        public Focus Focus { get; }

        /// <summary>Null in a world in which a client holds nothing on other maps.</summary>
        public List<string>? ViewedMaps { get; set; }

        public IEnumerable<EntityId> Owned => Entities.Values.Where(entity => entity.Header.Audience == Audience.Owner).Select(entity => entity.Id);

        public Entity? Find(EntityId id) => Entities.TryGetValue(id, out Entity entity) ? entity : null;

        public Entity? Find(string map, string name) => byName.TryGetValue((map, name), out Entity entity) ? entity : null;

        /// <summary>The gateway keeps an offset current only below the client's own entities.</summary>
        public Point? OffsetOf(Entity entity)
        {
            Entity? above = entity.Carried.Parent == entity.Parent ? Find(entity.Parent) : null;
            // Frames of two ticks may for a moment make a cycle of attachments.
            for (int left = Entities.Count; above != null && left > 0; left--, above = Find(above.Parent))
            {
                if (above.Header.Audience == Audience.Owner)
                {
                    return entity.Carried.Offset;
                }
            }
            return null;
        }

        public void NoteDestroyed(EntityId id)
        {
            if (Entities.ContainsKey(id))
            {
                destroyed.Add(id);
            }
        }

        /// <summary>Applies the message that the decoder has just read.</summary>
        public void ApplyFrame(FrameDecoder decoder, List<GatewayEvent> events)
        {
            NoteWritten(events);
            foreach (Slot slot in decoder.Touched)
            {
                if (slot.Held is not Entity entity)
                {
                    Add(slot, decoder);
                }
                else if (slot.DetailFrame == decoder.Frames || slot.Header.Audience == Audience.Owner)
                {
                    Update(entity, slot, decoder, false);
                }
                else if (slot.PositionFrame == decoder.Frames)
                {
                    FollowTrack(entity, slot, decoder);
                }
            }
            PostEvents(events);
            foreach (Slot slot in decoder.Removed)
            {
                Remove(slot.Held!, slot.Destroyed);
            }
        }

        /// <summary>Stands in for <see cref="ApplyFrame"/> during a resume. The decoder forgets a removed slot, so destructions are noted here.</summary>
        public void SkipFrame(FrameDecoder decoder)
        {
            foreach (Slot slot in decoder.Removed.Where(slot => slot.Destroyed))
            {
                NoteDestroyed(slot.Id);
            }
        }

        /// <summary>Takes on all that a new connection has said, as if it were one frame.</summary>
        public void Resume(FrameDecoder decoder, List<GatewayEvent> events)
        {
            NoteWritten(events);
            decoder.ForgetLastFrame();
            foreach (Slot slot in decoder.ById.Values.OrderBy(slot => slot.Arrival).Where(slot => slot.Held == null))
            {
                if (Find(slot.Id) is not Entity entity)
                {
                    AddAfterParents(slot, decoder);
                    continue;
                }
                slot.Held = entity;
                entity.Values = Array.ConvertAll(slot.Type.FieldArray, field => Adopt(entity, field));
                entity.Type = slot.Type;
                Update(entity, slot, decoder, true);
            }
            PostEvents(events);
            foreach (Entity entity in Entities.Values.Where(entity => !decoder.ById.ContainsKey(entity.Id)).OrderBy(entity => entity.Arrival))
            {
                Remove(entity, destroyed.Contains(entity.Id));
            }
            destroyed.Clear();
            Focus.Recentred = true;
        }

        /// <summary>The value that an entity has for a field of a new connection's schema, which may measure it otherwise.</summary>
        private static FieldValue Adopt(Entity entity, FieldSchema field)
        {
            FieldValue old = entity[field.Name];
            if (old.Field?.Name != field.Name)
            {
                return default;
            }
            if (old.Field.Form == field.Form && old.Field.Precision == field.Precision)
            {
                return new FieldValue(field, old.Raw);
            }
            return FieldWrite.Again(field.Name, old).TryPredict(field, out RawValue converted) ? new FieldValue(field, converted) : default;
        }

        /// <summary>Reports whether the position differs.</summary>
        private static bool TakePosition(Entity entity, Slot slot, FrameDecoder decoder)
        {
            Point at = slot.Position;
            bool differs = at != entity.InMap;
            entity.InMap = at;
            entity.TimeMs = decoder.MsOf(slot.Tick);
            return differs;
        }

        private static void TakeReport(Entity entity, Slot slot)
        {
            if (slot.Type.Model is FieldSchema model && slot.Cells[model.Index].Value.Data != entity.Report.Data)
            {
                entity.Report = (slot.Cells[model.Index].Value.Data, entity.InMap);
            }
        }

        private void NoteWritten(List<GatewayEvent> events)
        {
            written.Clear();
            foreach (GatewayEvent happened in events)
            {
                if (happened.Kind == EventKind.Written)
                {
                    written.Add((happened.Id.Value, happened.Value.Field!.Name));
                }
            }
        }

        /// <summary>A child may have been attached, during the resume, to an entity that came after it.</summary>
        private void AddAfterParents(Slot slot, FrameDecoder decoder)
        {
            var chain = new Stack<Slot>();
            var inChain = new HashSet<Slot>();
            for (Slot? next = slot; next != null && Find(next.Id) == null && inChain.Add(next); next = decoder.ById.GetValueOrDefault(next.Header.Parent))
            {
                chain.Push(next);
            }
            foreach (Slot member in chain)
            {
                Add(member, decoder);
            }
        }

        private void Add(Slot slot, FrameDecoder decoder)
        {
            Entity entity = slot.Held = Entities[slot.Id] = client.NewEntity(slot.Id, slot.Type, slot.Name);
            (entity.IsInView, entity.Arrival) = (true, arrivals++);
            TakeHeader(entity, slot);
            TakePosition(entity, slot, decoder);
            TakeReport(entity, slot);
            notices.Post(Row.Adds, Happening.Added, entity);
            foreach (FieldSchema field in slot.Type.FieldArray)
            {
                if (slot.Header.Gets(field))
                {
                    Take(entity, field, slot.Cells[field.Index].Value, false);
                }
            }
        }

        /// <summary>Nearly every update only advances a track.</summary>
        private void FollowTrack(Entity entity, Slot slot, FrameDecoder decoder)
        {
            if (TakePosition(entity, slot, decoder))
            {
                notices.Moved(entity, Motion.Glide);
            }
            foreach (FieldSchema field in slot.Tracked!)
            {
                Take(entity, field, slot.Cells[field.Index].Value, true);
            }
        }

        private void Update(Entity entity, Slot slot, FrameDecoder decoder, bool resuming)
        {
            Header was = entity.Header, now = slot.Header;
            Motion motion = now.Map != was.Map ? Motion.NewMap : now.Teleports != was.Teleports ? Motion.Teleport : Motion.Glide;
            if (now.Audience != Audience.Owner)
            {
                Own.Forget(entity);
            }
            else if (now.Grant != was.Grant || !now.Parent.IsNone)
            {
                Own.Forget(entity, OwnWrites.Position);
            }
            PostIf(now.Level != was.Level, Happening.Level, entity);
            PostIf(now.Owner != was.Owner, Happening.Owner, entity);
            PostIf(now.Parent != was.Parent, Happening.Parent, entity);
            PostIf(now.Teams != was.Teams, Happening.Share, entity);
            TakeHeader(entity, slot);

            if (motion != Motion.Glide)
            {
                (entity.TimeMs, entity.LastImage) = (decoder.MsOf(slot.Tick), null);
            }
            bool taken = (resuming || slot.PositionFrame == decoder.Frames) && !Own.Stands(entity, OwnWrites.Position, slot.PositionSeen);
            if ((taken && TakePosition(entity, slot, decoder)) || motion != Motion.Glide)
            {
                notices.Moved(entity, motion);
            }
            TakeReport(entity, slot);

            foreach (FieldSchema field in slot.Type.FieldArray)
            {
                ref Cell cell = ref slot.Cells[field.Index];
                if (!now.Gets(field))
                {
                    Lose(entity, field, was.Gets(field));
                }
                else if ((resuming || cell.Frame == decoder.Frames) && !Own.Stands(entity, field.Name, cell.Seen))
                {
                    Take(entity, field, cell.Value, was.Gets(field) && !resuming);
                }
                else if (entity.Values[field.Index].Field == null)
                {
                    entity.Values[field.Index] = new FieldValue(field, field.Default);
                }
            }
        }

        private void PostIf(bool differs, Happening what, Entity entity)
        {
            if (differs)
            {
                notices.Post(Row.Headers, what, entity);
            }
        }

        private void TakeHeader(Entity entity, Slot slot)
        {
            if (entity.Name.Length > 0 && entity.Map != slot.Header.Map)
            {
                Unname(entity);
                byName[(slot.Header.Map, entity.Name)] = entity;
            }
            entity.Header = slot.Header;
        }

        private void Take(Entity entity, FieldSchema field, in RawValue value, bool live)
        {
            ref FieldValue held = ref entity.Values[field.Index];
            RawValue before = held.Field == null ? field.Default : held.Raw;
            bool same = before.Equals(value);
            if (same && held.Field != null)
            {
                return;
            }
            held = new FieldValue(field, value);
            bool silent = same || field.Notify switch
            {
                Notify.WhileRelevant => !live,
                Notify.Always => written.Contains((entity.Id.Value, field.Name)),
                _ => false,
            };
            if (!silent)
            {
                notices.Post(Row.Changes, Happening.Changed, entity, held);
            }
        }

        /// <summary>Deals with a field that does not reach the viewer.</summary>
        private void Lose(Entity entity, FieldSchema field, bool reached)
        {
            ref FieldValue held = ref entity.Values[field.Index];
            if (held.Field == null || !field.Admits(entity.Header.Audience, entity.Header.Teams))
            {
                held = default;
            }
            else if (field.Resets)
            {
                bool fires = field.Notify == Notify.Always ? reached : field.Notify != Notify.WhileRelevant && !held.Raw.Equals(field.Default);
                held = new FieldValue(field, field.Default);
                if (fires)
                {
                    notices.Post(Row.Changes, Happening.Changed, entity, held);
                }
            }
        }

        private void PostEvents(List<GatewayEvent> events)
        {
            foreach (GatewayEvent happened in events)
            {
                switch (happened.Kind, Find(happened.Id))
                {
                    case (EventKind.Called, var entity):
                        notices.Called(happened.Call!, entity);
                        break;
                    case (EventKind.Joined or EventKind.Left, _):
                        notices.Presence(happened.Names[0], happened.Kind == EventKind.Joined);
                        break;
                    case (EventKind.Written, Entity entity):
                        notices.Post(Row.Events, Happening.Changed, entity, happened.Value);
                        break;
                    case (EventKind.Predicted, Entity entity):
                        entity.Prediction = (happened.Number, happened.Index);
                        break;
                    case (EventKind.Carried, Entity entity):
                        entity.Carried = (happened.Parent, happened.Offset);
                        notices.Post(Row.Events, Happening.Carried, entity);
                        break;
                }
            }
        }

        private void Remove(Entity entity, bool isDestroyed)
        {
            Entities.Remove(entity.Id);
            entity.IsInView = false;
            Own.Forget(entity);
            Unname(entity);
            notices.Post(Row.Removals, isDestroyed ? Happening.Destroyed : Happening.OutOfView, entity);
        }

        private void Unname(Entity entity)
        {
            if (Find(entity.Map, entity.Name) == entity)
            {
                byName.Remove((entity.Map, entity.Name));
            }
        }
    }
}
