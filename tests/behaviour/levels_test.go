package behaviour_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/world"
)

const foreground, midground, background = client.Foreground, client.Midground, client.Background

func east(metres float64) point { return point{here[0] + metres, here[1], here[2]} }

// spotAt has a place at each level for a viewer who is here, on a crowded regatta. The last is over a border.
var spotAt = map[client.Level]point{foreground: east(0.5), midground: east(4), background: east(-14)}

// crowd fills the regatta's foreground and midground for a viewer who is here.
func (s *scene) crowd() []client.ID {
	distances := []float64{2, 2.5, 6, 6.5, 7.5}
	return s.spawnMany(len(distances), func(i int) client.Spawn {
		return client.Spawn{Type: "Barrel", Map: s.regatta, At: east(distances[i])}
	})
}

// bring moves an entity to where a viewer of the crowd has it at a level.
func (s *scene) bring(id client.ID, v *peer, level client.Level) {
	s.Helper()
	s.server.do(client.Teleport{ID: id, At: spotAt[level]})
	v.awaitLevel(id, level)
}

// levels gives the first letter of each entity's level.
func (p *peer) levels(ids ...client.ID) string {
	p.s.Helper()
	var letters strings.Builder
	for _, id := range ids {
		letters.WriteByte(p.entity(id).Level()[0])
	}
	return letters.String()
}

func (p *peer) awaitLevels(want string, ids ...client.ID) {
	p.s.Helper()
	p.awaitHeld(ids...)
	p.s.until(fmt.Sprintf("the levels, now %s, are %s", p.levels(ids...), want), func() bool { return p.levels(ids...) == want })
}

func TestEachViewerRanksByItsOwnDistance(t *testing.T) {
	play(t, func(s *scene) {
		ids := s.spawnMany(7, func(i int) client.Spawn {
			return client.Spawn{Type: "Barrel", Map: s.regatta, At: east(float64(i + 1))}
		})
		v, other := s.spectator(s.regatta, here), s.spectator(s.regatta, east(8))
		s.equal("levels from the west", v.levels(ids...), "ffmmmbb")
		s.equal("levels from the east", other.levels(ids...), "bbmmmff")
		v.look(other.view)
		s.equal("levels as soon as a new view is synced", v.levels(ids...), "bbmmmff")
		s.server.do(client.Destroy{ID: ids[6]})
		v.awaitLevels("bmmmff", ids[:6]...)
	})
}

func TestPriorityDividesDistance(t *testing.T) {
	play(t, func(s *scene) {
		ids := append(s.crowd(), s.spawnOn(s.regatta, "Whale", east(-7.9), nil), s.spawnOn(s.regatta, "Whale", east(-20), nil))
		s.equal("levels", s.spectator(s.regatta, here).levels(ids...), "fmmbbfm")
	})
}

func TestTwoAtAboutTheSameDistanceDoNotKeepSwapping(t *testing.T) {
	s := timed(t)
	s.spawnOn(s.regatta, "Barrel", here, nil)
	first, second := s.spawnOn(s.regatta, "Barrel", east(5), nil), s.spawnOn(s.regatta, "Barrel", east(-5.1), nil)
	v := s.spectator(s.regatta, here)
	s.eachTick(10*time.Second, func(n int) { s.server.post(client.Set{ID: first, At: new(east(4.9 + 0.4*float64(n/15%2)))}) })
	v.heard(first, "level")
	v.heard(second, "level")
	s.move(first, east(7))
	v.awaitLevels("mf", first, second)
}

func TestANewOwnerOrASmallJumpDoesNotShakeALevelInALargeCrowd(t *testing.T) {
	s := timed(t)
	ids := s.spawnMany(80, func(i int) client.Spawn {
		return client.Spawn{Type: "Barrel", Map: s.regatta, At: east(1 + float64(i)/4)}
	})
	v := s.spectator(s.regatta, here)
	s.eachTick(2*time.Second, func(n int) {
		s.server.post(client.Own{ID: ids[1], Owner: fmt.Sprint(n)}, client.Teleport{ID: ids[4], At: east(2)})
	})
	v.heard(ids[1], "level")
	v.heard(ids[4], "level")
}

