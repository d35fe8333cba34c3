package journal

import (
	"fmt"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// Compare returns ErrGone unless a store that was found holds all that was known to be stored.
// Known must have been learnt before found was asked for. Nil is no store.
func Compare(known, found *nodepb.StorePosition) error {
	switch {
	case known == nil:
		return nil
	case found == nil:
		return gone(errNoWorld)
	case found.GetId() != known.GetId() || len(found.GetReached()) != len(known.GetReached()):
		return gone(errOtherWorld)
	}
	for i, reached := range known.GetReached() {
		if err := compareStream(i, reached, found.GetReached()[i]); err != nil {
			return err
		}
	}
	return nil
}

func compareStream(index int, known, found uint64) error {
	if found < known {
		return gone(fmt.Errorf("%w: stream %d had reached message %d, and now ends at %d", errWentBack, index, known, found))
	}
	return nil
}

// Admit says why a node may not start on the store that it has found, or begin one if that is nil: a running
// node knows of writes that the store lacks. They may yet come back, and whatever was written meanwhile would be lost.
func Admit(running []*nodepb.Beacon, found *nodepb.StorePosition) error {
	for _, other := range running {
		if err := Compare(other.GetStore(), found); err != nil {
			return fmt.Errorf("by what %s knows, %w", other.GetNode(), err)
		}
	}
	return nil
}
