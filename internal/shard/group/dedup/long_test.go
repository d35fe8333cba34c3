package dedup

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func TestAGroupFullOfLongReceiptsRefusesMoreUntilSomeLeaveOrExpire(t *testing.T) {
	table := at(100)
	// Each result counts as all that an entity may hold.
	result := strings.Repeat("x", MaxLongPerEntity*longUnitBytes)
	fill := func(entity uint64) {
		table.Issue(&nodepb.Receipt{Key: []byte(strconv.FormatUint(entity, 10)), Entity: entity, Result: result, Expires: 1000, Long: true}, true)
	}
	for entity := range uint64(MaxLongPerGroup / MaxLongPerEntity) {
		fill(entity + 1)
	}
	if refusal := table.ExpectLong(0, 2000); !strings.Contains(refusal.GetMessage(), "a group holds at most") {
		t.Fatalf("a spawn in a full group got %v", refusal)
	}
	table.TakeOut(1)
	if refusal := table.ExpectLong(0, 2000); refusal != nil {
		t.Fatalf("after an entity has left: %v", refusal)
	}
	fill(1)
	table.k.Now = time.Unix(1001, 0)
	if refusal := table.ExpectLong(2, 2000); refusal != nil {
		t.Fatalf("after the receipts have expired: %v", refusal)
	}
}
