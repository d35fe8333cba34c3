using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

namespace Ambit.Connect
{
    /// <summary>Makes commands from the JSON that docs/commands.md describes.</summary>
    internal sealed class Ops
    {
        private readonly AmbitClient client;
        private readonly Printer printer;

        public Ops(AmbitClient client, Printer printer) => (this.client, this.printer) = (client, printer);

        public Command Read(Members m)
        {
            Command command = Build(m);
            (command.Key, command.KeyFor) = (m.Text("key"), m.Duration("key_for"));
            return m.Finish(command);
        }

        private static EntityId Entity(Members m) => m.Need("id").Id("id");

        private static FieldEdit Edit(Members m)
        {
            string field = m.Need("field").Text("field");
            var edits = new List<FieldEdit>();
            if (m.Raw("add") is string amount)
            {
                edits.Add(FieldEdit.AddJson(field, amount, m.Raw("min"), m.Raw("max"), m["entry"] as string ?? m.Raw("entry")));
            }
            if (m["bytes"] != null)
            {
                edits.Add(FieldEdit.Splice(field, m.Count("offset"), Convert.FromBase64String(m.Text("bytes"))));
            }
            foreach (CollectionEdit how in Enum.GetValues(typeof(CollectionEdit)))
            {
                if (m.Raw(Json.NameOf(how)) is string operand)
                {
                    edits.Add(FieldEdit.Json(field, how, operand));
                }
            }
            return m.Finish(edits.Count == 1 ? edits[0] : throw new FormatException("an edit takes just one of add, append, remove, put, delete and bytes"));
        }

        private static Command Answer(Members m)
        {
            (ulong ticket, string error, string message, string? result) = (m.Need("call").Id("call").Value, m.Text("error"), m.Text("message"), m.Raw("result"));
            return error.Length == 0 ? Command.AnswerJson(ticket, result ?? "{}") : Command.Refuse(ticket, Json.Named<ErrorCode>(error) ?? ErrorCode.Invalid, message.Length > 0 ? message : error);
        }

        private Command Build(Members m) => m.Need("op").Text("op") switch
        {
            "view" when m["follow"] != null => Command.Follow(m.Id("follow"), m.Text("name")),
            "view" when m["name"] != null && m["map"] == null => Command.EndView(m.Text("name")),
            "view" => Command.View(m.Need("map", "at").Text("map"), m.Point("at")!.Value, m.Text("name")),
            "pin" => Command.Pin(Entity(m), m.Text("level").Length == 0 ? null : Json.Named<Level>(m.Text("level")) ?? throw new FormatException("there is no such level")),
            "spawn" => Spawn(m),
            "set" => Set(m),
            "destroy" => Command.Destroy(Entity(m)),
            "call" => new CallCommand(Entity(m), m.Need("method").Text("method"), m.Raw("args") ?? "{}"),
            "token" => Command.Renew(m.Need("token").Text("token")),
            "ping" => Command.Ping(),
            "get" => m["id"] != null ? Command.Get(Entity(m)) : Command.Get(m.Need("map", "name").Text("map"), m.Text("name")),
            "list" => Command.List(m.Need("map").Text("map"), m.Text("type"), m.Text("owner"), m.Box("box"), m.Id("after")),
            "transact" => Command.Transact(m.Need("commands").List("commands").Select(command => Read(new Members(command))).ToArray()),
            "teleport" => Command.Teleport(Entity(m), m.Need("at").Point("at")!.Value, m.Text("map")),
            "own" => Command.Own(Entity(m), m.Text("owner")),
            "attach" => Command.Attach(Entity(m), m.Id("parent")),
            "hide" or "show" => Command.Hide(Entity(m), m.Text("op") == "hide"),
            "sleep" or "wake" => Command.Sleep(Entity(m), m.Text("op") == "sleep"),
            "team" => Command.Team(m.Need("team").Text("team"), m.Names("add"), m.Names("remove")),
            "share" => Command.Share(Entity(m), m.Need("teams").Names("teams")),
            "serve" => Command.Serve(m.Need("methods").Names("methods")),
            "answer" => Answer(m),
            "presence" => Command.Presence(),
            "kick" => Command.Kick(m.Need("user").Text("user"), m.Text("reason")),
            "drop" => Command.Drop(m.Need("map").Text("map"), m.Flag("if_empty")),
            "instances" => Command.Instances(m.Need("map").Text("map"), m.Text("after")),
            string op => throw new FormatException($"there is no op \"{op}\""),
        };

        private SpawnCommand Spawn(Members m)
        {
            var spawn = new SpawnCommand(m.Need("type", "map").Text("type"), m.Text("map"), m.Point("at") ?? default) { Owner = m.Text("owner"), Name = m.Text("name") };
            spawn.Teams.AddRange(m.Names("teams"));
            spawn.Fields.AddRange(m.Object("fields").Select(field => Write(null, field.Key, field.Value)));
            return spawn;
        }

        private SetCommand Set(Members m)
        {
            var set = new SetCommand(Entity(m)) { Position = m.Point("at"), Offset = m.Point("offset") };
            set.Fields.AddRange(m.Object("fields").Select(field => Write(client.Find(set.Id), field.Key, field.Value)));
            set.Conditions.AddRange(m.Object("if").Select(field => Write(null, field.Key, field.Value)));
            set.Edits.AddRange(m.List("edit").Select(edit => Edit(new Members(edit))));
            return set;
        }

        /// <summary>A scalar of a held entity is given its type, so that an owner sees it at once. The gateway reads the rest.</summary>
        private FieldWrite Write(Entity? entity, string name, object? value)
        {
            FieldSchema? field = entity?.Type.Find(name);
            string text = value as string ?? Json.Print(value);
            var bytes = new byte[field?.Form == Form.Bytes ? text.Length : 0];
            return (field?.Form, value) switch
            {
                (_, null) => FieldWrite.Default(name),
                (Form.Flag, bool flag) => FieldWrite.Of(name, flag),
                (Form.Text, string) => FieldWrite.Of(name, text),
                (Form.Bytes, string) when Convert.TryFromBase64String(text, bytes, out int size) => FieldWrite.Of(name, bytes.AsMemory(0, size)),
                (Form.Whole, string) when printer.DescriptorsOf(entity!.Type).EnumNumber(entity.Type, field!, text) is int number => FieldWrite.Of(name, (long)number),
                (Form.Whole, _) when long.TryParse(text, NumberStyles.AllowLeadingSign, CultureInfo.InvariantCulture, out long number) => FieldWrite.Of(name, number),
                (Form.Natural, _) when ulong.TryParse(text, NumberStyles.None, CultureInfo.InvariantCulture, out ulong number) => FieldWrite.Of(name, number),
                (Form.Whole or Form.Real32 or Form.Real64, JsonNumber number) when double.IsFinite(number.Value) => FieldWrite.Of(name, number.Value),
                _ => FieldWrite.Json(name, Json.Print(value)),
            };
        }
    }
}
