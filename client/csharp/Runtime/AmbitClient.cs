#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Ambit.Connections;
using Ambit.Replica;

namespace Ambit
{
    /// <summary>
    /// One login to a world, and the replica of the entities in view. It connects and reconnects by itself.
    /// Use it from one thread, and call <see cref="Poll"/> in every frame: every event is raised, and every task completed, in there.
    /// </summary>
    public sealed partial class AmbitClient : IDisposable
    {
        private readonly Func<string, Entity?>? createEntity;
        private readonly Driver driver;
        private bool isPolling;
        private Task? closing;

        /// <summary>Makes a client for a gateway, such as ws://127.0.0.1:7700/ws. It dials at the first <see cref="Poll"/>.</summary>
        public AmbitClient(Uri url, ClientOptions options)
        {
            _ = options ?? throw new ArgumentNullException(nameof(options));
            Uri[] urls = options.Fallbacks.Prepend(url).ToArray();
            if (!urls.All(Connection.IsGateway))
            {
                throw new ArgumentException("A gateway's URL starts with ws:// or wss://, as in ws://127.0.0.1:7700/ws.", nameof(url));
            }
            createEntity = options.CreateEntity;
            Clock = new Clock(options.Clock);
            Notices = new Notices(this);
            Replica = new EntityReplica(this, Notices);
            driver = new Driver(this, urls, options);
        }

        /// <summary>What the last login gave, or null before the first.</summary>
        public Session? Session => driver.Session;

        /// <summary>Whether there is a connection, and the replica follows it. Otherwise the replica stays as it was.</summary>
        public bool IsConnected => driver.IsConnected;

        /// <summary>Whether the client is connected, and all that is in its views has arrived.</summary>
        public bool IsSynced => driver.IsSynced;

        /// <summary>Why the client has ended for good, or null while it goes on.</summary>
        public Disconnection? End => driver.End;

        /// <summary>What carries the client's messages.</summary>
        public Transport Transport => driver.Transport;

        /// <summary>An estimate of the gateway's clock.</summary>
        public DateTimeOffset Now => Clock.ToTime(Clock.GatewayMs);

        /// <summary>The replica.</summary>
        public Dictionary<EntityId, Entity>.ValueCollection Entities => Replica.Entities.Values;

        /// <summary>The origin, and the conversions to and from a map's coordinates.</summary>
        public Coordinates Coordinates { get; } = new();

        internal Clock Clock { get; }

        internal Notices Notices { get; }

        internal EntityReplica Replica { get; }

        internal Issuer Issuer => driver.Issuer;

        /// <summary>When the tick of the newest frame began.</summary>
        internal double AsOfMs => driver.AsOfMs;

        /// <summary>Finds an entity in the replica.</summary>
        public Entity? Find(EntityId id) => Replica.Find(id);

        /// <summary>Finds a named entity in the replica.</summary>
        public Entity? Find(string map, string name) => Replica.Find(map, name);

        /// <summary>Finds the entity to which a field of another entity points, if it is in view.</summary>
        public Entity? Resolve(Entity from, Ref reference) => reference.Id.IsNone ? Find(from.Map, reference.Name) : Find(reference.Id);

        /// <summary>
        /// Applies what has arrived, raises the events for it, and sends what is due. It never blocks. If handlers throw, it
        /// finishes its work, and then throws their exceptions.
        /// </summary>
        public void Poll()
        {
            if (isPolling)
            {
                throw new InvalidOperationException("Poll was called from one of its own handlers.");
            }
            isPolling = true;
            try
            {
                driver.Poll();
                // A last handler may have closed the client, whose failed commands must still be told.
                if (closing != null)
                {
                    Notices.Fire();
                }
            }
            finally
            {
                isPolling = false;
            }
            Notices.Guard.Rethrow();
        }

        /// <summary>
        /// Sends a command, or queues it until there is a connection. Commands to one entity take effect in the order in which they
        /// are sent. With no <paramref name="done"/>, a failure raises <see cref="Refused"/>.
        /// </summary>
        public void Send(Command command, Action<Reply>? done = null)
        {
            Issuer.Issue(command ?? throw new ArgumentNullException(nameof(command)), done ?? RaiseIfRefused);
            // Nobody polls a closed client.
            if (closing != null && !isPolling)
            {
                Poll();
            }
        }

        /// <summary>As <see cref="Send"/>. The task fails with a <see cref="CommandException"/>. Never block on it, since <see cref="Poll"/> completes it.</summary>
        public Task<Reply> SendAsync(Command command) => SendAsync(command, reply => reply);

        /// <summary>Closes the client, and fails the commands that have no reply. The task ends once the last commands are delivered, or after a second.</summary>
        public Task CloseAsync()
        {
            if (closing == null)
            {
                Notices.IsSilenced = true;
                closing = driver.CloseAsync();
                if (!isPolling)
                {
                    Poll();
                }
            }
            return closing;
        }

        /// <summary>As <see cref="CloseAsync"/>, without waiting.</summary>
        public void Dispose() => CloseAsync();

        internal Task<T> SendAsync<T>(Command command, Func<Reply, T> read)
        {
            var outcome = new TaskCompletionSource<T>();
            Send(command, reply => _ = reply.Error == null ? outcome.TrySetResult(read(reply)) : outcome.TrySetException(reply.Error));
            return outcome.Task;
        }

        internal Entity NewEntity(EntityId id, TypeSchema type, string name)
        {
            Entity? entity = null;
            try
            {
                entity = createEntity?.Invoke(type.Name);
                // The code may have been generated before a rename.
                foreach (string former in type.FormerNames)
                {
                    entity ??= createEntity?.Invoke(former);
                }
            }
            catch (Exception thrown)
            {
                // The rest of the frame must still be applied, so the entity does without its class.
                Notices.Guard.Keep(thrown);
            }
            return (entity ?? new Entity()).Start(this, id, type, name);
        }
    }
}
