package archive

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/store/journal"
	"github.com/ambit-net/ambit/internal/store/outline"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/relay"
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
		{To: target, Serial: serial, Body: &nodepb.Letter_Handover{Handover: &nodepb.Handover{Entities: []*nodepb.Entity{barrel}}}},
	}}}
	taken := &nodepb.Record{Entities: []*nodepb.Entity{barrel}, Received: []*nodepb.Delivered{{Peer: source, Serial: serial}}}
	dropping := []*nodepb.Record{{Posted: []*nodepb.Letter{{To: target, Serial: serial, Body: &nodepb.Letter_Clear{Clear: true}}}}}
	sealed := []*nodepb.Record{{Seal: nodepb.Seal_SEAL_CLOSED}}
	for name, c := range map[string]struct {
		journals moment
		want     int
	}{
		"not taken":           {moment{source: posted}, 1},
		"taken":               {moment{source: posted, target: {taken}}, 1},
		"taken and destroyed": {moment{source: posted, target: {taken, {Removed: []uint64{7}}}}, 0},
		"taken and dropped":   {moment{source: posted, target: {taken}, "wreck/1:map": dropping}, 0},
		"within an instance that is being dropped": {moment{source: posted, "wreck/1:map": sealed}, 0},
		"into an instance that is being dropped":   {moment{"caves:0,0,0": posted, "wreck/1:map": sealed}, 1},
	} {
		if got := c.journals.scan(t); got.Entities() != c.want || len(got.Losses) > 0 {
			t.Errorf("%s: %d entities, and the losses %q", name, got.Entities(), got.Losses)
		}
	}
}

func TestAJournalThatHasVanishedIsMissedByTheOthers(t *testing.T) {
	const cell, parent = "caves:0,0,0", "caves:map"
	partition := space.DirectoryOfID(7).String()
	whole := moment{
		cell:      {{Activity: idle, Entities: []*nodepb.Entity{storedBarrel(7)}}},
		parent:    {{Children: []*nodepb.Child{{Grain: cell, Activity: idle}}}},
		partition: {{Locations: []*nodepb.Location{{Id: 7, Revision: 1, Group: cell}}}},
	}
	if losses := whole.scan(t).Losses; len(losses) > 0 {
		t.Fatalf("a whole store has the losses %q", losses)
	}
	for lost, want := range map[string][]string{
		cell:   {"caves:0,0,0 are missing: 0000000000000007", "the journal of caves:0,0,0 is missing"},
		parent: {"the journal of caves:map is missing"},
	} {
		rest := maps.Clone(whole)
		delete(rest, lost)
		if got := rest.scan(t).Losses; !slices.EqualFunc(got, want, strings.HasSuffix) {
			t.Errorf("without %s the losses are %q, want %q", lost, got, want)
		}
	}
}

func (m moment) export(t *testing.T, now time.Time) string {
	var out strings.Builder
	must(t, m.scan(t).Write(t.Context(), now, &out))
	return out.String()
}

func TestAReceiptThatWasReplacedIsNotExported(t *testing.T) {
	now := time.Now()
	receipt := func(expires int64) *nodepb.Record {
		return &nodepb.Record{Receipts: []*nodepb.Receipt{{Key: []byte("join"), Expires: expires}}}
	}
	journals := moment{"caves:map": {receipt(dedup.UntilReplaced)}}
	if export := journals.export(t, now); !strings.Contains(export, `"kind":"key"`) {
		t.Errorf("a receipt that lasts until it is replaced is missing:\n%s", export)
	}
	journals["caves:map"] = append(journals["caves:map"], receipt(now.Unix()-1))
	if export := journals.export(t, now); strings.Contains(export, `"kind":"key"`) {
		t.Errorf("the receipt has outlasted the one that replaced it:\n%s", export)
	}
}

func addStock(id uint64, key string) *clientpb.Command {
	set := &clientpb.Set{Edits: []*clientpb.Edit{{Field: "stock", Change: &clientpb.Edit_Add{Add: "1"}}}}
	return &clientpb.Command{Id: id, Key: key, Op: &clientpb.Command_Set{Set: set}}
}

