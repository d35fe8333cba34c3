#nullable enable
using System;
using System.Collections.Generic;
using System.Threading.Tasks;

namespace Ambit
{
    /// <summary>What a client may do.</summary>
    public enum Role
    {
        /// <summary>Owns entities, and sees what is near them.</summary>
        Player,
        /// <summary>Only watches.</summary>
        Spectator,
        /// <summary>Is trusted with everything.</summary>
        Server,
    }

    /// <summary>How a client logs in and connects.</summary>
    public sealed class ClientOptions
    {
        /// <summary>The token to log in with.</summary>
        public string? Token { get; set; }

        /// <summary>Gets a token from the game's login service. It is called before each dial, and before the present token expires.</summary>
        public Func<Task<string>>? FetchToken { get; set; }

        /// <summary>Who to be at <c>ambit dev</c>, which needs no token.</summary>
        public string? User { get; set; }

        /// <summary>The role to have at <c>ambit dev</c>.</summary>
        public Role? Role { get; set; }

        /// <summary>Set it to the generated <c>World.Create</c>, to get typed entities and calls.</summary>
        public Func<string, Entity?>? CreateEntity { get; set; }

        /// <summary>Other gateways, which the client tries one after another.</summary>
        public IList<Uri> Fallbacks { get; } = new List<Uri>();

        /// <summary>Whether to move to UDP wherever that gets through. Turn it off on a platform that has no sockets.</summary>
        public bool UseDatagrams { get; set; } = true;

        /// <summary>Opens a WebSocket. The default is <see cref="SystemWebSocket"/>. If it throws, the dial fails with that message.</summary>
        public Func<Uri, IWebSocket> OpenSocket { get; set; } = url => new SystemWebSocket(url);

        /// <summary>How long a command waits for a connection.</summary>
        public TimeSpan Patience { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>Roughly how many bytes one connection's entities may take. A gateway that sends more is disconnected.</summary>
        public long MemoryLimit { get; set; } = 512 << 20;

        /// <summary>A steady clock in place of the system's, for tests.</summary>
        public Func<TimeSpan>? Clock { get; set; }
    }

    /// <summary>What a login has given.</summary>
    public sealed class Session
    {
        internal Session(Wire.Records welcome)
        {
            User = welcome[1].Text;
            Role = (Role)Math.Clamp(welcome[2].Index - 1, 0, 2);
            Owned = welcome.Ids(3);
            Schema = new WorldSchema(welcome[6].Message);
            TickRate = welcome[7].Index is > 0 and <= 10_000 and int rate ? rate : throw new System.IO.InvalidDataException("the first message is not a welcome");
            Destroyed = welcome.Ids(13);
            OwnedTypes = welcome.Texts(20);
            Teams = welcome.Texts(30);
        }

        /// <summary>Who is logged in.</summary>
        public string User { get; }

        /// <summary>What the user may do.</summary>
        public Role Role { get; }

        /// <summary>The entities that the user owned at the login.</summary>
        public IReadOnlyList<EntityId> Owned { get; }

        /// <summary>The name of the type of each of <see cref="Owned"/>.</summary>
        public IReadOnlyList<string> OwnedTypes { get; }

        /// <summary>The teams that the user is in.</summary>
        public IReadOnlyList<string> Teams { get; internal set; }

        /// <summary>The world's ticks in a second.</summary>
        public int TickRate { get; }

        /// <summary>The world's types.</summary>
        public WorldSchema Schema { get; }

        /// <summary>Those of the entities that the client held as their owner that have been destroyed.</summary>
        internal List<EntityId> Destroyed { get; }
    }
}
