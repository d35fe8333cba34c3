package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/internal/nodepb"
)

// A store can be replaced, come back empty or go back to an earlier state. Three things remember how far it had come:
// each running node, whose beacons tell those that start; a witness message in the manifest's stream; and each
// stream's own last sequence. A node uses a stream only while it agrees with them.

// maxPeers bounds the nodes that one remembers having met.
const maxPeers = 4096

// link is one unbroken connection to NATS. Whatever answers on the next one may be another store.
type link struct {
	client     *nats.Conn
	reconnects uint64
}

func (s *Store) link() link {
	client := s.conn.NATS()
	return link{client, client.Stats().Reconnects}
}

// verdict is the outcome of the latest look at a stream.
type verdict struct {
	over link
	// err is nil if the stream is sound.
	err error
	// final means that no later look over the same link can clear the stream. Others may be writing to a
	// stream that has gone back, so that it passes the sequence that this node knows of without having caught up.
	final bool
}

// trust returns nil if a stream may be used now.
func (s *Store) trust(in *stream) error {
	v := in.verdict.Load()
	switch {
	case v == nil:
		// Nothing watches it: the store is being filled or exported.
		return nil
	case v.err != nil:
		return v.err
	case v.over == s.link():
		return nil
	}
	select {
	case s.recheck <- struct{}{}:
	default:
	}
	return errUnsettled
}

// Unfit says why this node must not serve the store that NATS now holds, if it must not. The error is ErrRefused
// if the node has been shut out, and otherwise it lasts until the store is back.
func (s *Store) Unfit() error {
	if err := s.barred.Load(); err != nil {
		return *err
	}
	for i := range s.streams {
		if v := s.streams[i].verdict.Load(); v != nil && v.err != nil {
			return v.err
		}
	}
	return nil
}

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
	running := s.conn.Others()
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
	for !s.conn.RollCalled() {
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
			faults = append(faults, s.lost(in.name))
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

// look compares a stream with what this node knows of it. With thorough it also reads the last message: see mark.
func (s *Store) look(ctx context.Context, in *stream, thorough bool) error {
	known := in.reached.Load()
	info, err := s.info(ctx, in.name, "")
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return gone("NATS has no stream " + in.name)
	case err != nil:
		return err
	case !slices.Contains(info.Config.Subjects, in.prefix+"*"):
		return gone("NATS has another world of this name")
	}
	end := info.State.LastSeq
	if err := compareStream(in.index, known, end); err != nil {
		return err
	}
	in.reach(end)
	if !thorough || end == 0 || s.manifest.Level < 2 {
		return nil
	}
	// If the message has just been trimmed, there is a later one.
	last, err := s.get(ctx, in.name, query{Seq: end, Next: in.prefix + "*"})
	if err == nil && last.Seq == 0 {
		return fmt.Errorf("the end of stream %s is lost or out of reach: %w", in.name, ErrUnreadable)
	}
	return err
}

// watch notices a store that has changed, even while nothing is written.
func (s *Store) watch(ctx context.Context) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-s.recheck:
		}
		wasFit := s.Unfit() == nil
		// After a reconnect the others are heard first. Without NATS, their last words still count.
		_ = s.awaitRollCall(ctx)
		others := s.conn.Others()
		s.learn(others)
		s.review(ctx)
		s.meet(others)
		switch unfit := s.Unfit(); {
		case unfit != nil && wasFit:
			s.cfg.Log.Error("this node cannot serve the store", "error", unfit)
		case unfit == nil && !wasFit:
			s.trouble.Store(nil)
		case unfit == nil && s.appended.Swap(false):
			// If this fails, the witness is behind, which is never taken for damage.
			_ = s.witness(ctx)
		}
	}
}

// review looks at the manifest and all streams together, so that one that does not answer holds up no other.
func (s *Store) review(ctx context.Context) {
	var looks sync.WaitGroup
	failures := make([]error, len(s.streams)+1)
	for i := range s.streams {
		looks.Go(func() { failures[i] = s.reviewStream(ctx, &s.streams[i]) })
	}
	failures[len(s.streams)] = s.reviewManifest(ctx)
	looks.Wait()
	if err := cmp.Or(failures...); err != nil && ctx.Err() == nil {
		s.note(ctx, explain(err))
	}
}

// reviewStream returns an error if it came to no verdict.
func (s *Store) reviewStream(ctx context.Context, in *stream) error {
	old, over := in.verdict.Load(), s.link()
	if old.final && old.over == over {
		return nil
	}
	err := s.look(ctx, in, old.over != over || old.err != nil)
	if err != nil && !errors.Is(err, ErrGone) && !errors.Is(err, ErrUnreadable) {
		return err
	}
	// In a cluster, one answer may come from a leader that has just been replaced.
	confirmed := old.err != nil || s.conn.NATS().ConnectedClusterName() == ""
	in.verdict.CompareAndSwap(old, &verdict{over: over, err: err, final: confirmed && errors.Is(err, ErrGone)})
	return nil
}

// reviewManifest likewise returns an error if it came to no verdict.
func (s *Store) reviewManifest(ctx context.Context) error {
	manifest, err := s.rereadManifest(ctx)
	if err == nil {
		err = s.admittedBy(manifest)
	}
	switch {
	case err == nil:
		s.barred.Store(nil)
	case errors.Is(err, ErrGone), errors.Is(err, ErrRefused):
		s.barred.Store(&err)
	default:
		return err
	}
	return nil
}

// rereadManifest returns ErrGone unless the manifest is that of the store that was opened.
func (s *Store) rereadManifest(ctx context.Context) (*nodepb.Manifest, error) {
	manifest, _, err := s.readManifest(ctx)
	switch {
	case errors.Is(err, ErrNoStore):
		return nil, gone("NATS has no such world")
	case err == nil && manifest.Salt != s.manifest.Salt:
		return nil, gone("NATS has another world of this name")
	}
	return manifest, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
