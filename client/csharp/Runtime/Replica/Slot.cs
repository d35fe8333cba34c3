#nullable enable
using System;
using System.IO;
using System.Runtime.CompilerServices;
using Ambit.Wire;

namespace Ambit.Replica
{
    /// <summary>
    /// All that one connection has said about an entity. Frames are decoded into slots, and the replica follows them
    /// afterwards, so a malformed frame or an unfinished resume leaves the replica as it was.
    /// </summary>
    internal sealed class Slot
    {
        public readonly EntityId Id;
        public readonly TypeSchema Type;
        public readonly string Name;

        /// <summary>Counts the slots in the order of their arrival.</summary>
        public readonly long Arrival;
        public readonly Cell[] Cells;

        /// <summary>The replica's entity, once it follows this slot.</summary>
        public Entity? Held;
        public Header Header = new() { Owner = "", Map = "", Teams = "", Loop = Loop.Flat };
        public bool Destroyed;

        /// <summary>The numbers of the frames that last brought anything, more than channels, and the position.</summary>
        public int Frame, DetailFrame, PositionFrame;

        /// <summary>When the position was taken, and the <c>seen</c> that came with it.</summary>
        public long Tick, PositionSeen;

        /// <summary>The fields in the track, or null if there is no track.</summary>
        public FieldSchema[]? Tracked;
        public long TrackAge;

        private long x, y, z;
        private Channel trackX, trackY, trackZ;

        public Slot(EntityId id, TypeSchema type, string name, long arrival)
        {
            (Id, Type, Name, Arrival) = (id, type, name, arrival);
            Cells = Array.ConvertAll(type.FieldArray, field => new Cell { Value = field.Default, Track = { Period = field.WrapSteps } });
        }

        public Point Position => Type.Scale.FromSteps(x, y, z);

        public void SetLoop(Loop loop)
        {
            Header.Loop = loop;
            (trackX.Period, trackY.Period, trackZ.Period) = loop.PeriodSteps(Type.Scale);
        }

        public void ReadPosition(ref BitReader reader) => (x, y, z) = (reader.Signed(), reader.Signed(), reader.Signed());

        public void ReadTrack(ref BitReader reader)
        {
            Tracked = Type.Channels[(int)Header.Level];
            TrackAge = reader.Small();
            trackX.Read(ref reader, x, Type.IsCoarse);
            trackY.Read(ref reader, y, Type.IsCoarse);
            trackZ.Read(ref reader, z, Type.IsCoarse);
            foreach (FieldSchema field in Tracked)
            {
                Cells[field.Index].Track.Read(ref reader, 0, Type.IsCoarse);
            }
        }

        /// <summary>Advances the track, and takes the position and the channel fields from it.</summary>
        public void Advance(ref BitReader reader, FieldSchema[] tracked, bool plain, int frame)
        {
            x = trackX.Advance(ref reader, plain);
            y = trackY.Advance(ref reader, plain);
            z = trackZ.Advance(ref reader, plain);
            PositionFrame = frame;
            PositionSeen = 0;
            foreach (FieldSchema field in tracked)
            {
                ref Cell cell = ref Cells[field.Index];
                cell.Value = new RawValue(cell.Track.Advance(ref reader, plain));
                cell.Frame = frame;
                cell.Seen = 0;
            }
        }
    }

    /// <summary>What a state says of an entity besides its position and its fields.</summary>
    internal struct Header
    {
        public Level Level;
        public Audience Audience;
        public string Owner, Map, Teams;
        public EntityId Parent;
        public ulong Teleports, Grant;
        public Loop Loop;

        public readonly bool Gets(FieldSchema field) => field.Reaches(Level, Audience, Teams);
    }

    /// <summary>A field's value in a slot, with the frame and the <c>seen</c> that brought it.</summary>
    internal struct Cell
    {
        public RawValue Value;
        public int Frame;
        public long Seen;
        public Channel Track;
    }

    /// <summary>One number that a track predicts. See "Tracks" in docs/protocol.md.</summary>
    internal struct Channel
    {
        /// <summary>The steps after which the number wraps, or 0.</summary>
        public long Period;

        private long value, step, energy, unit;

        public void Read(ref BitReader reader, long origin, bool coarse) =>
            (value, step, energy, unit) = (origin + reader.Signed(), reader.Signed(), (long)reader.Big(), coarse ? reader.Small() + 1 : 1);

        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public long Advance(ref BitReader reader, bool plain) => plain && (step | energy) == 0 ? value : Correct(ref reader, plain);

        private long Correct(ref BitReader reader, bool plain)
        {
            if (!plain && unit > 1 && reader.Flag())
            {
                (step, energy) = (0, 0);
                return value = Scale.Wrap(value + reader.Signed(), Period);
            }
            if ((ulong)energy >= 1UL << 57)
            {
                throw new InvalidDataException("a track's errors have grown past any position");
            }
            // The exponent of a double is its bit length, which .NET Standard has no other quick way to find.
            int k = (int)(BitConverter.DoubleToInt64Bits((energy >> 4) | 1) >> 52) - 1023;
            long miss = (reader.Small() << k) + (long)reader.Few(k);
            long residual = Records.Unzigzag((ulong)miss) * unit;
            value = Scale.Wrap(value + step + residual, Period);
            step += residual - (residual / 2);
            energy += (4 * miss) - ((energy + 3) >> 2);
            return value;
        }
    }
}
