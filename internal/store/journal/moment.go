package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	// momentAttempts bounds how often ReadMoment starts again, and holdAttempts how often each start asks for a hold.
	momentAttempts = 4
	holdAttempts   = 8
	// loadLimit is how long the store may take over one journal.
	loadLimit = time.Minute
	// unreadableLimit is how long a message may be unreadable before it counts as lost.
	unreadableLimit = 5 * time.Second
)

// Moment is a store as it was at one instant. Since output waits for storage, that is the world as a crash at
// that instant would have left it. Any goroutine may use it.
type Moment struct {
	store *Store
	// ends has the state of each stream at the instant.
	ends []streamEnd
	// Losses says what the store as a whole is known to have lost.
	Losses []string
	// impatient is set once a message has stayed unreadable, after which no other is waited for.
	impatient atomic.Bool
}

type streamEnd struct {
	lastSeq uint64
	// trimmed counts the messages that have been deleted.
	trimmed uint64
	missing bool
}

// ReadMoment calls read with a stored world as it is now, while shards go on. It changes nothing in the store.
// If a journal was trimmed meanwhile, read is called again with a later moment. So only the last call counts.
func ReadMoment(ctx context.Context, conn *relay.Conn, world string, read func(*Moment) error) error {
	s, err := newStore(conn, Config{World: world})
	if err != nil {
		return err
	}
	faults, err := s.openToRead(ctx)
	if err != nil {
		return explain(err)
	}
	var losses []string
	for _, fault := range faults {
		// What follows the semicolon is advice for a node, which does not apply to an export.
		loss, _, _ := strings.Cut(fault.Error(), "; ")
		losses = append(losses, strings.TrimPrefix(loss, ErrRefused.Error()+": "))
	}
	var keeping sync.WaitGroup
	defer keeping.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	keeping.Go(func() {
		for ctx.Err() == nil {
			s.ask(askKeep)
			wait.For(ctx, keepInterval)
		}
	})
	for range momentAttempts {
		ends, err := s.findMoment(ctx)
		if err != nil {
			return explain(err)
		}
		readErr := read(&Moment{store: s, ends: ends, Losses: losses})
		now, err := s.ends(ctx)
		if err != nil {
			return explain(err)
		}
		if _, err := s.rereadManifest(ctx); err != nil {
			return explain(err)
		}
		if slices.EqualFunc(ends, now, streamEnd.keptIn) {
			return readErr
		}
	}
	return errBusy
}

var errBusy = errors.New("the shards do not pause for the export, so it cannot be of one moment; " +
	"if they run an earlier release of Ambit, stop them first, and otherwise try again")

// keptIn reports whether a later state of the stream still has every message of this one.
func (e streamEnd) keptIn(later streamEnd) bool {
	return later.trimmed == e.trimmed && later.lastSeq >= e.lastSeq && later.missing == e.missing
}

func (s *Store) openToRead(ctx context.Context) (faults []error, err error) {
	s.manifest, _, err = s.readManifest(ctx)
	if errors.Is(err, ErrNoStore) {
		return nil, s.explainNoManifest(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := s.admittedBy(s.manifest); err != nil {
		return nil, err
	}
	if !s.manifest.Complete {
		return nil, ErrNoStore
	}
	s.description, err = s.readDescription(ctx, s.manifest)
	if err != nil {
		return nil, err
	}
	if err := s.findStreams(ctx); err != nil {
		return nil, err
	}
	return s.survey(ctx)
}

func (s *Store) ask(request string) {
	// If the request is lost, the streams go on changing, and the export notices that.
	_ = s.conn.NATS().Publish(s.exportSubject(), []byte(request))
}

// findMoment returns ends that all streams had together. Sequences only rise, so if two looks in a row find
// the same ends, all streams stood at them between the two.
func (s *Store) findMoment(ctx context.Context) ([]streamEnd, error) {
	defer s.ask(askRelease)
	for range holdAttempts {
		s.ask(askHold)
		var before []streamEnd
		until := time.Now().Add(holdLimit)
		for looks := 0; looks < 2 || time.Now().Before(until); looks++ {
			ends, err := s.ends(ctx)
			if err != nil || slices.Equal(ends, before) {
				return ends, err
			}
			before = ends
		}
		s.ask(askRelease)
		wait.For(ctx, holdLimit)
	}
	return nil, errBusy
}

func (s *Store) ends(ctx context.Context) ([]streamEnd, error) {
	ctx, cancel := context.WithTimeout(ctx, loadLimit)
	defer cancel()
	ends := make([]streamEnd, len(s.streams))
	var looks errgroup.Group
	for i := range s.streams {
		looks.Go(func() error {
			return s.retry(ctx, func() error {
				info, err := s.info(ctx, s.streams[i].name, "")
				if errors.Is(err, jetstream.ErrStreamNotFound) {
					ends[i].missing = true
					return nil
				}
				ends[i] = streamEnd{lastSeq: info.State.LastSeq, trimmed: info.State.LastSeq - info.State.Msgs}
				return err
			})
		})
	}
	return ends, looks.Wait()
}

// Description is what the store knows of its world.
func (m *Moment) Description() *nodepb.Description { return m.store.description }

// Keys lists the grains that had a journal, and perhaps some that have got one since.
func (m *Moment) Keys(ctx context.Context) ([]string, error) {
	return m.store.keys(ctx, func(st *stream) bool { return !m.ends[st.index].missing })
}

// Load returns a journal as it was. If the error is ErrDamaged, the journal is what remains of it.
func (m *Moment) Load(ctx context.Context, key string) (j Journal, err error) {
	st, subject := m.store.locate(key)
	end := m.ends[st.index]
	ctx, cancel := context.WithTimeout(ctx, loadLimit)
	defer cancel()
	started := time.Now()
	err = m.store.retry(ctx, func() error {
		j, err = ReadUntil(ctx, subject, end.lastSeq)
		if errors.Is(err, ErrUnreadable) && (m.impatient.Load() || time.Since(started) > unreadableLimit) {
			m.impatient.Store(true)
			return damaged(err)
		}
		return err
	})
	if errors.Is(err, ErrDamaged) {
		// If nothing can be salvaged either, the first error still says what was lost.
		j, _ = Salvage(ctx, subject, end.lastSeq)
	}
	if err != nil {
		return j, fmt.Errorf("journal of %s: %w", key, err)
	}
	return j, nil
}
