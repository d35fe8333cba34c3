package archive

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/store/outline"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

func TestAnImportIntoALoopingMapWrapsPositionsAndKeepsWhatIsAttached(t *testing.T) {
	w := worldWith(t, "    border_margin: 0\n", "    border_margin: 0\n    loop: {x: 400, z: 400}\n")
	ferry := barrel(`,"type":"Ferry","id":"0000000000000001","at":[-1,-5,802]`)
	cargo := barrel(`,"id":"0000000000000002","parent":"0000000000000001","offset":[4,0,0],"at":[3,-5,802]`)
	dir := importFolder(t, w, header+ferry+cargo+end)
	expect := func(positions ...string) {
		t.Helper()
		text := exportFolder(t, dir, time.Now())
		for _, want := range positions {
			if !strings.Contains(text, `"at":`+want) {
				t.Errorf("the export has nothing at %s:\n%s", want, text)
			}
		}
	}
	expect("[399,-5,2]", "[3,-5,2]")

	ops := serve(t, w, dir)
	ops.do(client.Set{ID: 1, At: &client.Point{390, -5, -2}})
	ops.stop()
	expect("[390,-5,398]", "[394,-5,398]")
}

func TestWhatWasAcrossASeamFromItsParentIsBesideItOnceTheLoopIsGone(t *testing.T) {
	ferry := barrel(`,"type":"Ferry","id":"0000000000000001","at":[399,0,0],"fields":{"bearing":90}`)
	cargo := barrel(`,"id":"0000000000000002","parent":"0000000000000001","offset":[0,-4,0],"at":[3,0,0]`)
	lid := barrel(`,"id":"0000000000000003","parent":"0000000000000002","offset":[0,0,1],"at":[3,0,1]`)
	text := exportFolder(t, importFolder(t, worldWith(t), header+lid+cargo+ferry+end), time.Now())
	if !strings.Contains(text, `"at":[403,0,0]`) || !strings.Contains(text, `"at":[403,0,1]`) {
		t.Errorf("the cargo is not beside the ferry:\n%s", text)
	}
}

func TestAnExportEvictsATreeWholeAcrossTheSeamsOfBothMaps(t *testing.T) {
	w := worldWith(t, "    group_chunks: 5\n", "    group_chunks: 5\n    loop: {x: 400}\n", "    always_on: true\n", "    loop: {x: 1600}\n")
	stored, err := outline.Decode(outline.Of(w).Encode())
	must(t, err)
	typ, err := w.Schema.Type("Barrel")
	must(t, err)
	at := func(x float64) *nodepb.Entity {
		return &nodepb.Entity{X: schema.ToSteps(x, typ.Precision), Header: &nodepb.Header{Type: typ.Name}}
	}
	wreck, cargo := space.MapKey("wreck/1"), at(398)
	s := &Contents{rescues: map[space.Key]*nodepb.Rescue{wreck: {Map: "farm", At: &clientpb.Point{X: 1}}}}
	s.source.Outline = stored
	must(t, s.evict(&foundEntity{group: &wreck}, cargo, at(2)))
	if got := typ.Metres(stepsOf(cargo)); got != [3]float64{1597} {
		t.Errorf("what stood 4 m behind the root is at %v", got)
	}
}
