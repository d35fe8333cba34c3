package archive

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

func TestALongKeyHoldsInAnExportThatIsTakenWeeksLater(t *testing.T) {
	w, dir := worldWith(t), t.TempDir()
	long := func(command client.Command) client.Command {
		return client.WithKeyFor("order", clientpb.MaxKeyLifetime, command)
	}
	spawn := client.Spawn{Type: "Barrel", Map: "caves"}
	first := serve(t, w, dir)
	id, doomed := first.do(long(spawn)).ID, first.do(spawn).ID
	add := client.Set{ID: id, Edits: []client.Edit{{Field: "stock", Add: 1}}}
	commands := []client.Command{long(add), long(client.Destroy{ID: doomed}), client.WithKey("short", add)}
	for _, command := range commands {
		first.do(command)
	}
	first.stop()

	weeksLater := time.Now().Add(29 * 24 * time.Hour)
	text := exportFolder(t, dir, weeksLater)
	second := serve(t, w, importFolder(t, w, text))
	for _, command := range commands {
		second.do(command)
	}
	again, stock := second.do(long(spawn)).ID, second.do(client.Get{ID: id}).Entities[0].Field("stock").Int()
	if again != id || stock != 3 {
		t.Errorf("the spawn made %v and then %v, and the stock is %d; want only the short key to have run again", id, again, stock)
	}
	if count := strings.Count(export(t, second.cluster.Relay(), weeksLater), `"long":true`); count != 3 {
		t.Errorf("%d of 3 keys still count against the quotas after the import", count)
	}

	// The directory must go on leading a repeat to the receipt of the destroyed entity.
	checked, err := read(w, text)
	must(t, err)
	l := &layout{Archive: checked, parts: map[space.Key][][]byte{}}
	l.addKeys(time.Now())
	record := &nodepb.Record{}
	must(t, record.UnmarshalVT(l.parts[space.DirectoryOfID(uint64(doomed))][0]))
	if until := record.GetLocations()[0].GetKeptUntil(); until < weeksLater.Unix() {
		t.Errorf("the destroyed entity's location is kept until %v", time.Unix(until, 0))
	}
}
