package sim

import (
	"errors"
	"hash/fnv"
	"slices"
	"testing"

	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/loom"
	"github.com/ambit-net/ambit/internal/nodepb"
)

func TestNoFaultBreaksAPromise(t *testing.T) {
	forSeeds(t, 300, Run)
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	digest := func(seed uint64) uint64 {
		sum := fnv.New64a()
		taps := loom.Taps{
			Deliver: func(envelope *nodepb.Envelope) {
				encoded, _ := envelope.MarshalVT()
				sum.Write(encoded)
			},
			Append: func(_ string, write *grain.Append, _ uint64) { sum.Write(write.Record) },
		}
		_ = Run(seed, Options{Plant: taps})
		return sum.Sum64()
	}
	forSeeds(t, 30, func(seed uint64, _ Options) error {
		if first, second := digest(seed), digest(seed); first != second {
			return errors.New("two runs sent or stored different bytes")
		}
		return nil
	})
}

// A planted bug takes one of the cores' defences away from outside.
func TestPlantedBugsAreFound(t *testing.T) {
	var renumbered uint64
	bugs := []struct {
		name   string
		plant  loom.Taps
		breaks []error
	}{
		{
			"no fencing",
			loom.Taps{Append: func(_ string, write *grain.Append, last uint64) { write.After = last }},
			[]error{doubled, lost, unstored},
		},
		{
			// Each hand-over looks newer than all before it, so its target cannot tell a repeat.
			"no transfer numbers",
			loom.Taps{Deliver: func(envelope *nodepb.Envelope) {
				for _, letter := range envelope.GetLetters().GetLetters() {
					if letter.GetTransfer() != nil {
						renumbered++
						letter.Serial.Count += renumbered << 32
					}
				}
				if serial := envelope.GetDelivered(); serial != nil {
					serial.Count &= 1<<32 - 1
				}
			}},
			[]error{doubled, resurrected},
		},
		{
			"senders are forgotten unasked",
			loom.Taps{Deliver: func(envelope *nodepb.Envelope) {
				if envelope.GetSettle() != nil {
					// A question about no letter at all is always answered.
					envelope.Body = &nodepb.Envelope_Settle{Settle: &nodepb.Serial{}}
				} else if envelope.GetSettled() != nil {
					envelope.Body = &nodepb.Envelope_Settled{Settled: &nodepb.Serial{Epoch: 1 << 60}}
				}
			}},
			[]error{doubled, resurrected},
		},
		{
			"keys are ignored",
			loom.Taps{Deliver: eachCommand(func(command *nodepb.Command) { command.Body.Key = "" })},
			[]error{repeated},
		},
		{
			"commands do not wait for earlier ones",
			loom.Taps{Deliver: eachCommand(func(command *nodepb.Command) { command.After = 0 })},
			[]error{reordered, unstored},
		},
		{
			"deltas leave out what is gone",
			loom.Taps{Deliver: func(envelope *nodepb.Envelope) {
				if delta := envelope.GetDelta(); delta != nil {
					delta.Gone = nil
				}
			}},
			[]error{diverged},
		},
	}
	for _, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			const seeds = 2000
			for seed := range uint64(seeds) {
				err := Run(seed, Options{Plant: bug.plant})
				if slices.ContainsFunc(bug.breaks, func(promise error) bool { return errors.Is(err, promise) }) {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Errorf("%d histories did not show it", seeds)
		})
	}
}

func eachCommand(change func(*nodepb.Command)) func(*nodepb.Envelope) {
	return func(envelope *nodepb.Envelope) {
		for _, command := range envelope.GetCommands().GetCommands() {
			change(command)
		}
	}
}
