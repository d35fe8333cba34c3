// Package bots is the harness for running many scripted clients: logging them in, joining them a few at a time,
// counting their bytes and delays, waiting for their replicas to settle, and cleaning up after them.
// Packages bench and replay build on it, and so do the wanderers of dev --bots. It knows nothing of nodes.
package bots

import (
	"cmp"
	"context"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambit-net/ambit/client"
)

// JoinsAtOnce bounds the bots that are connecting at any moment.
const JoinsAtOnce = 16

// Target says where bots play.
type Target struct {
	URL string
	// Players must be able to spawn and move a Type on the Map.
	Map, Type string
	// Token signs a token. If it is nil, bots log in by user and role, as a development gateway allows.
	Token func(user string, role client.Role) (string, error)
}

// Dial logs in with the SDK. A nil via means the default HTTP client.
func (t Target) Dial(ctx context.Context, user string, role client.Role, via *http.Client) (*client.Client, error) {
	options := client.Options{User: user, Role: role, HTTPClient: via}
	if t.Token != nil {
		options = client.Options{HTTPClient: via, FetchToken: func(context.Context) (string, error) { return t.Token(user, role) }}
	}
	return client.Dial(ctx, t.URL, options)
}

// Meter counts what sockets receive.
type Meter struct {
	// Bytes includes WebSocket headers.
	Bytes atomic.Int64
	// Whoever reads the sockets counts their Messages, and the connections that were Broken before they were closed.
	Messages, Broken atomic.Int64
}

// DialContext opens a connection whose bytes the meter counts.
func (m *Meter) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return meteredConn{conn, m}, nil
}

// HTTPClient returns a client for Target.Dial whose bytes the meter counts.
func (m *Meter) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: m.DialContext}}
}

type meteredConn struct {
	net.Conn
	meter *Meter
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.Bytes.Add(int64(n))
	return n, err
}

// ForEach runs a job for each number below count, a bounded number at once. The first error stops the rest.
func ForEach(ctx context.Context, count, atOnce int, job func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < count && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return job(groupCtx, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// Retry calls try, with pauses, until try reports success or the deadline has passed. The only error is the
// context's: the caller keeps the outcome of the last try.
func Retry(ctx context.Context, deadline time.Time, pause time.Duration, try func() bool) error {
	for !try() && time.Now().Before(deadline) {
		if err := SleepUntil(ctx, time.Now().Add(pause)); err != nil {
			return err
		}
	}
	return nil
}

// SleepUntil returns early, with an error, if the context ends.
func SleepUntil(ctx context.Context, wake time.Time) error {
	select {
	case <-time.After(time.Until(wake)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Near reports whether two points are within a tolerance of each other on every axis.
func Near(a, b client.Point, tolerance float64) bool {
	return math.Abs(a[0]-b[0]) <= tolerance && math.Abs(a[1]-b[1]) <= tolerance && math.Abs(a[2]-b[2]) <= tolerance
}

// DestroyAll takes the bots' entities out of an operator's world, even if ctx has ended by an interrupt.
// An entity that cannot be destroyed in time is left to its type's on_disconnect.
func DestroyAll(ctx context.Context, server *client.Client, ids []client.ID, timeout time.Duration) {
	const atOnce = 1000
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	_ = ForEach(ctx, len(ids), atOnce, func(ctx context.Context, i int) error {
		_, _ = server.Do(ctx, client.Destroy{ID: ids[i]})
		return nil
	})
}
