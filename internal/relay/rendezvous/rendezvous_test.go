package rendezvous

import (
	"fmt"
	"testing"
)

func TestAFourthShardTakesAQuarterAndNothingElseMoves(t *testing.T) {
	three, four := New([]string{"a", "b", "c"}), New([]string{"d", "c", "b", "a"})
	const keys = 10_000
	shares := map[string]int{}
	for i := range keys {
		key := fmt.Sprintf("field:%d,%d,0", i%100, i/100)
		owner := four.Owner(key)
		if shares[owner]++; owner != "d" && owner != three.Owner(key) {
			t.Fatalf("%s moved from %s to %s", key, three.Owner(key), owner)
		}
	}
	for _, shard := range []string{"a", "b", "c", "d"} {
		if share := shares[shard]; share < keys*23/100 || share > keys*27/100 {
			t.Errorf("%s has %d of %d", shard, share, keys)
		}
	}
}

func TestDigestsAgreeOnlyForTheSameShards(t *testing.T) {
	digest := New([]string{"a", "b"}).Digest()
	if New([]string{"b", "a"}).Digest() != digest || New([]string{"a", "c"}).Digest() == digest {
		t.Error("the digest follows the order of the names, or not the names")
	}
}
