using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;
using Ambit.Wire;

namespace Ambit.Connect
{
    /// <summary>
    /// Shows fields as "Values as JSON" in docs/protocol.md says, by the descriptors that the gateway has sent.
    /// A game has generated code, and needs none of this.
    /// </summary>
    internal sealed class Descriptors
    {
        private const string Ref = ".ambit.v1.Ref", WellKnown = ".google.protobuf.", Any = WellKnown + "Any";
        private static readonly Regex OwnJson = new(@"^\.google\.protobuf\.(Any|Timestamp|Duration|FieldMask|Struct|(List|Bool|U?Int32|U?Int64|Float|Double|String|Bytes)?Value)$");

        // By full name, with a dot before it.
        private readonly Dictionary<string, List<Member>> messages = new();
        private readonly Dictionary<string, List<(string Name, int Number)>> enums = new();
        private readonly HashSet<string> mapEntries = new();

        public Descriptors(WorldSchema schema)
        {
            foreach (Record file in new Records(schema.Descriptors).All(1))
            {
                Declare(("." + file.Message[2].Text).TrimEnd('.'), file.Message, 4, 5);
            }
        }

        /// <summary>The numbers of FieldDescriptorProto.Type.</summary>
        private enum Kind
        {
            Double = 1, Float, Int64, UInt64, Int32, Fixed64, Fixed32, Bool, String, Group, Message, Bytes, UInt32, Enum, SFixed32, SFixed64, SInt32, SInt64,
        }

        /// <summary>Reports false for an optional field that is unset.</summary>
        public bool TryShow(TypeSchema type, FieldValue value, out object? json)
        {
            Member member = MemberOf(type, value.Field!.Name);
            var records = new Records(value.AsBytes());
            bool isSet = value.HasValue && !(value.Field.Form == Form.Protobuf && member.InOneof && !records[member.Number].Exists);
            json = !isSet ? null : value.Field.Form switch
            {
                Form.Protobuf => Show(member, records, Array.Empty<string>()),
                Form.Text => value.AsString(),
                Form.Bytes => Convert.ToBase64String(value.AsBytes().Span),
                Form.Real32 => (float)value.AsDouble(),
                _ when value.Field.Form == Form.Real64 || value.Field.Precision > 0 => value.AsDouble(),
                _ => ShowWhole(member, value.AsInt64()),
            };
            return isSet;
        }

        /// <summary>The number of a name, if the field is an enum that has it.</summary>
        public int? EnumNumber(TypeSchema type, FieldSchema field, string name) =>
            enums.GetValueOrDefault(MemberOf(type, field.Name).TypeName)?.Where(value => value.Name == name).Select(value => (int?)value.Number).FirstOrDefault();

        private static string Fraction(long nanos) => nanos == 0 ? "" : "." + Regex.Replace(Math.Abs(nanos).ToString("D9", CultureInfo.InvariantCulture), "(000)+$", "");

        private void Declare(string scope, Records declarations, int messageRecord, int enumRecord)
        {
            foreach (Record declared in declarations.All(enumRecord))
            {
                enums[$"{scope}.{declared.Message[1].Text}"] = declared.Message.Elements(2, WireType.Delimited).Select(value => (value.Message[1].Text, (int)value.Message[2].Bits)).ToList();
            }
            foreach (Record declared in declarations.All(messageRecord))
            {
                string name = $"{scope}.{declared.Message[1].Text}";
                messages[name] = declared.Message.Elements(2, WireType.Delimited).Select(field => new Member(field.Message)).ToList();
                if (declared.Message[7].Message[7].Bits != 0)
                {
                    mapEntries.Add(name);
                }
                Declare(name, declared.Message, 3, 4);
            }
        }

        private List<Member> MembersOf(string message) => messages.GetValueOrDefault(message) ?? throw new InvalidDataException($"the schema does not describe {message}");

        private Member MemberOf(TypeSchema type, string flatName)
        {
            Member? member = null;
            foreach (string name in flatName.Split('.'))
            {
                member = MembersOf(member?.TypeName ?? "." + type.Message).Find(candidate => candidate.Name == name) ?? throw new InvalidDataException($"the schema does not describe {flatName}");
            }
            return member!;
        }

