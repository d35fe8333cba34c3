package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

// story is a history whose faults are written out, so that it means the same whatever a seed comes to draw.
type story struct {
	*simcluster.Cluster
	t       *testing.T
	verdict *verdict
	// loses, if set, picks the messages that the network drops.
	loses  func(*nodepb.Envelope) bool
	writer *witness
}

// The east and the west are neighbouring groups of the yard.
const eastGroup, westGroup = yard + ":0,0,0", yard + ":-1,0,0"

var east, west = [3]float64{5, 5, 5}, [3]float64{-15, 5, 5}

// newStory starts two shards, two gateways, and a writer at the first gateway.
func newStory(t *testing.T) *story {
	w := bareWorld.exact()
	s := &story{t: t}
	s.Cluster = simcluster.New(simcluster.Config{Env: grain.Env{World: w}, Shards: 2, Gateways: 2, Taps: simcluster.Taps{Deliver: func(envelope *nodepb.Envelope) {
		if s.loses != nil && s.loses(envelope) {
			envelope.Body = nil
		}
	}}})
	start := s.Now()
	s.verdict = &verdict{elapsed: func() time.Duration { return s.Now().Sub(start) }}
	t.Cleanup(func() {
		if s.verdict.failed() {
			t.Error(s.verdict.err)
		}
	})
	s.writer = s.connect("writer", clientpb.Role_ROLE_SERVER, func(replica.Event) {})
	return s
}

// connect starts a client that dials the first gateway, and then the second.
func (s *story) connect(user string, role clientpb.Role, observe func(replica.Event)) *witness {
	return newWitness(s.Cluster, s.verdict, simcluster.ClientConfig{User: user, Role: role}, func(_ *witness, event replica.Event) { observe(event) })
}

func (s *story) until(what string, done func() bool) {
	s.t.Helper()
	if !s.RunUntil(recovery, done) {
		s.t.Fatalf("waited in vain until %s", what)
	}
}

// must returns the id in the reply to a command that has to succeed.
func (s *story) must(w *witness, command *clientpb.Command) uint64 {
	s.t.Helper()
	var reply *clientpb.Reply
	w.do(command, func(r *clientpb.Reply) { reply = r })
	s.until("the reply came", func() bool { return reply != nil })
	if reply.GetFailure() != nil {
		s.t.Fatalf("%v: %v", command, reply.GetFailure())
	}
	return reply.GetId()
}

func (s *story) spectate() *witness {
	w := s.connect("spectator", clientpb.Role_ROLE_SPECTATOR, func(replica.Event) {})
	w.look("", viewpoint{onMap: yard, point: east})
	s.until("the spectator was synced", func() bool { return w.awaited == 0 && w.Replica.Synced() })
	return w
}

func (s *story) resumeAtSecondGateway(w *witness) {
	s.Gateways()[0].Crash()
	s.until("the connection broke", func() bool { return w.breaks > 0 })
	s.until("the client resumed", w.Replica.Synced)
}

func (s *story) holder(group string) *simcluster.Shard {
	for _, shard := range s.Shards() {
		if _, holds := shard.Grains()[group]; holds {
			return shard
		}
	}
	s.t.Fatalf("no shard holds %s", group)
	return nil
}

func TestAClientThatResumesBesideAReplacedShardIsShownNothingOlder(t *testing.T) {
	s := newStory(t)
	crate := s.must(s.writer, spawn("Crate", yard, east, ""))
	spectator := s.spectate()
	s.Run(5 * time.Second)

	// The second gateway goes on asking the old shard, which has nothing to write and so is not fenced.
	replaced := s.holder(eastGroup)
	replaced.DeclareDead(s.Gateways()[1])
	s.must(s.writer, set(crate, &clientpb.Set{Fields: []*clientpb.Write{number("count", 1)}}))
	count := func() int64 { return spectator.Replica.Entity(crate).Values[0].N }
	s.until("the spectator saw the write", func() bool { return count() == 1 })

	s.After(5*time.Second, replaced.Heal)
	if s.resumeAtSecondGateway(spectator); count() != 1 {
		t.Errorf("the count went back to %d", count())
	}
}

