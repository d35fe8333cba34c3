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
		key := fmt.Sprintf("field:%d,%d,0", 4*(i%100), 4*(i/100))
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

func TestMostNeighboursShareAShard(t *testing.T) {
	table, together := New([]string{"a", "b", "c", "d", "e", "f", "g", "h"}), 0
	const side = 40
	for i := range side * side {
		x, y := i%side-side/2, i/side-side/2
		owner := table.Owner(fmt.Sprintf("field:%d,%d,0", x, y))
		if table.Owner(fmt.Sprintf("field:%d,%d,-1", x, y)) != owner {
			t.Fatalf("the cells above and below the ground at %d,%d are apart", x, y)
		}
		if table.Owner(fmt.Sprintf("field:%d,%d,0", x+1, y)) == owner {
			together++
		}
	}
	if together < side*side*3/4 {
		t.Errorf("%d of %d borders lie within a shard", together, side*side)
	}
	if Block("field:map") != Block("field:3,3,0") || Block("field:2,-1,0,1") != Block("field:4,-2,0") || Block("cave:map") == Block("field:map") || Block(":1") == Block(":2") {
		t.Error("a map, a tier or a partition is in the wrong block")
	}
}

func TestAGrainsOverrideComesBeforeItsBlocksAndOneForNoShardIsIgnored(t *testing.T) {
	table := New([]string{"a", "b", "c"})
	overridden := table.With(map[Unit]string{Block("field:0,0,0"): "a", Grain("field:1,0,0"): "b", Grain("field:2,0,0"): "gone"}, 1)
	for key, want := range map[string]string{"field:0,0,0": "a", "field:1,0,0": "b", "field:2,0,0": "a", "field:4,0,0": table.Owner("field:4,0,0")} {
		if got := overridden.Owner(key); got != want {
			t.Errorf("%s is on %s, want %s", key, got, want)
		}
	}
	if overridden.Digest() == table.Digest() {
		t.Error("the digest ignores the overrides")
	}
}
