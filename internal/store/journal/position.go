package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A store can be replaced, come back empty or go back to an earlier state. A node that went on writing to it would
// bring back entities that are gone, or double some. So the store's position, which is the last sequence of each stream, is kept
// in two places outside those streams: in every running node, whose beacons tell the nodes that start, and in a
// message beside the manifest. A node uses a stream only while the stream has reached that position.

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

// maxPeers bounds the nodes that a store remembers as peers.
const maxPeers = 4096

func (s *Store) position() *nodepb.StorePosition {
	position := &nodepb.StorePosition{Id: s.id(), Reached: make([]uint64, len(s.streams))}
	for i := range s.streams {
		position.Reached[i] = s.streams[i].reached.Load()
	}
	return position
}

func (s *Store) fillBeacon(beacon *nodepb.Beacon) {
	beacon.Store, beacon.LacksRules = s.position(), s.cfg.LacksRules
	beacon.Description = s.learned()
}

func (s *Store) positionSubject() string { return s.prefix + "store.reached" }

func (s *Store) storePosition(ctx context.Context) error {
	data, err := s.position().MarshalVT()
	if err == nil {
		_, err = s.publish(ctx, s.positionSubject(), data)
	}
	return err
}

// readPosition returns nil if no position of this store has been stored.
func (s *Store) readPosition(ctx context.Context) (*nodepb.StorePosition, error) {
	found, err := Last(ctx, subject{s, s.manifestStream(), s.positionSubject()})
	if err != nil {
		return nil, err
	}
	position := &nodepb.StorePosition{}
	if err := position.UnmarshalVT(found.Data); err != nil {
		return nil, damaged(err)
	}
	if position.Id != s.id() || len(position.Reached) != len(s.streams) {
		return nil, nil
	}
	return position, nil
}

// addPeers notes the nodes that know of nothing that the store lacks.
func (s *Store) addPeers(others []*nodepb.Beacon) {
	if s.peers == nil || len(s.peers) > maxPeers {
		s.peers = map[string]bool{}
	}
	position := s.position()
	for _, other := range others {
		if other.GetStore() != nil && Compare(other.GetStore(), position) == nil {
			s.peers[other.GetNode()] = true
		}
	}
}

// learnFromPeers takes over what other nodes know, which for a gateway is fresher than its own last check. Only
// peers are believed: a node that was frozen while the world was restored on purpose must not stop the rest.
func (s *Store) learnFromPeers(others []*nodepb.Beacon) {
	for _, other := range others {
		if !s.peers[other.GetNode()] || other.GetStore().GetId() != s.id() {
			continue
		}
		reached := other.GetStore().GetReached()
		for i := range min(len(reached), len(s.streams)) {
			s.streams[i].reach(reached[i])
		}
	}
}

// awaitDiscovery returns once the nodes that are connected have had time to be heard.
func (s *Store) awaitDiscovery(ctx context.Context) error {
	for !s.conn.DiscoveryDone() {
		if err := cmp.Or(s.conn.Ready(), ctx.Err()); err != nil {
			return err
		}
		wait.For(ctx, 10*time.Millisecond)
	}
	return nil
}

// survey finds out, before a node or an export starts on a store, whether the store has lost anything.
func (s *Store) survey(ctx context.Context) (faults []error, err error) {
	if err := s.awaitDiscovery(ctx); err != nil {
		return nil, err
	}
	running := s.conn.OtherNodes()
	stored, err := s.readPosition(ctx)
	if err != nil {
		return nil, err
	}
	over := s.connection()
	for i := range s.streams {
		st := &s.streams[i]
		err := s.checkStream(ctx, st, true)
		switch {
		case errors.Is(err, ErrGone):
			faults = append(faults, s.missing(st))
		case errors.Is(err, ErrUnreadable):
			faults = append(faults, err)
		case err != nil:
			return nil, err
		case stored != nil && st.reached.Load() < stored.Reached[i]:
			faults = append(faults, damaged(fmt.Errorf("stream %s had reached message %d, and now ends at %d", st.name, stored.Reached[i], st.reached.Load())))
		}
		st.health.Store(&health{over: over})
	}
	s.addPeers(running)
	if err := Admit(running, s.position()); err != nil {
		faults = append(faults, err)
	}
	return faults, nil
}

func (s *Store) missing(st *stream) error {
	if s.clustered() {
		// The server that answered may only be behind, so this is no lasting refusal.
		return fmt.Errorf("its stream %s is missing; restore NATS's data, or import a backup into a fresh store", st.name)
	}
	return s.lost(st.name)
}
