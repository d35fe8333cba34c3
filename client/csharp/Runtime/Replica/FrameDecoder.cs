#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using Ambit.Wire;

namespace Ambit.Replica
{
    /// <summary>Decodes the frames of one connection into its slots. After it has thrown it is of no more use.</summary>
    internal sealed class FrameDecoder
    {
        private const ulong MaxSlots = 1 << 26;

        /// <summary>Higher slots are kept in a dictionary, so that one large number cannot make the array huge.</summary>
        private const int DenseSlots = 1 << 20;

        /// <summary>Roughly what a slot and its entity take, and each of their fields.</summary>
        private const int SlotBytes = 768, CellBytes = 96;

        private readonly Coordinates coordinates;
        private readonly long memoryLimit;
        private readonly Dictionary<long, Slot?> sparse = new();
        private Slot?[] dense = new Slot?[256];
        private string lastMap = "";
        private long serial;

        /// <summary>What the slots hold, and what the present frame has replaced or removed. A short patch can make a long value.</summary>
        private long heldBytes, freedBytes;

        public FrameDecoder(WorldSchema schema, long tick, int tickRate, Coordinates coordinates, long memoryLimit) =>
            (Schema, Tick, TickRate, this.coordinates, this.memoryLimit) = (schema, tick, tickRate, coordinates, memoryLimit);

        public WorldSchema Schema { get; }

        public long Tick { get; private set; }

        public int TickRate { get; }

        /// <summary>How many frames have been read.</summary>
        public int Frames { get; private set; }

        /// <summary>The slots in use, and those that the last frame freed.</summary>
        public Dictionary<EntityId, Slot> ById { get; } = new();

        /// <summary>What the last message brought news of, in its order.</summary>
        public List<Slot> Touched { get; } = new();

        public List<Slot> Removed { get; } = new();

        public double MsOf(long tick) => tick * 1000.0 / TickRate;

        /// <summary>Reads the frame at the start of a gateway's message, if it has one, and returns where the ServerMessage starts.</summary>
        public int Read(ReadOnlySpan<byte> message)
        {
            ForgetLastFrame();
            if (!message.IsEmpty && message.At(0) == 0)
            {
                return 1;
            }
            var reader = new BitReader(message);
            Require(reader.Flag(), "a frame starts with a 0 bit");
            Frames++;
            Tick += reader.Small();
            while (true)
            {
                switch (reader.Few(2))
                {
                    case 0:
                        return reader.BytesRead;
                    case 1:
                        ReadUpdates(ref reader);
                        break;
                    case 2:
                        ReadState(ref reader);
                        break;
                    default:
                        ReadRemoval(ref reader);
                        break;
                }
            }
        }

        public void ForgetLastFrame()
        {
            foreach (Slot slot in Removed)
            {
                ById.Remove(slot.Id);
            }
            Touched.Clear();
            Removed.Clear();
            (heldBytes, freedBytes) = (heldBytes - freedBytes, 0);
        }

        private static void Require(bool holds, string fault)
        {
            if (!holds)
            {
                throw new InvalidDataException(fault);
            }
        }

        private static long SizeOf(Slot slot)
        {
            long size = SlotBytes + (2L * (slot.Name.Length + slot.Header.Owner.Length + slot.Header.Map.Length + slot.Header.Teams.Length));
            foreach (Cell cell in slot.Cells)
            {
                size += CellBytes + cell.Value.Bytes.Length;
            }
            return size;
        }

        private void Reserve(long bytes) => Require((heldBytes += bytes) <= memoryLimit, "the replica has outgrown ClientOptions.MemoryLimit");

        private void ReadUpdates(ref BitReader reader)
        {
            long number = -1;
            for (long left = reader.Small() + 1; left > 0; left--)
            {
                number += reader.Small() + 1;
                Slot slot = Touch(InUse((ulong)number));
                FieldSchema[] tracked = slot.Tracked ?? throw new InvalidDataException("a slot has an update but no track");
                bool plain = reader.Flag();
                if (plain || reader.Flag())
                {
                    slot.TrackAge = plain ? slot.TrackAge : reader.Small();
                    slot.Advance(ref reader, tracked, plain, Frames);
                    slot.Tick = Tick - slot.TrackAge;
                }
                if (!plain)
                {
                    ReadFields(ref reader, slot, 0);
                }
            }
        }

        private void ReadState(ref BitReader reader)
        {
            ulong number = reader.Big();
            Slot slot = Touch(reader.Flag() ? ReadNewEntity(ref reader, number) : InUse(number));
            slot.DetailFrame = Frames;
            (long level, long audience) = (reader.Small(), reader.Small());
            Require(level <= 2 && audience <= 2, "a state has an unknown level or audience");
            bool owns = (Audience)audience == Audience.Owner;
            long seen = owns ? (long)reader.Big() : 0;
            // An owner's first state speaks for the fields that it leaves out too.
            for (int i = 0; owns && slot.Header.Audience != Audience.Owner && i < slot.Cells.Length; i++)
            {
                slot.Cells[i].Seen = seen;
            }
            (slot.Header.Level, slot.Header.Audience) = ((Level)level, (Audience)audience);
            if (reader.Flag())
            {
                ReadHeader(ref reader, slot);
            }
            bool hasPosition = reader.Flag();
            if (hasPosition)
            {
                (slot.Tick, slot.PositionFrame, slot.PositionSeen) = (Tick - reader.Small(), Frames, seen);
                slot.ReadPosition(ref reader);
            }
            ReadFields(ref reader, slot, seen);
            slot.Tracked = null;
            if (hasPosition && reader.Flag())
            {
                slot.ReadTrack(ref reader);
            }
        }

