package sim

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

func TestAFallBackThatLosesWhatWasOnItsWayIsFound(t *testing.T) {
	planted := Options{Kind: "yard", Plant: simcluster.Taps{LinkPacket: emptyAfterFallBack}}
	for seed := range uint64(2000) {
		if pathRand(seed) == nil {
			continue
		}
		err := Run(seed, planted)
		if (errors.Is(err, diverged) || errors.Is(err, disconnected)) && Run(seed, Options{Kind: "yard"}) == nil {
			t.Logf("seed %d: %v", seed, err)
			return
		}
	}
	t.Error("no history showed it")
}

// emptyAfterFallBack takes the data out of the segment with which an end falls back.
func emptyAfterFallBack(message []byte) []byte {
	const kindFellBack = 4
	// After the kind come the ack, the report's three numbers, and the segment's number.
	end := 3
	for range 5 {
		_, size := binary.Uvarint(message[end:])
		end += size
	}
	if message[2] != kindFellBack || end == len(message) {
		return message
	}
	return append(message[:end], 0)
}
