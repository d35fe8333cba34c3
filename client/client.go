package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
)

// Options says who a client is and how it runs. Each member may be left out.
type Options struct {
	// Token is a JWT for the first connection, and for later ones unless FetchToken is set.
	Token string
	// FetchToken is called, on a goroutine of its own, before each dial and before a token expires.
	FetchToken func(ctx context.Context) (string, error)
	// User and Role serve in place of a token at a development gateway.
	User string
	Role Role
	// Fallbacks are the URLs of other gateways, which are tried in order.
	Fallbacks []string
	// Patience is how long a command waits for a connection before it fails, and how long a first login
	// goes on trying while gateways are stalled or silent. The default is 10 s.
	Patience time.Duration
	// Manual makes the client apply frames and run callbacks only inside Poll. Connect, Do and
	// WaitSynced then poll while they wait, so call them from the goroutine that polls.
	Manual bool
	// HTTPClient opens the WebSockets.
	HTTPClient *http.Client
	// Transport is TransportAuto, the default, or TransportWebSocket.
	Transport Transport
	// ListenPacket opens a connection's UDP socket, in place of [net.ListenPacket].
	ListenPacket func() (net.PacketConn, error)
	// Dialer replaces WebSockets and UDP altogether.
	Dialer Dialer
	// Seed makes the jitter of reconnects repeatable, unless it is zero.
	Seed uint64
}

// Client is one login to a world, over as many connections as that takes.
type Client struct {
	options Options
	// onNetwork means that the Dialer is this package's.
	onNetwork bool
	// ctx ends with Close.
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	start   sync.Once
	wake    chan struct{}
	ready   chan struct{}
	done    chan struct{}

	// polling is held while frames are applied and callbacks run, and is taken before mu.
	polling sync.Mutex
	// stack, which polling guards, spares each poll an allocation.
	stack stackHead
	// dispatcher is the goroutine that is running callbacks, or zero.
	dispatcher atomic.Uint64
	listeners  atomic.Pointer[[]*Listener]

	mu   sync.Mutex
	core *replica.Replica
	// active is the connection in use. A stalled client looks for another gateway by another, standby.
	// A client that is being steered has a second one, to its next gateway.
	active, standby, second connection
	// transport is the one that was last reported.
	transport Transport
	// polledAt stands in for the clock of a manual client.
	polledAt time.Time
	fetched  *fetchedToken
	// deferred holds the events that commands gave rise to at once, until the next poll.
	deferred []replica.Event
	// synced is made by WaitSynced, and closed once the core reports that it is synced.
	synced chan struct{}
	err    error
}

// New returns a client for a gateway's URL, such as ws://127.0.0.1:7700/ws. It does nothing until
// Connect or Poll is called.
func New(url string, options Options) (*Client, error) {
	role, err := options.Role.proto()
	if err != nil {
		return nil, err
	}
	if err := options.Transport.checkOption(); err != nil {
		return nil, err
	}
	urls := append([]string{url}, options.Fallbacks...)
	onNetwork := options.Dialer == nil
	if onNetwork {
		for _, url := range urls {
			if err := checkURL(url); err != nil {
				return nil, err
			}
		}
		options.Dialer = networkDialer(options)
	}
	if options.Seed == 0 {
		options.Seed = rand.Uint64()
	}
	c := &Client{options: options, transport: TransportWebSocket, wake: make(chan struct{}, 1), ready: make(chan struct{}), done: make(chan struct{})}
	c.onNetwork = onNetwork
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.listeners.Store(new([]*Listener))
	c.core = replica.New(replica.Config{
		URLs: urls, Token: options.Token, Renewable: options.FetchToken != nil, User: options.User, Role: role,
		Patience: options.Patience, Rand: rand.New(rand.NewPCG(options.Seed, 0)),
	})
	return c, nil
}

