package client_test

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// mutedConn drops what is written once it is muted, so that the gateway never answers a close frame.
type mutedConn struct {
	net.Conn
	muted *atomic.Bool
}

func (c mutedConn) Write(data []byte) (int, error) {
	if c.muted.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestCloseDoesNotWaitForALinkThatIsDead(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{})
	var muted atomic.Bool
	transport := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return mutedConn{conn, &muted}, err
	}}
	c := testcluster.Dial(t, cluster.URL(), client.Options{User: "ada", HTTPClient: &http.Client{Transport: transport}})
	muted.Store(true)
	began := time.Now()
	c.Close()
	// The WebSocket library would wait 5 s for the answer.
	if took := time.Since(began); took > 4*time.Second {
		t.Errorf("it took %v", took)
	}
}
