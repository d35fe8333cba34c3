package connect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world/spelling"
	"github.com/ambit-net/ambit/internal/world/textfile"
)

// request is a line that has been understood, as far as it could be.
type request struct {
	op string
	// req is what the reply repeats, or nil.
	req json.RawMessage
	// command is nil for a dump.
	command client.Command
}

// ops builds each op's command from the members of its line. A member that no builder reads is a mistake.
var ops = map[string]func(*members) client.Command{
	"view": view,
	"spawn": func(m *members) client.Command {
		m.need("type", "map")
		return client.Spawn{
			Type: m.text("type"), Map: m.text("map"), At: m.at(), Fields: m.fields("fields"), Owner: m.text("owner"), Name: m.text("name"),
		}
	},
	"set": func(m *members) client.Command {
		return client.Set{
			ID: m.entity(), At: m.point("at"), Offset: m.point("offset"), Fields: m.fields("fields"), Edits: edits(m), If: m.fields("if"),
		}
	},
	"destroy": func(m *members) client.Command { return client.Destroy{ID: m.entity()} },
	"get": func(m *members) client.Command {
		if !m.has("map") && !m.has("name") {
			m.need("id")
		} else if !m.has("id") {
			m.need("map", "name")
		}
		return client.Get{ID: m.id("id"), Map: m.text("map"), Name: m.text("name")}
	},
	"list": func(m *members) client.Command {
		m.need("map")
		after := member[client.ID](m, "after", `the "next" of the last reply`)
		return client.List{Map: m.text("map"), Type: m.text("type"), Owner: m.text("owner"), Box: m.box(), After: after}
	},
	"teleport": func(m *members) client.Command {
		m.need("id", "at")
		return client.Teleport{ID: m.entity(), Map: m.text("map"), At: m.at()}
	},
	"own":    func(m *members) client.Command { return client.Own{ID: m.entity(), Owner: m.text("owner")} },
	"attach": func(m *members) client.Command { return client.Attach{ID: m.entity(), Parent: m.id("parent")} },
	"hide":   func(m *members) client.Command { return client.Hide{ID: m.entity()} },
	"show":   func(m *members) client.Command { return client.Show{ID: m.entity()} },
	"sleep":  func(m *members) client.Command { return client.Sleep{ID: m.entity()} },
	"wake":   func(m *members) client.Command { return client.Wake{ID: m.entity()} },
	"pin": func(m *members) client.Command {
		return client.Pin{ID: m.entity(), Level: client.Level(m.text("level"))}
	},
	"call": func(m *members) client.Command {
		m.need("id", "method")
		return client.Call{ID: m.entity(), Method: m.text("method"), Args: m.raw("args")}
	},
	"serve": func(m *members) client.Command {
		m.need("methods")
		return client.Serve{Methods: member[[]string](m, "methods", "a list of names")}
	},
	"answer":   answer,
	"presence": func(*members) client.Command { return client.Presence{} },
	"drop": func(m *members) client.Command {
		m.need("map")
		return client.Drop{Map: m.text("map")}
	},
	"token": func(m *members) client.Command {
		m.need("token")
		return client.Renew{Token: m.text("token")}
	},
	"kick": func(m *members) client.Command {
		m.need("user")
		return client.Kick{User: m.text("user"), Reason: m.text("reason")}
	},
	"ping": func(*members) client.Command { return client.Ping{} },
	"dump": func(*members) client.Command { return nil },
}

// parse returns a request even with an error, which is a *client.Error that names the line.
func parse(l line) (*request, error) {
	r := &request{}
	err := r.read(l)
	if err == nil {
		return r, nil
	}
	failure, coded := errors.AsType[*client.Error](err)
	if !coded {
		failure = &client.Error{Code: client.ErrInvalid, Message: err.Error()}
	}
	failure.Message = fmt.Sprintf("line %d: %s", l.Number, failure.Message)
	return r, failure
}

func (r *request) read(l line) error {
	if errors.Is(l.Fault, textfile.ErrLineTooLong) {
		return &client.Error{Code: client.ErrTooLarge, Message: fmt.Sprintf("it is longer than %d MiB", maxLineBytes>>20)}
	}
	if l.Fault != nil {
		return l.Fault
	}
	m, err := readMembers(l.Text)
	if err != nil {
		return fmt.Errorf(`%w; write one command a line, such as {"op": "dump"}`, err)
	}
	if m.has("req") {
		r.req = m.values["req"]
	}
	r.op = m.text("op")
	build := ops[r.op]
	switch {
	case m.mistake != nil:
		return m.mistake
	case r.op == "":
		return errors.New(`a command needs "op", as in {"op": "dump"}`)
	case build == nil:
		return fmt.Errorf("unknown op %s; %s", spelling.Quote(r.op), spelling.Hint(r.op, slices.Sorted(maps.Keys(ops))))
	}
	r.command = build(m)
	if key := m.text("key"); key != "" {
		r.command = client.WithKey(key, r.command)
	}
	return m.finish(r.op)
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
				Field: e.text("field"), Add: e.raw("add"), Append: e.raw("append"), Remove: e.raw("remove"),
				Put: e.raw("put"), Delete: e.raw("delete"),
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

func (r *request) reply(reply client.Reply, err error) object {
	o := event("reply")
	if r.req != nil {
		o = o.with("req", r.req)
	}
	o = o.with("ok", err == nil)
	if failure, failed := errors.AsType[*client.Error](err); failed {
		return o.with("error", failure.Code).with("message", failure.Message)
	}
	switch r.op {
	case "spawn":
		return o.with("id", reply.ID)
	case "get":
		for _, record := range reply.Entities {
			o = o.with("entity", record.Entity)
		}
	case "list":
		o = o.with("entities", append([]client.Record{}, reply.Entities...))
		if reply.Next != 0 {
			return o.with("next", reply.Next)
		}
	case "call":
		return o.with("result", orEmpty(reply.Result))
	case "ping":
		return o.with("time", reply.Time.UnixMilli())
	}
	return o
}
