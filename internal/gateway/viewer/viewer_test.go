package viewer_test

import (
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgateway"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	player    = clientpb.Role_ROLE_PLAYER
	spectator = clientpb.Role_ROLE_SPECTATOR
	server    = clientpb.Role_ROLE_SERVER
	// These are the tags of a Barrel's public field and of a Sailor's field for servers only.
	stock, bounty = 1, 11
)

func barrel(id uint64, x int64) *nodepb.Entity {
	return &nodepb.Entity{Id: id, Whole: true, X: x, Header: &nodepb.Header{Type: "Barrel"}}
}

func annsSailor() *nodepb.Entity {
	return &nodepb.Entity{Id: 1, Whole: true, Header: &nodepb.Header{Type: "Sailor", Owner: "ann", Grant: 1}}
}

func with(t *testing.T, entities ...*nodepb.Entity) *testgateway.Parts {
	p := testgateway.New(t)
	p.Entities = entities
	return p
}

func watch(p *testgateway.Parts, user string, role clientpb.Role, first ...string) *testgateway.Client {
	c := p.Join(user, role)
	c.Look()
	c.Expect(append(first, "Synced")...)
	return c
}

// change publishes a change to an entity, and runs the round that follows.
func change(p *testgateway.Parts, e *nodepb.Entity) {
	p.Publish(&nodepb.Delta{Entities: []*nodepb.Entity{e}})
	p.Tick(1)
}

func TestAnEntityIsAddedThenUpdatedThenRemoved(t *testing.T) {
	p := with(t, barrel(1, 100))
	v := watch(p, "vic", spectator, "add 1 foreground x=100")

	change(p, &nodepb.Entity{Id: 1, X: 150, Fields: []*nodepb.Field{{Tag: stock, Number: 7}}})
	v.Expect("update 1 foreground x=150 stock=7")
	p.Tick(1)
	v.Expect()

	p.Publish(&nodepb.Delta{Gone: []*nodepb.Gone{{Id: 1}}})
	p.Tick(1)
	v.Expect("remove 1")
	if len(p.Table.ByID) != 0 {
		t.Error("the entry is still held after its last viewer was told")
	}
}

func TestAClientThatMissesFramesSkipsToTheNewestStateAndRejoinsTheLane(t *testing.T) {
	p := with(t, barrel(1, 0))
	quick, slow := watch(p, "quick", spectator, "add 1 foreground x=0"), watch(p, "slow", spectator, "add 1 foreground x=0")

	slow.Full = true
	change(p, &nodepb.Entity{Id: 1, X: 10, Fields: []*nodepb.Field{{Tag: stock, Number: 7}}})
	change(p, &nodepb.Entity{Id: 1, X: 30})
	quick.Expect("update 1 foreground x=10 stock=7", "update 1 foreground x=30")
	slow.Expect()

	slow.Full = false
	p.Tick(1)
	slow.Expect("update 1 foreground x=30 stock=7")
	change(p, &nodepb.Entity{Id: 1, X: 45})
	quick.Expect("update 1 foreground x=45")
	slow.Expect("update 1 foreground x=45")
}

func TestAHiddenEntityStaysWithServersAndLeavesEveryoneElse(t *testing.T) {
	p := with(t, barrel(1, 0))
	v, s := watch(p, "vic", spectator, "add 1 foreground x=0"), watch(p, "admin", server, "add 1 foreground x=0")

	hidden := barrel(1, 50)
	hidden.Header.Hidden = true
	change(p, hidden)
	v.Expect("remove 1")
	s.Expect("state 1 foreground x=50")

	// The entity now has another slot, and the server goes on with the number that it knows.
	change(p, &nodepb.Entity{Id: 1, X: 60})
	v.Expect()
	s.Expect("update 1 foreground x=60")
}

func TestAPrivateWriteSendsOthersNothing(t *testing.T) {
	p := with(t, annsSailor())
	v, s := watch(p, "vic", spectator, "add 1 foreground x=0"), watch(p, "admin", server, "add 1 foreground x=0")
	frames := p.Viewers.Frames

	change(p, &nodepb.Entity{Id: 1, Fields: []*nodepb.Field{{Tag: bounty, Number: 500}}})
	v.Expect()
	s.Expect("update 1 foreground bounty=500")
	if sent := p.Viewers.Frames - frames; sent != 1 {
		t.Errorf("%d frames were sent, want the server's alone", sent)
	}
}

