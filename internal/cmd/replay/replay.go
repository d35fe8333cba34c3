// Package replay plays a trace through real SDK clients, one for each recorded entity, and judges
// what they receive against the trace. It knows a cluster only as its clients do.
//
// On any map, each position and yaw that a viewer receives must be one that the owner wrote, in
// the owner's order. Nothing may be added twice, or called destroyed while it lives. At the end,
// each viewer must hold the last state of all that it holds, and nothing that has left.
//
// In [World] everyone is in view, so an entity that is absent or removed is missing. On another map
// that may be right, so absence is judged only at the end: a viewer must hold all that a new
// server-role client sees when it follows the viewer's entity.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/delays"
	"github.com/ambit-net/ambit/internal/cmd/recording"
)

// Options says what to replay, and where.
type Options struct {
	Recording *recording.Recording
	URL       string
	// Map and Type default to those of World. Players must be able to spawn and move the type.
	Map, Type string
	// Speed is how many times faster than recorded. Zero means 1.
	Speed float64
	// Token signs a token. If it is nil, clients log in as at a development gateway.
	Token func(user, role string) (string, error)
	// Progress is told now and then how many samples have been played. It may be nil.
	Progress func(done, total int)
	// Patience bounds the wait for viewers to reach the last state. Zero means 15 s.
	Patience time.Duration
}

const (
	progressInterval = 100 * time.Millisecond
	// joinsAtOnce bounds the clients that connect together before the start and after the end.
	joinsAtOnce = 16
)

type replay struct {
	Options
	// prefix keeps this run's users apart from those of any other.
	prefix string
	actors []*actor
	byUser map[string]*actor
	// referee has the server role, and no view.
	referee *client.Client
	counted *http.Client
	// inFullView means that everyone must see everyone.
	inFullView bool
	writesYaw  bool
	// minGap is the least time between two writes of one client.
	minGap time.Duration

	// epoch is what the times of writes count from, and start is when the trace's first moment is played.
	epoch, start time.Time
	first, last  float64

	played    atomic.Int64
	bytes     atomic.Uint64
	handOvers atomic.Uint64
	latency   delays.Histogram
	faults    faults
}

// Run replays a trace. An error means that it could not be played; Report.Err says whether it passed.
func Run(ctx context.Context, options Options) (Report, error) {
	r, err := prepare(options)
	if err != nil {
		return Report{}, err
	}
	defer r.counted.CloseIdleConnections()
	if r.referee, err = r.dial(ctx, r.prefix+"referee", client.Server, nil); err != nil {
		return Report{}, err
	}
	defer r.referee.Close()
	defer r.cleanUp(ctx)
	r.minGap = time.Second / time.Duration(2*r.referee.Session().TickRate)

	if err := r.play(ctx); err != nil {
		return Report{}, err
	}
	if err := r.compareLastStates(ctx); err != nil {
		return Report{}, err
	}
	return r.report(), nil
}

func prepare(options Options) (*replay, error) {
	options.Map, options.Type = cmp.Or(options.Map, MapName), cmp.Or(options.Type, TypeName)
	options.Speed, options.Patience = cmp.Or(options.Speed, 1), cmp.Or(options.Patience, 15*time.Second)
	if !(options.Speed > 0) || math.IsInf(options.Speed, 1) {
		return nil, fmt.Errorf("the speed is %v; it must be a number above 0", options.Speed)
	}
	if options.Recording == nil || len(options.Recording.Tracks) == 0 {
		return nil, errors.New("the trace has no rows")
	}
	r := &replay{
		Options: options, prefix: fmt.Sprintf("r%05x-", rand.N(1<<20)), byUser: map[string]*actor{}, epoch: time.Now(),
		inFullView: options.Map == MapName && options.Type == TypeName, writesYaw: options.Recording.HasYaw,
		first: options.Recording.Tracks[0].Samples[0].T, last: math.Inf(-1),
	}
	r.counted = &http.Client{Transport: &http.Transport{DialContext: r.dialCounted}}
	for i, track := range options.Recording.Tracks {
		a := newActor(r, track, fmt.Sprint(r.prefix, i))
		r.actors, r.byUser[a.user] = append(r.actors, a), a
		r.last = max(r.last, track.Samples[len(track.Samples)-1].T)
	}
	return r, nil
}

