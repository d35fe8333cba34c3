package archive

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/outline"
	"github.com/ambit-net/ambit/internal/testcluster"
	"github.com/ambit-net/ambit/internal/testworld"
)

// moment is all journals as they were at one time.
type moment map[string][]*nodepb.Record

func capture(t *testing.T, store Journals) moment {
	keys, err := store.Keys(t.Context())
	must(t, err)
	m := moment{}
	for _, key := range keys {
		m[key], _, err = store.Load(t.Context(), key)
		must(t, err)
	}
	return m
}

// racing is a store that changes during a scan: the first reading of some journals finds them as they were.
type racing struct {
	mu           sync.Mutex
	early, after moment
	keys         []string
}

func (r *racing) Keys(context.Context) ([]string, error) { return r.keys, nil }

func (r *racing) Load(_ context.Context, key string) (records []*nodepb.Record, lastSeq uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stored, early := r.early[key]
	if delete(r.early, key); !early {
		stored, lastSeq = r.after[key], 1
	}
	for _, record := range stored {
		records = append(records, record.CloneVT())
	}
	return records, lastSeq, nil
}

func TestAnEntityThatMovesDuringTheScanIsExportedOnce(t *testing.T) {
	w := testworld.Load()
	o := serve(t, w, "")
	store := openStore(t, o.cluster.Relay())
	cells := []string{"caves:0,0,0", "caves:1,0,0", "caves:2,0,0", "market:0,0,0"}
	o.do(client.Spawn{Type: "Barrel", Map: "caves", At: client.Point{25, 1, 1}})
	wanderer := o.do(client.Spawn{Type: "Barrel", Map: "caves", At: client.Point{1, 1, 1}, Name: "wanderer"}).ID
	before := capture(t, store)
	o.do(client.Teleport{ID: wanderer, At: client.Point{25, 1, 1}})
	o.do(client.Teleport{ID: wanderer, At: client.Point{45, 1, 1}})
	o.do(client.Teleport{ID: wanderer, Map: "market", At: client.Point{1, 1, 1}})
	var after moment
	testcluster.Eventually(t, "no journal has a letter under way", func() bool {
		after = capture(t, store)
		return !slices.ContainsFunc(cells, func(cell string) bool {
			held, err := fold(w.Schema, after[cell])
			must(t, err)
			return len(slices.Concat(slices.Collect(maps.Values(held.letters))...)) > 0
		})
	})

	// Each set of cells is read before the moves, and the rest after them.
	for set := range 1 << len(cells) {
		for _, listed := range []moment{before, after} {
			race := &racing{early: moment{}, after: after, keys: slices.Collect(maps.Keys(listed))}
			for i, cell := range cells {
				if _, known := listed[cell]; known && set>>i&1 == 1 {
					race.early[cell] = before[cell]
				}
			}
			early := fmt.Sprint(slices.Collect(maps.Keys(race.early)))
			var out bytes.Buffer
			_, err := Export(t.Context(), Source{w.Name, outline.Of(w), race}, time.Now(), &out)
			must(t, err)
			if times := strings.Count(out.String(), `"name":"wanderer"`); times != 1 {
				t.Errorf("with %s read early, it is there %d times", early, times)
			}
		}
	}
}

func TestALetterCountsOnlyUntilItsTargetHasTakenIt(t *testing.T) {
	const source, target = "wreck/1:0,0,0", "wreck/1:1,0,0"
	barrel := &nodepb.Entity{Id: 7, Whole: true, Header: &nodepb.Header{Type: "Barrel", Generation: 1, Revision: 1}}
	serial := &nodepb.Serial{Epoch: 3, Count: 1}
	posted := []*nodepb.Record{{Posted: []*nodepb.Letter{
		{To: target, Serial: serial, Body: &nodepb.Letter_Transfer{Transfer: &nodepb.Transfer{Entities: []*nodepb.Entity{barrel}}}},
	}}}
	taken := &nodepb.Record{Entities: []*nodepb.Entity{barrel}, Received: []*nodepb.Delivered{{Peer: source, Serial: serial}}}
	dropping := []*nodepb.Record{{Posted: []*nodepb.Letter{{To: target, Serial: serial, Body: &nodepb.Letter_Clear{Clear: true}}}}}
	for name, c := range map[string]struct {
		journals moment
		want     int
	}{
		"not taken":           {moment{source: posted}, 1},
		"taken":               {moment{source: posted, target: {taken}}, 1},
		"taken and destroyed": {moment{source: posted, target: {taken, {Removed: []uint64{7}}}}, 0},
		"taken and dropped":   {moment{source: posted, target: {taken}, "wreck/1:map": dropping}, 0},
	} {
		w, store := testworld.Load(), &racing{after: c.journals, keys: slices.Collect(maps.Keys(c.journals))}
		got, err := Export(t.Context(), Source{w.Name, outline.Of(w), store}, time.Now(), new(bytes.Buffer))
		if err != nil || got != c.want {
			t.Errorf("%s: %d entities, %v", name, got, err)
		}
	}
}

func TestALetterThatItsTargetHasForgottenDoesNotCount(t *testing.T) {
	const source, target = "wreck/1:0,0,0", "wreck/1:1,0,0"
	transfer := &nodepb.Transfer{Entities: []*nodepb.Entity{{Id: 7, Whole: true, Header: &nodepb.Header{Type: "Barrel", Generation: 1}}}}
	letter := &nodepb.Letter{To: target, Serial: &nodepb.Serial{Epoch: 3, Count: 1}, Body: &nodepb.Letter_Transfer{Transfer: transfer}}
	w, store := testworld.Load(), &racing{early: moment{source: {{Posted: []*nodepb.Letter{letter}}}}, keys: []string{source, target}}
	if got, err := Export(t.Context(), Source{w.Name, outline.Of(w), store}, time.Now(), new(bytes.Buffer)); err != nil || got != 0 {
		t.Errorf("%d entities, %v", got, err)
	}
}
