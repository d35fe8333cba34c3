package journal

import (
	"context"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A node that starts may rename a type or a field, and then send commands with the new name to nodes that have the old
// world. So each node reads every new description, and says in its beacon which one it has read.

// learn hands the description that a manifest names to Config.Learn, unless that has had it.
func (s *Store) learn(ctx context.Context, manifest *nodepb.Manifest) error {
	if s.cfg.Learn == nil || manifest.Description == s.learned() {
		return nil
	}
	description, err := s.readDescription(ctx, manifest)
	if err != nil {
		return err
	}
	return s.learnFrom(manifest, description)
}

func (s *Store) learnFrom(manifest *nodepb.Manifest, description *nodepb.Description) error {
	if s.cfg.Learn == nil {
		return nil
	}
	if err := s.cfg.Learn(description.GetFingerprint()); err != nil {
		return err
	}
	s.lastLearned.Store(&manifest.Description)
	return nil
}

func (s *Store) learned() string {
	if name := s.lastLearned.Load(); name != nil {
		return *name
	}
	return ""
}

// AwaitOthers returns once every node that serves the store has read the description that this one has, or after a few
// seconds. A node that takes longer cannot reach the store, and so serves nothing.
func (s *Store) AwaitOthers(ctx context.Context) {
	const pause = 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, 5*checkInterval)
	defer cancel()
	_ = s.awaitDiscovery(ctx)
	for {
		behind := false
		for _, other := range s.conn.OtherNodes() {
			behind = behind || !slices.Contains([]string{"", s.learned()}, other.GetDescription())
		}
		if !behind || !wait.For(ctx, pause) {
			return
		}
	}
}
