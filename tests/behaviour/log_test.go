package behaviour_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/client"
)

// event is one callback. Its id is zero if it concerns no entity.
type event struct {
	id           client.ID
	kind, detail string
	// at is where the entity then was.
	at point
}

func (e event) String() string { return strings.TrimSpace(e.kind + " " + e.detail) }

type words struct {
	Text string `json:"text"`
}

func textOf(call client.Called) string {
	var args words
	_ = json.Unmarshal(call.Args, &args)
	return args.Text
}

// listener also holds every story to the rule that adds and removes alternate.
func (p *peer) listener() client.Listener {
	held := map[client.ID]bool{}
	note := func(kind, detail string) { p.log = append(p.log, event{kind: kind, detail: detail}) }
	about := func(e client.Entity, kind, detail string) {
		if held[e.ID()] == (kind == "add") {
			p.s.Errorf("%s got %s %s for %s, which it holds: %v", p.user, kind, detail, e.ID(), held[e.ID()])
		}
		held[e.ID()] = kind != "remove"
		p.log = append(p.log, event{e.ID(), kind, detail, e.At()})
	}
	return client.Listener{
		Add:    func(e client.Entity) { about(e, "add", "") },
		Level:  func(e client.Entity) { about(e, "level", string(e.Level())) },
		Owner:  func(e client.Entity) { about(e, "owner", e.Owner()) },
		Parent: func(e client.Entity) { about(e, "parent", e.Parent().String()) },
		Move:   func(e client.Entity, m client.Motion) { about(e, "move", either(m.Teleport, "teleport", "")) },
		Change: func(e client.Entity, field string, v client.Value) { about(e, "change", field+"="+v.String()) },
		Remove: func(e client.Entity, destroyed bool) {
			about(e, "remove", either(destroyed, "destroyed", "out_of_view"))
		},
		Call: func(call client.Called) {
			p.log = append(p.log, event{id: call.ID, kind: "call", detail: call.Method + " " + textOf(call)})
		},
		Joined:  func(user string) { note("joined", user) },
		Left:    func(user string) { note("left", user) },
		Refused: func(err error) { note("refused", codeOf(err)) },
		Synced:  func() { note("synced", "") },
		Resumed: func() { note("resumed", "") },
		Disconnected: func(d client.Disconnection) {
			note("disconnected", string(d.Reason)+either(d.Retrying, "", " for good"))
		},
	}
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func codeOf(err error) string {
	var code client.Code
	if errors.As(err, &code) {
		return string(code)
	}
	return either(err == nil, "ok", fmt.Sprint(err))
}

// events returns the callbacks about an entity that are of some kinds, given apart by spaces, or of any.
func (p *peer) events(id client.ID, kinds string) []event {
	var found []event
	wanted := strings.Fields(kinds)
	for _, e := range p.log {
		if e.id == id && (kinds == "" || slices.Contains(wanted, e.kind)) {
			found = append(found, e)
		}
	}
	return found
}

func (p *peer) story(id client.ID, kinds string) []string {
	var lines []string
	for _, e := range p.events(id, kinds) {
		lines = append(lines, e.String())
	}
	return lines
}

// values returns what the change callbacks gave for a field.
func (p *peer) values(id client.ID, field string) []string {
	var values []string
	for _, e := range p.events(id, "change") {
		if value, found := strings.CutPrefix(e.detail, field+"="); found {
			values = append(values, value)
		}
	}
	return values
}

func (p *peer) awaitEvent(id client.ID, line string) {
	p.s.Helper()
	p.s.until(fmt.Sprintf("%s hears %q of %q", p.user, line, id), func() bool { return slices.Contains(p.story(id, ""), line) })
}

// heard checks the whole of a story so far.
func (p *peer) heard(id client.ID, kinds string, want ...string) {
	p.s.Helper()
	p.s.equal(fmt.Sprintf("what %s heard of %q", p.user, id), strings.Join(p.story(id, kinds), "; "), strings.Join(want, "; "))
}

func (p *peer) forget() { p.log = nil }

func numbered(prefix string, count int) []string {
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprint(prefix, i+1)
	}
	return lines
}
