package connect

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"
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
	select {
	case p.dirty <- struct{}{}:
	default:
	}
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
