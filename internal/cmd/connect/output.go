package connect

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/process/wait"
)

// object is a JSON object that keeps its members in order, and still lacks its closing brace.
type object []byte

func event(name string) object { return object(`{"event":"` + name + `"`) }

func (o object) with(name string, value any) object {
	text, err := json.Marshal(value)
	if err != nil {
		// Only a peer's malformed JSON gets here, and it must not break the line.
		text = []byte("null")
	}
	return append(append(o, `,"`+name+`":`...), text...)
}

// printer writes whole lines. A goroutine flushes them as soon as it can, so a burst takes few
// writes and no line waits. A slow reader holds up the callbacks, and the gateway then skips ahead.
type printer struct {
	dirty   chan struct{}
	flushed chan struct{}

	mu  sync.Mutex
	out *bufio.Writer
}

func newPrinter(out io.Writer, broken func()) *printer {
	p := &printer{dirty: make(chan struct{}, 1), flushed: make(chan struct{}), out: bufio.NewWriterSize(out, 64<<10)}
	go func() {
		defer close(p.flushed)
		for range p.dirty {
			if p.flush() != nil {
				broken()
			}
		}
	}()
	return p
}

func (p *printer) print(o object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The writer keeps its error for flush.
	_, _ = p.out.Write(append(o, "}\n"...))
	wait.Offer(p.dirty, struct{}{})
}

func (p *printer) flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Flush()
}

// close follows the last print.
func (p *printer) close() error {
	close(p.dirty)
	<-p.flushed
	return p.flush()
}

// printingListener prints each callback as an event.
func printingListener(c *client.Client, print func(object)) client.Listener {
	about := func(name string, e client.Entity) object { return event(name).with("id", e.ID()) }
	return client.Listener{
		Ready: func(s client.Session) {
			print(event("ready").with("user", s.User).with("role", s.Role).with("owned", s.Owned).with("time", c.Now().UnixMilli()))
		},
		Add:    func(e client.Entity) { print(event("add").with("entity", e)) },
		Level:  func(e client.Entity) { print(about("level", e).with("level", e.Level())) },
		Owner:  func(e client.Entity) { print(about("owner", e).with("owner", e.Owner())) },
		Parent: func(e client.Entity) { print(about("parent", e).with("parent", e.Parent())) },
		Move: func(e client.Entity, motion client.Motion) {
			o := about("move", e).with("at", e.At()).with("time", e.Time().UnixMilli()).with("teleport", motion.Teleport)
			if motion.NewMap {
				o = o.with("map", e.Map())
			}
			print(o)
		},
		Change: func(e client.Entity, field string, value client.Value) {
			print(about("change", e).with("field", field).with("value", value))
		},
		Call:   func(call client.Called) { print(callEvent(call)) },
		Joined: func(user string) { print(event("joined").with("user", user)) },
		Left:   func(user string) { print(event("left").with("user", user)) },
		Remove: func(e client.Entity, destroyed bool) {
			reason := "out_of_view"
			if destroyed {
				reason = "destroyed"
			}
			print(about("remove", e).with("reason", reason))
		},
		Synced: func() { print(event("synced")) },
		Disconnected: func(d client.Disconnection) {
			print(event("disconnected").with("retrying", d.Retrying).with("reason", d.Reason).with("message", d.Message))
		},
		Resumed: func() { print(event("resumed")) },
		Stalled: func(stalled bool) { print(event("stalled").with("stalled", stalled)) },
	}
}

func callEvent(call client.Called) object {
	o := event("call").with("id", call.ID).with("method", call.Method).with("args", orEmpty(call.Args)).with("from", call.From)
	if call.Ticket != 0 {
		o = o.with("call", client.ID(call.Ticket))
	}
	if call.Key != "" {
		o = o.with("key", call.Key)
	}
	return o
}

func orEmpty(message json.RawMessage) json.RawMessage {
	if message == nil {
		return json.RawMessage("{}")
	}
	return message
}
