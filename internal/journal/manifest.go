package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/ambit-net/ambit/internal/nodepb"
)

const (
	// newStreams is how many streams a new world gets. Each syncs on its own, and has its own leader.
	newStreams = 8
	maxStreams = 1024
	// joinAttempts bounds the races for the manifest that one Open may lose.
	joinAttempts = 16
)

// ErrGone means that the store that was opened is no longer there.
var ErrGone = errors.New("the stored world has vanished from NATS or been replaced; " +
	"bring back NATS's data, or restart the shards to begin with what it holds now")

func (s *Store) manifestStream() string  { return s.streamName("manifest") }
func (s *Store) manifestSubject() string { return s.prefix + "store.manifest" }

// join reads the manifest, making or widening it if need be, and finds the streams.
func (s *Store) join(ctx context.Context) error {
	var err error
	for range joinAttempts {
		if err = s.advance(ctx); !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, codeInFlight) {
			break
		}
	}
	return explain(err)
}

// advance is one attempt to join. It fails if another node changes the manifest meanwhile.
func (s *Store) advance(ctx context.Context) error {
	manifest, seq, err := s.readManifest(ctx)
	if s.cfg.Joins != nil && (errors.Is(err, ErrNoStore) || err == nil && manifest.Level < nodepb.Level) {
		if err := s.checkNoOlderNode(ctx); err != nil {
			return err
		}
	}
	if errors.Is(err, ErrNoStore) && s.cfg.Joins != nil {
		manifest, seq, err = s.begin(ctx)
	}
	if err != nil {
		return err
	}
	if manifest.Importing {
		return fmt.Errorf("%w: an import into it is under way or was interrupted; let it finish, or run ambit import again", ErrRefused)
	}
	s.manifest = manifest
	if s.cfg.Joins == nil {
		if !manifest.Complete {
			return ErrNoStore
		}
		return s.findStreams(ctx)
	}
	merged, err := s.cfg.Joins(manifest.Fingerprint)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	if err := s.findStreams(ctx); err != nil {
		return err
	}
	outline := s.outlineFor(merged)
	if manifest.Complete && manifest.Level == nodepb.Level && bytes.Equal(merged, manifest.Fingerprint) && bytes.Equal(outline, manifest.Outline) {
		return nil
	}
	manifest.Complete, manifest.Fingerprint, manifest.Outline = true, merged, outline
	manifest.Level = nodepb.Level
	_, err = s.writeManifest(ctx, manifest, seq)
	return err
}

// checkNoOlderNode spares a running cluster of an older release, which would stop once the level is raised.
func (s *Store) checkNoOlderNode(ctx context.Context) error {
	if _, err := s.conn.Living(ctx); err != nil {
		return err
	}
	for _, other := range s.conn.Others() {
		if other.Level < nodepb.Level {
			return fmt.Errorf("%w: %s runs an older release of Ambit, which cannot serve beside this one; "+
				"stop every shard and gateway of that release, and then start this one", ErrRefused, other.Node)
		}
	}
	return nil
}

// outlineFor keeps the stored outline from an old node that restarts during an upgrade.
func (s *Store) outlineFor(merged []byte) []byte {
	own, _ := s.cfg.Joins(nil)
	if len(s.manifest.Outline) == 0 || len(s.cfg.Outline) > 0 && bytes.Equal(own, merged) {
		return s.cfg.Outline
	}
	return s.manifest.Outline
}

// begin stores the manifest of a new world, on which nodes that start together then agree.
func (s *Store) begin(ctx context.Context) (*nodepb.Manifest, uint64, error) {
	if _, err := s.js.Stream(ctx, s.streamName("0")); err == nil {
		if manifest, seq, err := s.readManifest(ctx); !errors.Is(err, ErrNoStore) {
			return manifest, seq, err
		}
		return nil, 0, s.lost(s.manifestStream())
	}
	if err := s.createManifestStream(ctx); err != nil {
		return nil, 0, err
	}
	manifest := newManifest()
	seq, err := s.writeManifest(ctx, manifest, 0)
	return manifest, seq, err
}

