package ambittest_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
)

func TestDatagramsHideLossThatAWebSocketShows(t *testing.T) {
	slowPings := func(datagrams bool) (slow int) {
		w := must(ambittest.New(ambittest.Config{World: meadow}))
		ann := must(w.Connect("ann", client.Player, ambittest.Link{RoundTrip: 100 * time.Millisecond, Loss: 0.05, Datagrams: datagrams}))
		for range 400 {
			sent := w.Now()
			must(w.Do(ann, client.Ping{}))
			if w.Now().Sub(sent) > 170*time.Millisecond {
				slow++
			}
		}
		return slow
	}
	if with, without := slowPings(true), slowPings(false); 3*with > without {
		t.Errorf("%d pings were slow with datagrams, and %d without", with, without)
	}
}

func TestAClientFallsBackAndReturnsWithNoDisconnection(t *testing.T) {
	w := must(ambittest.New(ambittest.Config{World: meadow}))
	ann := must(w.Connect("ann", client.Player, ambittest.Link{RoundTrip: 100 * time.Millisecond, Datagrams: true}))
	var transports []client.Transport
	ann.Listen(client.Listener{
		Transport:    func(transport client.Transport) { transports = append(transports, transport) },
		Disconnected: func(d client.Disconnection) { t.Errorf("disconnected: %+v", d) },
	})
	w.Run(time.Second)
	w.BlockDatagrams(ann, 3*time.Second)
	for end := w.Now().Add(4 * time.Second); w.Now().Before(end); {
		sent := w.Now()
		must(w.Do(ann, client.Ping{}))
		if took := w.Now().Sub(sent); took >= time.Second {
			t.Errorf("a ping took %v", took)
		}
	}
	if want := []client.Transport{client.TransportUDP, client.TransportWebSocket, client.TransportUDP}; !slices.Equal(transports, want) {
		t.Errorf("the transports were %v", transports)
	}
}
