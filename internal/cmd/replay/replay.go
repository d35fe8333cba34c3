// Package replay plays a recording through real SDK clients, one for each recorded entity, and judges
// what they receive against the recording. It knows a cluster only as its clients do.
//
// On any map, each position and yaw that a viewer receives must be one that the owner wrote, in
// the owner's order. Nothing may be added twice, marked as a teleport, or called destroyed while it lives. At the end,
// each viewer must hold the last state of all that it holds, and nothing that has left.
//
// In [World] everyone is in view, so an entity that is absent or removed is missing. On another map
// that may be right, so absence is judged only at the end: a viewer must hold all that a new
// server-role client sees when it follows the viewer's entity.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/bots"
	"github.com/ambit-net/ambit/internal/cmd/recording"
	"github.com/ambit-net/ambit/internal/process/wait"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Options says what to replay, and where.
type Options struct {
	// Recording has at least one track.
	Recording *recording.Recording
	// The target's Map and Type default to those of World.
	bots.Target
	// Speed is how many times faster than recorded. Zero means 1.
	Speed float64
	// AcrossCorner moves the recording so that its middle is where the seams of a looping map meet.
	AcrossCorner bool
	// Progress is told now and then how many samples have been played. It may be nil.
	Progress func(done, total int)
	// Patience bounds the wait for viewers to reach the last state. Zero means 15 s.
	Patience time.Duration
}

const (
	progressInterval = 100 * time.Millisecond
	cleanUpTimeout   = 3 * time.Second
)

type replay struct {
	Options
	// prefix keeps this run's users apart from those of any other.
	prefix  string
	players []*player
	byUser  map[string]*player
	// server is a client in the server role, with no view.
	server *client.Client
	// inFullView means that everyone must see everyone.
	inFullView bool
	writesYaw  bool
	geometry   schema.Geometry
	// minGap is the least time between two writes of one client.
	minGap time.Duration

	// created is what the times of writes and joins count from.
	created time.Time
	// first and last are the recording's first and last moments, and start is when the first is played.
	first, last float64
	start       time.Time

	played    atomic.Int64
	meter     bots.Meter
	handOvers atomic.Uint64
	latency   bots.Histogram

	// mu guards the faults in the report. Its other figures are filled in before the start or after the end.
	mu     sync.Mutex
	report Report
}

// Run replays a recording. An error means that it could not be played; Report.Err says whether it passed.
func Run(ctx context.Context, options Options) (Report, error) {
	r := newReplay(options)
	server, err := r.Dial(ctx, r.prefix+"referee", client.Server, nil)
	if err != nil {
		return Report{}, err
	}
	defer server.Close()
	r.server, r.geometry = server, schema.Looping(server.Coordinates().Loop(r.Map))
	if r.AcrossCorner && !r.geometry.Loops() {
		return Report{}, fmt.Errorf("the map %s does not loop, so it has no corner to lay the recording across; give it a loop, or leave out --loop", r.Map)
	}
	defer r.cleanUp(ctx)
	r.minGap = time.Second / time.Duration(2*r.server.Session().TickRate)

	if err := r.play(ctx); err != nil {
		return Report{}, err
	}
	if err := r.compareLastStates(ctx); err != nil {
		return Report{}, err
	}
	return r.finishReport(), nil
}

func newReplay(options Options) *replay {
	options.Map, options.Type = cmp.Or(options.Map, MapName), cmp.Or(options.Type, TypeName)
	options.Speed, options.Patience = cmp.Or(options.Speed, 1), cmp.Or(options.Patience, 15*time.Second)
	if options.AcrossCorner {
		options.Recording = acrossCorner(options.Recording)
	}
	r := &replay{
		Options: options, prefix: fmt.Sprintf("r%05x-", rand.N(1<<20)), byUser: map[string]*player{}, created: time.Now(),
		inFullView: options.Map == MapName && options.Type == TypeName, writesYaw: options.Recording.HasYaw,
		first: options.Recording.Tracks[0].Samples[0].T, last: math.Inf(-1),
	}
	for i, track := range options.Recording.Tracks {
		p := newPlayer(r, track, fmt.Sprint(r.prefix, i))
		r.players = append(r.players, p)
		r.byUser[p.user] = p
		r.report.Entities++
		r.report.Samples += len(track.Samples)
		r.last = max(r.last, track.Samples[len(track.Samples)-1].T)
	}
	return r
}

