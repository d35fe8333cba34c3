#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Replica;
using Ambit.Wire;

namespace Ambit.Drawing
{
    /// <summary>
    /// Works out where to draw a client's entities in each frame. It predicts what the player steers, interpolates the rest a
    /// little in the past, and holds arrivals, hits and removals back until that past reaches them. Its events are raised in
    /// <see cref="Update"/>, once the frame's positions are known.
    /// </summary>
    public sealed class DrawManager : IObserver, IDisposable
    {
        private const double PingEveryMs = 1000;

        /// <summary>A call or an input takes eight sightings, and one is of the shooter.</summary>
        private const int MaxSightings = 8;

        /// <summary>By the name of a type, what makes a predictor for it, if it has a model.</summary>
        private readonly Dictionary<string, Func<Drawable, Predictor?>?> types = new();
        private readonly Dictionary<Entity, Drawable> drawables = new();
        private readonly List<Drawable> predicted = new();
        private readonly Command ping = Command.Ping();
        private readonly Action<Reply> notePing;
        private double newestMoveMs, pingAtMs;

        /// <summary>Follows a client, which need not be connected yet.</summary>
        public DrawManager(AmbitClient client)
        {
            Client = client ?? throw new ArgumentNullException(nameof(client));
            (Scene, Cargo, Guesses) = (new Scene(this), new Cargo(this), new Guesses(this));
            notePing = reply => Clock.PingDelayMs = reply.Error == null ? client.Clock.GatewayMs - reply.TimeMs : Clock.PingDelayMs;
            client.Notices.Observers = client.Notices.Observers.Append(this).ToArray();
            client.CallObserved += NoteCall;
            client.ResumeObserved += NoteResume;
            NoteResume();
            foreach (Entity entity in client.Entities)
            {
                Cargo.Add(entity);
            }
        }

        /// <summary>A drawable is first to be drawn. For a predicted spawn it is raised at once.</summary>
        public event Action<Drawable>? Added;

        /// <summary>As <see cref="AmbitClient.Changed"/>, for entities of any type. The value may be older than the entity's.</summary>
        public event Action<Entity, FieldValue>? Changed;

        /// <summary>As <see cref="AmbitClient.Called"/>.</summary>
        public event Action<IncomingCall>? Called;

        /// <summary>A drawable is no longer to be drawn.</summary>
        public event Action<Drawable, Ending>? Removed;

        /// <summary>How far behind the arriving states other entities are shown, on top of the jitter that is measured. It should cover the gap between two states.</summary>
        public TimeSpan Cushion { get => TimeSpan.FromMilliseconds(Clock.CushionMs); set => Clock.CushionMs = value.TotalMilliseconds; }

        /// <summary>The time over which a correction is spread.</summary>
        public TimeSpan Smoothing { get => TimeSpan.FromMilliseconds(Clock.SmoothingMs); set => Clock.SmoothingMs = value.TotalMilliseconds; }

        /// <summary>All that is to be drawn in this frame.</summary>
        public Dictionary<Drawable, bool>.KeyCollection Drawables => Scene.Shown.Keys;

        internal AmbitClient Client { get; }

        internal FrameClock Clock { get; } = new();

        /// <summary>What the game's code throws comes out of the next update.</summary>
        internal Guard Guard { get; } = new();

        internal Scene Scene { get; }

        internal Cargo Cargo { get; }

        internal Guesses Guesses { get; }

        internal Dictionary<Entity, Drawable>.ValueCollection All => drawables.Values;

        /// <summary>Gives the entities of these types drawables, which move smoothly. One that this client moves is shown where it was put.</summary>
        public void Interpolate(params string[] typeNames)
        {
            foreach (string type in typeNames.Where(type => types.TryAdd(type, null)))
            {
                AdmitAll(type);
            }
        }

        /// <summary>
        /// Runs a model for the entities of its type that this client owns, and interpolates the others. <paramref name="input"/>
        /// says what the player asks for. It is called once for each tick, and between ticks while it keeps giving the same.
        /// </summary>
        public Prediction<TState> Predict<TEntity, TInput, TState>(Model<TEntity, TInput, TState> model, Func<TEntity, TInput> input)
            where TEntity : Entity
            where TInput : struct, IMessage
            where TState : struct, IMessage
        {
            var outcome = new Prediction<TState>(entity =>
                DrawableOf(entity)?.Mover is Predictor<TEntity, TInput, TState> predictor ? predictor.Shown : model.Place(default, PositionOf(entity)));
            if (types.GetValueOrDefault(model.Type) != null)
            {
                throw new InvalidOperationException($"{model.Type} has a model already.");
            }
            types[model.Type] = drawable =>
            {
                if (drawable.Entity is TEntity entity && entity.Type.Find(model.Field)?.IsModel == true)
                {
                    return new Predictor<TEntity, TInput, TState>(this, drawable, model, input, outcome);
                }
                Guard.Keep(new InvalidOperationException($"{model.Type} cannot be predicted. Set ClientOptions.CreateEntity, and run ambit gen for this world."));
                return null;
            };
            AdmitAll(model.Type);
            return outcome;
        }

