package gateway

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/ambit-net/ambit/internal/process/wait"
)

const (
	// A delay line holds at most this many pieces, which is its bandwidth times its delay.
	delayPieces     = 1024
	delayPieceBytes = 4 << 10
)

// delayed makes a connection feel distant: each way takes half of delay, and up to half of jitter more.
func delayed(conn net.Conn, delay, jitter time.Duration) net.Conn {
	if delay <= 0 && jitter <= 0 {
		return conn
	}
	ctx, cancel := context.WithCancel(context.Background())
	near, far := net.Pipe()
	lag := func() time.Duration { return oneWay(delay, jitter) }
	go func() {
		copyDelayed(ctx, far, conn, lag)
		_ = far.Close()
	}()
	go func() {
		copyDelayed(ctx, conn, far, lag)
		cancel()
	}()
	return &delayedConn{Conn: near, beneath: conn, stop: cancel}
}

func oneWay(delay, jitter time.Duration) time.Duration { return (delay + rand.N(max(jitter, 1))) / 2 }

type delayedConn struct {
	net.Conn
	beneath net.Conn
	stop    context.CancelFunc
}

func (c *delayedConn) RemoteAddr() net.Addr { return c.beneath.RemoteAddr() }

func (c *delayedConn) Close() error {
	c.stop()
	hangUp(c.beneath)
	return c.Conn.Close()
}

// copyDelayed copies in order, as TCP would: a late piece holds up those behind it.
func copyDelayed(ctx context.Context, to io.Writer, from io.Reader, lag func() time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	line := make(chan piece, delayPieces)
	go func() {
		defer close(line)
		buffer := make([]byte, delayPieceBytes)
		for {
			n, err := from.Read(buffer)
			if n > 0 {
				select {
				case line <- piece{bytes.Clone(buffer[:n]), time.Now().Add(lag())}:
				case <-ctx.Done():
					return
				}
			}
			if err != nil {
				return
			}
		}
	}()
	for p := range line {
		if !wait.For(ctx, time.Until(p.due)) {
			return
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
