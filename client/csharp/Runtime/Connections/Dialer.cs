#nullable enable
using System;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using Ambit.Wire;

namespace Ambit.Connections
{
    /// <summary>Keeps a client connected, as "Reconnecting" in docs/protocol-client.md says: it dials, logs in, notices silence, and dials again.</summary>
    internal sealed class Dialer
    {
        private const int ProtocolVersion = 1, ProtocolRevision = 1, DatagramsByUdp = 1;
        private const int MaxHelloOwned = 1024;
        private const double LongestWaitMs = 3000, LongestStandbyWaitMs = 1500;

        /// <summary>A connection that lasts this long was a good one, so the waits start again from the shortest.</summary>
        private const double SteadyMs = 5000;
        private const double SilenceLimitMs = 5000;
        private const double ShortestDialMs = 2000, LongestDialMs = 15_000;
        private const double Never = double.PositiveInfinity;

        private readonly Driver driver;
        private readonly AmbitClient client;
        private readonly Uri[] urls;
        private readonly ClientOptions options;

        /// <summary>Mono seeds a Random by the clock, which would make clients that start together dial together.</summary>
        private readonly Random jitter = new(Guid.NewGuid().GetHashCode());
        private Task<string>? token;
        private string? expiredToken;
        private ulong login;
        private int dials, failures;

        /// <summary>The dials that got no answer since the last welcome.</summary>
        private int timeouts;
        private double dialAtMs = double.NegativeInfinity, silentAtMs = Never, firstDialAtMs = Never, welcomedAtMs = Never;
        private bool everWelcomed, answered;

        /// <summary>The gateway has been silent, or has said that it is stalled.</summary>
        private bool unhealthy;

        // While the gateway is stalled, the client dials beside it. The deadline is that of the dial, or else of the next one.
        private Connection? standby;
        private double standbyByMs = Never;
        private int standbyFailures;

        /// <summary>A standby may have logged in, and so have replaced this connection.</summary>
        private bool triedStandby;

        public Dialer(Driver driver, AmbitClient client, Uri[] urls, ClientOptions options) =>
            (this.driver, this.client, this.urls, this.options, Tokens) = (driver, client, urls, options, new Tokens(options));

        public Tokens Tokens { get; }

        public Connection? Connection { get; private set; }

        public bool IsWelcomed => welcomedAtMs < Never;

        private double NowMs => client.Clock.NowMs;

        /// <summary>A balancer may still lead to a gateway that has vanished, so the first dials are given up soon.</summary>
        private double DialLimitMs => Math.Min(ShortestDialMs * Math.Pow(2, Math.Max(0, timeouts + (everWelcomed ? -1 : 1))), LongestDialMs);

        /// <summary>Does what is due. Call it once all that has arrived is taken, so that a long frame does not pass for silence.</summary>
        public void Advance()
        {
            if (NowMs >= silentAtMs)
            {
                timeouts += answered ? 0 : 1;
                unhealthy = true;
                End(DisconnectReason.Lost, token == null ? "the gateway has been silent for too long" : "FetchToken has not answered");
            }
            if (NowMs >= dialAtMs)
            {
                (dialAtMs, silentAtMs, firstDialAtMs) = (Never, NowMs + LongestDialMs, Math.Min(firstDialAtMs, NowMs));
                token = dials++ == 0 && Tokens.Current.Length > 0 ? Task.FromResult(Tokens.Current) : Tokens.FetchAsync();
            }
            if (token?.IsCompleted == true)
            {
                Dial(token);
            }
            AdvanceStandby();
        }

        public void Heard() => (answered, silentAtMs) = (true, NowMs + SilenceLimitMs);

        public void Welcomed(ulong newLogin) => (login, welcomedAtMs, everWelcomed, timeouts) = (newLogin, NowMs, true, 0);

        public void SetStalled(bool stalled)
        {
            unhealthy = stalled;
            if (IsWelcomed)
            {
                StopStandby();
                (timeouts, standbyFailures, standbyByMs) = (0, 0, stalled ? NowMs : Never);
            }
        }

        /// <summary>Ends the connection or the dial, and plans the next.</summary>
        public void End(DisconnectReason reason, string message)
        {
            // This client's own standby may be what replaced it, so dial again. If it was another login, that dial fails too.
            reason = reason == DisconnectReason.Replaced && triedStandby ? DisconnectReason.Lost : reason;
            bool retrying = MayRetry(reason);
            failures = NowMs - welcomedAtMs > SteadyMs ? 1 : failures + 1;
            HangUp();
            expiredToken = reason == DisconnectReason.TokenExpired ? Tokens.Current : expiredToken;
            bool untried = !everWelcomed && (dials < urls.Length || reason == DisconnectReason.TokenExpired);
            dialAtMs = !retrying ? Never : untried ? NowMs : NowMs + BackOffMs(failures, LongestWaitMs);
            driver.Ended(new Disconnection(reason, message, retrying));
        }

