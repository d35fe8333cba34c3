package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// This file holds what a node learns of a store from outside its streams: the witness, and the other nodes.

// maxPeers bounds the nodes that one remembers having met.
const maxPeers = 4096

func (s *Store) position() *nodepb.StorePosition {
	position := &nodepb.StorePosition{Id: s.id(), Reached: make([]uint64, len(s.streams))}
	for i := range s.streams {
		position.Reached[i] = s.streams[i].reached.Load()
	}
	return position
}

func (s *Store) stamp(beacon *nodepb.Beacon) {
	beacon.Store, beacon.LacksRules = s.position(), s.cfg.LacksRules
}

func (s *Store) witnessSubject() string { return s.prefix + "store.reached" }

func (s *Store) witness(ctx context.Context) error {
	data, err := s.position().MarshalVT()
	if err == nil {
		_, err = s.publish(ctx, s.witnessSubject(), data)
	}
	return err
}

// readWitness returns nil if nothing has been witnessed of this store.
func (s *Store) readWitness(ctx context.Context) (*nodepb.StorePosition, error) {
	found, err := Last(ctx, subject{s, s.manifestStream(), s.witnessSubject()})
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

// verify finds out, before a node starts on a store, whether the store has lost anything.
func (s *Store) verify(ctx context.Context) error {
	if err := s.awaitRollCall(ctx); err != nil {
		return err
	}
	running := s.conn.OtherNodes()
	faults, err := s.survey(ctx)
	if err != nil {
		return err
	}
	if len(faults) > 0 {
		return faults[0]
	}
	s.meet(running)
	return Admit(running, s.position())
}

// meet notes the nodes that know of nothing that the store lacks.
func (s *Store) meet(others []*nodepb.Beacon) {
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

// learn takes over what other nodes know, which for a gateway is fresher than its own last look. It believes only
// those that it has met: one that was frozen while the world was restored on purpose must not stop the rest.
func (s *Store) learn(others []*nodepb.Beacon) {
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

// awaitRollCall returns once the nodes that are connected have had time to be heard.
func (s *Store) awaitRollCall(ctx context.Context) error {
	for !s.conn.DiscoveryDone() {
		if err := cmp.Or(s.conn.Ready(), ctx.Err()); err != nil {
			return err
		}
		sleep(ctx, 10*time.Millisecond)
	}
	return nil
}

// survey takes a first look at every stream, and returns what is wrong with each that is not sound.
func (s *Store) survey(ctx context.Context) (faults []error, err error) {
	witnessed, err := s.readWitness(ctx)
	if err != nil {
		return nil, err
	}
	over := s.link()
	for i := range s.streams {
		in := &s.streams[i]
		err := s.look(ctx, in, true)
		switch {
		case errors.Is(err, ErrGone):
			faults = append(faults, s.missing(in))
		case errors.Is(err, ErrUnreadable):
			faults = append(faults, err)
		case err != nil:
			return nil, err
		case witnessed != nil && in.reached.Load() < witnessed.Reached[i]:
			faults = append(faults, damaged(fmt.Errorf("stream %s had reached message %d, and now ends at %d", in.name, witnessed.Reached[i], in.reached.Load())))
		}
		in.verdict.Store(&verdict{over: over})
	}
	return faults, nil
}

func (s *Store) missing(in *stream) error {
	if s.clustered() {
		// The server that answered may only be behind, so this is no lasting refusal.
		return fmt.Errorf("its stream %s is missing; restore NATS's data, or import a backup into a fresh store", in.name)
	}
	return s.lost(in.name)
}
