package route

import (
	"math/rand/v2"
	"testing"
)

func TestAWindowIsAMapThatIsNoLongerThanItsOldestCommandIsOld(t *testing.T) {
	const longestWait = 50
	random, model := rand.New(rand.NewPCG(1, 1)), map[uint64]*command{}
	var w window
	for range 5000 {
		c := new(command)
		last := w.add(c)
		model[last] = c
		for seq := max(last, longestWait+2) - longestWait - 2; seq <= last+1; seq++ {
			if w.get(seq) != model[seq] {
				t.Fatalf("after %d commands, number %d is wrong", last, seq)
			}
			if model[seq] != nil && (last-seq == longestWait || random.IntN(1+int(last/200%20)) == 0) {
				w.remove(seq)
				delete(model, seq)
			}
		}
		if w.count != len(model) || cap(w.entries) > 8*longestWait {
			t.Fatalf("it counts %d of %d commands, in %d entries", w.count, len(model), cap(w.entries))
		}
	}
}
