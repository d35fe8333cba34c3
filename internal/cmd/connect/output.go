package connect

import (
	"bufio"
	"io"
	"sync"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/client/opjson"
	"github.com/ambit-net/ambit/internal/process/wait"
)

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

func (p *printer) print(o opjson.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The writer keeps its error for flush.
	_, _ = p.out.Write(o.Line())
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
func printingListener(c *client.Client, print func(opjson.Object)) client.Listener {
	about := func(name string, e client.Entity) opjson.Object { return opjson.Event(name).With("id", e.ID()) }
	return client.Listener{
		Ready: func(s client.Session) {
			o := opjson.Event("ready").With("user", s.User).With("role", s.Role).With("owned", s.Owned)
			if s.Teams != nil {
				o = o.With("teams", s.Teams)
			}
			print(o.With("time", c.Now().UnixMilli()))
		},
		Teams:  func(teams []string) { print(opjson.Event("teams").With("teams", teams)) },
		Share:  func(e client.Entity) { print(about("share", e).With("teams", append([]string{}, e.Teams()...))) },
		Add:    func(e client.Entity) { print(opjson.Event("add").With("entity", e)) },
		Level:  func(e client.Entity) { print(about("level", e).With("level", e.Level())) },
		Owner:  func(e client.Entity) { print(about("owner", e).With("owner", e.Owner())) },
		Parent: func(e client.Entity) { print(about("parent", e).With("parent", e.Parent())) },
		Move: func(e client.Entity, motion client.Motion) {
			o := about("move", e).With("at", e.MapAt()).With("time", e.Time().UnixMilli()).With("teleport", motion.Teleport)
			if motion.NewMap {
				o = o.With("map", e.Map())
			}
			print(o)
		},
		Change: func(e client.Entity, field string, value client.Value) {
			print(about("change", e).With("field", field).With("value", value))
		},
		Call:   func(call client.Called) { print(callEvent(call)) },
		Joined: func(user string) { print(opjson.Event("joined").With("user", user)) },
		Left:   func(user string) { print(opjson.Event("left").With("user", user)) },
		Remove: func(e client.Entity, destroyed bool) {
			reason := "out_of_view"
			if destroyed {
				reason = "destroyed"
			}
			print(about("remove", e).With("reason", reason))
		},
		Synced: func() { print(opjson.Event("synced")) },
		Disconnected: func(d client.Disconnection) {
			print(opjson.Event("disconnected").With("retrying", d.Retrying).With("reason", d.Reason).With("message", d.Message))
		},
		Resumed:   func() { print(opjson.Event("resumed")) },
		Stalled:   func(stalled bool) { print(opjson.Event("stalled").With("stalled", stalled)) },
		Gateway:   func(url string) { print(opjson.Event("gateway").With("url", url)) },
		Transport: func(t client.Transport) { print(opjson.Event("transport").With("transport", string(t))) },
	}
}

func callEvent(call client.Called) opjson.Object {
	o := opjson.Event("call").With("id", call.ID).With("method", call.Method).With("args", opjson.OrEmpty(call.Args)).With("from", call.From)
	if call.Ticket != 0 {
		o = o.With("call", client.ID(call.Ticket))
	}
	if call.Key != "" {
		o = o.With("key", call.Key)
	}
	return o
}
