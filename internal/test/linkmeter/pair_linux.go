package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/process/wait"
)

const (
	sampleEvery = 2 * time.Millisecond
	tick        = 50 * time.Millisecond
	// settleLimit is how long the viewer has to catch up with the player after a phase.
	settleLimit = 20 * time.Second
)

// pair is a player and a viewer on one transport, both across the network.
type pair struct {
	transport              client.Transport
	player, viewer         *client.Client
	playerWire, viewerWire wire
	avatar                 client.ID
	at                     client.Point

	mu sync.Mutex
	// newest is the time of the newest position that the viewer holds.
	newest time.Time
	// calls and heard count the player's calls, as sent and as they reach the viewer.
	calls, heard int
	tally
}

// tally is what is counted afresh in each phase.
type tally struct {
	outOfTurn, failed, disconnections, switches int
	oldest, slowestReply                        time.Duration
	// udpAt is when the viewer last moved to UDP.
	udpAt time.Time
}

func join(ctx context.Context, url string, transport client.Transport) (*pair, error) {
	p := &pair{transport: transport, newest: time.Now()}
	var err error
	p.player, err = p.dial(ctx, url, client.Player, &p.playerWire)
	if err != nil {
		return nil, err
	}
	spawned, err := p.player.Do(ctx, client.Spawn{Type: "Walker", Map: "field"})
	if err != nil {
		return nil, err
	}
	p.avatar = spawned.ID
	p.viewer, err = p.dial(ctx, url, client.Spectator, &p.viewerWire)
	if err != nil {
		return nil, err
	}
	p.viewer.Listen(client.Listener{Move: p.noteMove, Call: p.noteCall, Transport: p.noteTransport})
	if _, err := p.viewer.Do(ctx, client.View{Map: "field"}); err != nil {
		return nil, err
	}
	return p, p.viewer.WaitSynced(ctx)
}

func (p *pair) dial(ctx context.Context, url string, role client.Role, w *wire) (*client.Client, error) {
	c, err := client.Dial(ctx, url, client.Options{
		User: fmt.Sprintf("%s-%s", p.transport, role), Role: role, Transport: p.transport,
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: w.dial}}, ListenPacket: w.listen,
	})
	if err == nil {
		c.Listen(client.Listener{Disconnected: func(client.Disconnection) { p.locked(func() { p.disconnections++ }) }})
	}
	return c, err
}

func (p *pair) close() {
	p.player.Close()
	p.viewer.Close()
}

func (p *pair) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *pair) noteMove(e client.Entity, _ client.Motion) {
	at := e.Time()
	p.locked(func() {
		if at.After(p.newest) {
			p.newest = at
		}
	})
}

func (p *pair) noteCall(call client.Called) {
	var args struct{ N int }
	if call.ID != p.avatar || json.Unmarshal(call.Args, &args) != nil {
		return
	}
	p.locked(func() {
		if args.N != p.heard+1 {
			p.outOfTurn++
		}
		p.heard = args.N
	})
}

func (p *pair) noteTransport(transport client.Transport) {
	p.locked(func() {
		p.switches++
		if transport == client.TransportUDP {
			p.udpAt = time.Now()
		}
	})
}

// measure runs one phase, and describes it.
func (p *pair) measure(ctx context.Context, length time.Duration, activity string) string {
	p.locked(func() { p.tally = tally{} })
	start, firstCall := time.Now(), p.calls
	downBefore, upBefore := p.viewerWire.ipBytes()
	for _, w := range []*wire{&p.playerWire, &p.viewerWire} {
		w.impair(activity, start, length)
	}
	phase, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	var playing sync.WaitGroup
	if activity != "watch" {
		playing.Go(func() { p.play(phase) })
	}
	ages := new(bots.Histogram)
	for range wait.Every(phase, sampleEvery) {
		p.locked(func() {
			age := time.Since(p.newest)
			ages.Add(age)
			p.oldest = max(p.oldest, age)
		})
	}
	down, up := p.viewerWire.ipBytes()
	playing.Wait()
	settled := p.settle(ctx)

	p.mu.Lock()
	defer p.mu.Unlock()
	age, seconds := ages.Latency(), length.Seconds()
	text := fmt.Sprintf("age ms: median %.0f, p99 %.0f, most %d; IP bytes/s: down %.0f, up %.0f; switches %d, disconnections %d",
		age.P50, age.P99, p.oldest.Milliseconds(), float64(down-downBefore)/seconds, float64(up-upBefore)/seconds, p.switches, p.disconnections)
	if activity != "watch" {
		text += fmt.Sprintf("; calls: sent %d, heard %d, out of turn %d, failed %d, slowest reply %d ms; %s",
			p.calls-firstCall, p.heard-firstCall, p.outOfTurn, p.failed, p.slowestReply.Milliseconds(), settled)
	}
	if activity == "block" && !p.udpAt.IsZero() {
		text += fmt.Sprintf("; on UDP again after %d ms", p.udpAt.Sub(start.Add(2*length/3)).Milliseconds())
	}
	return text
}

func (p *pair) play(ctx context.Context) {
	ticks := 0
	for range wait.Every(ctx, tick) {
		ticks++
		sin, cos := math.Sincos(float64(ticks) / 40)
		p.at = client.Point{5 * cos, 5 * sin, 0}
		// A move fails only while the player is disconnected, which is counted.
		_ = p.player.Move(p.avatar, p.at)
		if ticks%2 == 0 {
			p.call()
		}
	}
}

func (p *pair) call() {
	p.locked(func() { p.calls++ })
	sentAt := time.Now()
	p.player.Send(client.Call{ID: p.avatar, Method: "Count", Args: map[string]int{"n": p.calls}}, func(_ client.Reply, err error) {
		p.locked(func() {
			p.slowestReply = max(p.slowestReply, time.Since(sentAt))
			if err != nil {
				p.failed++
			}
		})
	})
}

// settle waits until the viewer has the player's last call and position.
func (p *pair) settle(ctx context.Context) string {
	start, agreed := time.Now(), false
	_ = bots.Retry(ctx, start.Add(settleLimit), 10*time.Millisecond, func() bool {
		avatar, held := p.viewer.Entity(p.avatar)
		there := held && bots.Near(avatar.At(), p.at, 0.01)
		p.locked(func() { agreed = there && p.heard == p.calls })
		return agreed
	})
	if !agreed {
		return fmt.Sprintf("not converged within %v", settleLimit)
	}
	return fmt.Sprintf("converged in %d ms", time.Since(start).Milliseconds())
}
