package sim

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// hikers is the workload of a predicted player, who paces to and fro over a border and makes calls among its inputs.
// Each input holds its own number, so the model can tell one that comes twice or out of order.
type hikers struct {
	unchecked
	*history
	id      uint64
	sent    int
	tallies []*attempt
}

// attemptsInOrder is the limit, in docs/limits.md, after which a call no longer waits for its inputs.
const attemptsInOrder = 24

type pace struct {
	X      float64
	Number int32
}

type trek struct {
	At [3]float64
	// Last is the number of the last input, and Disorders counts those that were not above it.
	Last, Disorders int32
}

func hikerRules() *game.Logic {
	rules, count := &game.Logic{}, game.NewField("tallies")
	steering := game.Predict(rules, predict.Model[pace, trek]{
		Type: "Hiker", Field: "trek",
		Step: func(t trek, in pace, _ predict.Context) trek {
			if in.Number == 0 {
				return t
			}
			if in.Number <= t.Last {
				t.Disorders++
			}
			t.At[0], t.Last = in.X, in.Number
			return t
		},
		Position: func(t trek) [3]float64 { return t.At },
		Place:    func(t trek, at [3]float64) trek { t.At = at; return t },
	})
	rules.Handle("Hiker", "Tally", func(_ game.Context, e game.Entity, _ game.Call) (any, error) {
		e.SetInt(count, e.Int(count)+1)
		state := steering.State(e)
		if state.Disorders > 0 {
			return note{-1}, nil
		}
		return note{int(state.Last)}, nil
	})
	return rules
}

func startHikers(h *history) workload {
	k := &hikers{history: h}
	w := h.join("hiker", clientpb.Role_ROLE_PLAYER)
	h.spawnOnce("Hiker", w.user, func(id uint64) {
		k.id = id
		w.follow(id, func() { h.fail(lost, "the owner of %x cannot follow it", id) })
		var next time.Time
		h.every(30*time.Millisecond, func() {
			// An honest client sends no more than an input a tick.
			if !h.Now().Before(next) {
				next = h.Now().Add(time.Second / time.Duration(h.world.TickRate))
				k.step(w)
			}
		})
	})
	return k
}

func (k *hikers) step(w *witness) {
	k.sent++
	data := binary.LittleEndian.AppendUint64([]byte{1<<3 | 1}, math.Float64bits(pick(k.trial, -8.0, -7, 7, 8)))
	input := &clientpb.Input{Field: "trek", Number: uint64(k.sent), Data: binary.AppendUvarint(append(data, 2<<3), uint64(k.sent))}
	arrived, sent := false, k.sent
	w.do(&clientpb.Command{Id: k.id, Op: &clientpb.Command_Input{Input: input}}, func(reply *clientpb.Reply) { arrived = succeeded(reply) })
	if k.chance(0.6) {
		return
	}
	a := &attempt{}
	k.tallies = append(k.tallies, a)
	k.issue(w, a, call(k.id, "Tally", note{}), func(reply *clientpb.Reply) {
		// A crash takes back inputs, a long delay drops them, and a repeated call has its place among later ones.
		last := fromJSON[note](reply.GetResult()).Number
		mayOvertake := !arrived || k.reactivated || k.delayed || k.callAttempts > attemptsInOrder
		inOrder := last == sent || last < sent && mayOvertake || !a.firstTry
		if last < 0 || !inOrder {
			k.fail(misjudged, "a call after the input %d ran after the input %d", sent, last)
		}
	})
}

func (k *hikers) finish() {
	ent := k.oracle.living[k.id]
	if ent == nil {
		return
	}
	var least, most int64
	for _, a := range k.tallies {
		if a.ok {
			least++
		}
		if !a.refused {
			most++
		}
	}
	if count := ent.value("tallies").N; count < least || count > most {
		k.fail(misreported, "the hiker has run %d calls, and should have run from %d to %d", count, least, most)
	}
}