// Dial is New and then Connect.
func Dial(ctx context.Context, url string, options Options) (*Client, error) {
	c, err := New(url, options)
	if err != nil {
		return nil, err
	}
	if err := c.Connect(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// Connect returns when a gateway has welcomed the client. It tries each URL once, and goes on for
// Options.Patience if a gateway is stalled or silent. If it fails, the client is closed.
// The context bounds only this call.
func (c *Client) Connect(ctx context.Context) error {
	c.start.Do(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.options.Manual && c.ctx.Err() == nil {
			c.workers.Go(func() { c.drive(c.ctx, nil, nil) })
		}
	})
	err := c.await(ctx, c.ready)
	if err != nil && !errors.Is(err, ErrInCallback) {
		c.Close()
	}
	return err
}

// Close disconnects and waits for a callback that is running, unless that is its caller. No
// callback starts afterwards, not even that of a command which still awaits its reply.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.fail(ErrClosed)
	open := [...]connection{c.active, c.standby, c.second}
	c.active, c.standby, c.second = connection{}, connection{}, connection{}
	for _, dead := range open {
		c.hangUp(dead)
	}
	c.mu.Unlock()
	if !c.inCallback() {
		c.workers.Wait()
		c.polling.Lock()
		defer c.polling.Unlock()
	}
}

// Done is closed when the client has been closed or has given up reconnecting.
func (c *Client) Done() <-chan struct{} { return c.done }

// Err says why Done is closed, and is nil before that.
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// fail needs mu.
func (c *Client) fail(err error) {
	if c.err == nil {
		c.err = err
		close(c.done)
	}
}

// Session is what a gateway said when it last welcomed the client.
type Session struct {
	User string
	Role Role
	// Owned holds the entities that the user owned at that moment, in no particular order.
	Owned []ID
	// OwnedByType holds the same entities by the name of their type.
	OwnedByType map[string][]ID
	// Teams holds the teams that the user is in, sorted, and is kept up to date. It is nil in a world that declares none.
	Teams []string
	// TickRate is in Hz.
	TickRate int
}

// Session returns the zero Session until the client has connected.
func (c *Client) Session() Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.core.Welcome()
	if w == nil {
		return Session{}
	}
	s := Session{User: w.User, Role: Role(enumName(w.Role)), Owned: make([]ID, len(w.Owned)), TickRate: int(w.TickRate)}
	s.OwnedByType, s.Teams = map[string][]ID{}, c.core.Teams()
	for i, id := range w.Owned {
		s.Owned[i] = ID(id)
		if i < len(w.OwnedTypes) {
			s.OwnedByType[w.OwnedTypes[i]] = append(s.OwnedByType[w.OwnedTypes[i]], ID(id))
		}
	}
	return s
}

// Now estimates the gateway's clock, which is that of [Entity.Time]. Each [Ping] improves the
// estimate. For a manual client it is the time of the last Poll.
func (c *Client) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.core.ServerTime(c.now())
}

// now needs mu.
func (c *Client) now() time.Time {
	if c.options.Manual {
		return c.polledAt
	}
	return time.Now()
}

// WaitSynced returns when the client is connected and every view that was accepted has fully arrived.
func (c *Client) WaitSynced(ctx context.Context) error {
	c.mu.Lock()
	if c.synced == nil {
		c.synced = make(chan struct{})
	}
	synced := c.synced
	c.mu.Unlock()
	c.wakeUp()
	if err := c.await(ctx, synced); err != nil {
		return fmt.Errorf("waiting for the view to arrive: %w", err)
	}
	return nil
}

// ChunkSize returns the side of a chunk on a map or an instance, in metres. It is zero for an
// unknown map, and until the client has connected.
func (c *Client) ChunkSize(onMap string) float64 {
	pattern, _, _ := strings.Cut(onMap, "/")
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.core.Welcome().GetSchema().GetMaps() {
		if m.GetName() == pattern {
			return m.GetChunkSize()
		}
	}
	return 0
}
