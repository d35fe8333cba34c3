#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.ExceptionServices;

namespace Ambit.Replica
{
    /// <summary>The rows of the protocol's table of callbacks, in order, with those for the coordinates and the connection's news.</summary>
    internal enum Row
    {
        Origin,
        Adds,
        Headers,
        Moves,
        Changes,
        Events,
        Removals,
        Replies,
        Synced,
        Connection,
        Images,
    }

    /// <summary>What has happened to an entity.</summary>
    internal enum Happening
    {
        Added,
        Level,
        Owner,
        Parent,
        Share,
        Glided,
        Teleported,
        ChangedMap,
        Changed,
        Carried,
        Destroyed,
        OutOfView,
        Image,
        Wrote,
    }

    /// <summary>A part of the SDK that follows the replica. It hears before the game does, whatever the game's handlers throw.</summary>
    internal interface IObserver
    {
        void Note(Happening what, Entity entity, in FieldValue value);
    }

    /// <summary>
    /// Runs the game's code. An exception in it must not leave the SDK half way through a message, so it is kept, and thrown
    /// when the work is done.
    /// </summary>
    internal sealed class Guard
    {
        private const int MaxKept = 16;

        private readonly List<Exception> kept = new();

        public void Keep(Exception thrown)
        {
            if (kept.Count < MaxKept)
            {
                kept.Add(thrown);
            }
        }

        public void Run(Action action) => Run(run => run(), action);

        public void Run<T>(Action<T>? action, T argument)
        {
            try
            {
                action?.Invoke(argument);
            }
            catch (Exception thrown)
            {
                Keep(thrown);
            }
        }

        public void Rethrow()
        {
            if (kept.Count > 0)
            {
                Exception thrown = kept.Count == 1 ? kept[0] : new AggregateException(kept);
                kept.Clear();
                ExceptionDispatchInfo.Capture(thrown).Throw();
            }
        }
    }

    /// <summary>Gathers what a message must fire, and fires it in the protocol's order once the replica is whole.</summary>
    internal sealed class Notices
    {
        private readonly AmbitClient client;
        private readonly List<(Happening What, Entity? Entity, FieldValue Value, Action? Action)>[] rows =
            Enumerable.Range(0, (int)Row.Images + 1).Select(_ => new List<(Happening, Entity?, FieldValue, Action?)>()).ToArray();

        /// <summary>Moves come by the thousand, so their row has smaller entries.</summary>
        private readonly List<(Entity Entity, Motion Motion)> moves = new();

        public Notices(AmbitClient client) => this.client = client;

        public Guard Guard { get; } = new();

        /// <summary>It is replaced and never changed, since a handler may add an observer.</summary>
        public IObserver[] Observers { get; set; } = Array.Empty<IObserver>();

        /// <summary>Once it is set, only replies fire, so that no task is left waiting.</summary>
        public bool IsSilenced { get; set; }

        public void Post(Row row, Happening what, Entity entity, in FieldValue value = default) => rows[(int)row].Add((what, entity, value, null));

        public void Post(Row row, Action action) => rows[(int)row].Add((default, null, default, action));

        public void Moved(Entity entity, Motion motion) => moves.Add((entity, motion));

        // Each closure has a method of its own, since C# allocates one on entering the method that may need it.
        public void Post<T>(Row row, Action<T> action, T argument) => Post(row, () => action(argument));

        public void OriginShifted(Point shift) => Post(Row.Origin, client.RaiseOriginShifted, shift);

        public void Called(IncomingCall call, Entity? entity) => Post(Row.Events, () => client.RaiseCalled(call, entity));

        public void Presence(string user, bool joined) => Post(Row.Events, () => client.RaisePresence(user, joined));

        public void Fire()
        {
            for (Row row = Row.Origin; row <= Row.Images; row++)
            {
                if (row == Row.Moves)
                {
                    FireMoves();
                }
                var notices = rows[(int)row];
                // What a handler adds to its own row waits for the next time, so that a retry of a refusal cannot loop for ever.
                int count = notices.Count;
                for (int i = 0; i < count; i++)
                {
                    (Happening what, Entity? entity, FieldValue value, Action? action) = notices[i];
                    if (entity != null)
                    {
                        Tell(what, entity, value);
                    }
                    else if (!IsSilenced || row == Row.Replies)
                    {
                        Guard.Run(action!);
                    }
                }
                notices.RemoveRange(0, count);
            }
        }

        public void Tell(Happening what, Entity entity, in FieldValue value)
        {
            try
            {
                if (!IsSilenced)
                {
                    foreach (IObserver observer in Observers)
                    {
                        observer.Note(what, entity, value);
                    }
                    client.Raise(what, entity, value);
                }
            }
            catch (Exception thrown)
            {
                Guard.Keep(thrown);
            }
        }

        private void FireMoves()
        {
            foreach ((Entity entity, Motion motion) in moves)
            {
                Tell(Happening.Glided + (int)motion, entity, default);
            }
            moves.Clear();
        }
    }
}