        /// <summary>Closes the connection, and goes on with another whose Welcome is still to be read.</summary>
        public void Adopt(Connection next)
        {
            HangUp();
            Connection = next;
            Heard();
        }

        /// <summary>Dials the gateway to which the client is being steered.</summary>
        public Connection Visit(Uri url, ReadOnlySpan<byte> ticket) => Open(url, new ProtoWriter().Bytes(31, ticket));

        public Task HangUp()
        {
            Task closed = Connection?.CloseAsync() ?? Task.CompletedTask;
            StopStandby();
            (Connection, token, answered, unhealthy, triedStandby) = (null, null, false, false, false);
            dialAtMs = silentAtMs = welcomedAtMs = Never;
            return closed;
        }

        private static bool IsAcceptance(ReadOnlyMemory<byte> first)
        {
            try
            {
                return !first.IsEmpty && first.Span.At(0) == 0 && !new Records(first.Slice(1))[4].Exists;
            }
            catch (InvalidDataException)
            {
                return false;
            }
        }

        private double BackOffMs(int tries, double longestMs) => Math.Min(longestMs, 100 * Math.Pow(2, tries - 1)) * (1 + jitter.NextDouble()) / 2;

        private bool MayRetry(DisconnectReason reason) => reason switch
        {
            // Behind one URL there may be a better gateway than one that is stalled or silent.
            <= DisconnectReason.TooSlow => everWelcomed || dials < urls.Length || (unhealthy && NowMs - firstDialAtMs < options.Patience.TotalMilliseconds),
            // A first connection gets one try with a fresh token.
            DisconnectReason.TokenExpired => Tokens.CanFetch && (everWelcomed ? Tokens.Current != expiredToken : expiredToken == null),
            _ => false,
        };

        private void Dial(Task<string> fetched)
        {
            token = null;
            if (fetched.IsCompletedSuccessfully)
            {
                Tokens.Current = fetched.Result ?? "";
            }
            // The old token may still be good, and a game should outlast its login service.
            else if (!everWelcomed || Tokens.Current == expiredToken)
            {
                End(DisconnectReason.Lost, $"FetchToken failed: {fetched.Exception?.GetBaseException().Message ?? "it was cancelled"}");
                return;
            }
            if (Tokens.Current == expiredToken)
            {
                End(DisconnectReason.TokenExpired, "FetchToken gave the token that has expired");
                return;
            }
            silentAtMs = NowMs + DialLimitMs;
            Connection = LogIn(dials - 1, false);
        }

        private Connection LogIn(int attempt, bool isStandby)
        {
            ProtoWriter hello = new ProtoWriter().Text(2, Tokens.Current).Text(3, options.User).Number(4, (int?)options.Role + 1 ?? 0);
            hello.Fixed(5, login).Number(6, attempt).Flag(8, isStandby);
            foreach (EntityId id in client.Replica.Owned.Take(MaxHelloOwned))
            {
                hello.Fixed(9, id.Value);
            }
            return Open(urls[attempt % urls.Length], hello);
        }

        private Connection Open(Uri url, ProtoWriter hello)
        {
            hello.Number(1, ProtocolVersion).Number(7, ProtocolRevision).Number(12, options.UseDatagrams ? DatagramsByUdp : 0);
            hello.Flag(20, options.CreateEntity != null).Flag(30, true);
            return new Connection(url, options, client.Clock, new ProtoWriter().Bytes(1, hello.Written).Written);
        }

        /// <summary>
        /// A gateway cannot tell whether it alone is cut off or the whole cluster is down. So the client keeps its connection,
        /// dials beside it, and moves only when a gateway takes it.
        /// </summary>
        private void AdvanceStandby()
        {
            if (standby is not Connection trial)
            {
                if (NowMs >= standbyByMs)
                {
                    (standby, standbyByMs, triedStandby) = (LogIn(dials++, true), NowMs + DialLimitMs, true);
                }
                return;
            }
            bool hasAnswer = trial.TryReceive(out ReadOnlyMemory<byte> first);
            if (hasAnswer && IsAcceptance(first))
            {
                trial.Kept.Enqueue(first.ToArray());
                standby = null;
                Adopt(trial);
                driver.Ended(new Disconnection(DisconnectReason.Lost, "the gateway cannot reach the rest of its cluster, and another can", true));
            }
            else if (hasAnswer || trial.Failure != null || NowMs >= standbyByMs)
            {
                timeouts += hasAnswer || trial.Failure != null ? 0 : 1;
                StopStandby();
                standbyByMs = NowMs + BackOffMs(++standbyFailures, LongestStandbyWaitMs);
            }
        }

        private void StopStandby()
        {
            standby?.CloseAsync();
            (standby, standbyByMs) = (null, Never);
        }
    }
}