func (r *replay) dial(ctx context.Context, user string, role client.Role, via *http.Client) (*client.Client, error) {
	options := client.Options{User: user, Role: role, HTTPClient: via}
	if r.Token != nil {
		options = client.Options{HTTPClient: via, FetchToken: func(context.Context) (string, error) { return r.Token(user, string(role)) }}
	}
	return client.Dial(ctx, r.URL, options)
}

func (r *replay) dialCounted(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return countedConn{conn, &r.bytes}, nil
}

type countedConn struct {
	net.Conn
	bytes *atomic.Uint64
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(uint64(n))
	return n, err
}

// play returns when every actor has written its last sample.
func (r *replay) play(ctx context.Context) error {
	present := 1
	for present < len(r.actors) && r.actors[present].Samples[0].T == r.first {
		present++
	}
	// The first to join finds out whether the type takes a yaw.
	if err := r.actors[0].join(ctx); err != nil {
		return err
	}
	if err := forEach(ctx, r.actors[1:present], joinsAtOnce, (*actor).join); err != nil {
		return err
	}
	r.start = time.Now()
	defer r.showProgress()()
	return forEach(ctx, r.actors, len(r.actors), (*actor).play)
}

// timeOf returns when a moment of the trace is played.
func (r *replay) timeOf(t float64) time.Time {
	return r.start.Add(time.Duration(min((t-r.first)/r.Speed*float64(time.Second), math.MaxInt64/2)))
}

func (r *replay) showProgress() (stop func()) {
	if r.Progress == nil {
		return func() {}
	}
	stopping, total := make(chan struct{}), r.samples()
	var shower sync.WaitGroup
	shower.Go(func() {
		ticks := time.NewTicker(progressInterval)
		defer ticks.Stop()
		for last := false; !last; {
			select {
			case <-stopping:
				last = true
			case <-ticks.C:
			}
			r.Progress(int(r.played.Load()), total)
		}
	})
	return func() {
		close(stopping)
		shower.Wait()
	}
}

func (r *replay) samples() (total int) {
	for _, a := range r.actors {
		total += len(a.Samples)
	}
	return total
}

func (r *replay) report() Report {
	report := Report{Entities: len(r.actors), Samples: r.samples(), HandOvers: r.handOvers.Load()}
	for _, a := range r.actors {
		a.viewer.stop()
		report.Updates += a.viewer.updates
		report.MaxError = max(report.MaxError, math.Sqrt(a.viewer.maxSquaredError))
	}
	if report.Updates > 0 {
		report.BytesPerUpdate = math.Round(float64(r.bytes.Load())/float64(report.Updates)*1000) / 1000
	}
	report.MaxError = math.Round(report.MaxError*1e6) / 1e6
	report.Latency = r.latency.Summary()
	report.Missing, report.Duplicated, report.Wrong = r.faults.counts[missing], r.faults.counts[duplicated], r.faults.counts[wrong]
	report.Faults = r.faults.described
	return report
}

// cleanUp leaves nothing in an operator's world, even after an interrupt.
func (r *replay) cleanUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	var closing sync.WaitGroup
	for _, a := range r.actors {
		if a.client != nil && a.client.Err() == nil {
			closing.Go(func() {
				a.client.Close()
				if a.id != 0 {
					// If this fails, the type's on_disconnect decides.
					_, _ = r.referee.Do(ctx, client.Destroy{ID: a.id})
				}
			})
		} else if a.client != nil {
			a.client.Close()
		}
	}
	closing.Wait()
}

// forEach runs a job for each actor, a bounded number at once, and stops at the first error.
func forEach(ctx context.Context, actors []*actor, atOnce int, job func(*actor, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, a := range actors {
		group.Go(func() error { return job(a, ctx) })
	}
	return group.Wait()
}
