package dedup

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/world/space"
)

// at returns a table whose clock shows a Unix second.
func at(second int64) *Table {
	k := grain.NewKernel(space.Key{}, grain.Env{}, nil)
	k.Now = time.Unix(second, 0)
	return New(k)
}

func TestAGroupWhoseClockIsBehindRejectsWhatAnotherHasForgotten(t *testing.T) {
	source := at(100)
	var marks []Mark
	source.MarkOf(&marks, 1).Advance(&nodepb.Command{Seq: 7, Expires: 160}, false)
	if mark := DecodeMarks(source.EncodeMarks(marks))[0]; mark.Handled != 7 {
		t.Fatalf("the mark came back as %+v", mark)
	}

	source.k.Now = time.Unix(161, 0)
	if kept := source.EncodeMarks(marks); len(kept) != 0 {
		t.Fatalf("an expired mark was kept: %v", kept)
	}
	record := &nodepb.Record{}
	source.Collect(record, grain.Changes)

	// By its own clock the successor would take a repeat of command 7, and it has no mark to stop that.
	successor := at(130)
	successor.Apply(record)
	if successor.Cutoff() != 160 {
		t.Errorf("the cutoff is %d, want 160", successor.Cutoff())
	}
}

func TestAReceiptIsFoundUntilItExpiresAndOnlyOnItsEntity(t *testing.T) {
	table := at(100)
	table.Issue(&nodepb.Receipt{Entity: 1, Key: []byte("buy"), Expires: 160}, true)
	if table.Find(1, "buy") == nil || table.Find(2, "buy") != nil {
		t.Error("the receipt is not found on its own entity alone")
	}
	table.k.Now = time.Unix(161, 0)
	if table.Find(1, "buy") != nil {
		t.Error("the receipt outlived its expiry")
	}
}

func TestReceiptsLeaveWithTheirEntityInAReplayToo(t *testing.T) {
	table := at(100)
	table.Issue(&nodepb.Receipt{Entity: 1, Key: []byte("buy"), Expires: 160}, true)
	issued := table.k.Unsaved
	table.k.Unsaved = &nodepb.Record{}
	table.Collect(issued, grain.Changes)
	if taken := table.TakeOut(1); len(taken) != 1 || table.Find(1, "buy") != nil {
		t.Errorf("took %v, and left %v", taken, table.Find(1, "buy"))
	}

	replay := at(100)
	replay.Apply(issued)
	if replay.Find(1, "buy") == nil {
		t.Fatal("the receipt was not stored")
	}
	letter := &nodepb.Letter{Body: &nodepb.Letter_Handover{Handover: &nodepb.Handover{Entities: []*nodepb.Entity{{Id: 1}}}}}
	replay.Apply(&nodepb.Record{Posted: []*nodepb.Letter{letter}})
	if replay.Find(1, "buy") != nil {
		t.Error("the receipt stayed behind")
	}
}

func TestATransientEntitysReceiptMigratesButIsNeverStored(t *testing.T) {
	for scope, want := range map[grain.Scope]int{grain.Changes: 0, grain.Snapshot: 0, grain.Everything: 1} {
		table, record := at(100), &nodepb.Record{}
		table.Issue(&nodepb.Receipt{Entity: 1, Key: []byte("buy"), Expires: 160}, false)
		if scope == grain.Changes {
			record = table.k.Unsaved
		}
		table.Collect(record, scope)
		if len(record.GetReceipts()) != want {
			t.Errorf("scope %d has %d receipts, want %d", scope, len(record.GetReceipts()), want)
		}
	}
}

func TestAPendingReceiptGivesWayToItsReplyAndThenNoLongerCounts(t *testing.T) {
	table := at(100)
	table.sweepAt = 4 * MaxPerPlayer
	for i := range MaxPerPlayer - 1 {
		key := []byte{byte(i), byte(i >> 8)}
		table.Issue(&nodepb.Receipt{Entity: 1, Key: key, Player: 7, Expires: 9000, Pending: true}, true)
		table.Issue(&nodepb.Receipt{Entity: 1, Key: key, Player: 7, Expires: 700, Result: "bought"}, true)
	}
	if got := table.Find(1, "\x00\x00").GetResult(); got != "bought" || table.Full(1, 7) {
		t.Errorf("the reply is %q, and the player has no more room: %v", got, table.Full(1, 7))
	}
}
