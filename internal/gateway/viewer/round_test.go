package viewer_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/access"
	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/process/parallel"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testgateway"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// dealer gives each worker a goroutine and its jobs beforehand, last first. The workers then share no
// synchronisation, behind which a race could hide from the detector.
type dealer int

func (d dealer) Workers() int { return int(d) }

func (d dealer) Run(jobs int, do func(worker, job int)) {
	var workers sync.WaitGroup
	for worker := range d.Workers() {
		workers.Go(func() {
			for job := jobs - 1 - worker; job >= 0; job -= d.Workers() {
				do(worker, job)
			}
		})
	}
	workers.Wait()
}

// recorder is a client that keeps all its bytes.
type recorder struct {
	session *session.Session
	bytes   []byte
	frames  uint64
	full    bool
}

func (r *recorder) Congested() bool { return r.full }
func (r *recorder) Close()          {}
func (r *recorder) Send(message []byte) {
	r.bytes = append(r.bytes, message...)
	if message[0] != wire.ControlPrefix {
		r.frames++
	}
}

// bustle is a seeded story of sailors who move, hide, change hands, call, die and are born, and of clients of each
// role who come, look around, fall behind and go. So many come at once that they compete for the round's states.
type bustle struct {
	*testgateway.Parts
	rand    *rand.Rand
	sailors []*nodepb.Entity
	lastID  uint64
	clients []*recorder
}

const bustleUsers = 48

func (b *bustle) newSailor() *nodepb.Entity {
	b.lastID++
	header := &nodepb.Header{Type: "Sailor", Owner: fmt.Sprint("user", b.rand.IntN(bustleUsers)), Grant: 1}
	return &nodepb.Entity{Id: b.lastID, Whole: true, X: b.rand.Int64N(2000), Y: b.rand.Int64N(2000), Header: header}
}

func (b *bustle) join(user int) {
	r := &recorder{}
	role := []clientpb.Role{player, player, spectator, server}[user%4]
	r.session = b.Connect(r, &clientpb.Hello{}, access.Identity{User: fmt.Sprint("user", user), Role: role})
	b.clients = append(b.clients, r)
	b.Flush()
	b.look(r)
}

func (b *bustle) look(r *recorder) {
	view, _ := r.session.Viewer.ViewNamed("")
	view.Look(r.frames+1, "coast", [3]float64{20 * b.rand.Float64(), 20 * b.rand.Float64()})
}

func (b *bustle) changeSailors() {
	delta := &nodepb.Delta{}
	for i, e := range b.sailors {
		e.X, e.Y = e.X+b.rand.Int64N(21)-10, e.Y+b.rand.Int64N(21)-10
		changed := &nodepb.Entity{Id: e.Id, X: e.X, Y: e.Y}
		switch b.rand.IntN(200) {
		case 0:
			e.Header.Hidden = !e.Header.Hidden
			changed = e.CloneVT()
		case 1:
			e.Header.Owner, e.Header.Grant = fmt.Sprint("user", b.rand.IntN(bustleUsers)), e.Header.Grant+1
			changed = e.CloneVT()
		case 2:
			delta.Gone, b.sailors[i] = append(delta.Gone, &nodepb.Gone{Id: e.Id}), b.newSailor()
			changed = b.sailors[i].CloneVT()
		case 3:
			changed.Fields = []*nodepb.Field{{Tag: bounty, Number: b.rand.Int64N(100)}}
		}
		delta.Entities = append(delta.Entities, changed)
	}
	b.Publish(delta)
}

func (b *bustle) changeClients(t *testing.T) {
	for i, r := range b.clients {
		if !r.session.Active() {
			continue
		}
		r.session.Receive(&clientpb.ClientMessage{Ack: r.frames}, nil)
		if !r.session.Active() {
			t.Fatalf("the acknowledgement of client %d was refused", i)
		}
		switch b.rand.IntN(100) {
		case 0:
			r.session.End()
			b.join(i % bustleUsers)
		case 1, 2, 3:
			r.full = !r.full
		case 4, 5:
			b.look(r)
		case 6, 7:
			r.session.Viewer.Pin(b.sailors[b.rand.IntN(len(b.sailors))].Id, clientpb.Level_LEVEL_FOREGROUND)
		}
	}
}

func playBustle(t *testing.T, runner parallel.Runner) *bustle {
	b := &bustle{Parts: testgateway.NewParallel(t, runner), rand: rand.New(rand.NewPCG(1, 2))}
	coast, _ := b.World.Map("coast")
	coast.Levels[schema.Foreground].Count, coast.Levels[schema.Midground].Count = 10, 40
	b.Table.Meter = &table.Meter{Bits: map[table.Use]int{}, LastRound: 1000}
	for range 600 {
		b.sailors = append(b.sailors, b.newSailor())
	}
	b.Entities = slices.Clone(b.sailors)
	b.Deliveries = func() []viewer.Delivery {
		id := b.sailors[b.rand.IntN(len(b.sailors))].Id
		call := &clientpb.Event{Kind: &clientpb.Event_Called{Called: &clientpb.Called{Id: id, Method: "Wave"}}}
		return []viewer.Delivery{{Entry: b.Table.ByID[id], Encoded: viewer.AppendEvent(nil, call), Level: schema.Background}}
	}
	for user := range bustleUsers {
		b.join(user)
	}
	b.Flush()
	for range 25 {
		b.Tick(1)
		b.changeSailors()
		b.changeClients(t)
	}
	return b
}

func TestFramesAreTheSameHoweverTheWorkIsDivided(t *testing.T) {
	want := playBustle(t, parallel.InTurn{})
	if want.Viewers.Updates < 100_000 {
		t.Fatalf("the story has only %d updates", want.Viewers.Updates)
	}
	for _, runner := range []parallel.Runner{dealer(1), dealer(3), parallel.Processors{}} {
		got := playBustle(t, runner)
		for i, r := range want.clients {
			if !bytes.Equal(got.clients[i].bytes, r.bytes) {
				t.Fatalf("%#v: client %d got other bytes than it does in turn", runner, i)
			}
		}
		if got.Viewers.Frames != want.Viewers.Frames || got.Viewers.Updates != want.Viewers.Updates || got.Links.Bytes != want.Links.Bytes {
			t.Errorf("%#v: the counts of frames, updates or bytes differ", runner)
		}
		if got, want := slices.Sorted(maps.Values(got.Table.Meter.Bits)), slices.Sorted(maps.Values(want.Table.Meter.Bits)); !slices.Equal(got, want) {
			t.Errorf("%#v: the meter has %v bits, want %v", runner, got, want)
		}
		for _, r := range got.clients {
			r.session.End()
		}
		for id, e := range got.Table.ByID {
			if e.Holders != 0 {
				t.Fatalf("%#v: entity %d has %d holders when every client has left", runner, id, e.Holders)
			}
		}
	}
}
