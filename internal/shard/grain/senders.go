package grain

import (
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// maxSettling bounds the senders that a group asks at a time whether it may forget them.
const maxSettling = 1024

// senders is how a group takes each letter once: it notes the last from each sender.
//
// It forgets a note once the sender has stored the acknowledgement. A late copy, or an activation that
// has been replaced, may still bring the letter. So a sender of which there is no note must answer a
// challenge, by an append, and the challenge changes whenever a note is forgotten. No clock has a say.
type senders struct {
	last      map[string]*nodepb.Delivered
	unsaved   []*nodepb.Delivered
	forgotten uint64
	settleAt  time.Time
}

// note takes one with no serial as word to forget the sender.
func (s *senders) note(last *nodepb.Delivered) {
	if s.last == nil {
		s.last = map[string]*nodepb.Delivered{}
	}
	if s.last[last.GetPeer()] = last; last.GetSerial() == nil {
		delete(s.last, last.GetPeer())
	}
}

func (s *senders) apply(record *nodepb.Record) {
	for _, last := range record.GetReceived() {
		s.note(last)
	}
}

func (s *senders) collect(record *nodepb.Record, scope Scope) {
	record.Received, s.unsaved = s.unsaved, nil
	if scope == Changes {
		return
	}
	record.Received = nil
	for _, name := range slices.Sorted(maps.Keys(s.last)) {
		record.Received = append(record.Received, s.last[name])
	}
}

func (k *Kernel) noteSender(last *nodepb.Delivered) {
	s := &k.senders
	if n := len(s.unsaved); n > 0 && s.unsaved[n-1].GetPeer() == last.GetPeer() {
		s.unsaved = s.unsaved[:n-1]
	}
	s.note(last)
	s.unsaved = append(s.unsaved, last)
	k.Touch()
}

// takeOnce reports whether the letter has been taken, now or before. The directory needs no notes,
// since revisions make a repeat harmless.
func (k *Kernel) takeOnce(from string, letter *nodepb.Letter, proof *nodepb.Serial) bool {
	last := k.senders.last[from]
	switch {
	case k.Key.Kind == space.DirectoryGrain:
		return k.body.ReceiveLetter(letter)
	case last == nil && (proof.GetEpoch() != k.Epoch || proof.GetCount() != k.senders.forgotten):
		challenge := &nodepb.Serial{Epoch: k.Epoch, Count: k.senders.forgotten}
		k.SendNow(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: from, Body: &nodepb.Envelope_Challenge{Challenge: challenge}})
		return false
	case !After(letter.GetSerial(), last.GetSerial()):
		return true
	case !k.body.ReceiveLetter(letter):
		return false
	}
	k.noteSender(&nodepb.Delivered{Peer: from, Serial: letter.GetSerial(), Time: k.Now.Unix()})
	return true
}

// answerChallenge sends the letters again, once an append has shown that they are still this activation's to send.
func (k *Kernel) answerChallenge(from string, challenge *nodepb.Serial) {
	if to := k.post.byName[from]; to != nil && After(challenge, to.proof) {
		to.proof, to.provedBy, to.sent, to.repeats = challenge, k.Commit(), 0, 0
	}
}

// settleSenders asks before a quiet sender would leave memory, so that asking seldom loads one.
func (k *Kernel) settleSenders() time.Time {
	s, every := &k.senders, k.World.Limits.IdleTimeout/4
	switch {
	case len(s.last) == 0:
		s.settleAt = time.Time{}
	case s.settleAt.IsZero():
		s.settleAt = k.Now.Add(every)
	case !k.Now.Before(s.settleAt):
		s.settleAt = k.Now.Add(every)
		quiet := slices.DeleteFunc(slices.Sorted(maps.Keys(s.last)), func(name string) bool {
			return k.Now.Sub(time.Unix(s.last[name].GetTime(), 0)) < 2*every
		})
		for _, name := range quiet[:min(len(quiet), maxSettling)] {
			k.SendNow(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: name, Body: &nodepb.Envelope_Settle{Settle: s.last[name].GetSerial()}})
		}
	}
	return s.settleAt
}

func (k *Kernel) answerSettle(from string, last *nodepb.Serial) {
	if to := k.post.byName[from]; k.Stalled() || to != nil && !After(to.pending[0].letter.GetSerial(), last) {
		return
	}
	k.Commit()
	k.Send(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: from, Body: &nodepb.Envelope_Settled{Settled: last}})
}

func (k *Kernel) forgetSender(from string, settled *nodepb.Serial) {
	if last := k.senders.last[from]; last != nil && !After(last.GetSerial(), settled) {
		k.senders.forgotten++
		k.noteSender(&nodepb.Delivered{Peer: from})
	}
}
