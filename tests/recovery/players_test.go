package recovery_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world/space"
)

// afterLinger is long enough for on_disconnect to have been applied.
const afterLinger = 6 * time.Second

func TestAReplacedDirectoryParksNobodyWhoHasComeBack(t *testing.T) {
	forPlaces(t, func(t *testing.T, s *scene, x float64) {
		ann := s.logIn("ann")
		dinghy := ann.must(spawn("Dinghy", "coast", x))
		// From an earlier return, the directory knows where to send its internal command.
		ann.Close()
		s.Run(afterLinger)
		ann = s.logIn("ann")
		var frozen *simcluster.Shard
		s.onStored = func(grain string, record *nodepb.Record) {
			for _, session := range record.GetSessions() {
				if session.GetPhase() == nodepb.SessionPhase_SESSION_PHASE_LEAVING && frozen == nil {
					frozen = s.holder(grain)
					frozen.Freeze()
				}
			}
		}
		ann.Close()
		s.until("linger ended", func() bool { return frozen != nil })
		frozen.DeclareDead()
		s.logIn("ann")
		// It takes a shard a moment to find out that it has been replaced.
		s.Faults.Lateness = time.Second
		frozen.Heal()
		s.Run(10 * time.Second)
		if s.read(dinghy).GetParked() {
			t.Error("the dinghy is parked, and its owner is online")
		}
	})
}

func TestASpawnThatTheDirectoryHearsOfLateKeepsItsPlace(t *testing.T) {
	s := newScene(t, setting{})
	ann := s.logIn("ann")
	s.loses = losingLetters
	ann.do(spawn("Sailor", "coast", 5))
	s.server.do(named("flagship", spawn("Ferry", "coast", 5)))
	s.Run(20 * time.Minute)

	s.loses = func(e *nodepb.Envelope) bool { return losingLetters(e) && !strings.HasPrefix(e.GetFrom(), "coast:5") }
	s.After(3*time.Second, func() { s.loses = nil })
	s.server.send(named("flagship", spawn("Buoy", "coast", 105)), ignore)
	ann.expect(forbidden, spawn("Sailor", "coast", 105))
	s.Run(5 * time.Second)
	if late := s.list(&clientpb.List{Map: "coast", Box: []*clientpb.Point{along(100), along(110)}}); len(late) > 0 {
		t.Errorf("%v took a place that was filled", late)
	}
}

func TestAGatewayThatDiesInMidSpawnLocksNobodyOut(t *testing.T) {
	forEach(t, 30, func(t *testing.T, i int) {
		s := newScene(t, setting{})
		ann := s.logIn("ann")
		ann.send(spawn("Sailor", "coast", 5), ignore)
		s.Run(time.Duration(i) * time.Millisecond)
		s.Gateways()[0].Crash()
		ann.Vanish()

		ann = s.connect("ann", clientpb.Role_ROLE_PLAYER, 1)
		if len(ann.Replica.Welcome().GetOwned()) == 0 {
			ann.must(spawn("Sailor", "coast", 5))
		}
		s.Run(time.Second)
		if sailors := s.count("coast", "Sailor"); sailors != 1 {
			t.Errorf("there are %d avatars", sailors)
		}
	})
}

func TestANameIsNotRefusedForASpawnThatThenFails(t *testing.T) {
	s := newScene(t, setting{})
	doomed := named("rum", spawn("Barrel", "caves", 5))
	doomed.GetSpawn().Fields = []*clientpb.Write{{Field: "nonsense"}}
	s.server.send(doomed, ignore)
	s.server.must(named("rum", spawn("Barrel", "caves", 5)))
	s.server.expect(exists, named("rum", spawn("Barrel", "caves", 5)))
}

func TestASpawnThatIsHeldUpDoesNotOutliveItsPlayer(t *testing.T) {
	s := newScene(t, setting{})
	ann := s.logIn("ann")
	s.loses = func(e *nodepb.Envelope) bool { return e.GetCommands() != nil }
	ann.send(spawn("Sailor", "coast", 5), ignore)
	s.Run(100 * time.Millisecond)
	ann.Close()
	s.Run(afterLinger)
	s.loses = nil
	s.Run(afterLinger)
	if s.count("coast", "Sailor") != 0 {
		t.Error("the avatar has outlived its player")
	}
}

func TestAnAvatarWhoseLocationIsLateDoesNotOutliveItsPlayer(t *testing.T) {
	s := newScene(t, setting{})
	ann := s.logIn("ann")
	s.loses = func(e *nodepb.Envelope) bool { return losingLetters(e) && e.GetTo() != directoryOf("ann") }
	ann.send(spawn("Sailor", "coast", 5), ignore)
	s.Run(100 * time.Millisecond)
	ann.Close()
	s.Run(afterLinger)
	s.loses = nil
	s.Run(afterLinger)
	if s.count("coast", "Sailor") != 0 {
		t.Error("the avatar has outlived its player")
	}
}

func TestATransientAvatarEndsWithItsPlayerAfterTheDirectoryCrashes(t *testing.T) {
	forPlaces(t, func(t *testing.T, s *scene, x float64) {
		ann := s.logIn("ann")
		ann.must(spawn("Ghost", "coast", x))
		s.crash(directoryOf("ann"))
		ann.Close()
		s.Run(30 * time.Second)
		if s.count("coast", "Ghost") != 0 {
			t.Error("the avatar has outlived its player")
		}
	})
}