        /// <summary>
        /// Sends the inputs that are due, and works out where to show each entity. Call it in each frame, after
        /// <see cref="AmbitClient.Poll"/>. An engine that knows when its frame began should always pass that, by any steady clock.
        /// </summary>
        public void Update(TimeSpan? frameTime = null)
        {
            if (Client.Session == null)
            {
                return;
            }
            Clock.Rate = Client.Session.TickRate;
            Clock.Advance(frameTime?.TotalMilliseconds ?? Client.Clock.NowMs, Client.Clock.GatewayMs);
            if (newestMoveMs > 0)
            {
                Clock.Measure(newestMoveMs);
                newestMoveMs = 0;
            }
            if (Client.IsConnected && Client.Clock.NowMs >= pingAtMs)
            {
                pingAtMs = Client.Clock.NowMs + PingEveryMs;
                Client.Send(ping, notePing);
            }
            // A model's spawns raise events, whose handlers may add to the list.
            for (int i = 0; i < predicted.Count; i++)
            {
                Guard.Run(drawable => drawable.Mover!.Run(), predicted[i]);
            }
            foreach (Drawable drawable in drawables.Values)
            {
                (drawable.Mover as Follower)?.Run();
            }
            foreach (Drawable drawable in predicted)
            {
                drawable.Shown = ((Predictor)drawable.Mover!).Carry(drawable.Shown);
            }
            Cargo.Run();
            Guesses.Run();
            Scene.Advance(false);
            Guard.Rethrow();
        }

        /// <summary>Where to draw an entity in this frame, in the client's coordinates.</summary>
        public Point PositionOf(Entity entity) => Show(entity, DrawableOf(entity));

        /// <summary>What this frame shows along a line of fire, for the <see cref="CallCommand.Seen"/> of a shot that is to be judged by it.</summary>
        public Seen Aim(Entity shooter, Point from, Point direction) => new(Clock.View.NowMs, Sight(shooter, from, direction));

        /// <summary>
        /// Sends a <see cref="SpawnCommand"/>, or a call whose handler spawns, and shows what that will make at once. The real entities
        /// take the drawables over with no jump. List spawns of one type in the order in which they are made.
        /// </summary>
        public void Spawn(Command command, IReadOnlyList<PredictedSpawn> spawns, Action<Reply>? done = null)
        {
            long number = command switch
            {
                CallCommand call => call.Prediction = Guesses.Show(spawns),
                SpawnCommand spawn => spawn.Prediction = Guesses.Show(spawns),
                _ => throw new ArgumentException("Only a call or a spawn can have predicted spawns.", nameof(command)),
            };
            Client.Send(command, reply =>
            {
                Guesses.Settle(number, reply.Error != null);
                (done ?? Client.RaiseIfRefused)(reply);
            });
        }

        /// <summary>Stops following the client, and leaves it open.</summary>
        public void Dispose()
        {
            Client.Notices.Observers = Client.Notices.Observers.Where(observer => observer != this).ToArray();
            Client.CallObserved -= NoteCall;
            Client.ResumeObserved -= NoteResume;
        }

        void IObserver.Note(Happening what, Entity entity, in FieldValue value)
        {
            Drawable? drawable = DrawableOf(entity);
            switch (what)
            {
                case Happening.Added when drawable == null:
                    Admit(entity, Client.AsOfMs);
                    break;
                case Happening.Level or Happening.Owner or Happening.Parent when drawable != null:
                    ChooseMover(drawable);
                    break;
                case Happening.Glided when drawable != null:
                    newestMoveMs = entity.Level == Level.Background ? newestMoveMs : Math.Max(newestMoveMs, entity.TimeMs);
                    drawable.Mover?.NoteMove(false);
                    break;
                case Happening.Teleported or Happening.ChangedMap:
                    Cargo.NoteJump(entity);
                    if (drawable != null)
                    {
                        drawable.Jumped = true;
                        drawable.Mover?.NoteMove(true);
                    }
                    break;
                case Happening.Changed:
                    (drawable?.Mover as Predictor)?.NoteReport();
                    if (Changed != null)
                    {
                        Scene.Happen(entity, value, null);
                    }
                    break;
                case Happening.Carried:
                    Cargo.Add(entity);
                    break;
                case Happening.Destroyed or Happening.OutOfView when drawable != null:
                    // No input may go to an entity that is gone. Its drawable stays until the drawn clock has got that far.
                    predicted.Remove(drawable);
                    Scene.Depart(drawable, what == Happening.Destroyed ? Ending.Destroyed : Ending.OutOfView);
                    break;
                case Happening.Destroyed or Happening.OutOfView:
                    Cargo.Forget(entity);
                    break;
            }
        }