        /// <summary>The path has the names of the messages that enclose the member.</summary>
        private object? Show(Member member, Records records, string[] path)
        {
            if (mapEntries.Contains(member.TypeName))
            {
                var map = new JsonObject();
                List<Member> entry = MembersOf(member.TypeName);
                foreach (Record pair in records.All(member.Number))
                {
                    object? key = ShowOne(entry[0], pair.Message[1], path);
                    map[key as string ?? Json.Print(key)] = ShowOne(entry[1], pair.Message[2], path);
                }
                return map;
            }
            if (member.IsRepeated)
            {
                return records.Elements(member.Number, member.WireType).Select(element => ShowOne(member, element, path)).ToList();
            }
            bool unsetIsNull = member.TypeName == Ref || OwnJson.IsMatch(member.TypeName) || path.Contains(member.TypeName);
            return unsetIsNull && !records[member.Number].Exists ? null : ShowOne(member, records[member.Number], path);
        }

        private object? ShowOne(Member member, Record record, string[] path) => member.Kind switch
        {
            Kind.Message => ShowMessage(member.TypeName, record.Message, path.Append(member.TypeName).ToArray()),
            Kind.String => record.Text,
            Kind.Bytes => Convert.ToBase64String(record.Data.Span),
            Kind.Double => BitConverter.Int64BitsToDouble((long)record.Bits),
            Kind.Float => BitConverter.Int32BitsToSingle((int)record.Bits),
            Kind.SInt32 or Kind.SInt64 => ShowWhole(member, (long)(record.Bits >> 1) ^ -(long)(record.Bits & 1)),
            _ => ShowWhole(member, (long)record.Bits),
        };

        private object? ShowWhole(Member member, long number) => member.Kind switch
        {
            Kind.Bool => number != 0,
            Kind.Int64 or Kind.SInt64 or Kind.SFixed64 => number.ToString(CultureInfo.InvariantCulture),
            Kind.UInt64 or Kind.Fixed64 => ((ulong)number).ToString(CultureInfo.InvariantCulture),
            Kind.UInt32 or Kind.Fixed32 => (long)(uint)number,
            _ when member.TypeName == WellKnown + "NullValue" => null,
            _ => (object?)enums.GetValueOrDefault(member.TypeName)?.Find(value => value.Number == (int)number).Name ?? (int)number,
        };

        private object? ShowMessage(string name, Records records, string[] path)
        {
            (long seconds, int nanos) = ((long)records[1].Bits, (int)records[2].Bits);
            switch (OwnJson.Match(name).Groups[1].Value)
            {
                case "Timestamp":
                    return DateTimeOffset.FromUnixTimeSeconds(seconds).ToString("s", CultureInfo.InvariantCulture) + Fraction(nanos) + "Z";
                case "Duration":
                    return FormattableString.Invariant($"{(seconds < 0 || nanos < 0 ? "-" : "")}{Math.Abs(seconds)}{Fraction(nanos)}s");
                case "FieldMask":
                    return string.Join(",", records.Elements(1, WireType.Delimited).Select(mask => Regex.Replace(mask.Text, "_(.)", word => word.Groups[1].Value.ToUpperInvariant())));
                case "Any" when records[1].Exists:
                    string packed = "." + records[1].Text.Split('/')[^1];
                    object? content = ShowMessage(packed, records[2].Message, path.Append(packed).ToArray());
                    JsonObject any = OwnJson.IsMatch(packed) ? new JsonObject { ["value"] = content } : (JsonObject)content!;
                    any["@type"] = records[1].Text;
                    return any;
                case "Any":
                    return new JsonObject();
            }
            var members = new JsonObject();
            foreach (Member member in MembersOf(name))
            {
                bool omitsUnset = member.InOneof || (path.Contains(Any) ? member.Kind == Kind.Message && !member.IsRepeated : name == Ref);
                if (!omitsUnset || records[member.Number].Exists)
                {
                    members[member.Name] = Show(member, records, path);
                }
            }
            // Each of the other well-known types stands for its one member.
            return OwnJson.IsMatch(name) ? members.Values.FirstOrDefault() : members;
        }

        private sealed class Member
        {
            public Member(Records field) =>
                (Name, Number, IsRepeated, Kind, TypeName, InOneof) = (field[1].Text, (int)field[3].Bits, field[4].Bits == 3, (Kind)field[5].Bits, field[6].Text, field[9].Exists);

            public string Name { get; }

            public int Number { get; }

            public bool IsRepeated { get; }

            public Kind Kind { get; }

            public string TypeName { get; }

            /// <summary>An optional member has a oneof of its own.</summary>
            public bool InOneof { get; }

            public WireType WireType => Kind switch
            {
                Kind.Message or Kind.String or Kind.Bytes => WireType.Delimited,
                Kind.Double or Kind.Fixed64 or Kind.SFixed64 => WireType.Fixed64,
                Kind.Float or Kind.Fixed32 or Kind.SFixed32 => WireType.Fixed32,
                _ => WireType.Varint,
            };
        }
    }
}
