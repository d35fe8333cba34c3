package archive

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/journal"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/outline"
	"github.com/ambit-net/ambit/internal/space"
	"github.com/ambit-net/ambit/internal/testworld"
)

// moment is all journals as they were at one time.
type moment map[string][]*nodepb.Record

func (m moment) Keys(context.Context) ([]string, error) { return slices.Collect(maps.Keys(m)), nil }

func (m moment) Load(_ context.Context, key string) (j journal.Journal, err error) {
	for _, record := range m[key] {
		j.Records = append(j.Records, record.CloneVT())
	}
	return j, nil
}

func (m moment) scan(t *testing.T) *Contents {
	w := testworld.Load()
	contents, err := Scan(t.Context(), Source{w.Name, outline.Of(w), m})
	must(t, err)
	return contents
}

func storedBarrel(id uint64) *nodepb.Entity {
	return &nodepb.Entity{Id: id, Whole: true, Header: &nodepb.Header{Type: "Barrel", Generation: 1, Revision: 1}}
}

func TestALetterCountsOnlyUntilItsTargetHasTakenIt(t *testing.T) {
	const source, target = "wreck/1:0,0,0", "wreck/1:1,0,0"
	barrel := storedBarrel(7)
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
		if got := c.journals.scan(t); got.Entities() != c.want || len(got.Losses) > 0 {
			t.Errorf("%s: %d entities, and the losses %q", name, got.Entities(), got.Losses)
		}
	}
}

func TestAJournalThatHasVanishedIsMissedByTheOthers(t *testing.T) {
	const cell, keeper = "caves:0,0,0", "caves:map"
	partition := space.DirectoryOfID(7).String()
	whole := moment{
		cell:      {{Standing: asleep, Entities: []*nodepb.Entity{storedBarrel(7)}}},
		keeper:    {{Wards: []*nodepb.Ward{{Grain: cell, Standing: asleep}}}},
		partition: {{Locations: []*nodepb.Location{{Id: 7, Revision: 1, Group: cell}}}},
	}
	if losses := whole.scan(t).Losses; len(losses) > 0 {
		t.Fatalf("a whole store has the losses %q", losses)
	}
	for lost, want := range map[string][]string{
		cell:   {"caves:0,0,0 are missing: 0000000000000007", "the journal of caves:0,0,0 is missing"},
		keeper: {"the journal of caves:map is missing"},
	} {
		rest := maps.Clone(whole)
		delete(rest, lost)
		if got := rest.scan(t).Losses; !slices.EqualFunc(got, want, strings.HasSuffix) {
			t.Errorf("without %s the losses are %q, want %q", lost, got, want)
		}
	}
}
