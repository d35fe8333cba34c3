// Package testgateway sets up the lower parts of a gateway's core on a manual clock, for the tests of each part.
// The test plays the cluster: one group, the directory, and whoever is sent other mail.
package testgateway

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/process/parallel"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// Group is the one occupied group.
const Group = "coast:0,0,0"

// Parts is a gateway without its commands, calls and presence.
type Parts struct {
	*session.Registry
	Table *table.Table
	// Entities is what the group's snapshot holds.
	Entities []*nodepb.Entity
	// Answer gives the result of any query, and Deliveries the events of a round.
	Answer     func(*nodepb.Query) *nodepb.QueryResult
	Deliveries func() []viewer.Delivery
	// Mail holds what has been sent, apart from queries and questions about feeds.
	Mail []*nodepb.Envelope

	t   *testing.T
	seq uint64
}

// New returns parts that can reach the cluster.
func New(t *testing.T) *Parts { return NewParallel(t, parallel.InTurn{}) }

// NewParallel is New with a runner for the viewers.
func NewParallel(t *testing.T, runner parallel.Runner) *Parts {
	w, log := testworld.Load(), slog.New(slog.DiscardHandler)
	p := &Parts{t: t, Table: table.New(w, runner)}
	p.Answer = func(*nodepb.Query) *nodepb.QueryResult { return &nodepb.QueryResult{} }
	p.Deliveries = func() []viewer.Delivery { return nil }
	up := uplink.New(w, "here", 1, p.Table, log)
	up.SetTime(time.Unix(2e9, 0))
	up.SetReachable(true)
	p.Registry = session.NewRegistry(session.Config{
		World: w, Uplink: up, Viewers: viewer.NewShared(w, p.Table, up, runner),
		Rand: rand.New(rand.NewPCG(1, 1)), Log: log, Ended: func(*session.Session) {},
	})
	return p
}

// Flush sends what waits, and answers queries and questions about feeds, with no time passing.
func (p *Parts) Flush() {
	up := p.Uplink
	for mail := up.Flush().Send; len(mail) > 0; mail = up.Flush().Send {
		for _, sent := range mail {
			if follow := sent.GetFollow(); follow != nil {
				delta := &nodepb.Delta{Kind: nodepb.DeltaKind_DELTA_KIND_POSITION, Epoch: 1, Probe: follow.GetProbe()}
				delta.Selection, delta.SelectionVersion = follow.GetSelection().GetNumber(), follow.GetSelection().GetVersion()
				if follow.GetNeedsSnapshot() {
					delta.Kind, delta.Occupied = nodepb.DeltaKind_DELTA_KIND_SNAPSHOT, []string{Group}
				}
				if sent.GetTo() == Group {
					delta.Seq, delta.Entities = p.seq, p.Entities
					delta.Occupied = nil
				}
				up.Mirror.Receive(sent.GetTo(), delta)
			} else if query := sent.GetQuery(); query != nil {
				result := p.Answer(query)
				result.Number = query.GetNumber()
				up.Router.Receive(up.Now, &nodepb.Envelope{Body: &nodepb.Envelope_QueryResult{QueryResult: result}})
			} else {
				p.Mail = append(p.Mail, sent.CloneVT())
			}
		}
	}
	p.SendReplies()
}

// Publish sends the group's next delta.
func (p *Parts) Publish(delta *nodepb.Delta) {
	p.seq++
	delta.Kind, delta.Epoch = nodepb.DeltaKind_DELTA_KIND_TICK, 1
	delta.Seq, delta.Time = p.seq, p.Uplink.Now.UnixMicro()
	p.Uplink.Mirror.Receive(Group, delta)
}

// Conclude gives an outcome to a command that has been sent.
func (p *Parts) Conclude(command *nodepb.Command, outcome *nodepb.Outcome) {
	outcome.Seq, outcome.Attempt = command.GetSeq(), command.GetAttempt()
	outcomes := &nodepb.Outcomes{Sender: 1, Outcomes: []*nodepb.Outcome{outcome}}
	p.Uplink.Router.Receive(p.Uplink.Now, &nodepb.Envelope{From: Group, Body: &nodepb.Envelope_Outcomes{Outcomes: outcomes}})
	p.Flush()
}

// Commands flushes, empties Mail, and returns the commands that were in it.
func (p *Parts) Commands() (commands []*nodepb.Command) {
	p.Flush()
	for _, sent := range p.Mail {
		commands = append(commands, sent.GetCommands().GetCommands()...)
	}
	p.Mail = nil
	return commands
}

