// Package connect is ambit connect: a client that takes commands and prints events as JSON lines.
// It is built on the public SDK and on package opjson, and knows nothing of the protocol.
package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/client/opjson"
	"github.com/ambit-net/ambit/internal/world/textfile"
)

const (
	maxLineBytes = 32 << 20
	// maxUnanswered is how far the reading of input may run ahead of the replies.
	maxUnanswered = 1024
	// syncTimeout bounds the wait for a view, by a dump or at the end of input.
	syncTimeout = 30 * time.Second
)

// Options says where to connect and as whom.
type Options struct {
	URL, Token string
	// User and Role serve in place of a token at a development gateway.
	User, Role string
	Transport  client.Transport
}

// Run connects, and then carries out each line of in. It returns when the input has ended and
// every reply has been printed, or when the context ends. A gateway that dismisses the client for
// good makes it an error.
func Run(ctx context.Context, options Options, in io.Reader, out io.Writer) error {
	c, err := client.New(options.URL, client.Options{Token: options.Token, User: options.User, Role: client.Role(options.Role), Transport: options.Transport})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := newPrinter(out, cancel)
	s := newSession(c, p.print)
	err = c.Connect(ctx)
	if err == nil {
		err = errors.Join(s.run(ctx, in), c.Err())
	}
	c.Close()
	if failed := p.close(); failed != nil {
		return fmt.Errorf("cannot write the output: %w", failed)
	}
	return err
}

// session carries out lines on one client.
type session struct {
	client *client.Client
	print  func(opjson.Object)
	// unanswered counts the commands that await their replies. Calls are counted apart: the answer to a call may
	// be on a later line of the input, so a dump must not wait for them.
	unanswered, calls *semaphore.Weighted

	mu sync.Mutex
	// online ends when the connection does.
	online     context.Context
	endOnline  context.CancelFunc
	viewOpened bool
}

func newSession(c *client.Client, print func(opjson.Object)) *session {
	s := &session{client: c, print: print, unanswered: semaphore.NewWeighted(maxUnanswered), calls: semaphore.NewWeighted(maxUnanswered)}
	s.setOnline(true)
	c.Listen(client.Listener{
		Disconnected: func(client.Disconnection) { s.setOnline(false) },
		Resumed:      func() { s.setOnline(true) },
	})
	PrintEvents(c, print)
	return s
}

// PrintEvents has each of a client's callbacks printed as an event.
func PrintEvents(c *client.Client, print func(opjson.Object)) { c.Listen(printingListener(c, print)) }

func (s *session) setOnline(online bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if online {
		s.online, s.endOnline = context.WithCancel(context.Background())
	} else {
		s.endOnline()
	}
}

// line is a line of input, or the error that ended the input.
type line struct {
	textfile.Line
	err error
}

// readLines sends the lines that are not blank, each as soon as it is complete, and closes the channel.
func readLines(ctx context.Context, in io.Reader, lines chan<- line) {
	defer close(lines)
	for next, err := range textfile.Lines(in, maxLineBytes) {
		if err != nil {
			err = fmt.Errorf("cannot read line %d of the input: %w", next.Number, err)
		}
		select {
		case lines <- line{next, err}:
		case <-ctx.Done():
			return
		}
	}
}

// run reads on another goroutine, since a read cannot be interrupted when the context ends.
func (s *session) run(ctx context.Context, in io.Reader) error {
	lines := make(chan line)
	go readLines(ctx, in, lines)
	for {
		select {
		case <-ctx.Done():
			return nil
		case l, more := <-lines:
			if more && l.err == nil {
				s.carryOut(ctx, l)
				continue
			}
			awaitReplies(ctx, s.calls)
			awaitReplies(ctx, s.unanswered)
			s.awaitViews(ctx)
			return l.err
		}
	}
}

// awaitReplies waits until no command is counted as unanswered.
func awaitReplies(ctx context.Context, unanswered *semaphore.Weighted) {
	if unanswered.Acquire(ctx, maxUnanswered) == nil {
		unanswered.Release(maxUnanswered)
	}
}

// parse returns a request even with an error, which is a *client.Error that names the line.
func parse(l line) (*opjson.Request, error) {
	r, failure := &opjson.Request{}, opjson.ErrorOf(l.Fault)
	if errors.Is(l.Fault, textfile.ErrLineTooLong) {
		failure = &client.Error{Code: client.ErrTooLarge, Message: fmt.Sprintf("it is longer than %d MiB", maxLineBytes>>20)}
	} else if l.Fault == nil {
		r, failure = opjson.Parse(l.Text)
	}
	if failure == nil {
		return r, nil
	}
	failure.Message = fmt.Sprintf("line %d: %s", l.Number, failure.Message)
	return r, failure
}

func (s *session) carryOut(ctx context.Context, l line) {
	r, err := parse(l)
	switch {
	case err != nil:
		s.print(r.Reply(client.Reply{}, err))
	case r.Op == "dump":
		s.dump(ctx, r)
	case r.Op == "call":
		s.send(ctx, r, s.calls)
	default:
		s.send(ctx, r, s.unanswered)
	}
}

func (s *session) send(ctx context.Context, r *opjson.Request, unanswered *semaphore.Weighted) {
	if unanswered.Acquire(ctx, 1) != nil {
		return
	}
	s.client.Send(r.Command, func(reply client.Reply, err error) {
		s.print(r.Reply(reply, err))
		s.mu.Lock()
		s.viewOpened = s.viewOpened || r.Op == "view" && err == nil
		s.mu.Unlock()
		unanswered.Release(1)
	})
}

// dump prints the replica after the replies to earlier lines, calls apart, and after the views that they opened.
func (s *session) dump(ctx context.Context, r *opjson.Request) {
	awaitReplies(ctx, s.unanswered)
	s.awaitViews(ctx)
	s.client.Inspect(func() {
		s.print(r.Reply(client.Reply{}, nil).With("entities", append([]client.Entity{}, s.client.Entities()...)))
	})
}

// awaitViews gives up when the connection is lost, since the replica is then as good as it will be for a while.
func (s *session) awaitViews(ctx context.Context) {
	s.mu.Lock()
	online, opened := s.online, s.viewOpened
	s.viewOpened = false
	s.mu.Unlock()
	if !opened {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	defer context.AfterFunc(online, cancel)()
	// The missing synced event tells the reader that the wait failed.
	_ = s.client.WaitSynced(ctx)
}
