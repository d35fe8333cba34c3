package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/recording"
)

const (
	yawField = "yaw"
	// commandPatience bounds the repeats of a command while the cluster is unavailable.
	commandPatience = 30 * time.Second
	retryPause      = 200 * time.Millisecond
)

// actor is the client of one recorded entity.
type actor struct {
	recording.Track
	replay *replay
	user   string
	client *client.Client
	id     client.ID
	viewer viewer

	// writes has room for every sample, so viewers may read the first written of them without a lock.
	writes  []write
	written atomic.Int64
	// joinedAt is when the entity existed and the view was synced, since the replay's epoch, or zero.
	joinedAt atomic.Int64
	leaving  atomic.Bool
}

// write is a sample that was sent.
type write struct {
	at     client.Point
	yaw    float64
	sentAt time.Duration
}

func newActor(r *replay, track recording.Track, user string) *actor {
	a := &actor{Track: track, replay: r, user: user, writes: make([]write, len(track.Samples))}
	a.viewer = viewer{actor: a, sightings: map[client.ID]*sighting{}, byActor: map[*actor]*sighting{}}
	return a
}

// note tells the viewers of a sample, before it is sent.
func (a *actor) note(s recording.Sample) {
	n := a.written.Load()
	a.writes[n] = write{at: s.At, yaw: s.Yaw, sentAt: time.Since(a.replay.epoch)}
	a.written.Store(n + 1)
}

func (a *actor) log() []write { return a.writes[:a.written.Load()] }

func (a *actor) fields(s recording.Sample) client.Fields {
	if !a.replay.writesYaw {
		return nil
	}
	return client.Fields{yawField: s.Yaw}
}

// join connects, spawns the entity at its first sample, and follows it.
func (a *actor) join(ctx context.Context) error {
	r, first := a.replay, a.Samples[0]
	var err error
	if a.client, err = r.dial(ctx, a.user, client.Player, r.counted); err != nil {
		return err
	}
	a.note(first)
	spawn := client.Spawn{Type: r.Type, Map: r.Map, At: first.At, Fields: a.fields(first)}
	spawned, err := insist(ctx, a.client, client.WithKey("spawn", spawn))
	if err != nil && r.writesYaw && a == r.actors[0] && !passing(err) {
		r.writesYaw, spawn.Fields = false, nil
		spawned, err = insist(ctx, a.client, client.WithKey("spawn without yaw", spawn))
	}
	if err != nil {
		return fmt.Errorf("a player cannot spawn a %s on %s for %s: %w", r.Type, r.Map, a.ID, err)
	}
	a.id = spawned.ID
	r.played.Add(1)
	a.viewer.listen()
	if err := follow(ctx, a.client, a.id); err != nil {
		return fmt.Errorf("%s cannot see: %w", a.ID, err)
	}
	a.joinedAt.Store(int64(time.Since(r.epoch)))
	return nil
}

// play lives the entity's life. One that lasts to the end of the trace stays.
func (a *actor) play(ctx context.Context) error {
	r := a.replay
	if a.client == nil {
		if err := sleepUntil(ctx, r.timeOf(a.Samples[0].T)); err != nil {
			return err
		}
		if err := a.join(ctx); err != nil {
			return err
		}
	}
	var notBefore time.Time
	for rest := a.Samples[1:]; len(rest) > 0; {
		if err := sleepUntil(ctx, r.timeOf(rest[0].T), notBefore); err != nil {
			return err
		}
		now, due := time.Now(), 1
		for due < len(rest) && !r.timeOf(rest[due].T).After(now) {
			due++
		}
		if err := a.write(ctx, rest[due-1], due == len(rest)); err != nil {
			return fmt.Errorf("%s cannot move to %v: %w", a.ID, rest[due-1].At, err)
		}
		rest, notBefore = rest[due:], now.Add(r.minGap)
		r.played.Add(int64(due))
	}
	found, err := insist(ctx, r.referee, client.Get{ID: a.id})
	if err != nil {
		return fmt.Errorf("a server cannot get %s: %w", a.ID, err)
	}
	for _, record := range found.Entities {
		r.handOvers.Add(record.HandOvers)
	}
	if a.stays() {
		return nil
	}
	return a.leave(ctx)
}

// write asks for a reply to the last sample, which has no successor to make up for its loss.
func (a *actor) write(ctx context.Context, s recording.Sample, last bool) error {
	a.note(s)
	switch {
	case last:
		_, err := insist(ctx, a.client, client.Set{ID: a.id, At: (*client.Point)(&s.At), Fields: a.fields(s)})
		return err
	case a.replay.writesYaw:
		return a.client.Move(a.id, s.At, client.Number{Field: yawField, Value: s.Yaw})
	default:
		return a.client.Move(a.id, s.At)
	}
}

// stays reports whether the trace ends before the entity's next row would have come.
func (a *actor) stays() bool {
	n := len(a.Samples)
	last := a.Samples[n-1].T
	return last == a.replay.last || n > 1 && a.replay.last-last < (last-a.Samples[0].T)/float64(n-1)/2
}

func (a *actor) leave(ctx context.Context) error {
	a.client.Inspect(a.viewer.checkCompany)
	a.viewer.stop()
	a.leaving.Store(true)
	if _, err := insist(ctx, a.client, client.WithKey("destroy", client.Destroy{ID: a.id})); err != nil {
		return fmt.Errorf("%s cannot destroy its entity: %w", a.ID, err)
	}
	a.client.Close()
	return nil
}

func follow(ctx context.Context, c *client.Client, id client.ID) error {
	if _, err := insist(ctx, c, client.View{Follow: id}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, commandPatience)
	defer cancel()
	return c.WaitSynced(ctx)
}

// insist repeats a command through a fail-over.
func insist(ctx context.Context, c *client.Client, command client.Command) (client.Reply, error) {
	for deadline := time.Now().Add(commandPatience); ; {
		reply, err := c.Do(ctx, command)
		if !passing(err) || time.Now().After(deadline) || c.Err() != nil {
			return reply, err
		}
		if err := sleepUntil(ctx, time.Now().Add(retryPause)); err != nil {
			return reply, err
		}
	}
}

func passing(err error) bool {
	return errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrUnknown) || errors.Is(err, client.ErrRateLimited)
}

// sleepUntil waits for the latest of the times.
func sleepUntil(ctx context.Context, times ...time.Time) error {
	select {
	case <-time.After(time.Until(slices.MaxFunc(times, time.Time.Compare))):
	case <-ctx.Done():
	}
	return ctx.Err()
}