// Tick lets ticks pass, each with a round.
func (p *Parts) Tick(ticks int) {
	for range ticks {
		tick := p.World.TickAt(p.Uplink.Now) + 1
		p.Uplink.SetTime(p.World.TickStart(tick))
		p.Housekeep()
		p.Uplink.Mirror.Advance()
		p.Flush()
		p.Viewers.BeginRound(tick, p.EachViewer)
		p.Viewers.Deliver(p.Deliveries())
		p.SendFrames()
		p.Viewers.EndRound()
		p.Flush()
	}
}

// Client writes down what it is sent, a line for each thing.
type Client struct {
	*session.Session
	// Full makes the socket congested. Call is the id of the last call that the client was given to answer.
	Full bool
	Call uint64

	parts   *Parts
	lines   []string
	decoder *wire.Decoder
	ids     map[uint32]uint64
}

// Dial connects a client, and does not wait for the welcome.
func (p *Parts) Dial(identity access.Identity, hello *clientpb.Hello) *Client {
	c := &Client{parts: p, ids: map[uint32]uint64{}, decoder: wire.NewDecoder(p.World.Schema, 0)}
	c.Session = p.Connect(c, hello, identity)
	return c
}

// Join returns a client that has been welcomed.
func (p *Parts) Join(user string, role clientpb.Role) *Client {
	c := p.Dial(access.Identity{User: user, Role: role}, &clientpb.Hello{})
	p.Flush()
	c.Expect("welcome")
	return c
}

// Look gives the client a view of the group, and lets the tick pass in which the view is synced.
func (c *Client) Look() {
	view, _ := c.Viewer.ViewNamed("")
	view.Look(1, "coast", [3]float64{})
	c.parts.Flush()
	c.parts.Tick(1)
}

// Expect checks all that the client has been sent since the last check.
func (c *Client) Expect(lines ...string) {
	c.parts.t.Helper()
	if !slices.Equal(c.lines, lines) {
		c.parts.t.Fatalf("the client was sent %q, want %q", c.lines, lines)
	}
	c.lines = nil
}

func (c *Client) note(words ...any) {
	c.lines = append(c.lines, strings.TrimSpace(fmt.Sprintln(words...)))
}

// Congested implements downlink.Conn.
func (c *Client) Congested() bool { return c.Full }

// Close implements downlink.Conn.
func (c *Client) Close() { c.note("closed") }

// Send implements downlink.Conn.
func (c *Client) Send(data []byte) {
	rest := data[1:]
	if data[0] != wire.ControlPrefix {
		rest = c.readFrame(data)
	}
	var m clientpb.ServerMessage
	if err := m.UnmarshalVT(rest); err != nil {
		c.parts.t.Fatal(err)
	}
	if m.Welcome != nil {
		c.note("welcome")
	}
	for _, event := range m.Events {
		if called := event.GetCalled(); called != nil {
			c.Call = called.GetCall()
			c.note("call", called.GetMethod(), called.GetArgs())
		} else {
			c.note(strings.TrimPrefix(fmt.Sprintf("%T", event.GetKind()), "*clientpb.Event_"))
		}
	}
	for _, reply := range m.Replies {
		if reply.Failure != nil {
			c.note("reply", reply.Number, reply.Failure.Code)
		} else {
			c.note("reply", reply.Number, "ok", reply.Result)
		}
	}
	if m.Goodbye != nil {
		c.note("goodbye", m.Goodbye.Reason)
	}
}

// readFrame notes "add" for a new entity, "state" for a state with a header, and "update" for any other change.
func (c *Client) readFrame(data []byte) (rest []byte) {
	frame, err := c.decoder.Decode(data)
	if err != nil {
		c.parts.t.Fatal(err)
	}
	for _, state := range frame.States {
		kind := "update"
		if state.New {
			kind, c.ids[state.Slot] = "add", state.ID
		} else if state.HasHeader {
			kind = "state"
		}
		words := []any{kind, c.ids[state.Slot], state.Level}
		if state.HasPosition {
			words = append(words, fmt.Sprint("x=", state.At[0]))
		}
		for _, f := range state.Fields {
			words = append(words, fmt.Sprint(f.Field.Name, "=", f.Value.N))
		}
		c.note(words...)
	}
	for _, removal := range frame.Removals {
		c.note("remove", c.ids[removal.Slot])
	}
	return frame.Message
}
