// Package openapi describes a gateway's HTTP API in OpenAPI 3.0, with one world's types. It serves nothing itself.
//
// The description keeps to what code generators commonly support: named schemas, oneOf and anyOf.
package openapi

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

// The API's paths, and the header that gives a command its key.
const (
	CommandsPath    = "/v1/commands"
	DescriptionPath = "/v1/openapi.json"
	KeyHeader       = "Idempotency-Key"
)

var statuses = map[client.Code]int{
	client.ErrInvalid:      http.StatusBadRequest,
	client.ErrForbidden:    http.StatusForbidden,
	client.ErrNotAuthority: http.StatusForbidden,
	client.ErrNotFound:     http.StatusNotFound,
	client.ErrExists:       http.StatusConflict,
	client.ErrConflict:     http.StatusConflict,
	client.ErrTooLarge:     http.StatusRequestEntityTooLarge,
	client.ErrRateLimited:  http.StatusTooManyRequests,
	client.ErrUnavailable:  http.StatusServiceUnavailable,
	client.ErrUnknown:      http.StatusGatewayTimeout,
}

// Status returns the status of a reply with an error's code, which is empty for a success.
func Status(code client.Code) int {
	if code == "" {
		return http.StatusOK
	}
	return statuses[code]
}

// object is any part of the document.
type object map[string]any

// with returns a copy that has one more member.
func (o object) with(name string, value any) object {
	more := maps.Clone(o)
	more[name] = value
	return more
}

// describer gathers the named schemas of one description.
type describer struct {
	world   *world.World
	schemas map[string]object
}

// Describe returns the description as JSON. Equal worlds give equal bytes.
func Describe(w *world.World) []byte {
	d := &describer{world: w, schemas: map[string]object{}}
	post := object{
		"operationId": "sendCommand",
		"summary":     "Carries out one command, and answers with its reply.",
		"parameters": []object{{
			"name": KeyHeader, "in": "header", "schema": text,
			"description": "The command's key. A command that is repeated with its key takes effect once, and gets the first reply.",
		}},
		"requestBody": object{"required": true, "content": content(d.command())},
		"responses":   d.responses(),
	}
	document := object{
		"openapi":  "3.0.3",
		"info":     object{"title": "The Ambit world " + w.Name, "version": "1"},
		"paths":    object{CommandsPath: object{"post": post}},
		"security": []object{{"token": []string{}}},
		"components": object{
			"schemas":         d.schemas,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "bearerFormat": "JWT", "description": "A token in the server role."}},
		},
	}
	// The document holds only maps, slices, strings and numbers, which always encode.
	data, _ := json.MarshalIndent(document, "", "  ")
	return append(data, '\n')
}

func content(schema object) object { return object{"application/json": object{"schema": schema}} }

func (d *describer) responses() object {
	codes := slices.Sorted(maps.Keys(statuses))
	refusal := content(d.define("Refusal", record(object{
		"event": oneText("reply"), "req": anything, "ok": object{"type": "boolean", "enum": []bool{false}},
		"error": object{"type": "string", "enum": codes}, "message": text,
		"index": object{"type": "integer", "description": "Which command of a transaction was refused, from 0."},
	}, "event", "ok", "error", "message")))
	meanings := map[int][]string{
		http.StatusUnauthorized:   {"forbidden, for a token that is missing or bad"},
		http.StatusRequestTimeout: {"unavailable, for a body that came too slowly"},
	}
	for _, code := range codes {
		meanings[statuses[code]] = append(meanings[statuses[code]], string(code))
	}
	responses := object{"200": object{"description": "The command took effect.", "content": content(d.reply())}}
	for status, errors := range meanings {
		responses[strconv.Itoa(status)] = object{"description": "The error is " + strings.Join(errors, " or ") + ".", "content": refusal}
	}
	return responses
}

func (d *describer) reply() object {
	succeeded := object{"type": "boolean", "enum": []bool{true}}
	inner := d.define("InnerReply", record(object{"ok": succeeded, "id": id}, "ok"))
	var results []object
	for _, t := range d.world.Schema.Types {
		for _, method := range t.Methods {
			results = append(results, d.message(method.Descriptor.Output()))
		}
	}
	entity := d.entity()
	instance := d.define("Instance", record(object{"name": text, "players": object{"type": "integer"}}, "name", "players"))
	return d.define("Reply", record(object{
		"event": oneText("reply"), "req": anything, "ok": succeeded,
		"id":        id.with("description", "Of spawn."),
		"entity":    entity,
		"entities":  listOf(entity).with("description", "Of list."),
		"instances": listOf(instance).with("description", "Of instances."),
		"next":      text.with("description", "Of list and instances: the after of the next page. The last page has none."),
		"result":    anyOf(results).with("description", "Of call."),
		"time":      object{"type": "integer", "format": "int64", "description": "Of ping: Unix milliseconds."},
		"members":   listOf(text).with("description", "Of team: the users, sorted."),
		"replies":   listOf(inner).with("description", "Of transact: one for each command."),
	}, "event", "ok"))
}

func (d *describer) entity() object {
	var choices []object
	mapping := object{}
	for _, t := range d.world.Schema.Types {
		members := object{
			"id": id, "type": oneText(t.Name), "name": text, "owner": text, "parent": text, "map": text, "at": point, "level": text,
			"fields": d.fields(t),
		}
		if t.HasTeams {
			members["teams"] = listOf(text)
		}
		choice := d.define("Entity."+t.Name, record(members, slices.Sorted(maps.Keys(members))...))
		choices, mapping[t.Name] = append(choices, choice), choice["$ref"]
	}
	if len(choices) == 0 {
		return anyObject
	}
	return d.define("Entity", object{"oneOf": choices, "discriminator": object{"propertyName": "type", "mapping": mapping}})
}

// define names a schema, and returns a reference to it.
func (d *describer) define(name string, schema object) object {
	d.schemas[name] = schema
	return reference(name)
}

func reference(name string) object { return object{"$ref": "#/components/schemas/" + name} }

// record is an object with known members. A later release may add to those of a reply.
func record(members object, required ...string) object {
	schema := object{"type": "object", "properties": members}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

// closedRecord is an object that is refused if it has any other member.
func closedRecord(members object, required ...string) object {
	return record(members, required...).with("additionalProperties", false)
}

func listOf(item object) object { return object{"type": "array", "items": item} }

func oneText(value string) object { return object{"type": "string", "enum": []string{value}} }

// anyOf leaves out repeated references.
func anyOf(choices []object) object {
	var distinct []object
	for _, choice := range choices {
		repeated := slices.ContainsFunc(distinct, func(other object) bool { return choice["$ref"] != nil && other["$ref"] == choice["$ref"] })
		if !repeated {
			distinct = append(distinct, choice)
		}
	}
	if len(distinct) == 0 {
		return anyObject
	}
	return object{"anyOf": distinct}
}