func TestWhatAViewerOwnsIsAlwaysInItsForeground(t *testing.T) {
	play(t, func(s *scene) {
		s.crowd()
		ann := s.sailor("ann", s.regatta, here)
		near, far := s.spawnOn(s.regatta, "Barrel", east(15), nil), s.spawnOn(s.regatta, "Barrel", faraway, fields{"stock": 3})
		ann.awaitLevels("bb", near, far)
		s.server.post(client.Own{ID: near, Owner: ann.user}, client.Own{ID: far, Owner: ann.user})
		ann.awaitLevels("ff", near, far)
		ann.awaitField(far, "stock", 3)
		s.server.post(client.Own{ID: near}, client.Own{ID: far})
		ann.awaitLevels("bb", near, far)
	})
}

func TestMinLevelHoldsAnEntityUpAndTakesNoPlace(t *testing.T) {
	play(t, func(s *scene) {
		buoy := s.spawnOn(s.regatta, "Buoy", east(25), nil)
		ids := append(s.crowd(), buoy, s.spawnOn(s.regatta, "Ferry", here, nil), s.spawnOn(s.regatta, "Lighthouse", here, nil))
		v := s.spectator(s.regatta, here)
		s.equal("levels", v.levels(ids...), "ffmmmmff")
		s.move(buoy, here)
		v.awaitLevels("fmmmbfff", ids...)
	})
}

func TestAPinHoldsAnEntityUpForOneViewerWithinTheCount(t *testing.T) {
	play(t, func(s *scene) {
		ids := append(s.crowd(), s.spawnOn(s.regatta, "Barrel", east(15), nil), s.spawnOn(s.regatta, "Barrel", faraway, nil))
		near, far := ids[5], ids[6]
		v, other := s.spectator(s.regatta, here), s.spectator(s.regatta, here)
		v.do(client.Pin{ID: near, Level: midground})
		v.awaitLevels("ffmmbmb", ids...)
		v.do(client.Pin{ID: near, Level: foreground})
		v.do(client.Pin{ID: far, Level: foreground})
		v.refused(client.Pin{ID: ids[4], Level: foreground}, client.ErrTooLarge, "unpin")
		s.set(far, fields{"stock": 5})
		v.awaitField(far, "stock", 5)

		s.move(near, east(-15))
		v.awaitAt(near, east(-15))
		v.reconnect(func() {})
		v.awaitLevel(near, foreground)
		v.awaitLevel(far, foreground)
		s.equal("another viewer's levels", other.levels(ids...), "ffmmmbb")
		v.post(client.Pin{ID: near}, client.Pin{ID: far})
		v.awaitLevels("ffmmmbb", ids...)
	})
}

func TestAViewerGetsTheFieldsOfItsLevelAndOfThoseBelow(t *testing.T) {
	play(t, func(s *scene) {
		s.crowd()
		held := map[client.Level]string{
			background: "[yaw crew flag]",
			midground:  "[yaw stamina crew flag following]",
			foreground: "[nickname yaw stamina crew flag following waving splashes signal motto kit.tools kit.rations]",
		}
		for level, want := range held {
			v := s.spectator(s.regatta, here)
			sailor := s.spawnOn(s.regatta, "Sailor", spotAt[level], nil)
			s.set(sailor, fields{"nickname": "Bo", "stamina": 1, "crew": "CREW_RED", "yaw": 90})
			v.awaitExact(sailor)
			s.equal("the level", v.entity(sailor).Level(), level)
			s.equal("fields in the "+string(level), v.entity(sailor).Fields(), want)
			s.server.do(client.Destroy{ID: sailor})
		}
	})
}

func TestAPromotionBringsCurrentValuesWithTheLevelEvent(t *testing.T) {
	play(t, func(s *scene) {
		s.crowd()
		// A view that is still arriving ranks only what it has, so the Sailor comes after the crowd.
		v := s.spectator(s.regatta, here)
		sailor := s.spawnOn(s.regatta, "Sailor", spotAt[background], nil)
		v.awaitLevel(sailor, background)
		s.set(sailor, fields{"nickname": "Bo", "stamina": 1})
		var seen []string
		v.Listen(client.Listener{Level: func(e client.Entity) {
			if e.ID() == sailor {
				seen = append(seen, fmt.Sprint(e.Level(), " ", e.Field("stamina").Int(), " ", e.Field("nickname").Held()))
			}
		}})
		s.bring(sailor, v, midground)
		s.bring(sailor, v, foreground)
		s.equal("what the level events found", seen, []string{"midground 1 false", "foreground 1 true"})
		v.heard(sailor, "level change", "level midground", "change stamina=1", "level foreground", "change nickname=Bo")
	})
}

