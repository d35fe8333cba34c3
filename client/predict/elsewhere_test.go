package predict_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
)

func TestAPartyMemberIsDrawnOnlyWhileItIsOnTheViewedMap(t *testing.T) {
	s := &scene{t: t, World: must(ambittest.New(ambittest.Config{World: os.DirFS("../ts/test/testdata/realm")}))}
	s.server, s.ann = must(s.Connect("server", client.Server, ambittest.Link{})), must(s.Connect("ann", client.Spectator, ambittest.Link{}))
	m := s.loop(s.ann)
	if err := m.Interpolate("Knight"); err != nil {
		t.Fatal(err)
	}
	var drawn []string
	m.Listen(predict.Listener{
		Add:    func(*predict.Drawable) { drawn = append(drawn, "add") },
		Remove: func(_ *predict.Drawable, ending predict.Ending) { drawn = append(drawn, string(ending)) },
	})
	must(s.Do(s.ann, client.View{Map: "town"}))
	s.do(client.Team{Team: "party/1", Add: []string{"ann"}})
	knight := s.await(s.ann, s.do(client.Spawn{Type: "Knight", Map: "moor", Teams: []string{"party/1"}}).ID)
	want := func(elsewhere bool, events ...string) {
		t.Helper()
		s.Run(3 * time.Second)
		if count := len(slices.Collect(m.Drawables())); knight.Elsewhere() != elsewhere || (count == 0) != elsewhere || !slices.Equal(drawn, events) {
			t.Fatalf("on %s, elsewhere is %v, with %d drawables after %v", knight.Map(), knight.Elsewhere(), count, drawn)
		}
	}
	want(true)
	s.do(client.Teleport{ID: knight.ID(), Map: "town"})
	want(false, "add")
	must(s.Do(s.ann, client.View{Map: "moor"}))
	want(true, "add", "out_of_view")
	s.do(client.Destroy{ID: knight.ID()})
	want(true, "add", "out_of_view")
}
