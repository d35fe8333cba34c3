// Package journal keeps the grains' journals in JetStream: one subject for each grain, in which
// every append names the message that it follows. It knows nothing of what records mean.
package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/relay"
)

const (
	// requestLimit bounds the wait for one answer from JetStream.
	requestLimit = 2 * time.Second
	// checkInterval is how often a node looks whether its store is still there.
	checkInterval = time.Second
	// troubleMemory is how long a failed request counts against readiness.
	troubleMemory = 3 * time.Second
	warnInterval  = 15 * time.Second
)

var (
	// ErrRefused marks errors that trying again will not mend.
	ErrRefused = errors.New("the stored world cannot be used")
	// ErrNoStore means that NATS holds no world of this name.
	ErrNoStore = errors.New("NATS holds no stored world of this name")
	// ErrFenced means that the journal no longer ends where the writer thinks.
	ErrFenced = errors.New("another activation has written to the journal")
)

// Config says which world to open.
type Config struct {
	// World is the world's name.
	World string
	// Joins is given the stored fingerprint, or nil if there is none. It returns the one to store,
	// or why this node's world does not fit. Without it, Open neither makes nor changes a store.
	Joins func(stored []byte) ([]byte, error)
	// Outline is kept beside the fingerprint, unless this node's world is older than the stored one.
	Outline []byte
	Log     *slog.Logger
	Meter   metric.MeterProvider
}

// Store holds all journals of one world. Any goroutine may use it.
type Store struct {
	cfg      Config
	conn     *relay.Conn
	js       jetstream.JetStream
	manifest *nodepb.Manifest
	// prefix begins the world's subjects.
	prefix        string
	streams       []stream
	trims         chan trim
	lapsing       atomic.Int64
	gets, batches *semaphore.Weighted

	stop       context.CancelFunc
	background sync.WaitGroup
	trouble    atomic.Pointer[trouble]
	warning    rate.Sometimes
	delay      metric.Float64Histogram
	failures   metric.Int64Counter
}

type stream struct {
	jetstream.Stream
	name string
	// prefix begins its subjects. It names the store, so no other that takes its place gets this one's writes.
	prefix  string
	appends *semaphore.Weighted
}

type trouble struct {
	err error
	at  time.Time
}