        internal bool Moves(string type) => types.ContainsKey(type);

        internal Drawable? DrawableOf(Entity entity) => drawables.TryGetValue(entity, out Drawable drawable) ? drawable : null;

        internal Point Show(Entity entity, Drawable? drawable) => Client.Coordinates.Show(entity.Header.Loop, Cargo.At(entity, drawable));

        /// <summary>Of the entities that are drawn, gives the shooter and those nearest to a line of fire.</summary>
        internal (EntityId, Point)[] Sight(Entity shooter, Point from, Point direction)
        {
            double Miss(Point at) => (at - from - (direction * (Point.Dot(at - from, direction) is > 0 and double along ? along / Point.Dot(direction, direction) : 0))).Length;
            return All.Where(drawable => drawable.Entity!.Map == shooter.Map).OrderBy(drawable => drawable.Entity == shooter ? -1 : Miss(drawable.Position))
                .Take(MaxSightings).Select(drawable => (drawable.Entity!.Id, drawable.Position)).ToArray();
        }

        internal void Release(Drawable drawable)
        {
            drawables.Remove(drawable.Entity!);
            Cargo.Forget(drawable.Entity!);
        }

        internal void RaiseAdded(Drawable drawable) => Guard.Run(Added, drawable);

        internal void RaiseRemoved(Drawable drawable, Ending ending) => Guard.Run(gone => gone.Removed?.Invoke(gone.drawable, gone.ending), (Removed, drawable, ending));

        internal void RaiseHappened(Entity? entity, FieldValue value, IncomingCall? call)
        {
            if (call != null)
            {
                Guard.Run(Called, call);
            }
            else
            {
                Guard.Run(change => change.Changed?.Invoke(change.entity!, change.value), (Changed, entity, value));
            }
        }

        private void NoteCall(IncomingCall call, Entity? entity)
        {
            if (Called != null)
            {
                Scene.Happen(entity, default, call);
            }
        }

        private void NoteResume()
        {
            (newestMoveMs, pingAtMs) = (0, double.NegativeInfinity);
            predicted.ForEach(drawable => ((Predictor)drawable.Mover!).ForgetInputs());
        }

        /// <summary>The name by which the game knows an entity's type, which may be from before a rename, or null if the manager does not move it.</summary>
        private string? TypeOf(Entity entity) => Moves(entity.Type.Name) ? entity.Type.Name : entity.Type.FormerNames.Find(Moves);

        private void AdmitAll(string type)
        {
            foreach (Entity entity in Client.Entities.Where(entity => TypeOf(entity) == type).OrderBy(entity => entity.Arrival))
            {
                if (DrawableOf(entity) is Drawable drawable)
                {
                    ChooseMover(drawable);
                }
                else
                {
                    Admit(entity, 0);
                }
            }
        }

        private void Admit(Entity entity, double asOfMs)
        {
            if (TypeOf(entity) is not string type)
            {
                return;
            }
            Guess? guess = Guesses.Take(entity);
            Drawable drawable = drawables[entity] = guess?.Drawable ?? new Drawable(this, type);
            drawable.Entity = entity;
            ChooseMover(drawable);
            if (guess == null)
            {
                Scene.Arrive(drawable, asOfMs);
            }
            else
            {
                (drawable.Mover as Follower)?.SetCourse(guess);
            }
        }

        /// <summary>Gives a drawable the mover that its entity's owner calls for, and keeps the one that it has if that fits.</summary>
        private void ChooseMover(Drawable drawable)
        {
            Entity entity = drawable.Entity!;
            Mover? mover = entity.IsMine ? drawable.Mover as Predictor ?? types[drawable.Type]?.Invoke(drawable) : null;
            if (mover == null && !(entity.IsMine && entity.Type.ClientMoves && entity.Parent.IsNone))
            {
                mover = drawable.Mover as Follower ?? new Follower(drawable);
            }
            (mover as Follower)?.Revise();
            (mover as Predictor)?.NoteReport();
            if (mover != drawable.Mover)
            {
                (drawable.Jumped, drawable.Mover) = (drawable.Jumped || drawable.Mover == null, mover);
                predicted.Remove(drawable);
                if (mover is Predictor)
                {
                    predicted.Add(drawable);
                }
            }
        }
    }
}
