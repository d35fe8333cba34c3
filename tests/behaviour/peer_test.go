package behaviour_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// peer is an SDK client with a log of its callbacks.
type peer struct {
	*client.Client
	*cable
	s    *scene
	user string
	// id is the peer's Sailor, if it has one.
	id   client.ID
	view client.View
	log  []event
	// paused is like a stopped process, except that it can still send.
	paused  bool
	pending int
}

// join connects to each gateway in turn.
func (s *scene) join(name string, role client.Role, maps ...string) *peer {
	s.Helper()
	return s.joinWith(name, s.token(name, role, time.Hour, maps...))
}

func (s *scene) token(name string, role client.Role, life time.Duration, maps ...string) string {
	return s.sign(token.Claims{User: name + s.tag, Role: must(token.ParseRole(string(role))), Maps: maps, Expires: s.now().Add(life)})
}

func (s *scene) joinWith(name, signed string) *peer {
	s.Helper()
	p := &peer{s: s, user: name + s.tag, cable: &cable{gateway: len(s.peers) % gateways}}
	options := client.Options{Token: signed, Manual: true, Seed: 1, Patience: testcluster.Patience}
	s.plug(p.cable, &options)
	dial := func() {
		p.Client, p.log = must(client.New("ws://localhost/ws", options)), nil
		p.Listen(p.listener())
		p.Poll(s.now())
	}
	dial()
	s.Cleanup(p.hangUp)
	s.Cleanup(func() { p.Close() })
	s.peers = append(s.peers, p)
	dialled := s.now()
	s.until(name+" is welcomed", func() bool {
		// A gateway on a starved machine turns newcomers away, and the SDK tries a first connection only once.
		if err := p.Err(); err != nil && s.now().Sub(dialled) > time.Second {
			s.Logf("%s dials again after: %v", name, err)
			p.Close()
			dial()
			dialled = s.now()
		}
		return p.Session().User != ""
	})
	return p
}

func (p *peer) try(command client.Command) (reply client.Reply, err error) {
	p.s.Helper()
	answered := false
	p.Send(command, func(r client.Reply, failure error) { reply, err, answered = r, failure, true })
	p.s.until(fmt.Sprintf("%s has a reply to %T", p.user, command), func() bool { return answered })
	return reply, err
}

func (p *peer) do(command client.Command) client.Reply {
	p.s.Helper()
	reply, err := p.try(command)
	if err != nil {
		p.s.Fatalf("%s: %.200s: %v", p.user, fmt.Sprintf("%T%+v", command, command), err)
	}
	return reply
}

// refused checks that a command fails with a code, and a message that mentions something.
func (p *peer) refused(command client.Command, code client.Code, mention string) {
	p.s.Helper()
	if _, err := p.try(command); !errors.Is(err, code) || !strings.Contains(err.Error(), mention) {
		p.s.Errorf("%s: %.200s: got %v, want %s with a mention of %q", p.user, fmt.Sprintf("%T%+v", command, command), err, code, mention)
	}
}

// post sends commands that must succeed, and does not wait.
func (p *peer) post(commands ...client.Command) {
	for _, command := range commands {
		p.postThen(command, func(client.Reply) {})
	}
}

func (p *peer) postThen(command client.Command, then func(client.Reply)) {
	p.pending++
	p.Send(command, func(reply client.Reply, err error) {
		if p.pending--; err != nil {
			p.s.Errorf("%s: %T: %v", p.user, command, err)
		} else {
			then(reply)
		}
	})
}

// flush waits for the replies to all that was posted.
func (p *peer) flush() {
	p.s.Helper()
	p.s.until(p.user+" has every reply", func() bool { return p.pending == 0 })
}

// look sets the view and waits for synced.
func (p *peer) look(view client.View) {
	p.s.Helper()
	p.view = view
	from := 0
	p.postThen(view, func(client.Reply) { from = len(p.log) })
	p.flush()
	p.s.until(p.user+" is synced", func() bool {
		return slices.ContainsFunc(p.log[from:], func(e event) bool { return e.kind == "synced" })
	})
}

