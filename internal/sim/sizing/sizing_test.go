package main

import (
	"testing"
	"time"
)

func TestASmallArenaHoldsItsTickAndItsHandOversCostFewAppends(t *testing.T) {
	f, err := run(size{players: 222, gateways: 2, shards: 2}, 8*time.Second, 5*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	if perPlayer := f.frames / float64(f.players); perPlayer < 19 {
		t.Errorf("a player got %.1f frames a second", perPlayer)
	}
	if f.handOvers == 0 || f.appends[departure]+f.appends[arrival] > f.handOvers/2 {
		t.Errorf("%.1f hand-overs a second cost %.1f appends at their sources and %.1f at their targets", f.handOvers, f.appends[departure], f.appends[arrival])
	}
	if f.delivered.bytes <= f.published.bytes || f.gatewayIn.bytes > f.delivered.bytes {
		t.Errorf("NATS took %v and delivered %v, of which %v to one gateway", f.published, f.delivered, f.gatewayIn)
	}
}
