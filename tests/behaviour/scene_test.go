package behaviour_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/gateway/inspect"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

const (
	shards   = 3
	gateways = 2
	// step is the time between two polls of the clients.
	step = 5 * time.Millisecond
)

type (
	point  = client.Point
	fields = client.Fields
)

var (
	// here is the middle of a group, nextDoor that of its neighbour, and faraway out of view of both.
	here, nextDoor, faraway = point{10, 10, 10}, point{30, 10, 10}, point{1010, 10, 10}
	// quay is where the placed barrels of the coast stand.
	quay = point{505, 505, 5}
)

type cluster interface {
	now() time.Time
	step()
	sign(token.Claims) string
	plug(*cable, *client.Options)
	explain(user, entity string) inspect.Explanation
}

// scene is one story's part of a cluster. Its clients are polled by the test's goroutine while it waits.
type scene struct {
	*testing.T
	cluster
	world *world.World
	// tag keeps the story's users and instances apart from those of others.
	tag                           string
	coast, caves, regatta, market string
	peers                         []*peer
	// server has no view until a story gives it one.
	server *peer
}

// patientWorld is the test world with waits that a busy machine does not outlast.
func patientWorld(changes ...func(*world.World)) *world.World {
	w := testworld.Load()
	w.Linger, w.Limits.CommandTimeout, w.Limits.CallTimeout = time.Minute, 30*time.Second, 30*time.Second
	w.Limits.AuthenticateTimeout = testcluster.Patience
	for _, change := range changes {
		change(w)
	}
	return w
}

var scenes atomic.Int64

func newScene(t *testing.T, c cluster, w *world.World, tag string) *scene {
	s := &scene{T: t, cluster: c, world: w, tag: tag, coast: "coast", caves: "caves", regatta: "regatta", market: "market"}
	if tag != "" {
		for _, name := range []*string{&s.coast, &s.caves, &s.regatta, &s.market} {
			*name += "/" + tag
		}
	}
	s.server = s.join("server", client.Server)
	return s
}

// play runs a story on the manual clock, and on the real cluster that stories share.
func play(t *testing.T, story func(*scene)) {
	t.Parallel()
	playHeavy(t, story)
}

// playHeavy is play for a story that keeps the cores busy. No other runs beside it.
func playHeavy(t *testing.T, story func(*scene)) {
	t.Run("clocked", func(t *testing.T) { story(clocked(t).scene) })
	t.Run("real", func(t *testing.T) {
		skipIfShort(t)
		if err := startShared(); err != nil {
			t.Fatal(err)
		}
		story(newScene(t, newRealCluster(t, sharedNode), patientWorld(), strconv.FormatInt(scenes.Add(1), 10)))
	})
}

// playAlone is play for a story that changes the world's settings, or serves calls.
func playAlone(t *testing.T, story func(*scene), changes ...func(*world.World)) {
	t.Parallel()
	t.Run("clocked", func(t *testing.T) { story(clocked(t, changes...).scene) })
	t.Run("real", func(t *testing.T) { story(alone(t, changes...)) })
}

func alone(t *testing.T, changes ...func(*world.World)) *scene {
	skipIfShort(t)
	w := patientWorld(changes...)
	c := testcluster.Start(t, testcluster.Config{World: w, Shards: 2, Gateways: gateways})
	return newScene(t, newRealCluster(t, c.Node), w, "")
}

// timedScene is a scene in which time can be measured.
type timedScene struct {
	*scene
	sim *clockedCluster
}

func clocked(t *testing.T, changes ...func(*world.World)) timedScene {
	w := patientWorld(changes...)
	c := newClockedCluster(w)
	return timedScene{newScene(t, c, w, ""), c}
}

func timed(t *testing.T, changes ...func(*world.World)) timedScene {
	t.Parallel()
	return clocked(t, changes...)
}

func (s timedScene) pass(d time.Duration) {
	for range d / step {
		s.advance()
	}
}

// eachTick calls back once a tick for a while, counting from 1.
func (s timedScene) eachTick(d time.Duration, each func(n int)) {
	tick := time.Second / time.Duration(s.world.TickRate)
	for n := range int(d / tick) {
		each(n + 1)
		s.pass(tick)
	}
}

func (s *scene) advance() {
	s.step()
	for _, p := range s.peers {
		if !p.paused {
			p.Poll(s.now())
		}
	}
}

// until returns how long it took for a condition to hold.
func (s *scene) until(what string, holds func() bool) time.Duration {
	s.Helper()
	start := s.now()
	for !holds() {
		if s.now().Sub(start) > testcluster.Patience {
			s.Fatalf("gave up waiting until %s%s", what, s.lastWords())
		}
		s.advance()
	}
	return s.now().Sub(start)
}

func (s *scene) lastWords() string {
	var out strings.Builder
	for _, p := range s.peers {
		for _, e := range p.log[max(0, len(p.log)-12):] {
			fmt.Fprintf(&out, "\n%s: %s %.100s %v", p.user, e.id, e, e.at)
		}
	}
	return out.String()
}

func (s *scene) wreck(name string) string { return "wreck/" + name + s.tag }

// spawn has the server make an entity on the coast.
func (s *scene) spawn(typeName string, at point, values fields) client.ID {
	s.Helper()
	return s.spawnOn(s.coast, typeName, at, values)
}

func (s *scene) spawnOn(onMap, typeName string, at point, values fields) client.ID {
	s.Helper()
	return s.server.do(client.Spawn{Type: typeName, Map: onMap, At: at, Fields: values}).ID
}

func (s *scene) spawnMany(count int, each func(i int) client.Spawn) []client.ID {
	s.Helper()
	ids := make([]client.ID, count)
	for i := range ids {
		s.server.postThen(each(i), func(reply client.Reply) { ids[i] = reply.ID })
	}
	s.server.flush()
	return ids
}

func (s *scene) set(id client.ID, values fields) {
	s.Helper()
	s.server.do(client.Set{ID: id, Fields: values})
}

func (s *scene) move(id client.ID, to point) {
	s.Helper()
	s.server.do(client.Set{ID: id, At: &to})
}

func (s *scene) get(id client.ID) client.Record {
	s.Helper()
	return s.server.do(client.Get{ID: id}).Entities[0]
}

// spectator joins and views a place.
func (s *scene) spectator(onMap string, at point) *peer {
	s.Helper()
	p := s.join("spectator"+strconv.Itoa(len(s.peers)), client.Spectator)
	p.look(client.View{Map: onMap, At: at})
	return p
}

// sailor joins as a player, spawns a Sailor and follows it.
func (s *scene) sailor(name, onMap string, at point) *peer {
	s.Helper()
	p := s.join(name, client.Player)
	p.id = p.do(client.Spawn{Type: "Sailor", Map: onMap, At: at}).ID
	p.look(client.View{Follow: p.id})
	return p
}

func (s *scene) equal(what string, got, want any) {
	s.Helper()
	if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
		s.Errorf("%s: got %.600s, want %.600s", what, got, want)
	}
}

func (s *scene) between(what string, got, low, high float64) {
	s.Helper()
	if got < low || got > high {
		s.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

// inOrder checks that got is some of want, in its order. A value may repeat, as on a return to view.
func (s *scene) inOrder(what string, got, want []string) {
	s.Helper()
	rest := want
	for _, value := range got {
		i := slices.Index(rest, value)
		if i < 0 {
			s.Errorf("%s: got %.600v, which is not in the order of %.600v", what, got, want)
			return
		}
		rest = rest[i:]
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