        private Slot ReadNewEntity(ref BitReader reader, ulong number)
        {
            var id = new EntityId(reader.Bits(64));
            long type = reader.Small();
            Require(type < Schema.Types.Count && !id.IsNone, "a new entity has an unknown type or no id");
            Require(number < MaxSlots && Find(number) == null, "a new entity's slot is not free");
            var slot = new Slot(id, Schema.Types[(int)type], reader.Text(), serial++) { Tick = Tick };
            Require(ById.TryAdd(id, slot), "an entity is in two slots");
            Reserve(SizeOf(slot));
            Place(number, slot);
            return slot;
        }

        private void ReadHeader(ref BitReader reader, Slot slot)
        {
            long oldSize = SizeOf(slot);
            ref Header header = ref slot.Header;
            header.Owner = reader.Text(header.Owner);
            header.Parent = new EntityId(reader.Flag() ? reader.Bits(64) : 0);
            lastMap = reader.Flag() ? reader.Text(lastMap) : lastMap;
            ulong teleports = reader.Big();
            if (teleports != header.Teleports || lastMap != header.Map)
            {
                (header.Teleports, header.Map, slot.Tick) = (teleports, lastMap, Tick);
                slot.SetLoop(coordinates.LoopOf(lastMap));
            }
            header.Grant = reader.Big();
            header.Teams = slot.Type.HasTeams ? reader.Text(header.Teams) : "";
            Reserve(SizeOf(slot) - oldSize);
        }

        private void ReadFields(ref BitReader reader, Slot slot, long seen)
        {
            long index = -1;
            for (long left = reader.Small(); left > 0; left--)
            {
                index += reader.Small() + 1;
                Require(index < slot.Cells.Length, "a frame names a field that does not exist");
                ref Cell cell = ref slot.Cells[index];
                freedBytes += cell.Value.Bytes.Length;
                cell.Value = ReadValue(ref reader, slot.Type.FieldArray[index], cell.Value.Bytes);
                cell.Frame = slot.DetailFrame = Frames;
                cell.Seen = seen;
            }
        }

        private RawValue ReadValue(ref BitReader reader, FieldSchema field, byte[] old)
        {
            if (field.IsOptional && reader.Flag())
            {
                Reserve(field.Unset.Bytes.Length);
                return field.Unset;
            }
            return field.Form switch
            {
                Form.Flag => new RawValue((long)reader.Few(1)),
                Form.Whole => new RawValue(reader.Signed()),
                Form.Natural => new RawValue((long)reader.Big()),
                Form.Real32 => new RawValue((long)reader.Few(32)),
                Form.Real64 => new RawValue((long)reader.Bits(64)),
                _ => RawValue.Of(ReadData(ref reader, field, old)),
            };
        }

        private byte[] ReadData(ref BitReader reader, FieldSchema field, byte[] old)
        {
            bool isPatch = reader.Flag();
            byte[] sent = reader.Data();
            int size = isPatch ? Patch.Measure(old, sent) : sent.Length;
            Reserve(size);
            byte[] data = isPatch ? new byte[size] : sent;
            if (isPatch)
            {
                Patch.Apply(old, sent, data);
            }
            if (field.Form == Form.Protobuf)
            {
                new Records(data).Check();
            }
            return data;
        }

        private void ReadRemoval(ref BitReader reader)
        {
            ulong number = reader.Big();
            Slot slot = InUse(number);
            slot.Destroyed = reader.Flag();
            freedBytes += SizeOf(slot);
            Place(number, null);
            Removed.Add(slot);
        }

        private Slot? Find(ulong number) => number < (ulong)dense.Length ? dense[number] : sparse.GetValueOrDefault((long)number);

        private Slot InUse(ulong number) => Find(number) ?? throw new InvalidDataException("a frame names a slot that is free");

        private void Place(ulong number, Slot? slot)
        {
            if (number < DenseSlots)
            {
                Array.Resize(ref dense, (int)number < dense.Length ? dense.Length : Math.Min(2 * (int)number, DenseSlots));
                dense[number] = slot;
            }
            else if (slot != null)
            {
                sparse[(long)number] = slot;
            }
            else
            {
                sparse.Remove((long)number);
            }
        }

        private Slot Touch(Slot slot)
        {
            if (slot.Frame != Frames)
            {
                slot.Frame = Frames;
                Touched.Add(slot);
            }
            return slot;
        }
    }
}
