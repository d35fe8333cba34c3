#nullable enable
using System;
using System.Collections.Generic;
using Ambit.Wire;

namespace Ambit.Drawing
{
    /// <summary>What the manager needs of a predictor, whatever its model.</summary>
    internal abstract class Predictor : Mover
    {
        protected Predictor(Drawable drawable) : base(drawable) { }

        /// <summary>Forgets the inputs that a lost connection has either delivered by now or never will.</summary>
        public abstract void ForgetInputs();

        /// <summary>Takes the authority's report, if a new one has come.</summary>
        public abstract void NoteReport();

        /// <summary>Keeps a predicted child on its parent, although the child is drawn in the future and the parent in the past.</summary>
        public abstract Point Carry(Point at);
    }

    /// <summary>Runs an owned entity ahead of the authority, as "Inputs" in docs/protocol.md says.</summary>
    internal sealed class Predictor<TEntity, TInput, TState> : Predictor
        where TEntity : Entity
        where TInput : struct, IMessage
        where TState : struct, IMessage
    {
        /// <summary>How far a prediction may run ahead of the authority, and how much of a long frame is made up for.</summary>
        private const double MaxUnacknowledgedMs = 2000, MaxCatchUpMs = 250;
        private const int AppliedRecord = 19000;

        private readonly DrawManager manager;
        private readonly Model<TEntity, TInput, TState> model;
        private readonly Func<TEntity, TInput> readInput;
        private readonly Prediction<TState> outcome;
        private readonly Codec<TState?> stateCodec = Codec.Optional(Codec.OfMessage<TState>());
        private readonly InputCommand command;
        private readonly ProtoWriter left = new(), right = new();

        /// <summary>The inputs that are not yet acknowledged, each with the state that it was predicted to give, and its spawns' number.</summary>
        private readonly List<(long Number, TInput Input, TState State, long Spawns)> steps = new();

        /// <summary>The state before the first of the steps, and the one that is drawn.</summary>
        private TState start, drawn;
        private bool started, unapplied;

        /// <summary>The authority's last report, and where the entity was when that came.</summary>
        private (Blob? Data, Point At, EntityId Parent) report;

        /// <summary>The last input, its number, and the tick that it is for.</summary>
        private TInput sent;
        private long number, tick;

        /// <summary>The last input that the authority has reported, the last that asked for or changed anything, and the last that was disputed.</summary>
        private long applied, active, disputed;

        /// <summary>No input is being sent, since the authority's idle steps come to the same.</summary>
        private bool resting;

        /// <summary>The last two inputs were the same.</summary>
        private bool steady;

        /// <summary>What the entity is attached to, where that was in the world of <see cref="start"/>, and where at the last report.</summary>
        private Entity? parent;
        private Point anchor, latestAnchor;

        public Predictor(DrawManager manager, Drawable drawable, Model<TEntity, TInput, TState> model, Func<TEntity, TInput> readInput, Prediction<TState> outcome)
            : base(drawable)
        {
            (this.manager, this.model, this.readInput, this.outcome) = (manager, model, readInput, outcome);
            command = new InputCommand(Entity.Id, model.Field);
            NoteMove(true);
        }

        /// <summary>In the client's coordinates.</summary>
        public TState Shown => model.Place(drawn, manager.Show(Entity, Drawable));

        private TState Head => steps.Count > 0 ? steps[^1].State : start;

        /// <summary>The position comes more often than the report, and the two fit together only when the report has just come.</summary>
        public override void NoteMove(bool teleported)
        {
            bool placed = teleported || Entity.Parent != report.Parent || !started;
            if (placed || Entity.Report.Data != report.Data)
            {
                report = (Entity.Report.Data, placed || Entity.Report.Data == null ? Entity.InMap : Entity.Report.At, Entity.Parent);
                latestAnchor = manager.Client.Find(Entity.Parent)?.InMap ?? latestAnchor;
                unapplied = true;
            }
        }

        public override void NoteReport() => NoteMove(false);

        public override void ForgetInputs()
        {
            started &= steps.Count == 0;
            steps.Clear();
        }

        public override Point Carry(Point at) => parent == null ? at : at + manager.Cargo.At(parent) - anchor;

        public override void Run()
        {
            NoteReport();
            if (unapplied)
            {
                RollBack();
            }
            TakeInput();
            // The picture moves from where it was so as to reach the newest state when that one's tick ends.
            double endMs = Clock.StartOf(tick + 1), share = (Clock.Server.NowMs - Clock.Server.LastMs) / (endMs - Clock.Server.LastMs);
            drawn = endMs <= Clock.Server.NowMs ? Head : model.Blend(Beside(drawn, Head), Head, share);
            Drawable.Place(model.PositionOf(drawn));
        }

        /// <summary>The authority knows a message only by its encoding, so that is what is compared.</summary>
        private bool Same<T>(T a, T b) where T : struct, IMessage
        {
            a.Write(left.Truncate());
            b.Write(right.Truncate());
            return left.Written.SequenceEqual(right.Written);
        }

        private TState MoveTo(TState state, Point at) => model.PositionOf(state) == at ? state : model.Place(state, at);

        /// <summary>The image of a state that is nearest to another state.</summary>
        private TState Beside(TState state, TState other) => MoveTo(state, Entity.Header.Loop.Nearest(model.PositionOf(state), model.PositionOf(other)));

        private TState Advance(TState state, TInput input)
        {
            state = model.Advance(state, input, 1.0 / Clock.Rate, (TEntity)Entity);
            return MoveTo(state, Entity.Header.Loop.Wrap(model.PositionOf(state)));
        }

        /// <summary>Reads the report, and gives the state from which the authority takes its next step.</summary>
        private TState ReadActual()
        {
            WorldSchema? schema = Entity.Type.Model?.World;
            applied = schema?.Decode(Codec.OfInt64, AppliedRecord, report.Data?.Bytes) ?? 0;
            TState? state = schema?.Decode(stateCodec, model.Number, report.Data?.Bytes);
            bool fits = state != null && (Entity.Header.Loop.Nearest(model.PositionOf(state.Value), report.At) - report.At).Reach <= Entity.Type.Precision;
            return fits ? state!.Value : model.Place(state ?? default, report.At);
        }

        /// <summary>Steps again even if the authority's state is the predicted one, since the fields that steps read may have changed.</summary>
        private void RollBack()
        {
            TState actual = ReadActual(), before = Head;
            // A number that has gone back forgets nothing: the authority has lost inputs, and takes the rest as they come.
            for (; steps.Count > 0 && steps[0].Number <= applied; steps.RemoveAt(0))
            {
                start = steps[0].State;
                manager.Guesses.Settle(steps[0].Spawns, false);
            }
            number = Math.Max(number, applied);
            TState predicted = start, state = start = actual;
            for (int i = 0; i < steps.Count; i++)
            {
                state = Advance(state, steps[i].Input);
                steps[i] = (steps[i].Number, steps[i].Input, state, steps[i].Spawns);
            }

            Entity? carrier = manager.Client.Find(Entity.Parent);
            bool fresh = !started || Drawable.Jumped;
            (started, unapplied) = (true, false);
            if (!fresh && carrier == null && parent == null)
            {
                if (model.Agrees(Beside(predicted, actual), actual) && model.Agrees(Beside(before, state), state))
                {
                    return;
                }
                // The idle steps that follow a push are reported one by one, and are all one correction.
                outcome.Corrections += resting || applied != disputed ? 1 : 0;
            }
            (resting, disputed, parent, anchor) = (false, applied, carrier, latestAnchor);
            // The picture is part of a tick behind the newest state, and stays so.
            drawn = fresh ? state : model.Place(drawn, model.PositionOf(drawn) + model.PositionOf(state) - model.PositionOf(Beside(before, state)));
            Drawable.Absorb(Carry(model.PositionOf(drawn)));
        }

        private void TakeInput()
        {
            long now = Clock.TicksIn(Clock.Server.NowMs);
            bool connected = manager.Client.IsConnected;
            tick = !connected || tick == 0 || tick > now + 1 ? now - 1 : tick;
            if (!connected)
            {
                return;
            }
            // Waiting for the next tick would delay the response, so a change takes that tick early. Input
            // that changes all the time is never steady, and does not end up a tick ahead for good.
            if (tick == now && steady && readInput((TEntity)Entity) is var early && !Same(early, sent))
            {
                Step(early);
            }
            for (tick = Math.Max(tick, now - 1 - Clock.TicksIn(MaxCatchUpMs)); tick < now;)
            {
                if (steps.Count < Clock.TicksIn(MaxUnacknowledgedMs))
                {
                    Step(readInput((TEntity)Entity));
                    continue;
                }
                // Too far ahead to take new input. Repeat the last, in case all were lost: its acknowledgement ends the wait.
                steady = false;
                tick++;
                Transmit();
            }
        }

        /// <summary>Takes a step on an input and sends the input, unless the player is at rest and the authority knows.</summary>
        private void Step(TInput input)
        {
            TState head = Head, state = Advance(head, input);
            tick++;
            (steady, sent) = (Same(input, sent), input);
            bool isVoid = steady && Same(head, state) && Same(input, model.Idle(head));
            active = isVoid ? active : number + 1;
            resting = applied >= active;
            if (!resting)
            {
                steps.Add((++number, input, state, manager.Guesses.Show(model.Spawns(Shown, input))));
                Transmit();
            }
        }

        private void Transmit()
        {
            (_, TInput input, _, long spawns) = steps[^1];
            input.Write(command.Data.Truncate());
            (command.Number, command.Prediction) = (number, spawns);
            command.Seen = new Seen(Clock.View.LastMs, model.Aim(Shown, input) is var (from, direction) ? manager.Sight(Entity, from, direction) : null);
            manager.Client.Issuer.IssueQuietly(command);
        }
    }
}
