using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;

namespace Ambit.Connect
{
    /// <summary>Turns a client's events and replies into the JSON that docs/commands.md describes.</summary>
    internal sealed class Printer
    {
        private readonly AmbitClient client;
        private readonly Action<JsonObject> print;

        /// <summary>Each login has its own schema.</summary>
        private readonly ConditionalWeakTable<WorldSchema, Descriptors> descriptors = new();

        public Printer(AmbitClient client, Action<JsonObject> print)
        {
            (this.client, this.print) = (client, print);
            client.Ready += session => Print("ready", ("user", session.User), ("role", session.Role), ("owned", session.Owned),
                ("teams", session.Schema.Types.Any(type => type.HasTeams) ? session.Teams : Absent), ("time", client.Now.ToUnixTimeMilliseconds()));
            client.Added += entity => Print("add", ("entity", Show(entity)));
            client.LevelChanged += entity => Print("level", ("id", entity.Id), ("level", entity.Level));
            client.OwnerChanged += entity => Print("owner", ("id", entity.Id), ("owner", entity.Owner));
            client.ParentChanged += entity => Print("parent", ("id", entity.Id), ("parent", entity.Parent));
            client.Shared += entity => Print("share", ("id", entity.Id), ("teams", entity.Teams));
            client.Moved += (entity, motion) => Print("move", ("id", entity.Id), ("at", entity.MapPosition), ("time", entity.Time.ToUnixTimeMilliseconds()),
                ("teleport", motion != Motion.Glide), ("map", motion == Motion.NewMap ? entity.Map : Absent));
            client.Changed += (entity, value) => Print("change", ("id", entity.Id), ("field", value.Field!.Name),
                ("value", DescriptorsOf(entity.Type).TryShow(entity.Type, value, out object? json) ? json : null));
            client.Called += call => Print("call", ("id", call.Id), ("method", call.Method), ("args", ParseMessage(call.ArgsJson)), ("from", call.From),
                ("call", call.Ticket != 0 ? new EntityId(call.Ticket) : Absent), ("key", call.Key.Length > 0 ? call.Key : Absent));
            client.Removed += (entity, ending) => Print("remove", ("id", entity.Id), ("reason", ending));
            client.Joined += user => Print("joined", ("user", user));
            client.Left += user => Print("left", ("user", user));
            client.TeamsChanged += teams => Print("teams", ("teams", teams));
            client.Synced += () => Print("synced");
            client.Resumed += () => Print("resumed");
            client.Stalled += stalled => Print("stalled", ("stalled", stalled));
            client.TransportChanged += transport => Print("transport", ("transport", transport == Transport.Udp ? "udp" : "websocket"));
            client.GatewayChanged += url => Print("gateway", ("url", url.OriginalString));
            client.Disconnected += why =>
            {
                // A first login that fails is an error of the program, and no event.
                if (client.Session != null)
                {
                    Print("disconnected", ("retrying", why.Retrying), ("reason", why.Reason), ("message", why.Message));
                }
            };
        }

        /// <summary>Stands for a member that is left out.</summary>
        private static object Absent { get; } = new();

        public Descriptors DescriptorsOf(TypeSchema type) => descriptors.GetValue(type.World, schema => new Descriptors(schema));

        public void Print(string name, params (string Name, object? Value)[] members) => print(Object(members.Prepend(("event", name)).ToArray()));

        public void PrintFailure(object? req, CommandException error) =>
            Print("reply", ("req", req ?? Absent), ("ok", false), ("error", error.Code), ("message", error.Message), ("index", error.Index ?? Absent));

        public void PrintReply(object? req, string op, Reply reply)
        {
            if (reply.Error != null)
            {
                PrintFailure(req, reply.Error);
                return;
            }
            PrintSuccess(req, op switch
            {
                "spawn" => Object(("id", reply.Id)),
                "get" => Object(("entity", reply.Entities.Count > 0 ? Show(reply.Entities[0].Entity) : Absent)),
                "list" => Object(("entities", reply.Entities.Select(record => Show(record.Entity))), ("next", reply.Next.IsNone ? Absent : reply.Next)),
                "instances" => Object(("instances", reply.Instances.Select(instance => Object(("name", instance.Name), ("players", instance.Players)))),
                    ("next", reply.NextInstance.Length > 0 ? reply.NextInstance : Absent)),
                "call" => Object(("result", ParseMessage(reply.ResultJson))),
                "team" => Object(("members", reply.Members)),
                "ping" => Object(("time", reply.Time.ToUnixTimeMilliseconds())),
                "transact" => Object(("replies", reply.Ids.Select(id => Object(("ok", true), ("id", id.IsNone ? Absent : id))))),
                _ => Object(),
            });
        }

        public void PrintDump(object? req) => PrintSuccess(req, Object(("entities", ShowReplica())));

        public List<JsonObject> ShowReplica() => client.Entities.OrderBy(entity => entity.Id.Value).Select(Show).ToList();

        private static JsonObject Object(params (string Name, object? Value)[] members)
        {
            var json = new JsonObject();
            foreach ((string name, object? value) in members.Where(member => member.Value != Absent))
            {
                json[name] = value;
            }
            return json;
        }

        /// <summary>Another client's malformed JSON must not break the line.</summary>
        private static object? ParseMessage(string json)
        {
            try
            {
                return Json.Parse(json.Length > 0 ? json : "{}");
            }
            catch (FormatException)
            {
                return null;
            }
        }

        private void PrintSuccess(object? req, JsonObject members) =>
            Print("reply", members.Select(member => (member.Key, member.Value)).Prepend(("ok", true)).Prepend(("req", req ?? Absent)).ToArray());

        private JsonObject Show(Entity entity)
        {
            var fields = new JsonObject();
            foreach (FieldValue value in entity.Type.Fields.Select(field => entity[field.Name]))
            {
                if (value.HasValue && DescriptorsOf(entity.Type).TryShow(entity.Type, value, out object? json))
                {
                    fields[value.Field!.Name] = json;
                }
            }
            return Object(("id", entity.Id), ("type", entity.Type.Name), ("name", entity.Name), ("owner", entity.Owner), ("parent", entity.Parent), ("map", entity.Map),
                ("at", entity.MapPosition), ("level", entity.Level), ("teams", entity.Type.HasTeams ? entity.Teams : Absent), ("fields", fields));
        }
    }
}