func TestTheNearestEntitiesGetTheForegroundUnlessAnotherIsPinned(t *testing.T) {
	p := with(t, barrel(1, 100), barrel(2, 900))
	coast, _ := p.World.Map("coast")
	coast.Levels[schema.Foreground].Count = 1
	v := watch(p, "vic", spectator, "add 1 foreground x=100", "add 2 midground x=900")

	if failure := v.Viewer.Pin(2, clientpb.Level_LEVEL_FOREGROUND); failure != nil {
		t.Fatal(failure)
	}
	p.Tick(1)
	v.Expect("update 2 foreground x=900 stock=0 mark=0 contents=0 litres=0 tilt=0 serial=0 sealed=0 notches=0 stamps=0", "update 1 midground x=100")
	if failure := v.Viewer.Pin(1, clientpb.Level_LEVEL_FOREGROUND); failure.GetCode() != clientpb.Code_CODE_TOO_LARGE {
		t.Errorf("a second pin for one place: %v", failure)
	}
}

func TestAnOwnerGetsNoEchoOfAMoveButIsPutBackIfItIsRefused(t *testing.T) {
	p := with(t, annsSailor())
	ann := watch(p, "ann", player, "add 1 foreground x=0")
	move := func(number uint64, metres float64) {
		set := &clientpb.Set{At: &clientpb.Point{X: metres}, Grant: 1}
		ann.Viewer.NoteCommand(&clientpb.Command{Number: number, Id: 1, Op: &clientpb.Command_Set{Set: set}})
	}

	// While the mirror lags behind the move, and when it has caught up, the owner is left alone.
	move(1, 2)
	p.Tick(2)
	ann.Viewer.NoteOutcome(1, 1, false)
	change(p, &nodepb.Entity{Id: 1, X: 200})
	ann.Expect()

	// The correction waits until the group has confirmed that the mirror is current, which it does each second.
	move(2, 9)
	ann.Viewer.NoteOutcome(1, 2, true)
	p.Tick(1)
	ann.Expect()
	p.Tick(p.World.TickRate)
	ann.Expect("update 1 foreground x=200")
}

func TestARemovalWaitsForTheFrameAfterAnEntitysLastCall(t *testing.T) {
	p := with(t, barrel(1, 0))
	v := watch(p, "vic", spectator, "add 1 foreground x=0")
	call := viewer.AppendEvent(nil, &clientpb.Event{Kind: &clientpb.Event_Called{Called: &clientpb.Called{Id: 1, Method: "Burst"}}})
	deliveries := []viewer.Delivery{{Entry: p.Table.ByID[1], Encoded: call}}
	p.Deliveries = func() []viewer.Delivery { return deliveries }

	p.Publish(&nodepb.Delta{Gone: []*nodepb.Gone{{Id: 1}}})
	p.Tick(1)
	v.Expect("call Burst")
	deliveries = nil
	p.Tick(1)
	v.Expect("remove 1")
}

func TestAClosedViewerHoldsNothing(t *testing.T) {
	p := with(t, annsSailor(), barrel(2, 0))
	ann := watch(p, "ann", player, "add 1 foreground x=0", "add 2 foreground x=0")
	ann.Viewer.Close()
	for id, e := range p.Table.ByID {
		if e.Holders != 0 {
			t.Errorf("entity %d has %d holders", id, e.Holders)
		}
	}
}

func TestASightingIsAllowedItsLevelsPrecisionOnlyUntilTheEntityHasSettled(t *testing.T) {
	p := with(t, barrel(1, 100))
	coast, _ := p.World.Map("coast")
	coast.Levels[schema.Foreground].Count = 0
	v := watch(p, "vic", spectator, "add 1 midground x=100")
	coast.Levels[schema.Midground].Precision = 0.2
	p.Publish(&nodepb.Delta{Entities: []*nodepb.Entity{{Id: 1, X: 150}}})
	allowed := func() float64 {
		sightings := []*clientpb.Sighting{{Id: 1, Coarseness: 99}}
		if failure := v.Viewer.VetSightings(&sightings); failure != nil {
			t.Fatal(failure)
		}
		return sightings[0].GetCoarseness()
	}
	// Three times the error of 0.1 m on each of three axes.
	if metres := allowed(); metres < 0.51 || metres > 0.53 {
		t.Errorf("a sighting of an entity that has just moved is allowed %v m", metres)
	}
	p.Tick(p.World.TickRate)
	if metres := allowed(); metres != 0 {
		t.Errorf("a sighting of an entity at rest is allowed %v m", metres)
	}
}
