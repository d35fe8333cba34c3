package gateway

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/ambit-net/ambit/internal/proto/datagram"
)

// transport is what carries a connection's frames.
type transport int

const (
	overWebSocket transport = iota
	overUDP
	overWebTransport
	transports
)

var transportNames = [transports]string{"websocket", "udp", "webtransport"}

// dropCause is why the gateway drops a datagram.
type dropCause int

const (
	dropSize dropCause = iota
	dropUnknown
	dropForged
	dropRepeated
	dropMalformed
	dropFlood
	dropOverflow
	dropUnsent
	dropCauses
)

var dropCauseNames = [dropCauses]string{"size", "unknown", "forged", "repeated", "malformed", "flood", "overflow", "unsent"}

func dropCauseOf(err error) dropCause {
	switch {
	case errors.Is(err, datagram.ErrSize):
		return dropSize
	case errors.Is(err, datagram.ErrForged):
		return dropForged
	case errors.Is(err, datagram.ErrRepeated):
		return dropRepeated
	default:
		return dropMalformed
	}
}

// datagramTotals counts a gateway's datagrams of one transport.
type datagramTotals struct{ sent, lost atomic.Uint64 }

// count adds the link's new figures to its gateway's totals, and returns its round trip.
func (l *link) count() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.core != nil {
		stats, totals := l.core.Stats(), &l.connection.gateway.datagrams[l.transport]
		totals.sent.Add(stats.Sent - l.counted.Sent)
		totals.lost.Add(stats.Lost - l.counted.Lost)
		l.counted = stats
	}
	return l.counted.RoundTrip
}

// census returns the round trip of each client, by its transport. A round trip that is not known yet is zero.
func (g *Gateway) census() (roundTrips [transports][]time.Duration) {
	for connections := range slices.Chunk(g.allConnections(), commandsPerLock) {
		g.core.mu.Lock()
		for _, c := range connections {
			if c.session == nil || !c.session.Active() {
				continue
			}
			carrier, roundTrip := overWebSocket, c.session.RoundTrip()
			if l := c.link; l != nil {
				measured := l.count()
				if l.onDatagrams() {
					carrier, roundTrip = l.transport, measured
				}
			}
			roundTrips[carrier] = append(roundTrips[carrier], roundTrip)
		}
		g.core.mu.Unlock()
	}
	return roundTrips
}

// observeTransports registers the metrics of transports. Every series is there from the start, whatever is served.
func (g *Gateway) observeTransports() error {
	meter, describe := g.metrics.meter, metric.WithDescription
	clients, clientsErr := meter.Int64ObservableGauge("ambit.gateway.transport.clients", describe("Clients, by what carries their frames now."))
	roundTrip, roundTripErr := meter.Float64ObservableGauge("ambit.gateway.transport.round_trip", metric.WithUnit("s"),
		describe("The round trip of a transport's median client, and of its slowest in a hundred."))
	sent, sentErr := meter.Int64ObservableCounter("ambit.gateway.datagrams.sent", describe("Datagrams sent to clients."))
	lost, lostErr := meter.Int64ObservableCounter("ambit.gateway.datagrams.lost", describe("Datagrams that clients reported as missing."))
	dropped, droppedErr := meter.Int64ObservableCounter("ambit.gateway.datagrams.dropped", describe("Datagrams that the gateway dropped, by cause."))
	if err := errors.Join(clientsErr, roundTripErr, sentErr, lostErr, droppedErr); err != nil {
		return err
	}
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for carrier, roundTrips := range g.census() {
			named := metric.WithAttributes(attribute.String("transport", transportNames[carrier]))
			o.ObserveInt64(clients, int64(len(roundTrips)), named)
			known := slices.DeleteFunc(roundTrips, func(d time.Duration) bool { return d == 0 })
			slices.Sort(known)
			o.ObserveFloat64(roundTrip, percentile(known, 50), named, metric.WithAttributes(attribute.String("percentile", "50")))
			o.ObserveFloat64(roundTrip, percentile(known, 99), named, metric.WithAttributes(attribute.String("percentile", "99")))
			if transport(carrier) != overWebSocket {
				o.ObserveInt64(sent, int64(g.datagrams[carrier].sent.Load()), named)
				o.ObserveInt64(lost, int64(g.datagrams[carrier].lost.Load()), named)
			}
		}
		ports := g.config.Ports
		if ports.udp != nil {
			ports.dropped[dropOverflow].Store(ports.udp.Overflows())
		}
		for cause, name := range dropCauseNames {
			o.ObserveInt64(dropped, int64(ports.dropped[cause].Load()), metric.WithAttributes(attribute.String("cause", name)))
		}
		return nil
	}, clients, roundTrip, sent, lost, dropped)
	return err
}

// percentile is in seconds, and is zero of nothing.
func percentile(sorted []time.Duration, percent int) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[len(sorted)*percent/100].Seconds()
}
