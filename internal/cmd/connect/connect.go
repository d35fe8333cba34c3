// Package connect is ambit connect: a client that takes commands and prints events as JSON lines.
// It is built on the public SDK alone, and knows nothing of the protocol.
package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/ambit-net/ambit/client"
)

const (
	// maxUnanswered is how far the reading of input may run ahead of the replies.
	maxUnanswered = 1024
	// syncPatience bounds the wait for a view, by a dump or at the end of input.
	syncPatience = 30 * time.Second
)

// Options says where to connect and as whom.
type Options struct {
	URL, Token string
	// User and Role serve in place of a token at a development gateway.
	User, Role string
}

// Run connects, and then carries out each line of in. It returns when the input has ended and
// every reply has been printed, or when the context ends. A gateway that dismisses the client for
// good makes it an error.
func Run(ctx context.Context, options Options, in io.Reader, out io.Writer) error {
	c, err := client.New(options.URL, client.Options{Token: options.Token, User: options.User, Role: client.Role(options.Role)})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := newPrinter(out, cancel)
	s := newSession(c, p.print)
	if err = c.Connect(ctx); err == nil {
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
	print  func(object)
	// unanswered holds a token for each command that awaits its reply. Calls have their own, since
	// the answer to one may be on a later line.
	unanswered, calls chan struct{}

	mu sync.Mutex
	// online ends when the connection does.
	online     context.Context
	endOnline  context.CancelFunc
	viewOpened bool
}

func newSession(c *client.Client, print func(object)) *session {
	s := &session{client: c, print: print, unanswered: make(chan struct{}, maxUnanswered), calls: make(chan struct{}, maxUnanswered)}
	s.setOnline(true)
	c.Listen(client.Listener{
		Disconnected: func(client.Disconnection) { s.setOnline(false) },
		Resumed:      func() { s.setOnline(true) },
	})
	c.Listen(printingListener(c, print))
	return s
}

func (s *session) setOnline(online bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if online {
		s.online, s.endOnline = context.WithCancel(context.Background())
	} else {
		s.endOnline()
	}
}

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
			drain(ctx, s.calls)
			drain(ctx, s.unanswered)
			s.awaitViews(ctx)
			return l.err
		}
	}
}

func take(ctx context.Context, tokens chan<- struct{}) bool {
	select {
	case tokens <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// drain waits until every token has been given back.
func drain(ctx context.Context, tokens chan struct{}) {
	taken := 0
	for taken < cap(tokens) && take(ctx, tokens) {
		taken++
	}
	for range taken {
		<-tokens
	}
}

func (s *session) carryOut(ctx context.Context, l line) {
	switch r, err := parse(l); {
	case err != nil:
		s.print(r.reply(client.Reply{}, err))
	case r.op == "dump":
		s.dump(ctx, r)
	case r.op == "call":
		s.send(ctx, r, s.calls)
	default:
		s.send(ctx, r, s.unanswered)
	}
}

func (s *session) send(ctx context.Context, r *request, tokens chan struct{}) {
	if !take(ctx, tokens) {
		return
	}
	s.client.Send(r.command, func(reply client.Reply, err error) {
		s.print(r.reply(reply, err))
		s.mu.Lock()
		s.viewOpened = s.viewOpened || r.op == "view" && err == nil
		s.mu.Unlock()
		<-tokens
	})
}

// dump prints the replica after the replies to earlier lines, calls apart, and after the views that they opened.
func (s *session) dump(ctx context.Context, r *request) {
	drain(ctx, s.unanswered)
	s.awaitViews(ctx)
	s.client.Inspect(func() {
		s.print(r.reply(client.Reply{}, nil).with("entities", append([]client.Entity{}, s.client.Entities()...)))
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
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	defer context.AfterFunc(online, cancel)()
	// The missing synced event tells the reader that the wait failed.
	_ = s.client.WaitSynced(ctx)
}
