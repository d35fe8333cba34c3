package opjson

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

type op struct {
	// build makes the command from the members of its object. A member that it does not read is a mistake.
	build func(*members) client.Command
	// needsSession is set on an op that concerns the connection that gives it.
	needsSession bool
}

var ops = map[string]op{
	"view":     {needsSession: true, build: view},
	"spawn":    {build: spawn},
	"set":      {build: set},
	"destroy":  {build: destroy},
	"transact": {build: transact},
	"get": {build: func(m *members) client.Command {
		if !m.has("map") && !m.has("name") {
			m.need("id")
		} else if !m.has("id") {
			m.need("map", "name")
		}
		return client.Get{ID: m.id("id"), Map: m.text("map"), Name: m.text("name")}
	}},
	"list": {build: func(m *members) client.Command {
		m.need("map")
		after := member[client.ID](m, "after", `the "next" of the last reply`)
		return client.List{Map: m.text("map"), Type: m.text("type"), Owner: m.text("owner"), Box: m.box(), After: after}
	}},
	"teleport": {build: func(m *members) client.Command {
		m.need("id", "at")
		return client.Teleport{ID: m.entity(), Map: m.text("map"), At: m.at()}
	}},
	"own":    {build: own},
	"attach": {build: func(m *members) client.Command { return client.Attach{ID: m.entity(), Parent: m.id("parent")} }},
	"team": {build: func(m *members) client.Command {
		m.need("team")
		return client.Team{Team: m.text("team"), Add: m.names("add"), Remove: m.names("remove")}
	}},
	"share": {build: func(m *members) client.Command {
		m.need("id", "teams")
		return client.Share{ID: m.entity(), Teams: m.names("teams")}
	}},
	"hide":  {build: func(m *members) client.Command { return client.Hide{ID: m.entity()} }},
	"show":  {build: func(m *members) client.Command { return client.Show{ID: m.entity()} }},
	"sleep": {build: func(m *members) client.Command { return client.Sleep{ID: m.entity()} }},
	"wake":  {build: func(m *members) client.Command { return client.Wake{ID: m.entity()} }},
	"pin": {needsSession: true, build: func(m *members) client.Command {
		return client.Pin{ID: m.entity(), Level: client.Level(m.text("level"))}
	}},
	"call": {build: func(m *members) client.Command {
		m.need("id", "method")
		return client.Call{ID: m.entity(), Method: m.text("method"), Args: m.raw("args")}
	}},
	"serve": {needsSession: true, build: func(m *members) client.Command {
		m.need("methods")
		return client.Serve{Methods: m.names("methods")}
	}},
	"answer":   {needsSession: true, build: answer},
	"presence": {needsSession: true, build: func(*members) client.Command { return client.Presence{} }},
	"drop": {build: func(m *members) client.Command {
		m.need("map")
		return client.Drop{Map: m.text("map"), IfEmpty: member[bool](m, "if_empty", "true or false")}
	}},
	"instances": {build: func(m *members) client.Command {
		m.need("map")
		return client.Instances{Map: m.text("map"), After: member[string](m, "after", `the "next" of the last reply`)}
	}},
	"token": {needsSession: true, build: func(m *members) client.Command {
		m.need("token")
		return client.Renew{Token: m.text("token")}
	}},
	"kick": {build: func(m *members) client.Command {
		m.need("user")
		return client.Kick{User: m.text("user"), Reason: m.text("reason")}
	}},
	"ping": {build: func(*members) client.Command { return client.Ping{} }},
	"dump": {needsSession: true, build: func(*members) client.Command { return nil }},
}

var transactionOps = map[string]func(*members) client.Command{"set": set, "own": own, "spawn": spawn, "destroy": destroy}

func spawn(m *members) client.Command {
	m.need("type", "map")
	return client.Spawn{
		Type: m.text("type"), Map: m.text("map"), At: m.at(), Fields: m.fields("fields"), Owner: m.text("owner"), Name: m.text("name"),
		Teams: m.names("teams"),
	}
}

func set(m *members) client.Command {
	return client.Set{
		ID: m.entity(), At: m.point("at"), Offset: m.point("offset"), Fields: m.fields("fields"), Edits: edits(m), If: m.fields("if"),
	}
}

func destroy(m *members) client.Command { return client.Destroy{ID: m.entity()} }

func own(m *members) client.Command { return client.Own{ID: m.entity(), Owner: m.text("owner")} }

func transact(m *members) client.Command {
	m.need("commands")
	var t client.Transact
	for i, text := range member[[]json.RawMessage](m, "commands", "a list of objects") {
		command, err := transactionCommand(text)
		if err != nil {
			failure := ErrorOf(err)
			failure.Index = &i
			m.fail(failure)
			break
		}
		t.Commands = append(t.Commands, command)
	}
	return t
}

// transactionCommand takes a key too, which the gateway then refuses with the reason.
func transactionCommand(text []byte) (client.Command, error) {
	m, err := readMembers(text)
	if err != nil {
		return nil, err
	}
	name := m.text("op")
	build := transactionOps[name]
	if build == nil {
		return nil, fmt.Errorf(`a transaction takes only set, own, spawn and destroy, and "op" is %s`, spelling.Quote(name))
	}
	command := withKey(m, "", build(m))
	return command, m.finish(name)
}

func view(m *members) client.Command {
	// A name alone ends the view of that name.
	if m.has("map") || m.has("at") || !m.has("follow") && !m.has("name") {
		m.need("map", "at")
	} else if m.has("follow") {
		m.need("follow")
	}
	return client.View{Map: m.text("map"), At: m.at(), Follow: m.id("follow"), Name: m.text("name")}
}

func edits(m *members) []client.Edit {
	var all []client.Edit
	for _, text := range member[[]json.RawMessage](m, "edit", "a list of objects") {
		e, err := readMembers(text)
		if err == nil {
			e.need("field")
			all = append(all, client.Edit{
				Field: e.text("field"), Add: e.raw("add"), Min: e.raw("min"), Max: e.raw("max"), Entry: e.raw("entry"),
				Append: e.raw("append"), Remove: e.raw("remove"), Put: e.raw("put"), Delete: e.raw("delete"),
				Offset: member[uint32](e, "offset", "a whole number that is not negative"), Bytes: member[[]byte](e, "bytes", "base64"),
			})
			err = e.finish("an edit")
		}
		if err != nil {
			m.fail(err)
		}
	}
	return all
}

// answer takes for its error either a code, with a message beside it, or any other text.
func answer(m *members) client.Command {
	m.need("call")
	a := client.Answer{Ticket: uint64(m.id("call")), Result: m.raw("result")}
	if code, message := m.text("error"), m.text("message"); code != "" {
		a.Err = &client.Error{Code: client.Code(code), Message: cmp.Or(message, code)}
	}
	return a
}