func TestAPlayerHasOneTransientAvatarAfterACrash(t *testing.T) {
	for name, victim := range map[string]func(x float64) string{
		"of its directory": func(float64) string { return directoryOf("ann") },
		"of its group":     func(x float64) string { return groupAt("coast", x) },
	} {
		t.Run(name, func(t *testing.T) {
			forPlaces(t, func(t *testing.T, s *scene, x float64) {
				ann := s.logIn("ann")
				ann.must(spawn("Ghost", "coast", x))
				s.crash(victim(x))
				ann.do(spawn("Ghost", "coast", 305))
				s.Run(30 * time.Second)
				if ghosts := s.count("coast", "Ghost"); ghosts != 1 {
					t.Errorf("the player has %d avatars", ghosts)
				}
			})
		})
	}
}

func TestATransientNameIsHeldJustAsLongAsItsEntityLives(t *testing.T) {
	forEach(t, 40, func(t *testing.T, i int) {
		s := newScene(t, setting{})
		id := s.server.must(named("splash", spawn("Ripple", "caves", 5)))
		s.server.send(move(id, float64(25+20*(i%2))), ignore)
		s.Run(time.Duration(i) * time.Millisecond)
		s.crash(groupAt("caves", 5))
		s.server.do(named("splash", spawn("Ripple", "caves", 305)))
		s.Run(30 * time.Second)
		if ripples := s.count("caves", "Ripple"); ripples != 1 {
			t.Errorf("%d entities have the name", ripples)
		}
	})
}

func TestATransientEntityIsFoundStraightAfterItsDirectoryCrashes(t *testing.T) {
	s := newScene(t, setting{})
	var ripples []uint64
	for range 32 {
		ripples = append(ripples, s.server.must(spawn("Ripple", "coast", 5)))
	}
	safe := s.holder(groupAt("coast", 5))
	i := slices.IndexFunc(ripples, func(id uint64) bool { return s.holder(space.DirectoryOfID(id).String()) != safe })
	s.crash(space.DirectoryOfID(ripples[i]).String())
	s.connect("stranger", clientpb.Role_ROLE_SERVER, 0).must(get(ripples[i]))
	if listed := s.count("coast", "Ripple"); listed != len(ripples) {
		t.Errorf("%d of %d are listed", listed, len(ripples))
	}
}

func TestOnJoinIsNotToldOfAnAvatarThatACrashHasTaken(t *testing.T) {
	rules := &game.Logic{}
	rules.OnJoin("coast", func(c game.Context, joiner game.Player) {
		if len(joiner.Owned["Ripple"]) == 0 {
			_ = c.Send(client.Spawn{Type: "Ripple", At: client.Point{5, 5, 5}, Owner: joiner.User})
		}
	})
	s := newScene(t, setting{rules: rules})
	s.logIn("ann").Close()
	s.Run(afterLinger)
	s.crash(groupAt("coast", 5))
	avatars := s.logIn("ann").Replica.Welcome().GetOwned()
	if len(avatars) != 1 {
		t.Fatalf("the welcome lists %d avatars", len(avatars))
	}
	s.server.must(get(avatars[0]))
}

func TestOnJoinRunsOnceHoweverLongItsAnswerIsLost(t *testing.T) {
	rules := &game.Logic{}
	rules.OnJoin("caves", func(c game.Context, _ game.Player) { _ = c.Send(client.Spawn{Type: "Barrel"}) })
	s := newScene(t, setting{rules: rules})
	s.loses = func(e *nodepb.Envelope) bool { return e.GetOutcomes() != nil && e.GetTo() == directoryOf("ann") }
	s.dial("ann", clientpb.Role_ROLE_PLAYER, 0)
	s.Run(15 * time.Minute)
	s.loses = nil
	s.Run(20 * time.Second)
	if gifts := s.count("caves", "Barrel"); gifts != 1 {
		t.Errorf("the hook ran %d times", gifts)
	}
}

func TestAShardThatWakesAfterAnHourBringsNoDestroyedAvatarBack(t *testing.T) {
	s := newScene(t, setting{})
	x := 5.0
	for {
		s.server.must(spawn("Barrel", "coast", x))
		if s.holder(groupAt("coast", x)) != s.holder(directoryOf("ann")) {
			break
		}
		x += 20
	}
	ann := s.logIn("ann")
	s.loses = losingLetters
	ann.send(spawn("Sailor", "coast", x), ignore)
	s.Run(time.Second)
	frozen := s.holder(groupAt("coast", x))
	frozen.Freeze()
	frozen.DeclareDead()
	s.loses = nil
	s.Run(10 * time.Second)
	ann.must(destroy(s.list(&clientpb.List{Map: "coast", Owner: "ann"})[0].GetId()))
	ann.Close()
	s.Run(time.Hour)
	frozen.Heal()
	s.Run(10 * time.Second)
	ann = s.logIn("ann")
	if listed := ann.Replica.Welcome().GetOwned(); len(listed) > 0 {
		t.Errorf("the welcome lists %x", listed)
	}
	ann.must(spawn("Sailor", "coast", x))
}