// catchUp is the marker that proves an absence: synced comes after all that the groups in view have done.
func (p *peer) catchUp() {
	p.s.Helper()
	p.look(p.view)
}

// reconnect runs meanwhile while the peer is cut off, and brings it back at another gateway.
func (p *peer) reconnect(meanwhile func()) {
	p.s.Helper()
	outages, returns := len(p.story(0, "disconnected")), len(p.story(0, "resumed"))
	p.pull()
	p.s.until(p.user+" is cut off", func() bool { return len(p.story(0, "disconnected")) > outages })
	meanwhile()
	p.mend()
	p.s.until(p.user+" has resumed", func() bool { return len(p.story(0, "resumed")) > returns })
}

func (p *peer) holds(id client.ID) bool {
	_, held := p.Entity(id)
	return held
}

func (p *peer) entity(id client.ID) client.Entity {
	p.s.Helper()
	e, held := p.Entity(id)
	if !held {
		p.s.Fatalf("%s does not hold %s%s", p.user, id, p.s.lastWords())
	}
	return e
}

func (p *peer) ofType(name string) []client.Entity {
	return slices.DeleteFunc(p.Entities(), func(e client.Entity) bool { return e.Type() != name })
}

func (p *peer) await(id client.ID, what string, holds func(client.Entity) bool) time.Duration {
	p.s.Helper()
	return p.s.until(fmt.Sprintf("%s holds %s %.200s", p.user, id, what), func() bool {
		e, held := p.Entity(id)
		return held && holds(e)
	})
}

func (p *peer) awaitHeld(ids ...client.ID) {
	p.s.Helper()
	for _, id := range ids {
		p.await(id, "at all", func(client.Entity) bool { return true })
	}
}

func (p *peer) awaitGone(id client.ID) time.Duration {
	p.s.Helper()
	return p.s.until(fmt.Sprintf("%s has lost %s", p.user, id), func() bool { return !p.holds(id) })
}

func (p *peer) awaitAt(id client.ID, at point) {
	p.s.Helper()
	p.await(id, fmt.Sprint("at ", at), func(e client.Entity) bool { return e.At() == at })
}

func (p *peer) awaitField(id client.ID, name string, want any) {
	p.s.Helper()
	text := fmt.Sprint(want)
	p.await(id, "with "+name+" "+text, func(e client.Entity) bool { return e.Field(name).Held() && e.Field(name).String() == text })
}

func (p *peer) awaitLevel(id client.ID, level client.Level) {
	p.s.Helper()
	p.await(id, "in the "+string(level), func(e client.Entity) bool { return e.Level() == level })
}

// awaitExact waits until the peer has all that reaches it of an entity as the server gets it, and nothing private.
func (p *peer) awaitExact(id client.ID) {
	p.s.Helper()
	truth := p.s.get(id)
	audience := schema.Everyone
	if role := p.Session().Role; role == client.Server {
		audience = schema.Servers
	} else if role == client.Player && truth.Owner() == p.user {
		audience = schema.Owner
	}
	levels := map[client.Level]schema.Level{client.Midground: schema.Midground, client.Background: schema.Background}
	p.await(id, "as "+string(must(truth.MarshalJSON())), func(e client.Entity) bool {
		for _, field := range must(p.s.world.Schema.Type(e.Type())).Fields {
			value := e.Field(field.Name)
			if field.Audience > audience && value.Held() ||
				field.Reaches(levels[e.Level()], audience, "") && value.String() != truth.Field(field.Name).String() {
				return false
			}
		}
		// An owner is not told of a parent that it may not see.
		parented := e.Parent() == truth.Parent() || e.Parent() == 0 && e.Owner() == p.user && !p.holds(truth.Parent())
		return parented && e.At() == truth.At() && e.Map() == truth.Map() && e.Owner() == truth.Owner()
	})
}
