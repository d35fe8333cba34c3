using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text.RegularExpressions;

namespace Ambit.Connect
{
    /// <summary>Reads the members of a command's object. A mistake throws <see cref="FormatException"/>.</summary>
    internal sealed class Members
    {
        private readonly JsonObject values;
        private readonly HashSet<string> read = new();

        public Members(object? json) => values = json as JsonObject ?? throw new FormatException("a command is a JSON object, such as {\"op\": \"ping\"}");

        public object? this[string name]
        {
            get
            {
                read.Add(name);
                return values.GetValueOrDefault(name);
            }
        }

        public Members Need(params string[] names) =>
            names.FirstOrDefault(name => this[name] == null) is string missing ? throw new FormatException($"the command needs \"{missing}\"") : this;

        /// <summary>A member that nothing has read is misspelt.</summary>
        public T Finish<T>(T result) => values.Keys.Except(read).FirstOrDefault() is string stray ? throw new FormatException($"the command takes no \"{stray}\"") : result;

        public string Text(string name) => As<string>(name, "a string") ?? "";

        public string? Raw(string name) => this[name] == null ? null : Json.Print(this[name]);

        public bool Flag(string name) => this[name] != null && (this[name] as bool? ?? throw Wrong(name, "true or false"));

        public List<object?> List(string name) => As<List<object?>>(name, "a list") ?? new List<object?>();

        public JsonObject Object(string name) => As<JsonObject>(name, "an object") ?? new JsonObject();

        public string[] Names(string name) => List(name).Select(each => each as string ?? throw Wrong(name, "a list of strings")).ToArray();

        public EntityId Id(string name) => Text(name).Length == 0 ? default : EntityId.TryParse(Text(name), out EntityId id) ? id : throw Wrong(name, "16 hexadecimal digits");

        public Point? Point(string name) => this[name] == null ? null : ToPoint(name, this[name]);

        public (Point, Point)? Box(string name) =>
            this[name] == null ? null : List(name) is { Count: 2 } corners ? (ToPoint(name, corners[0]), ToPoint(name, corners[1])) : throw Wrong(name, "two corners");

        public uint Count(string name) => uint.TryParse(Raw(name) ?? "0", NumberStyles.None, CultureInfo.InvariantCulture, out uint count) ? count : throw Wrong(name, "a whole number");

        public TimeSpan Duration(string name)
        {
            double seconds = 0;
            string rest = Regex.Replace(Text(name), @"([0-9]+(?:\.[0-9]+)?)(ms|[smhd])", part =>
            {
                seconds += new JsonNumber(part.Groups[1].Value).Value * part.Groups[2].Value switch { "ms" => 0.001, "s" => 1, "m" => 60, "h" => 3600, _ => 86_400 };
                return "";
            });
            return this[name] == null || (rest.Length == 0 && seconds is > 0 and <= 30 * 86_400) ? TimeSpan.FromSeconds(seconds) : throw Wrong(name, "a duration of up to 30 days");
        }

        private static FormatException Wrong(string name, string wanted) => new($"\"{name}\" must be {wanted}");

        private static Point ToPoint(string name, object? json) =>
            json is List<object?> { Count: 3 } axes && (axes[0], axes[1], axes[2]) is (JsonNumber x, JsonNumber y, JsonNumber z) ? new Point(x.Value, y.Value, z.Value) : throw Wrong(name, "[x, y, z]");

        private T? As<T>(string name, string wanted) where T : class => this[name] == null ? null : this[name] as T ?? throw Wrong(name, wanted);
    }
}