// Open makes one attempt to open a world's store, and makes the store if there is none.
func Open(ctx context.Context, conn *relay.Conn, cfg Config) (*Store, error) {
	s, err := newStore(conn, cfg)
	if err == nil {
		err = s.join(ctx)
	}
	if err != nil {
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.background.Go(func() { s.watch(background) })
	s.background.Go(func() { s.trimBehindSnapshots(background) })
	return s, nil
}

func newStore(conn *relay.Conn, cfg Config) (*Store, error) {
	if err := conn.Ready(); err != nil {
		return nil, err
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	if cfg.Meter == nil {
		cfg.Meter = noop.NewMeterProvider()
	}
	js, err := jetstream.New(conn.NATS())
	if err != nil {
		return nil, err
	}
	s := &Store{cfg: cfg, conn: conn, js: js, prefix: "ambit." + relay.Token(cfg.World) + ".", trims: make(chan trim, queuedTrims)}
	s.warning.Interval = warnInterval
	s.gets, s.batches = semaphore.NewWeighted(getsAtOnce), semaphore.NewWeighted(batchesAtOnce)
	var major, minor int
	version := conn.NATS().ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && major == 2 && minor < 11 {
		return nil, fmt.Errorf("%w: NATS is at version %s; upgrade it to 2.11 or later", ErrRefused, version)
	}
	return s, s.instrument()
}

func (s *Store) instrument() error {
	meter := s.cfg.Meter.Meter("ambit/journal")
	var errs [2]error
	s.delay, errs[0] = meter.Float64Histogram("ambit.journal.append.duration", metric.WithUnit("s"),
		metric.WithDescription("How long an append took to be stored, retries included."),
		metric.WithExplicitBucketBoundaries(.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10))
	s.failures, errs[1] = meter.Int64Counter("ambit.journal.errors",
		metric.WithDescription("Requests to JetStream that failed and were tried again."))
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	s.failures.Add(context.Background(), 0)
	return nil
}

// Close stops the work in the background.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
}

// Fingerprint is the stored world's, as it was when the store was opened.
func (s *Store) Fingerprint() []byte { return s.manifest.Fingerprint }

// Outline is likewise the stored one. It is empty until a shard has opened the store.
func (s *Store) Outline() []byte { return s.manifest.Outline }

// Ready returns nil unless the store has lately failed.
func (s *Store) Ready() error {
	if t := s.trouble.Load(); t != nil && time.Since(t.at) < troubleMemory {
		return t.err
	}
	return nil
}

// locate returns where a grain's journal is.
func (s *Store) locate(key string) (*stream, string) {
	in := &s.streams[xxhash.Sum64String(key)%uint64(len(s.streams))]
	return in, in.prefix + relay.Token(key)
}

// streamName escapes the colons that a token may have, since the name is also a folder's.
func (s *Store) streamName(suffix string) string {
	return "ambit~" + strings.ReplaceAll(relay.Token(s.cfg.World), ":", "%3a") + "~" + suffix
}

// id tells this store from any other, without giving away the salt.
func (s *Store) id() string {
	return strconv.FormatUint(xxhash.Sum64String(strconv.FormatUint(s.manifest.Salt, 16))>>24, 36)
}

// Keys lists the grains that have a journal, in order.
func (s *Store) Keys(ctx context.Context) ([]string, error) {
	var keys []string
	for _, in := range s.streams {
		// Info writes to its handle, so the shared one will not do.
		handle, err := s.js.Stream(ctx, in.name)
		if err != nil {
			return nil, explain(err)
		}
		info, err := handle.Info(ctx, jetstream.WithSubjectFilter(in.prefix+"*"))
		if err != nil {
			return nil, explain(err)
		}
		for subject := range info.State.Subjects {
			key, err := url.PathUnescape(strings.TrimPrefix(subject, in.prefix))
			if err != nil {
				return nil, fmt.Errorf("%w: %s is not the subject of a journal", ErrRefused, subject)
			}
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

// persist tries until it succeeds, the failure is a lasting one, or ctx ends.
func (s *Store) persist(ctx context.Context, try func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := try()
		if err == nil || errors.Is(err, ErrFenced) || errors.Is(err, ErrRefused) {
			return err
		}
		if ctx.Err() == nil && !errors.Is(err, errUnsettled) {
			s.note(ctx, explain(err))
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), explain(err))
		case <-time.After(pause):
		}
	}
}

// note counts a failure, and logs one now and then: thousands of grains may fail at once.
func (s *Store) note(ctx context.Context, err error) {
	s.failures.Add(ctx, 1)
	if errors.Is(s.Ready(), ErrGone) {
		err = ErrGone // It is the cause of the others.
	} else if s.conn.Ready() == nil {
		s.warning.Do(func() { s.cfg.Log.Warn("storage is failing; retrying", "error", err) })
	}
	s.trouble.Store(&trouble{err: err, at: time.Now()})
}

// explain adds the way out to the errors of JetStream that an operator can mend.
func explain(err error) error {
	switch {
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled),
		errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return fmt.Errorf("JetStream is off or still starting; run nats-server with --jetstream, enabled for this account (%w)", err)
	case errors.Is(err, jetstream.ErrNoStreamResponse), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("JetStream does not answer; check that most NATS servers are up, and restart any whose disk was full once it has room (%w)", err)
	case hasCode(err, codeNoResources, codeNoStorage, codeNoMemory, codeStoreFailed, codeAccountFull):
		return fmt.Errorf("JetStream cannot store more; give it more room (%w)", err)
	case hasCode(err, codeNoPeers):
		return fmt.Errorf("a NATS cluster needs three servers up, with room, to store a new world (%w)", err)
	default:
		return err
	}
}

// Errors of JetStream for which its client has no name.
const (
	codeAccountFull  jetstream.ErrorCode = 10002
	codeNoPeers      jetstream.ErrorCode = 10005
	codeNoResources  jetstream.ErrorCode = 10023
	codeNoMemory     jetstream.ErrorCode = 10028
	codeNoStorage    jetstream.ErrorCode = 10047
	codeNotClustered jetstream.ErrorCode = 10074
	codeStoreFailed  jetstream.ErrorCode = 10077
	// codeInFlight refuses an append while another to its subject is being replicated.
	codeInFlight jetstream.ErrorCode = 10164
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	var refusal *jetstream.APIError
	return errors.As(err, &refusal) && slices.Contains(codes, refusal.ErrorCode)
}
