using System;
using System.Diagnostics;

namespace Ambit.Connect
{
    /// <summary>Carries out lines of input on one client.</summary>
    internal sealed class Interpreter
    {
        /// <summary>How far the reading of input may run ahead of the replies.</summary>
        private const int MaxUnanswered = 1024;
        private static readonly TimeSpan SyncWithin = TimeSpan.FromSeconds(30);

        private readonly AmbitClient client;
        private readonly Ops ops;

        /// <summary>It runs from the reply to a view, and bounds the wait for what is in that view.</summary>
        private readonly Stopwatch sinceView = new();

        /// <summary>Calls are counted apart: the answer to a call may be on a later line, so a dump must not wait for it.</summary>
        private int unanswered, calls;
        private Action? dump;

        public Interpreter(AmbitClient client, Action<JsonObject> print)
        {
            (this.client, Printer) = (client, new Printer(client, print));
            ops = new Ops(client, Printer);
        }

        public Printer Printer { get; }

        public bool WantsInput => client.Session != null && dump == null && Math.Max(unanswered, calls) < MaxUnanswered;

        public bool IsIdle => calls == 0 && dump == null && IsSettled;

        /// <summary>Without a connection, the replica is as good as it will be for a while.</summary>
        private bool IsSettled => unanswered == 0 && (!sinceView.IsRunning || sinceView.Elapsed > SyncWithin || client.IsSynced || !client.IsConnected);

        public void CarryOut(string line, int number)
        {
            object? req = null;
            try
            {
                var members = new Members(Json.Parse(line));
                req = members["req"];
                string op = members.Text("op");
                if (op == "dump")
                {
                    dump = members.Finish<Action>(() => Printer.PrintDump(req));
                    return;
                }
                Command command = ops.Read(members);
                Count(op, 1);
                client.Send(command, reply =>
                {
                    Count(op, -1);
                    if (op == "view" && reply.Error == null)
                    {
                        sinceView.Restart();
                    }
                    Printer.PrintReply(req, op, reply);
                });
            }
            catch (FormatException mistake)
            {
                Printer.PrintFailure(req, new CommandException(ErrorCode.Invalid, $"line {number}: {mistake.Message}"));
            }
        }

        /// <summary>Polls the client, and prints a dump once the lines before it have had their effect.</summary>
        public void Poll()
        {
            client.Poll();
            if (dump != null && IsSettled)
            {
                dump();
                dump = null;
            }
        }

        private void Count(string op, int change) => (op == "call" ? ref calls : ref unanswered) += change;
    }
}
