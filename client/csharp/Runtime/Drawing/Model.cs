#nullable enable
using System;
using System.Collections.Generic;
using Ambit.Wire;

namespace Ambit.Drawing
{
    /// <summary>
    /// The client's copy of a model that the game's Go logic runs, a tick at a time. <c>ambit gen</c> writes a subclass for each
    /// type that has one. States are in the map's coordinates, wherever the origin is.
    /// </summary>
    public abstract class Model<TEntity, TInput, TState>
        where TEntity : Entity
        where TInput : struct, IMessage
        where TState : struct, IMessage
    {
        /// <summary>Names the type, and the field that holds the state, with that field's protobuf number.</summary>
        protected Model(string type, string field, int number) => (Type, Field, Number) = (type, field, number);

        internal string Type { get; }

        internal string Field { get; }

        internal int Number { get; }

        /// <summary>
        /// Advances a state by <paramref name="dt"/> seconds. It must give the same numbers as Go's Step, and of the entity it may
        /// read only the map and the fields.
        /// </summary>
        public abstract TState Advance(TState state, TInput input, double dt, TEntity entity);

        /// <summary>Where a state puts the entity.</summary>
        public abstract Point PositionOf(TState state);

        /// <summary>The state moved to a position, with the rest of it kept.</summary>
        public abstract TState Place(TState state, Point at);

        /// <summary>Whether a predicted state needs no correction. By default, that is if the positions are within a millimetre.</summary>
        public virtual bool Agrees(TState predicted, TState actual) => (PositionOf(predicted) - PositionOf(actual)).Length < 0.001;

        /// <summary>The state that is a share of the way from one to the next. By default, only the position is blended.</summary>
        public virtual TState Blend(TState earlier, TState later, double share) => Place(later, Point.Lerp(PositionOf(earlier), PositionOf(later), share));

        /// <summary>The input of a player who does nothing. It must agree with Go's Idle, and is all zeros by default.</summary>
        public virtual TInput Idle(TState state) => default;

        /// <summary>The line of fire of an input that shoots, from the state as it is drawn. The input then carries what the player saw along it.</summary>
        public virtual (Point From, Point Direction)? Aim(TState drawn, TInput input) => null;

        /// <summary>What the authority's OnInput hooks will spawn for an input, which the owner then shows at once.</summary>
        public virtual IReadOnlyList<PredictedSpawn> Spawns(TState drawn, TInput input) => Array.Empty<PredictedSpawn>();
    }

    /// <summary>The outcome of running a model, for the entities that this client owns.</summary>
    public sealed class Prediction<TState>
    {
        private readonly Func<Entity, TState> stateOf;

        internal Prediction(Func<Entity, TState> stateOf) => this.stateOf = stateOf;

        /// <summary>How often the authority has disagreed with a prediction, other than by a teleport or a parent's motion.</summary>
        public int Corrections { get; internal set; }

        /// <summary>The state to draw in this frame. That of another's entity has only the position.</summary>
        public TState StateOf(Entity entity) => stateOf(entity);
    }
}
