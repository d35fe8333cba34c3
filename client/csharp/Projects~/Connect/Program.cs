using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using System.Threading;

namespace Ambit.Connect
{
    /// <summary>Connects as ambit connect does: it reads a command from each line, and writes an event to each line, both as JSON.</summary>
    internal static class Program
    {
        private const string Usage = "usage: ambit-connect-csharp URL [--token T] [--user U] [--role player|spectator|server] [--transport auto|websocket]";

        /// <summary>A game polls in each frame. This program has no frames, so it wakes this often.</summary>
        private const int PollEveryMs = 5;

        private static readonly BlockingCollection<(string Text, int Number)> Lines = new(1024);

        private static int Main(string[] args)
        {
            using AmbitClient? client = MakeClient(args);
            if (client == null)
            {
                Console.Error.WriteLine(Usage);
                return 2;
            }
            using var output = new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false)) { NewLine = "\n" };
            var interpreter = new Interpreter(client, line => output.WriteLine(Json.Print(line)));
            new Thread(ReadLines) { IsBackground = true }.Start();
            while (client.End == null && !(client.Session != null && Lines.IsCompleted && interpreter.IsIdle))
            {
                if (!interpreter.WantsInput || Lines.IsCompleted)
                {
                    Thread.Sleep(PollEveryMs);
                }
                for (int waitMs = PollEveryMs; interpreter.WantsInput && Lines.TryTake(out (string Text, int Number) line, waitMs); waitMs = 0)
                {
                    interpreter.CarryOut(line.Text, line.Number);
                }
                interpreter.Poll();
                output.Flush();
            }
            if (client.End != null)
            {
                Console.Error.WriteLine($"{Json.NameOf(client.End.Reason)}: {client.End.Message}");
                return 1;
            }
            client.CloseAsync().Wait();
            return 0;
        }

        /// <summary>Gives null for wrong usage.</summary>
        private static AmbitClient? MakeClient(string[] args)
        {
            var options = new ClientOptions();
            Uri? url = null;
            var words = new Queue<string>(args.SelectMany(arg => arg.StartsWith("--", StringComparison.Ordinal) ? arg.Split('=', 2) : new[] { arg }));
            while (words.TryDequeue(out string word))
            {
                switch (word, word.StartsWith('-') && words.TryDequeue(out string next) ? next : null)
                {
                    case ("--token", string token):
                        options.Token = token;
                        break;
                    case ("--user", string user):
                        options.User = user;
                        break;
                    case ("--role", string name) when Json.Named<Role>(name) is Role role:
                        options.Role = role;
                        break;
                    case ("--transport", string transport and ("auto" or "websocket")):
                        options.UseDatagrams = transport == "auto";
                        break;
                    case (_, null) when url == null && Uri.TryCreate(word, UriKind.Absolute, out url) && url.Scheme is "ws" or "wss":
                        break;
                    default:
                        return null;
                }
            }
            return url == null ? null : new AmbitClient(url, options);
        }

        /// <summary>Reads the lines that are not blank. It has a thread of its own, since a read blocks.</summary>
        private static void ReadLines()
        {
            using var input = new StreamReader(Console.OpenStandardInput());
            for (int number = 1; input.ReadLine() is string line; number++)
            {
                if (!string.IsNullOrWhiteSpace(line))
                {
                    Lines.Add((line, number));
                }
            }
            Lines.CompleteAdding();
        }
    }
}
