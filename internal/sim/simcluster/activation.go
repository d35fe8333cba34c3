package simcluster

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	maxMail = 8192
	// A parcel is offered every shipRetry, until the new owner is left to load the journal.
	shipRetry    = 200 * time.Millisecond
	shipAttempts = 50
)

// activation does for one grain what a shard's runner does.
type activation struct {
	shard   *Shard
	key     string
	grain   grain.Grain
	core    *core
	mail    []*nodepb.Envelope
	lastSeq uint64

	restored, appending, yielding, shipping, finished bool
	// doubted means that the journal must be checked before any more mail is taken, and checking that it is being.
	doubted, checking bool
}

// activate returns nil for a key that names no grain of this world.
func (s *Shard) activate(name string) *activation {
	key, err := space.ParseKey(name)
	if err != nil {
		return nil
	}
	a := &activation{shard: s, key: name}
	if key.Kind == space.DirectoryGrain {
		a.grain = directory.New(key, s.loom.config.Env)
	} else if a.grain, err = group.New(key, s.loom.config.Env); err != nil {
		return nil
	}
	a.core = s.loom.newCore(&s.node, a.flush)
	s.active[name], s.order = a, append(s.order, a)
	return a
}

func (a *activation) restore(records []*nodepb.Record, lastSeq uint64) {
	a.restored, a.lastSeq = true, lastSeq
	a.grain.Restore(a.shard.Now(), records, lastSeq)
	a.core.stir()
}

// stored takes zero for an append that was fenced.
func (a *activation) stored(seq uint64) {
	if seq == 0 {
		a.retire()
		return
	}
	a.appending, a.lastSeq = false, seq
	a.grain.Stored(a.shard.Now(), seq)
	a.core.stir()
}

func (a *activation) receive(envelope *nodepb.Envelope) {
	if len(a.mail) < maxMail {
		a.mail = append(a.mail, envelope)
		a.core.stir()
	}
}

func (a *activation) flush() time.Time {
	if a.finished || a.shipping || !a.restored {
		return time.Time{}
	}
	now := a.shard.Now()
	if !a.yielding && !a.doubted && !a.checking {
		for _, envelope := range a.mail {
			a.grain.Receive(now, envelope)
		}
		clear(a.mail)
		a.mail = a.mail[:0]
	}
	effects := a.grain.Flush(now)
	for _, envelope := range effects.Send {
		a.shard.send(envelope)
	}
	if effects.Append != nil {
		a.append(*effects.Append)
	}
	switch {
	case effects.Stopped && effects.GrainState != nil:
		a.shipping = true
		a.ship(encode(effects.GrainState), shipAttempts)
	case effects.Stopped:
		a.retire()
	case a.doubted && !a.checking && !a.appending:
		a.check()
	}
	return effects.WakeAt
}

func (a *activation) yield() {
	switch {
	case a.yielding:
	case a.restored:
		a.yielding = true
		a.grain.Migrate(a.shard.Now())
		a.core.stir()
	default:
		a.retire()
	}
}

func (a *activation) ship(parcel []byte, attempts int) {
	s, l := a.shard, a.shard.loom
	l.after(l.Faults.Delay+l.upTo(l.Faults.Jitter), &s.node, func() {
		to := l.shardNamed(s.placement.Owner(a.key))
		switch {
		case a.finished:
		case to == nil || attempts == 0:
			a.retire()
		case s.reaches(to) && to.placement.Owner(a.key) == to.name && !l.chance(l.Faults.Loss):
			a.retire()
			to.land(a.key, parcel)
		default:
			l.after(shipRetry, &s.node, func() { a.ship(parcel, attempts-1) })
		}
	})
}

// land takes a parcel, unless the shard has a newer activation.
func (s *Shard) land(key string, encoded []byte) {
	parcel := &nodepb.GrainState{}
	mustCode(parcel.UnmarshalVT(encoded))
	if old := s.active[key]; old != nil {
		if old.lastSeq >= parcel.GetLastSeq() {
			return
		}
		old.retire()
	}
	s.activate(key).restore([]*nodepb.Record{parcel.GetState()}, parcel.GetLastSeq())
}

// retire drops the grain with whatever it has not stored, and sends its mail on.
func (a *activation) retire() {
	s := a.shard
	a.finished = true
	delete(s.active, a.key)
	s.order = slices.DeleteFunc(s.order, func(other *activation) bool { return other == a })
	for _, envelope := range a.mail {
		s.send(envelope)
	}
	a.mail = nil
}
