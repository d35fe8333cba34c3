package behaviour_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
)

func TestNotifyChangedFiresOnlyWhenTheValueDiffers(t *testing.T) {
	play(t, func(s *scene) {
		sailor := s.spawn("Sailor", here, fields{"nickname": "Bo", "stamina": 50})
		v := s.spectator(s.coast, here)
		s.set(sailor, fields{"nickname": "Bo", "stamina": 50})
		s.set(sailor, fields{"stamina": 0})
		v.awaitField(sailor, "stamina", 0)
		v.heard(sailor, "", "add", "change nickname=Bo", "change stamina=0")
	})
}

func TestNotifyWhileRelevantFiresOnlyForLiveChanges(t *testing.T) {
	play(t, func(s *scene) {
		s.crowd()
		sailor := s.spawnOn(s.regatta, "Sailor", here, fields{"splashes": 1})
		v := s.spectator(s.regatta, here)
		splash := func(count int, meanwhile func()) {
			s.set(sailor, fields{"splashes": count})
			meanwhile()
			v.awaitField(sailor, "splashes", count)
		}
		splash(2, func() {})
		s.bring(sailor, v, midground)
		splash(3, func() { s.bring(sailor, v, foreground) })
		v.reconnect(func() { s.set(sailor, fields{"splashes": 4}) })
		v.awaitField(sailor, "splashes", 4)
		splash(5, func() {})
		s.equal("splashes", v.values(sailor, "splashes"), []int{2, 5})
	})
}

func TestNotifyAlwaysFiresForEveryWriteInOrderOverHandOvers(t *testing.T) {
	play(t, func(s *scene) {
		ann, v := s.sailor("ann", s.market, point{-9, 1, 1}), s.spectator(s.market, point{1, 1, 1})
		var want []int
		for i := range 60 {
			want = append(want, i/3)
			ann.post(client.Set{ID: ann.id, At: &point{-9 + float64(i)/4, 1, 1}, Fields: fields{"signal": i / 3}})
			s.advance()
		}
		ann.flush()
		v.catchUp()
		s.equal("signals", v.values(ann.id, "signal"), want)
		ann.catchUp()
		s.equal("the owner's echoes", ann.values(ann.id, "signal"), []int{})
	})
}

const lanterns = `syntax = "proto3";
package harbour;
import "ambit/v1/options.proto";
message Lantern {
  option (ambit.v1.entity) = {};
  int32 always = 1 [(ambit.v1.field) = {notify: NOTIFY_ALWAYS, on_relevancy_lost: ON_RELEVANCY_LOST_DEFAULT}];
  int32 live = 2 [(ambit.v1.field) = {notify: NOTIFY_CHANGED_WHILE_RELEVANT, on_relevancy_lost: ON_RELEVANCY_LOST_DEFAULT}];
  int32 code = 3 [(ambit.v1.field) = {notify: NOTIFY_ALWAYS, owner_only: true}];
}`

func withLanterns(w *world.World) {
	limits, linger := w.Limits, w.Linger
	*w = *must(testworld.With(func(files fstest.MapFS) { files["lantern.proto"] = &fstest.MapFile{Data: []byte(lanterns)} }))
	w.Limits, w.Linger = limits, linger
}

func TestAResetFiresNotifyAlwaysAndNeverNotifyWhileRelevant(t *testing.T) {
	playAlone(t, func(s *scene) {
		s.crowd()
		lantern := s.spawnOn(s.regatta, "Lantern", here, fields{"live": 4})
		v := s.spectator(s.regatta, here)
		s.bring(lantern, v, midground)
		s.equal("the field that was reset in silence", v.entity(lantern).Field("live"), 0)
		s.set(lantern, fields{"always": 7})
		v.catchUp()
		v.heard(lantern, "change", "change always=0")
	}, withLanterns)
}

func TestAFrameIsAppliedWholeAndAnEntitysFieldsFireBeforeItsComponents(t *testing.T) {
	play(t, func(s *scene) {
		ferry, sailor := s.spawn("Ferry", here, nil), s.spawn("Sailor", here, nil)
		s.server.do(client.Attach{ID: sailor, Parent: ferry})
		v := s.spectator(s.coast, here)
		v.Listen(client.Listener{
			Move: func(client.Entity, client.Motion) {
				s.equal("the passenger's place", v.entity(sailor).At(), v.entity(ferry).At())
			},
			Change: func(e client.Entity, _ string, _ client.Value) {
				s.equal("the tools, in any callback", e.Field("kit.tools"), `["oar"]`)
			},
		})
		s.move(ferry, nextDoor)
		s.set(sailor, fields{"kit.tools": []string{"oar"}, "motto": "row", "nickname": "Bo"})
		v.awaitExact(sailor)
		v.heard(sailor, "change", "change nickname=Bo", "change motto=row", `change kit.tools=["oar"]`)
	})
}

func TestComponentsAreFixedAtSpawn(t *testing.T) {
	play(t, func(s *scene) {
		sailor, barrel := s.spawn("Sailor", here, nil), s.spawn("Barrel", here, nil)
		s.equal("a component that the spawn left out", fmt.Sprint(s.get(sailor).Field("kit.tools")), "[]")
		s.server.refused(client.Set{ID: sailor, Fields: fields{"kit": nil}}, client.ErrInvalid, "kit")
		s.server.refused(client.Set{ID: barrel, Fields: fields{"kit.coins": 1}}, client.ErrInvalid, "kit.coins")
	})
}