func TestAResumeWhileTheStoreIsFullStopsNobodyElsesView(t *testing.T) {
	s := newStory(t)
	crate := s.must(s.writer, spawn("Crate", yard, east, ""))
	resumer, bystander := s.spectate(), s.spectate()
	s.Run(5 * time.Second)

	s.Faults.StoreFull = true
	resumer.Interrupt()
	s.Run(time.Second)
	before := bystander.Replica.Entity(crate).At
	s.must(s.writer, move(crate, [3]float64{6, 5, 5}))
	s.until("the bystander saw the move", func() bool { return bystander.Replica.Entity(crate).At != before })
	s.until("the client resumed without proof", resumer.Replica.Synced)
}

// destroyInTheWest returns a crate that is no more, and a spectator that saw its end. For five seconds the
// east still lists it, since it does not hear that the west had it. The second gateway follows only the east,
// and so still holds the crate.
func (s *story) destroyInTheWest() (crate uint64, spectator *witness) {
	crate = s.must(s.writer, spawn("Crate", yard, east, ""))
	spectator = s.spectate()
	config := simcluster.ClientConfig{User: "bystander", Role: clientpb.Role_ROLE_SPECTATOR, Gateway: 1}
	bystander := newWitness(s.Cluster, s.verdict, config, func(*witness, replica.Event) {})
	bystander.look("", viewpoint{onMap: yard, point: [3]float64{25, 5, 5}})
	s.until("the bystander saw the crate", func() bool { return bystander.Replica.Entity(crate) != nil })
	s.loses = func(e *nodepb.Envelope) bool {
		return e.GetDelivered() != nil && e.GetFrom() == westGroup && e.GetTo() == eastGroup
	}
	s.must(s.writer, move(crate, west))
	s.Run(time.Second)
	s.must(s.writer, destroy(crate))
	s.until("the spectator saw the end of it", func() bool { return spectator.destroyed[crate] })
	s.Run(5 * time.Second)
	s.After(5*time.Second, func() { s.loses = nil })
	return crate, spectator
}

func TestAClientThatResumesIsNotGivenWhatAHandOversSourceStillLists(t *testing.T) {
	s := newStory(t)
	crate, spectator := s.destroyInTheWest()
	s.resumeAtSecondGateway(spectator)
	if spectator.Replica.Entity(crate) != nil {
		t.Error("the crate is back")
	}
}

func TestAViewThatMovesOnWhileItResumesIsNotGivenWhatWasDestroyedBehindIt(t *testing.T) {
	s := newStory(t)
	crate, spectator := s.destroyInTheWest()
	s.Gateways()[0].Crash()
	s.until("the connection broke", func() bool { return spectator.breaks > 0 })
	s.Run(2 * time.Second)
	if spectator.Replica.Synced() {
		t.Fatal("the resume was over before the view moved")
	}
	spectator.look("", viewpoint{onMap: yard, point: [3]float64{900, 5, 5}})
	if s.RunUntil(10*time.Second, func() bool { return spectator.Replica.Entity(crate) != nil }) {
		t.Error("the crate is back")
	}
	if !spectator.Replica.Synced() {
		t.Error("the resume never ended")
	}
}

func TestAClientsAbandonedFirstLoginDoesNotReplaceItsRetry(t *testing.T) {
	s := newStory(t)
	s.Run(2 * time.Second)
	slow := s.Gateways()[0]
	slow.Freeze()
	player := s.connect("player", clientpb.Role_ROLE_PLAYER, func(replica.Event) {})
	s.Run(100 * time.Millisecond)
	player.Interrupt()
	s.until("the second gateway welcomed the player", func() bool { return player.Replica.Welcome() != nil })

	breaks := player.breaks
	slow.Heal()
	if s.Run(5 * time.Second); player.breaks != breaks || player.Replica.Ended() {
		t.Error("the first login, which came late, ended the second")
	}
}

func TestAMirrorThatLagsDoesNotPullAnOwnerBack(t *testing.T) {
	s := newStory(t)
	player := s.connect("player", clientpb.Role_ROLE_PLAYER, func(replica.Event) {})
	pawn := s.must(player, spawn("Pawn", yard, east, ""))
	player.follow(pawn, func() { t.Error("the pawn is missing") })
	s.until("the player was synced", func() bool { return player.awaited == 0 && player.Replica.Synced() })
	start := player.Replica.Entity(pawn).At

	s.loses = func(e *nodepb.Envelope) bool { return e.GetDelta() != nil }
	s.must(player, move(pawn, [3]float64{8, 5, 5}))
	s.After(3*time.Second, func() { s.loses = nil })
	if s.RunUntil(10*time.Second, func() bool { return player.Replica.Entity(pawn).At == start }) {
		t.Error("the pawn is back where it started")
	}
}