func TestAnImportedPromiseTakesEffectOnceHoweverOldTheExport(t *testing.T) {
	const source, target = "caves:1,0,0", "caves:0,0,0"
	longAgo := time.Now().Add(-72 * time.Hour)
	ran := &nodepb.Promise{Key: "ran", Command: addStock(7, "ran")}
	travelling := &nodepb.Promise{Key: "travelling", Command: addStock(7, "")}
	export := moment{
		source: {{
			Promised: []*nodepb.Promise{ran},
			Posted:   []*nodepb.Letter{{To: target, Serial: &nodepb.Serial{Epoch: 1}, Body: &nodepb.Letter_Promise{Promise: travelling}}},
		}},
		target: {{
			Entities: []*nodepb.Entity{storedBarrel(7)},
			Receipts: []*nodepb.Receipt{{Key: []byte(group.PromiseReceiptKey(ran.GetCommand())), Entity: 7, Expires: longAgo.Unix()}},
		}},
	}.export(t, time.Now())

	w := testworld.Load()
	o := serve(t, w, importFolder(t, w, export))
	testcluster.Eventually(t, "both promises have ended", func() bool {
		contents, err := ScanStore(t.Context(), o.cluster.Relay(), w.Name, w)
		must(t, err)
		return len(slices.Concat(slices.Collect(maps.Values(contents.promises))...)) == 0
	})
	if stock := o.do(client.Get{ID: 7}).Entities[0].Field("stock").Int(); stock != 1 {
		t.Errorf("the stock is %d; only the promise that was under way had yet to add 1", stock)
	}
}

func TestWhatAFalseFirstClaimBuriedIsExported(t *testing.T) {
	w, dir := testworld.Load(), t.TempDir()
	o := serve(t, w, dir)
	o.do(client.Spawn{Type: "Barrel", Map: "caves", At: client.Point{1, 1, 1}, Name: "buried"})
	o.stop()
	inFolder(t, dir, func(conn *relay.Conn) {
		// This is the claim of a released shard that could not read the journal, and then a spawn.
		streams := conn.JetStream().ListStreams(t.Context())
		for stream := range streams.Info() {
			handle, err := conn.JetStream().Stream(t.Context(), stream.Config.Name)
			must(t, err)
			found, err := handle.GetLastMsgForSubject(t.Context(), "ambit.harbour.journal.*.*.caves:0,0,0")
			if err != nil {
				continue
			}
			claim, _ := (&nodepb.Entry{Format: 1, Data: encode(&nodepb.Record{Entities: []*nodepb.Entity{storedBarrel(7)}})}).MarshalVT()
			_, err = conn.JetStream().Publish(t.Context(), found.Subject, claim)
			must(t, err)
		}
		contents, err := ScanStore(t.Context(), conn, w.Name, nil)
		must(t, err)
		if !slices.Equal(contents.Recovered, []string{"caves:0,0,0"}) {
			t.Errorf("it reports %q", contents.Recovered)
		}
	})
	restored := serve(t, w, importFolder(t, w, exportFolder(t, dir, time.Now())))
	if restored.lacks("caves", "buried") || len(restored.do(client.List{Map: "caves"}).Entities) != 2 {
		t.Error("the export lacks what lay before the claim, or what came after")
	}
}

func TestAnEntityThatAnExportCatchesBeforeItsOnSpawnGetsItAfterTheImport(t *testing.T) {
	placed := &nodepb.Entity{Id: 7, Whole: true, Header: &nodepb.Header{Type: "Buoy", Revision: 1}}
	handover := &nodepb.Letter_Handover{Handover: &nodepb.Handover{Entities: []*nodepb.Entity{placed}}}
	letter := &nodepb.Letter{To: "caves:0,0,0", Serial: &nodepb.Serial{Epoch: 3, Count: 1}, Body: handover}
	var export strings.Builder
	must(t, moment{"caves:map": {{Posted: []*nodepb.Letter{letter}}}}.scan(t).Write(t.Context(), time.Now(), &export))

	w := withFuses(t, testworld.Load())
	dir := importFolder(t, w, export.String())
	o := serve(t, w, dir)
	o.do(client.Get{ID: 7})
	o.stop()
	if after := exportFolder(t, dir, time.Now()); !strings.Contains(after, `"name":"fuse"`) || strings.Contains(after, `"new"`) {
		t.Errorf("the buoy did not get its OnSpawn:\n%s", after)
	}
}

func TestAnAttachUnderWayDoesNotUndoOneThatWasAcknowledged(t *testing.T) {
	// The visitor has left the rider to be attached elsewhere, and the rider has since been attached to the visitor.
	rider, visitor := storedBarrel(7), storedBarrel(8)
	rider.Header.Parent, visitor.Header.PriorAttachment = 8, &nodepb.PriorAttachment{Parent: 7}
	var out strings.Builder
	must(t, moment{"caves:0,0,0": {{Entities: []*nodepb.Entity{rider, visitor}}}}.scan(t).Write(t.Context(), time.Now(), &out))
	if text := out.String(); strings.Count(text, `"parent"`) != 1 || !strings.Contains(text, `"parent":"0000000000000008"`) {
		t.Errorf("only the rider should have a parent in:\n%s", text)
	}
}