func TestADemotionKeepsTheLastValueOrResetsIt(t *testing.T) {
	play(t, func(s *scene) {
		s.crowd()
		sailor := s.spawnOn(s.regatta, "Sailor", spotAt[foreground], fields{"nickname": "Bo", "waving": true})
		v := s.spectator(s.regatta, here)
		v.forget()
		s.bring(sailor, v, midground)
		s.set(sailor, fields{"nickname": "", "stamina": 9})
		v.awaitField(sailor, "stamina", 9)
		s.equal("the kept nickname", v.entity(sailor).Field("nickname"), "Bo")
		s.equal("the reset", v.values(sailor, "waving"), []string{"false"})
		s.bring(sailor, v, foreground)
		s.equal("the nickname, which went back to its default meanwhile", v.values(sailor, "nickname"), []string{""})
		s.equal("waving", v.values(sailor, "waving"), []string{"false", "true"})
	})
}

func TestAWholeMapIsSeenInTheBackground(t *testing.T) {
	play(t, func(s *scene) {
		sailor := s.spawnOn(s.regatta, "Sailor", faraway, fields{"nickname": "Bo"})
		v := s.spectator(s.regatta, here)
		s.equal("the level, though the foreground has room", v.levels(sailor), "b")
		for _, at := range []point{{-9000, 10, 10}, here, {2000, -2000, 10}} {
			s.server.post(client.Set{ID: sailor, At: &at, Edits: []client.Edit{{Field: "stamina", Add: 1}}})
			v.awaitAt(sailor, at)
			v.awaitExact(sailor)
		}
		s.server.do(client.Destroy{ID: sailor})
		v.awaitGone(sailor)
		v.heard(sailor, "add level remove", "add", "level foreground", "level background", "remove destroyed")
	})
}

func TestAServerHasAllOfItsViewInTheForeground(t *testing.T) {
	play(t, func(s *scene) {
		ids := append(s.crowd(), s.spawnOn(s.regatta, "Sailor", spotAt[background], fields{"bounty": 5, "orders": "hide"}))
		s.server.look(client.View{Map: s.regatta, At: here})
		s.equal("levels", s.server.levels(ids...), "ffffff")
		s.set(ids[5], fields{"chart.cross": 3, "bounty": 6})
		s.server.awaitExact(ids[5])
	})
}

func TestExplainSaysWhyAUserSeesAnEntityOrNot(t *testing.T) {
	play(t, func(s *scene) {
		ids, ann := s.crowd(), s.sailor("ann", s.regatta, here)
		hidden, pinned := s.spawnOn(s.regatta, "Barrel", east(15), nil), s.spawnOn(s.regatta, "Barrel", east(16), nil)
		ann.awaitHeld(hidden, pinned)
		s.server.do(client.Hide{ID: hidden})
		ann.do(client.Pin{ID: pinned, Level: midground})
		cases := []struct {
			id            client.ID
			level, reason string
		}{
			{ann.id, "foreground", "owns"},
			{ids[4], "background", "number 6 by distance"},
			{pinned, "midground", "pinned"},
			{hidden, "", "hidden"},
			{s.spawnOn(s.regatta, "Buoy", east(20), nil), "midground", "min_level"},
			{s.spawnOn(s.regatta, "Barrel", faraway, nil), "background", "background: map"},
			{s.spawnOn(s.regatta, "Errand", here, nil), "", "RELEVANCY_OWNER"},
			{s.spawn("Barrel", here, nil), "", "another map"},
		}
		ann.catchUp()
		ann.awaitHeld(cases[5].id)
		for _, c := range cases {
			if got := s.explain(ann.user, c.id.String()); got.Seen != (c.level != "") || got.Level != c.level || !strings.Contains(got.Reason, c.reason) {
				s.Errorf("got %+v, want %q and a mention of %q", got, c.level, c.reason)
			}
		}
	})
}

func TestLevelsOfNoCountPutEverythingInTheBackground(t *testing.T) {
	s := timed(t, func(w *world.World) {
		rules := must(w.Map("coast"))
		rules.Levels[0].Count, rules.Levels[1].Count = 0, 0
	})
	ann := s.sailor("ann", s.coast, here)
	barrel := s.spawn("Barrel", here, nil)
	ann.awaitHeld(barrel)
	s.equal("levels", ann.levels(ann.id, barrel), "fb")
}
