using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using Ambit.Connect;

namespace Ambit.Tests
{
    /// <summary>A client on fake sockets and a manual clock.</summary>
    internal sealed class Rig
    {
        public Rig(ClientOptions? options = null, string url = "ws://gateway/ws")
        {
            options ??= new ClientOptions { CreateEntity = Harbour.World.Create };
            (options.UseDatagrams, options.Clock) = (false, () => Now);
            options.OpenSocket = dialled =>
            {
                Sockets.Add(new FakeSocket(Sockets.Count, this));
                Dialled?.Invoke(dialled);
                return Sockets[^1];
            };
            Client = new AmbitClient(new Uri(url), options);
            Client.Disconnected += why => Disconnections.Add(why);
        }

        public static byte[] HarbourWelcome => FromHex(StepsOf("client/conformance/cases/moves.json").First(step => step.ContainsKey("receive"))["receive"]);

        public AmbitClient Client { get; }

        public TimeSpan Now { get; set; }

        public List<FakeSocket> Sockets { get; } = new();

        public List<Disconnection> Disconnections { get; } = new();

        public Action<Uri>? Dialled { get; set; }

        public Action<int, byte[]>? Sent { get; set; }

        public Action<int>? Closed { get; set; }

        public static byte[] FromHex(object? hex) => Enumerable.Range(0, ((string)hex!).Length / 2).Select(i => Convert.ToByte(((string)hex).Substring(2 * i, 2), 16)).ToArray();

        public static string ToHex(byte[] bytes) => string.Concat(bytes.Select(each => $"{each:x2}"));

        public static List<JsonObject> StepsOf(string path) => new Members(Json.Parse(File.ReadAllText(path))).List("steps").Cast<JsonObject>().ToList();

        /// <summary>A player of the harbour, who has had the Welcome of a conformance case.</summary>
        public static Rig InHarbour(long memoryLimit = 512 << 20)
        {
            var rig = new Rig(new ClientOptions { CreateEntity = Harbour.World.Create, MemoryLimit = memoryLimit });
            rig.Client.Poll();
            rig.Receive(HarbourWelcome);
            return rig;
        }

        public void Cut()
        {
            Sockets[^1].Failure = "cut";
            Client.Poll();
        }

        public void Receive(byte[] message, int afterMs = 0)
        {
            Now += TimeSpan.FromMilliseconds(afterMs);
            Sockets[^1].Unread.Enqueue(message);
            Client.Poll();
        }
    }

    internal sealed class FakeSocket : IWebSocket
    {
        private readonly int number;
        private readonly Rig rig;

        public FakeSocket(int number, Rig rig) => (this.number, this.rig) = (number, rig);

        public Queue<byte[]> Unread { get; } = new();

        public string? Failure { get; set; }

        public bool ClosedCleanly => false;

        public long UnsentBytes => 0;

        public void Send(ReadOnlySpan<byte> message) => rig.Sent?.Invoke(number, message.ToArray());

        public bool TryReceive(out ReadOnlyMemory<byte> message)
        {
            bool received = Unread.TryDequeue(out byte[] next);
            message = next;
            return received;
        }

        public Task CloseAsync()
        {
            rig.Closed?.Invoke(number);
            return Task.CompletedTask;
        }
    }
}
