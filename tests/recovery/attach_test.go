package recovery_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// board returns a passenger on a ship, and another ship far away.
func (s *scene) board() (passenger, ship, other uint64) {
	passenger = s.server.must(spawn("Barrel", "coast", 7))
	ship, other = s.server.must(spawn("Buoy", "coast", 5)), s.server.must(spawn("Buoy", "coast", 105))
	s.server.must(attach(passenger, ship))
	return passenger, ship, other
}

func TestAnAttachThatFailsLeavesThePassengerOnItsShip(t *testing.T) {
	for name, mishap := range map[string]func(ship, other uint64) []*clientpb.Command{
		"the new ship is teleported": func(_, other uint64) []*clientpb.Command { return []*clientpb.Command{teleport(other, "caves", 5)} },
		"the new ship is destroyed":  func(_, other uint64) []*clientpb.Command { return []*clientpb.Command{destroy(other)} },
		"both ships go": func(ship, other uint64) []*clientpb.Command {
			return []*clientpb.Command{destroy(other), teleport(ship, "caves", 205)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEach(t, 20, func(t *testing.T, i int) {
				s := newScene(t, setting{})
				passenger, ship, other := s.board()
				gap := s.read(passenger).GetX() - s.read(ship).GetX()
				rival := s.connect("rival", clientpb.Role_ROLE_SERVER, 0)
				s.After(time.Duration(i)*time.Millisecond, func() {
					for _, command := range mishap(ship, other) {
						rival.send(command, ignore)
					}
				})
				if s.server.do(attach(passenger, other)).GetFailure() == nil {
					return
				}
				if parent := s.read(passenger).GetParent(); parent != ship {
					t.Fatalf("the passenger is attached to %x, and not to %x", parent, ship)
				}
				s.Run(time.Second)
				if e, parent := s.read(passenger), s.read(ship); e.GetMap() != parent.GetMap() || e.GetX()-parent.GetX() != gap {
					t.Errorf("the passenger is %v, and its ship %v", e, parent)
				}
			})
		})
	}
}

func TestAnAttachWhoseGatewayDiesLeavesThePassengerOnOneShipOrTheOther(t *testing.T) {
	forEach(t, 20, func(t *testing.T, i int) {
		s := newScene(t, setting{})
		passenger, ship, other := s.board()
		sender := s.connect("sender", clientpb.Role_ROLE_SERVER, 0)
		sender.send(attach(passenger, other), ignore)
		s.Run(time.Duration(i) * time.Millisecond)
		s.Gateways()[0].Crash()
		sender.Vanish()
		s.Run(20 * time.Millisecond)
		s.crash(groupAt("coast", 105))
		s.Run(15 * time.Second)
		if parent := s.read(passenger).GetParent(); parent != ship && parent != other {
			t.Errorf("the passenger is attached to %x", parent)
		}
	})
}

func TestNobodyIsConcealedByAnothersEntity(t *testing.T) {
	for name, conceal := range map[string]func(s *scene, ann *user, dinghy uint64){
		"hidden": func(s *scene, _ *user, dinghy uint64) { s.server.must(hide(dinghy, true)) },
		"parked": func(s *scene, ann *user, _ uint64) {
			ann.Close()
			s.Run(afterLinger)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, setting{})
			ann, bob := s.logIn("ann"), s.logIn("bob")
			dinghy, rider := ann.must(spawn("Dinghy", "coast", 5)), bob.must(spawn("Sailor", "coast", 5))
			cargo, oar := s.server.must(spawn("Barrel", "coast", 5)), s.server.must(owned("ann", spawn("Barrel", "coast", 5)))
			s.server.must(attach(cargo, dinghy))
			s.server.must(attach(oar, dinghy))
			s.server.must(attach(rider, cargo))
			eve := s.connect("eve", clientpb.Role_ROLE_SPECTATOR, 0)
			eve.must(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "coast", At: along(5)}}})

			conceal(s, ann, dinghy)
			s.Run(time.Second)
			if sees := eve.Replica.Entity; sees(rider) == nil || sees(dinghy) != nil || sees(cargo) != nil || sees(oar) != nil {
				t.Errorf("a bystander sees rider %v, dinghy %v, cargo %v and oar %v", sees(rider), sees(dinghy), sees(cargo), sees(oar))
			}
			s.server.expect(invalid, attach(rider, dinghy))

			// It may ride along if it is hidden in its own right, and no longer.
			s.server.must(hide(rider, true))
			s.server.must(attach(rider, dinghy))
			s.server.must(hide(rider, false))
			if s.read(rider).GetParent() != 0 {
				t.Error("the rider was shown, and is still concealed")
			}
		})
	}
}
