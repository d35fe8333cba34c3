package bots

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Meter counts what sockets receive.
type Meter struct {
	// Bytes includes WebSocket headers, and the datagram link's.
	Bytes atomic.Int64
	// Whoever reads the sockets counts their Messages, and the connections that were Broken before they were closed.
	Messages, Broken atomic.Int64
	// TLS, unless it is nil, says which certificates its WebSockets trust.
	TLS *tls.Config
}

// DialContext opens a connection whose bytes the meter counts.
func (m *Meter) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return meteredConn{conn, m}, nil
}

// HTTPClient returns a client whose bytes the meter counts.
func (m *Meter) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: m.DialContext, TLSClientConfig: m.TLS}}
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

// ListenPacket opens a UDP socket whose bytes the meter counts.
func (m *Meter) ListenPacket() (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", ":0")
	if err != nil {
		return nil, err
	}
	return meteredPacketConn{conn, m}, nil
}

type meteredPacketConn struct {
	net.PacketConn
	meter *Meter
}

func (c meteredPacketConn) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := c.PacketConn.ReadFrom(p)
	c.meter.Bytes.Add(int64(n))
	return n, from, err
}

const bucketWidth = 250 * time.Microsecond

// Histogram counts delays, from any goroutine. Its last bucket takes all delays that are longer.
type Histogram [20 * time.Second / bucketWidth]atomic.Uint64

// Latency holds percentiles in milliseconds.
type Latency struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

// Add counts a delay.
func (h *Histogram) Add(delay time.Duration) {
	h[max(0, min(int(delay/bucketWidth), len(h)-1))].Add(1)
}

// Latency gives the upper edges of buckets, or zeros if there are no delays.
func (h *Histogram) Latency() Latency { return Latency{h.percentile(0.5), h.percentile(0.99)} }

func (h *Histogram) percentile(share float64) float64 {
	var total, below uint64
	for i := range h {
		total += h[i].Load()
	}
	for i := range h {
		below += h[i].Load()
		if total > 0 && float64(below) >= share*float64(total) {
			return float64(time.Duration(i+1)*bucketWidth) / float64(time.Millisecond)
		}
	}
	return 0
}

func (l Latency) String() string {
	return fmt.Sprintf("%.1f ms at the median, %.1f ms at p99", l.P50, l.P99)
}
