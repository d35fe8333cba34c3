package openapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/client/opjson"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

var (
	anything  = object{}
	anyObject = object{"type": "object", "additionalProperties": true}
	text      = object{"type": "string"}
	id        = object{"type": "string", "pattern": "^[0-9a-fA-F]{16}$"}
	point     = object{"type": "array", "items": object{"type": "number", "format": "double"}, "minItems": 3, "maxItems": 3}
)

// variant is one form of an op. An op has several if the world's types say what goes with what.
type variant struct {
	name    string
	members object
}

// command describes the body of a request.
func (d *describer) command() object {
	var commands, steps []object
	for _, op := range opjson.SessionlessOps() {
		required := append([]string{"op"}, op.Required...)
		if op.Name == "get" {
			// It takes an id, or else a map and a name.
			required = required[:1]
		}
		for _, v := range d.variants(op.Name) {
			members := object{"op": oneText(op.Name)}
			for _, name := range op.Members {
				members[name] = d.member(name)
			}
			maps.Copy(members, v.members)
			if op.InTransaction {
				step := maps.Clone(members)
				if op.Name == "set" {
					delete(step, "at")
					delete(step, "offset")
				}
				steps = append(steps, d.define("Step."+v.name, closedRecord(step, required...)))
			}
			members["req"], members["key"] = anything.with("description", "Any value, which the reply repeats."), text
			members["key_for"] = object{
				"type": "string", "pattern": opjson.DurationPattern, "example": "72h",
				"description": "How long the key holds: up to 30d, and ten minutes at least.",
			}
			commands = append(commands, d.define("Op."+v.name, closedRecord(members, required...)))
		}
	}
	d.define("Step", object{"oneOf": steps})
	return d.define("Command", object{"oneOf": commands})
}

func (d *describer) variants(op string) (all []variant) {
	switch op {
	case "spawn":
		for _, t := range d.world.Schema.Types {
			all = append(all, variant{"spawn." + t.Name, object{"type": oneText(t.Name), "fields": d.fields(t)}})
		}
	case "call":
		// A call names no type, and several types may have a method of one name.
		args := map[string][]object{}
		for _, t := range d.world.Schema.Types {
			for _, method := range t.Methods {
				args[method.Name] = append(args[method.Name], d.message(method.Descriptor.Input()))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(args)) {
			all = append(all, variant{"call." + name, object{"method": oneText(name), "args": anyOf(args[name])}})
		}
	case "instances":
		all = []variant{{op, object{"after": text}}}
	default:
		all = []variant{{name: op}}
	}
	return all
}

// member describes a member of an op, by its name. It allows anything for a name that it does not know.
func (d *describer) member(name string) object {
	switch name {
	case "id", "after":
		return id
	case "map", "name", "owner", "parent", "user", "reason":
		return text
	case "if_empty":
		return object{"type": "boolean"}
	case "team":
		return d.team()
	case "teams":
		return listOf(d.team()).with("description", "At most one of each kind.")
	case "add", "remove":
		return listOf(text).with("description", "Users.")
	case "at", "offset":
		return point
	case "box":
		return listOf(point).with("minItems", 2).with("maxItems", 2)
	case "type":
		var names []string
		for _, t := range d.world.Schema.Types {
			names = append(names, t.Name)
		}
		return textAmong(names)
	case "fields", "if":
		var choices []object
		for _, t := range d.world.Schema.Types {
			choices = append(choices, d.fields(t))
		}
		return d.define("Fields", anyOf(choices))
	case "edit":
		return listOf(d.edit())
	case "commands":
		return listOf(reference("Step")).with("minItems", 1).with("maxItems", clientpb.MaxTransactionCommands)
	default:
		return anything
	}
}

func (d *describer) team() object {
	if len(d.world.TeamKinds) == 0 {
		return text.with("description", "This world declares no kind of team.")
	}
	var kinds []string
	for _, kind := range d.world.TeamKinds {
		kinds = append(kinds, kind.Name)
	}
	return text.with("pattern", "^("+strings.Join(kinds, "|")+")/[A-Za-z0-9_-]{1,64}$")
}

func textAmong(values []string) object {
	if len(values) == 0 {
		return text
	}
	return text.with("enum", slices.Compact(slices.Sorted(slices.Values(values))))
}

func (d *describer) edit() object {
	var names []string
	for _, t := range d.world.Schema.Types {
		for _, field := range t.Fields {
			names = append(names, field.Name)
		}
	}
	number := d.define("Amount", object{
		"oneOf":       []object{{"type": "number", "format": "double"}, text},
		"description": "A number. Write one beyond 2^53 as a string, so that it stays exact.",
	})
	edit := closedRecord(object{
		"field": textAmong(names), "add": number, "min": number, "max": number,
		"entry":  text.with("description", "Beside add: the key of an entry of a map of numbers. An absent entry counts as 0."),
		"append": listOf(anything), "remove": listOf(anything), "put": anyObject, "delete": listOf(anything),
		"offset": object{"type": "integer", "minimum": 0}, "bytes": text.with("format", "byte"),
	}, "field")
	return d.define("Edit", edit.with("description",
		"Just one of add, append, remove, put, delete and bytes. An add whose sum would be outside min or max is refused with conflict."))
}
