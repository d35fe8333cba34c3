#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Ambit.Wire;

namespace Ambit
{
    /// <summary>
    /// A world may widen a list of floats to doubles after a game's code was generated. A packed list does not say which it
    /// holds, so this asks the gateway's descriptors. The record numbers are those of protobuf's descriptor.proto.
    /// </summary>
    internal sealed class FloatWidths
    {
        private const int TypeDouble = 1, TypeFloat = 2;

        private readonly WorldSchema schema;
        private readonly Dictionary<(string, int), WireType?> known = new();

        public FloatWidths(WorldSchema schema) => this.schema = schema;

        /// <summary>Takes a message's full name and a member's number. It gives null if the world has no such float or double.</summary>
        public WireType? Of(string message, int number) => known.TryGetValue((message, number), out WireType? width) ? width : known[(message, number)] = Find(message, number);

        private static Records Named(Records parent, int list, string name) => parent.Elements(list, WireType.Delimited).FirstOrDefault(each => each.Message[1].Text == name).Message;

        private WireType? Find(string message, int number)
        {
            // Only an entity's message can have been renamed.
            string present = schema.Types.FirstOrDefault(type => type.FormerNames.Contains(message.Split('.')[^1]))?.Message ?? message;
            return Search(message, number) ?? Search(present, number);
        }

        private WireType? Search(string message, int number)
        {
            foreach (Record file in new Records(schema.Descriptors).All(1))
            {
                string package = file.Message[2].Exists ? file.Message[2].Text + "." : "";
                if (!message.StartsWith(package, StringComparison.Ordinal))
                {
                    continue;
                }
                string[] path = message.Substring(package.Length).Split('.');
                Records declared = path.Skip(1).Aggregate(Named(file.Message, 4, path[0]), (outer, name) => Named(outer, 3, name));
                int type = declared.Elements(2, WireType.Delimited).FirstOrDefault(field => field.Message[3].Index == number).Message[5].Index;
                if (type is TypeDouble or TypeFloat)
                {
                    return type == TypeDouble ? WireType.Fixed64 : WireType.Fixed32;
                }
            }
            return null;
        }
    }
}