func TestAFollowedEntityStaysThoughItsShardCrashesDuringAFarTeleport(t *testing.T) {
	for _, onMap := range []string{yard, cellar} {
		// The later the crash, the less the journal still says of the hand-over.
		for _, delay := range []time.Duration{0, time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, 4 * time.Second} {
			t.Run(fmt.Sprint(onMap, " after ", delay), func(t *testing.T) {
				s := newStory(t)
				player := s.connect("player", clientpb.Role_ROLE_PLAYER, func(event replica.Event) {
					if event.Kind == replica.Remove {
						t.Error("the pawn was removed")
					}
				})
				pawn := s.must(player, spawn("Pawn", yard, east, ""))
				player.follow(pawn, func() { t.Error("the pawn is missing") })
				s.until("the player was synced", func() bool { return player.awaited == 0 && player.Replica.Synced() })

				s.loses = func(e *nodepb.Envelope) bool { return e.GetDelta() != nil && e.GetFrom() == eastGroup }
				jump := teleport(pawn, onMap, [3]float64{900, 5, 5})
				jump.Key = "jump"
				s.writer.do(jump, func(*clientpb.Reply) {})
				s.Run(delay)
				source := s.holder(eastGroup)
				source.Crash()
				source.DeclareDead()
				s.loses = nil
				s.Run(30 * time.Second)
				if e := player.Replica.Entity(pawn); e == nil || e.Type.Metres(e.At)[0] != 900 {
					t.Errorf("the player has %+v", e)
				}
			})
		}
	}
}

func TestAShardThatWakesLongAfterAHandOverCannotRepeatIt(t *testing.T) {
	s := newStory(t)
	crate := s.must(s.writer, spawn("Crate", yard, east, ""))
	s.loses = func(e *nodepb.Envelope) bool { return e.GetLetters() != nil && e.GetTo() == westGroup }
	s.writer.do(move(crate, west), func(*clientpb.Reply) {})
	s.Run(time.Second)
	frozen := s.holder(eastGroup)
	frozen.Freeze()
	frozen.DeclareDead()
	s.loses = nil
	s.Run(5 * time.Second)
	s.must(s.writer, destroy(crate))
	if !s.RunUntil(time.Hour, func() bool { return !slices.Contains(s.Journals(), westGroup) }) {
		t.Fatal("the west's journal was never deleted")
	}

	repeats := 0
	s.loses = func(e *nodepb.Envelope) bool {
		if e.GetLetters() != nil && e.GetTo() == westGroup && e.GetFrom() == eastGroup {
			repeats++
		}
		return false
	}
	frozen.Heal()
	s.Run(10 * time.Second)
	if repeats == 0 {
		t.Error("the shard that woke did not send its letter again")
	}
	if s.spectate().Replica.Entity(crate) != nil {
		t.Error("the crate is back")
	}
}

func TestALoginThatACutOffGatewayStillHoldsDoesNotReplaceALaterOne(t *testing.T) {
	s := newStory(t)
	first := s.connect("player", clientpb.Role_ROLE_PLAYER, func(replica.Event) {})
	s.until("the first login was welcomed", first.Replica.Synced)
	s.Gateways()[0].Isolate()
	first.Vanish()
	second := newWitness(s.Cluster, s.verdict, simcluster.ClientConfig{User: "player", Role: clientpb.Role_ROLE_PLAYER, Gateway: 1}, func(*witness, replica.Event) {})
	s.until("the second login was welcomed", second.Replica.Synced)

	// The player counts as gone by the time that the first gateway is back.
	s.Gateways()[1].Isolate()
	s.Run(6 * time.Second)
	s.loses = func(e *nodepb.Envelope) bool { return e.GetQuery().GetLogin() != nil }
	s.Gateways()[0].Heal()
	s.Run(1500 * time.Millisecond)
	s.loses = nil
	s.Gateways()[1].Heal()
	s.Run(5 * time.Second)
	if second.Replica.Ended() {
		t.Error("the later login was replaced")
	}
}