func (s *Store) createManifestStream(ctx context.Context) error {
	_, err := s.create(ctx, jetstream.StreamConfig{Name: s.manifestStream(), Subjects: []string{s.prefix + "store.>"}, MaxMsgsPerSubject: 1})
	return err
}

func newManifest() *nodepb.Manifest {
	var salt [8]byte
	_, _ = rand.Read(salt[:])
	return &nodepb.Manifest{Level: nodepb.Level, Streams: newStreams, Salt: binary.LittleEndian.Uint64(salt[:])}
}

func (s *Store) findStreams(ctx context.Context) error {
	s.streams = make([]stream, s.manifest.Streams)
	for i := range s.streams {
		in := &s.streams[i]
		in.name, in.prefix = s.streamName(strconv.Itoa(i)), fmt.Sprintf("%sjournal.%s.%d.", s.prefix, s.id(), i)
		in.appends = semaphore.NewWeighted(appendsAtOnce)
		var err error
		if s.manifest.Complete {
			in.Stream, err = s.js.Stream(ctx, in.name)
		} else {
			in.Stream, err = s.create(ctx, jetstream.StreamConfig{Name: in.name, Subjects: []string{in.prefix + "*"}, AllowDirect: true})
		}
		if errors.Is(err, jetstream.ErrStreamNotFound) && s.conn.NATS().ConnectedClusterName() == "" {
			// In a cluster, the server that answered may only be behind.
			return s.lost(in.name)
		} else if err != nil {
			return fmt.Errorf("stream %s: %w", in.name, err)
		}
	}
	return nil
}

func (s *Store) lost(stream string) error {
	return fmt.Errorf("%w: its stream %s is missing; restore NATS's data, or delete the streams %s and import a backup",
		ErrRefused, stream, s.streamName("*"))
}

// create makes a stream with three replicas, or with one if NATS is a single server.
func (s *Store) create(ctx context.Context, cfg jetstream.StreamConfig) (jetstream.Stream, error) {
	cfg.Replicas, cfg.Discard = 3, jetstream.DiscardNew
	if s.conn.Volatile() {
		cfg.Storage = jetstream.MemoryStorage
	}
	created, err := s.js.CreateStream(ctx, cfg)
	if hasCode(err, codeNotClustered) {
		cfg.Replicas = 1
		return s.js.CreateStream(ctx, cfg)
	}
	return created, err
}

func (s *Store) readManifest(ctx context.Context) (*nodepb.Manifest, uint64, error) {
	found, err := s.get(ctx, s.manifestStream(), query{Last: s.manifestSubject()})
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && found.Seq == 0 {
		return nil, 0, ErrNoStore
	} else if err != nil {
		return nil, 0, err
	}
	manifest, err := decodeManifest(found.Data)
	return manifest, found.Seq, err
}

func decodeManifest(data []byte) (*nodepb.Manifest, error) {
	manifest := &nodepb.Manifest{}
	err := manifest.UnmarshalVT(data)
	if err := checkLevel(manifest.Level, err); err != nil {
		return nil, err
	}
	if manifest.Streams == 0 || manifest.Streams > maxStreams {
		return nil, damaged(fmt.Errorf("it claims %d streams", manifest.Streams))
	}
	return manifest, nil
}

func (s *Store) writeManifest(ctx context.Context, manifest *nodepb.Manifest, after uint64) (uint64, error) {
	data, err := manifest.MarshalVT()
	if err != nil {
		return 0, err
	}
	return s.publish(ctx, s.manifestSubject(), after, data)
}

// watch notices a store that is gone even while nothing is written.
func (s *Store) watch(ctx context.Context) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for gone := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		manifest, _, err := s.readManifest(ctx)
		wasGone := gone
		gone = errors.Is(err, ErrNoStore) || err == nil && manifest.Salt != s.manifest.Salt
		switch {
		case gone:
			if !wasGone {
				s.cfg.Log.Error("storage is gone", "error", ErrGone)
			}
			s.trouble.Store(&trouble{err: ErrGone, at: time.Now()})
		case err != nil && ctx.Err() == nil:
			s.note(ctx, explain(err))
		case wasGone:
			s.trouble.Store(nil)
		}
	}
}
