using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;

namespace Ambit.Connect
{
    /// <summary>A JSON object.</summary>
    internal sealed class JsonObject : Dictionary<string, object?> { }

    /// <summary>A JSON number, kept as text so that a 64-bit integer loses nothing.</summary>
    internal sealed class JsonNumber
    {
        public JsonNumber(string text) => Text = text;

        public string Text { get; }

        /// <summary>It is NaN if the number is out of range, at which Mono throws.</summary>
        public double Value => double.TryParse(Text, NumberStyles.Float, CultureInfo.InvariantCulture, out double value) ? value : double.NaN;
    }

    /// <summary>
    /// Reads and writes JSON, which .NET Standard has no library for. A value that is read is null, a bool, a string,
    /// a <see cref="JsonNumber"/>, a list of values or a <see cref="JsonObject"/>.
    /// </summary>
    internal sealed class Json
    {
        private const int MaxDepth = 256;
        private static readonly Regex Scalar = new(@"\G(?:true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)");

        private readonly string text;
        private int at;

        private Json(string text) => this.text = text;

        /// <summary>Throws <see cref="FormatException"/> at text that is not one JSON value.</summary>
        public static object? Parse(string text)
        {
            var json = new Json(text);
            object? value = json.ReadValue(0);
            json.SkipSpace();
            return json.at == text.Length ? value : throw json.Mistake();
        }

        public static string Print(object? value) => value switch
        {
            null => "null",
            bool flag => flag ? "true" : "false",
            string text => Quote(text),
            JsonNumber number => number.Text,
            double number when !double.IsFinite(number) => Quote(number.ToString(CultureInfo.InvariantCulture)),
            // Mono's "R" does not always lead back to the same number.
            double number => Shortest(number, 15, 17, parsed => parsed == number),
            float number => float.IsFinite(number) ? Shortest(number, 1, 9, parsed => (float)parsed == number) : Print((double)number),
            int or long => Convert.ToString(value, CultureInfo.InvariantCulture),
            Point point => Print(new[] { point.X, point.Y, point.Z }),
            JsonObject members => "{" + string.Join(",", members.Select(member => Quote(member.Key) + ":" + Print(member.Value))) + "}",
            IEnumerable list => "[" + string.Join(",", list.Cast<object?>().Select(Print)) + "]",
            Enum name => Quote(NameOf(name)),
            _ => Quote(value.ToString()),
        };

        /// <summary>NotFound is not_found.</summary>
        public static string NameOf(Enum value) => Regex.Replace(value.ToString(), "[A-Z]", capital => (capital.Index > 0 ? "_" : "") + char.ToLowerInvariant(capital.Value[0]));

        public static T? Named<T>(string name) where T : struct, Enum => Enum.GetValues(typeof(T)).Cast<T?>().FirstOrDefault(value => NameOf(value!) == name);

        private static string Shortest(double number, int least, int most, Func<double, bool> leadsBack) =>
            Enumerable.Range(least, most - least).Select(digits => number.ToString($"G{digits}", CultureInfo.InvariantCulture))
                .FirstOrDefault(text => leadsBack(new JsonNumber(text).Value)) ?? number.ToString($"G{most}", CultureInfo.InvariantCulture);

        private static string Quote(string text)
        {
            var quoted = new StringBuilder("\"");
            foreach (char c in text)
            {
                quoted.Append(c is < ' ' or '"' or '\\' ? FormattableString.Invariant($"\\u{(int)c:x4}") : c.ToString());
            }
            return quoted.Append('"').ToString();
        }

        private FormatException Mistake() => new($"it is not JSON, from character {at + 1} on");

        private void SkipSpace()
        {
            while (at < text.Length && text[at] is ' ' or '\t' or '\r' or '\n' or '\ufeff')
            {
                at++;
            }
        }

        private bool Take(char wanted)
        {
            SkipSpace();
            bool found = at < text.Length && text[at] == wanted;
            at += found ? 1 : 0;
            return found;
        }

        private object? ReadValue(int depth)
        {
            if (depth < MaxDepth && Take('{'))
            {
                var members = new JsonObject();
                ReadUntil('}', () => members[Take('"') ? ReadString() : throw Mistake()] = Take(':') ? ReadValue(depth + 1) : throw Mistake());
                return members;
            }
            if (depth < MaxDepth && Take('['))
            {
                var list = new List<object?>();
                ReadUntil(']', () => list.Add(ReadValue(depth + 1)));
                return list;
            }
            if (Take('"'))
            {
                return ReadString();
            }
            string scalar = Scalar.Match(text, at).Value;
            at += scalar.Length;
            return scalar switch { "" => throw Mistake(), "null" => null, "true" => true, "false" => false, _ => new JsonNumber(scalar) };
        }

        private void ReadUntil(char end, Action readOne)
        {
            for (bool first = true; !Take(end); first = false)
            {
                if (!first && !Take(','))
                {
                    throw Mistake();
                }
                readOne();
            }
        }

        private string ReadString()
        {
            var read = new StringBuilder();
            for (char c = Next(); c != '"'; c = Next())
            {
                read.Append(c != '\\' ? c : Next() switch
                {
                    'u' => (char)ushort.Parse(new[] { Next(), Next(), Next(), Next() }, NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture),
                    char escape => "\"\\/bfnrt".IndexOf(escape, StringComparison.Ordinal) is int index and >= 0 ? "\"\\/\b\f\n\r\t"[index] : throw Mistake(),
                });
            }
            return read.ToString();
        }

        private char Next() => at < text.Length && text[at] >= ' ' ? text[at++] : throw Mistake();
    }
}
