package viewer

import (
	"iter"
	"slices"

	"github.com/ambit-net/ambit/internal/gateway/table"
)

// Most of a round is the work of single viewers, and that part runs on many processors at once. Meanwhile the table and
// the mirror stand still. A viewer writes only to itself, to its link and to its worker, where it notes what
// it would change in them (worker.go). No viewer can tell what another has done, so frames are the same however the
// work is divided.
//
// The round's share of states is the one thing for which viewers compete. Those that want more than assuredStates
// therefore stop before their frames, are given their parts one after another, and go on in a second pass.

// viewersPerJob is few enough to keep workers evenly busy, and enough to prefetch together.
const viewersPerJob = 16

// BeginRound does the part of a round that viewers share, which ends with the lanes encoded.
func (s *Shared) BeginRound(tick int64, viewers iter.Seq[*Viewer]) {
	s.Ticks = table.TicksAfter(s.world, s.Ticks.Last, tick)
	s.reviewIndex.Reset(len(s.table.ToReview))
	for i, e := range s.table.ToReview {
		if s.table.InWrongSlot(e) {
			s.changeSlot(e, viewers)
		}
		s.reviewIndex.AddReview(i, e)
	}
	s.table.Encode(s.Ticks)
}

// Enlist has a viewer take part in the round, after BeginRound and Deliver. It does what needs the mirror to change.
func (s *Shared) Enlist(v *Viewer) {
	v.takeTeamChange()
	for _, view := range v.Views {
		view.advance()
		if view.sync.waiting() {
			v.awaitAnywhere()
		}
	}
	s.enlisted = append(s.enlisted, v)
}

// RunRound brings the enlisted viewers up to date, and sends a frame to each client that can take one. It returns the
// bytes sent. tooSlow hears of each client that cannot go on, by the place in which its viewer was enlisted.
func (s *Shared) RunRound(tooSlow func(place int, why error)) (bytes int) {
	s.inParallel = true
	s.runner.Run((len(s.enlisted)+viewersPerJob-1)/viewersPerJob, s.firstPass)
	s.shareOutStates()
	s.runner.Run(len(s.wantStates), s.secondPass)
	s.inParallel = false

	for _, w := range s.workers {
		w.commitGains()
	}
	for _, w := range s.workers {
		w.commitLosses()
		s.Frames, s.Updates, bytes = s.Frames+w.frames, s.Updates+w.updates, bytes+w.bytes
		w.frames, w.updates, w.bytes, w.states = 0, 0, 0, 0
		if s.table.Meter != nil {
			s.table.Meter.Take(&w.meter)
		}
	}
	s.unfinished = s.gather(s.unfinished, func(w *worker) *[]int { return &w.unfinished })
	for _, place := range s.unfinished {
		v := s.enlisted[place]
		v.commitFeeds()
		if v.tooSlow != nil {
			tooSlow(place, v.tooSlow)
		}
	}
	clear(s.enlisted)
	s.enlisted = s.enlisted[:0]
	return bytes
}

// EndRound follows RunRound.
func (s *Shared) EndRound() {
	clear(s.deliveries)
	s.deliveries = nil
	if s.table.Round%trimEvery == 0 {
		for _, w := range s.workers {
			w.spareSets.trim()
		}
	}
	s.table.EndRound()
}

// runFirstPass is one job: the whole round of some viewers, apart from the frames that need many states.
func (s *Shared) runFirstPass(worker, job int) {
	w, first := s.workers[worker], job*viewersPerJob
	viewers := s.enlisted[first:min(first+viewersPerJob, len(s.enlisted))]
	prefetch(viewers)
	for i, v := range viewers {
		v.worker = w
		takesFrame := v.update()
		if takesFrame && v.pending.count > assuredStates {
			w.wantStates = append(w.wantStates, first+i)
			continue
		}
		if takesFrame {
			v.statesLeft = assuredStates
			v.buildFrame()
		}
		v.finishRound(first + i)
	}
}

// shareOutStates gives what is left of the round's states to the viewers that want many, the longest connected first.
func (s *Shared) shareOutStates() {
	left := statesPerSecond / s.world.TickRate
	for _, w := range s.workers {
		left -= w.states
	}
	s.wantStates = s.gather(s.wantStates, func(w *worker) *[]int { return &w.wantStates })
	for _, place := range s.wantStates {
		v := s.enlisted[place]
		v.statesLeft = left
		left -= min(v.statesThatFit(), max(left, assuredStates))
	}
}

// runSecondPass is one job: the frame of a viewer that wanted many states.
func (s *Shared) runSecondPass(worker, job int) {
	place := s.wantStates[job]
	v := s.enlisted[place]
	v.worker = s.workers[worker]
	v.buildFrame()
	v.finishRound(place)
}

func (v *Viewer) finishRound(place int) {
	if v.tooSlow == nil {
		v.promptAck()
	}
	if v.tooSlow != nil || len(v.feedChanges) > 0 {
		v.worker.unfinished = append(v.worker.unfinished, place)
	}
}

// gather empties one list of places of each worker into another, in an order that does not depend on who did which job.
func (s *Shared) gather(into []int, listOf func(*worker) *[]int) []int {
	into = into[:0]
	for _, w := range s.workers {
		list := listOf(w)
		into, *list = append(into, *list...), (*list)[:0]
	}
	slices.Sort(into)
	return into
}