// play returns when every player has written its last sample.
func (r *replay) play(ctx context.Context) error {
	present := 1
	for present < len(r.players) && r.players[present].Samples[0].T == r.first {
		present++
	}
	// The first to join finds out whether the type takes a yaw.
	if err := r.players[0].join(ctx); err != nil {
		return err
	}
	if err := forEach(ctx, r.players[1:present], bots.JoinsAtOnce, (*player).join); err != nil {
		return err
	}
	r.start = time.Now()
	var showing sync.WaitGroup
	defer showing.Wait()
	ctx, end := context.WithCancel(ctx)
	defer end()
	if r.Progress != nil {
		showing.Go(func() { r.showProgress(ctx) })
	}
	return forEach(ctx, r.players, len(r.players), (*player).play)
}

// timeOf returns when a moment of the recording is played.
func (r *replay) timeOf(t float64) time.Time {
	return r.start.Add(time.Duration(min((t-r.first)/r.Speed*float64(time.Second), math.MaxInt64/2)))
}

// showProgress calls Progress now and then, and once more at the end.
func (r *replay) showProgress(ctx context.Context) {
	for playing := true; playing; {
		playing = wait.For(ctx, progressInterval)
		r.Progress(int(r.played.Load()), r.report.Samples)
	}
}

// cleanUp closes every client, and destroys the entities of those that were still connected.
func (r *replay) cleanUp(ctx context.Context) {
	var left []client.ID
	var closing sync.WaitGroup
	for _, p := range r.players {
		if p.client == nil {
			continue
		}
		if p.id != 0 && p.client.Err() == nil {
			left = append(left, p.id)
		}
		closing.Go(p.client.Close)
	}
	closing.Wait()
	bots.DestroyAll(ctx, r.server, left, cleanUpTimeout)
}

func forEach(ctx context.Context, players []*player, atOnce int, job func(*player, context.Context) error) error {
	return bots.ForEach(ctx, len(players), atOnce, func(ctx context.Context, i int) error { return job(players[i], ctx) })
}

// The map and the type of World.
const (
	MapName  = "replay"
	TypeName = "Recorded"
)

const (
	buffer      = 4
	groupChunks = 4
	// spanInGroups leaves room within the buffer for two entities to stray by the border margin.
	spanInGroups = buffer - 0.2
	minChunkSize = 0.25
)

const settings = `maps:
  %s:
    chunk_size: %.2f
    group_chunks: %d
    buffer: %d
    levels:
      foreground: {count: %d}
`

// World returns a world for a recording. Its groups are as small as they can be with everyone in
// everyone's foreground, so that borders are crossed often.
func World(r *recording.Recording) fs.FS { return worldWith(r, "") }

// worldWith takes further lines of the map's settings.
func worldWith(r *recording.Recording, more string) fs.FS {
	return bots.World("replay", fmt.Sprintf(settings, MapName, chunkSizeFor(r), groupChunks, buffer, max(len(r.Tracks), 1))+more, TypeName, "")
}

func chunkSizeFor(r *recording.Recording) float64 {
	return max(math.Ceil(span(r)/spanInGroups/groupChunks*100)/100, minChunkSize)
}

// span returns the longest side of the box around a recording.
func span(r *recording.Recording) float64 {
	longest := 0.0
	for axis := range 3 {
		low, high := math.Inf(1), math.Inf(-1)
		for _, track := range r.Tracks {
			for _, sample := range track.Samples {
				low, high = min(low, sample.At[axis]), max(high, sample.At[axis])
			}
		}
		longest = max(longest, high-low)
	}
	return longest
}
