#nullable enable
using System;
using System.Collections.Generic;
using Ambit.Replica;

namespace Ambit
{
    // A message is applied whole before its events are raised, in the order that "The replica" in docs/protocol-client.md gives.
    public sealed partial class AmbitClient
    {
        /// <summary>The first login has succeeded.</summary>
        public event Action<Session>? Ready;

        /// <summary>The origin has moved by so much, so every position in the client's coordinates has moved by the opposite.</summary>
        public event Action<Point>? OriginShifted;

        /// <summary>An entity has come into view.</summary>
        public event Action<Entity>? Added;

        /// <summary>An entity has another <see cref="Entity.Level"/>.</summary>
        public event Action<Entity>? LevelChanged;

        /// <summary>An entity has another <see cref="Entity.Owner"/>.</summary>
        public event Action<Entity>? OwnerChanged;

        /// <summary>An entity has another <see cref="Entity.Parent"/>.</summary>
        public event Action<Entity>? ParentChanged;

        /// <summary>An entity has other <see cref="Entity.Teams"/>.</summary>
        public event Action<Entity>? Shared;

        /// <summary>An entity has moved, other than by this client's own write.</summary>
        public event Action<Entity, Motion>? Moved;

        /// <summary>A field has changed, other than by this client's own write. A new entity raises it for each field that is not at its default.</summary>
        public event Action<Entity, FieldValue>? Changed;

        /// <summary>A call has arrived.</summary>
        public event Action<IncomingCall>? Called;

        /// <summary>The user has been added to a team, or removed from one.</summary>
        public event Action<IReadOnlyList<string>>? TeamsChanged;

        /// <summary>A player has come online. It needs <see cref="Command.Presence"/>.</summary>
        public event Action<string>? Joined;

        /// <summary>A player has left. It needs <see cref="Command.Presence"/>.</summary>
        public event Action<string>? Left;

        /// <summary>An entity has left the replica.</summary>
        public event Action<Entity, Ending>? Removed;

        /// <summary>A command that nobody waits for has failed.</summary>
        public event Action<CommandException>? Refused;

        /// <summary>Everything in a new view has arrived.</summary>
        public event Action? Synced;

        /// <summary>The connection has ended, or the first login has failed. It is raised once for an outage, and once more if the client gives up.</summary>
        public event Action<Disconnection>? Disconnected;

        /// <summary>The client has reconnected, and has raised the events for what changed meanwhile.</summary>
        public event Action? Resumed;

        /// <summary>With true, the gateway has lost touch with its cluster, and the client looks for another. With false, that is over.</summary>
        public event Action<bool>? Stalled;

        /// <summary>The client has moved to datagrams, or back. Nothing else changes.</summary>
        public event Action<Transport>? TransportChanged;

        /// <summary>The client has been steered to another gateway. Nothing else changes.</summary>
        public event Action<Uri>? GatewayChanged;

        /// <summary>On a looping map, an entity's position has jumped by a period, to the other side of the view.</summary>
        public event Action<Entity>? ImageChanged;

        // The manager must hear of these two whatever the game's handlers throw.
        internal event Action<IncomingCall, Entity?>? CallObserved;

        internal event Action? ResumeObserved;

        internal void Raise(Happening what, Entity entity, in FieldValue value)
        {
            switch (what)
            {
                case Happening.Glided or Happening.Teleported or Happening.ChangedMap:
                    var motion = (Motion)(what - Happening.Glided);
                    Moved?.Invoke(entity, motion);
                    entity.RaiseMoved(motion);
                    break;
                case Happening.Changed:
                    Changed?.Invoke(entity, value);
                    entity.RaiseChanged(value);
                    break;
                case Happening.Destroyed or Happening.OutOfView:
                    Ending ending = what == Happening.Destroyed ? Ending.Destroyed : Ending.OutOfView;
                    Removed?.Invoke(entity, ending);
                    entity.RaiseRemoved(ending);
                    break;
                default:
                    (what switch
                    {
                        Happening.Added => Added,
                        Happening.Level => LevelChanged,
                        Happening.Owner => OwnerChanged,
                        Happening.Parent => ParentChanged,
                        Happening.Share => Shared,
                        Happening.Image => ImageChanged,
                        _ => null,
                    })?.Invoke(entity);
                    break;
            }
        }

        internal void RaiseCalled(IncomingCall call, Entity? entity)
        {
            CallObserved?.Invoke(call, entity);
            Called?.Invoke(call);
            if (call.Type.Length > 0)
            {
                entity?.RaiseCalled(call);
            }
        }

        internal void RaiseIfRefused(Reply reply)
        {
            if (reply.Error != null && !Notices.IsSilenced)
            {
                Refused?.Invoke(reply.Error);
            }
        }

        internal void RaiseReady(Session session) => Ready?.Invoke(session);

        internal void RaiseOriginShifted(Point shift) => OriginShifted?.Invoke(shift);

        internal void RaisePresence(string user, bool joined) => (joined ? Joined : Left)?.Invoke(user);

        internal void RaiseTeams(IReadOnlyList<string> teams) => TeamsChanged?.Invoke(teams);

        internal void RaiseSynced() => Synced?.Invoke();

        internal void RaiseDisconnected(Disconnection why) => Disconnected?.Invoke(why);

        internal void RaiseResumed()
        {
            ResumeObserved?.Invoke();
            Resumed?.Invoke();
        }

        internal void RaiseStalled(bool stalled) => Stalled?.Invoke(stalled);

        internal void RaiseTransport(Transport transport) => TransportChanged?.Invoke(transport);

        internal void RaiseGateway(Uri url) => GatewayChanged?.Invoke(url);
    }
}
