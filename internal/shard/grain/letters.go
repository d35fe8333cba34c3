package grain

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A letter is a message between grains that no crash loses. The sender stores the letter in the same record as the
// change that caused it, and then sends it until the receiver acknowledges having stored it. A letter is urgent unless it
// is marked lazy: both ends store a lazy one with their next checkpoint. An urgent letter that is marked patient is stored
// at once only by its sender. This file is the sender, and inbox.go the receiver.

const (
	resendAfter     = 200 * time.Millisecond
	maxResendAfter  = 600 * time.Millisecond
	lazyResendAfter = 3 * time.Second
	// fenceCheckLasts is how long after an append an activation sends letters without making another.
	fenceCheckLasts = nodepb.TombstoneLife / 10
	// Each message holds at most this much, or else a single letter.
	maxBatchLetters = 1024
	maxBatchBytes   = 512 << 10
	// Each message repeats the letters that are unacknowledged, so only a few small ones may be patient.
	maxPatientLetters = 8
	maxPatientBytes   = 8 << 10
)

// After reports whether one serial is later than another. Nil is earlier than all.
func After(a, b *nodepb.Serial) bool {
	return a.GetEpoch() > b.GetEpoch() || a.GetEpoch() == b.GetEpoch() && a.GetCount() > b.GetCount()
}

func isUrgent(letter *nodepb.Letter) bool { return !letter.GetLazy() }

func wantsPromptAck(letter *nodepb.Letter) bool { return isUrgent(letter) && !letter.GetPatient() }

// isAckedPromptly reports whether a message's receiver appends at once. It does for a full one, since more letters wait.
func isAckedPromptly(batch []*nodepb.Letter) bool {
	return len(batch) == maxBatchLetters || slices.ContainsFunc(batch, wantsPromptAck)
}

type pendingLetter struct {
	letter *nodepb.Letter
	// stored is the letter less what is transient, or nil if that leaves nothing.
	stored *nodepb.Letter
	// gate is what the letter waits for before it leaves.
	gate
}

func (l pendingLetter) isUnstoredHandover() bool {
	return l.stored == nil && l.letter.GetHandover() != nil
}

// mayLeave lets a hand-over ask for an invitation at once, since its target will not take it yet.
func (l pendingLetter) mayLeave(progress gate) bool {
	return l.opensAt(progress) || l.isUnstoredHandover() && l.letter.GetInvitation() == nil
}

func (l pendingLetter) reportsActive() bool { return l.letter.GetActivity() == active }

// unchallenged reports whether the receiver stores this kind of letter without a challenge.
func (l pendingLetter) unchallenged() bool {
	return l.stored.GetLocation() != nil || l.stored.GetIndexEntry() != nil || l.stored.GetActivity() != noActivity
}

// peer is the letters to one grain. Each message starts with the oldest that is unacknowledged,
// so the receiver can drop repeats by remembering one serial.
type peer struct {
	name    string
	pending []pendingLetter
	// sent is how many letters the last message held, and ackIsPrompt whether the peer appends at once for any of them.
	sent        int
	ackIsPrompt bool
	resendAt    time.Time
	// repeats counts the messages since the last acknowledgement. Each waits longer, so as not to feed an overload.
	repeats int
	// lastUrgent is the serial of the newest urgent letter.
	lastUrgent *nodepb.Serial
	// challenge is the peer's last. No letter leaves until the append fenceCheck is stored.
	challenge  *nodepb.Serial
	fenceCheck Ticket
}

func (p *peer) hasUnsentUrgent() bool {
	return p.sent < len(p.pending) && !After(p.pending[p.sent].letter.GetSerial(), p.lastUrgent)
}

// Tally counts unacknowledged letters: all of them, those that are neither lazy nor patient, and those of two kinds.
// Only the second are acknowledged soon enough for a reply to wait for them.
type Tally struct{ All, Urgent, Promises, Seals int32 }

func (t *Tally) add(letter *nodepb.Letter, n int32) {
	t.All += n
	if wantsPromptAck(letter) {
		t.Urgent += n
	}
	switch letter.GetBody().(type) {
	case *nodepb.Letter_Promise:
		t.Promises += n
	case *nodepb.Letter_Seal:
		t.Seals += n
	}
}

// letters holds a grain's unacknowledged letters.
type letters struct {
	// peers is a list as well, since the order of sending must not be a map's.
	peers    []*peer
	byName   map[string]*peer
	byEntity map[uint64]Tally
	total    Tally
	// count numbers this activation's letters.
	count uint64
}

func (ls *letters) enqueue(l pendingLetter) {
	to := ls.byName[l.letter.GetTo()]
	if to == nil {
		to = &peer{name: l.letter.GetTo()}
		ls.byName[to.name] = to
		ls.peers = append(ls.peers, to)
	}
	to.pending = append(to.pending, l)
	if isUrgent(l.letter) {
		to.lastUrgent = l.letter.GetSerial()
	}
	ls.tally(l.letter, 1)
}

func (ls *letters) tally(letter *nodepb.Letter, n int32) {
	ls.total.add(letter, n)
	about := func(id uint64) {
		t := ls.byEntity[id]
		t.add(letter, n)
		if t.All == 0 {
			delete(ls.byEntity, id)
		} else {
			ls.byEntity[id] = t
		}
	}
	about(cmp.Or(letter.GetLocation().GetId(), letter.GetIndexEntry().GetId()))
	for _, entity := range letter.GetHandover().Members() {
		about(entity.GetId())
	}
}

// dequeue removes the letters to a peer up to a serial, and returns them.
func (ls *letters) dequeue(name string, serial *nodepb.Serial) []pendingLetter {
	to := ls.byName[name]
	if to == nil {
		return nil
	}
	n := 0
	for ; n < len(to.pending) && !After(to.pending[n].letter.GetSerial(), serial); n++ {
		ls.tally(to.pending[n].letter, -1)
		to.repeats = 0
	}
	done := to.pending[:n]
	to.pending, to.sent = to.pending[n:], max(0, to.sent-n)
	if len(to.pending) == 0 {
		delete(ls.byName, name)
		ls.peers = slices.DeleteFunc(ls.peers, func(other *peer) bool { return other == to })
	}
	return done
}

func (ls *letters) apply(record *nodepb.Record) {
	for _, letter := range record.GetPosted() {
		ls.enqueue(pendingLetter{letter: letter, stored: storedPart(letter)})
	}
	for _, ack := range record.GetDelivered() {
		ls.dequeue(ack.GetPeer(), ack.GetSerial())
	}
}

func (ls *letters) snapshot(scope Scope) (posted []*nodepb.Letter) {
	for _, to := range ls.peers {
		for _, l := range to.pending {
			if scope == Everything {
				posted = append(posted, l.letter)
			} else if l.stored != nil {
				posted = append(posted, l.stored)
			}
		}
	}
	return posted
}

// storedPart returns a letter less what is transient, or nil if that leaves nothing.
func storedPart(letter *nodepb.Letter) *nodepb.Letter {
	if !isStored(letter) {
		return nil
	}
	whole := letter.GetHandover()
	if whole == nil {
		return letter
	}
	kept := &nodepb.Handover{ForAttach: whole.GetForAttach(), Lost: slices.Clone(whole.GetLost())}
	for _, entity := range whole.GetEntities() {
		if header := entity.GetHeader(); !header.GetTransient() {
			kept.Entities = append(kept.Entities, entity)
		} else if header.GetTracked() {
			kept.Lost = append(kept.Lost, &nodepb.Entity{Id: entity.GetId(), Header: header})
		}
	}
	if len(kept.Entities) > 0 {
		kept.Receipts, kept.Horizon = whole.GetReceipts(), whole.GetHorizon()
	}
	return &nodepb.Letter{To: letter.GetTo(), Serial: letter.GetSerial(), Body: &nodepb.Letter_Handover{Handover: kept}}
}

// SendLetter stores a letter with the changes made so far, then sends it until it is acknowledged.
// EnsureActive must have returned true.
func (k *Kernel) SendLetter(letter *nodepb.Letter) {
	k.Defer(func() {
		k.letters.count++
		letter.Serial = k.LastSerial()
		if to := k.letters.byName[letter.GetTo()]; letter.GetPatient() {
			letter.Patient = (to == nil || len(to.pending) < maxPatientLetters) && letter.SizeVT() <= maxPatientBytes
		}
		pending := pendingLetter{letter: letter, stored: storedPart(letter)}
		if pending.stored != nil {
			k.Touch()
			if !letter.GetLazy() {
				k.Commit()
			}
			pending.needs = k.journal.open
			k.Unsaved.Posted = append(k.Unsaved.Posted, pending.stored)
		} else if pending.isUnstoredHandover() {
			pending.gate = k.effectGate()
		}
		k.letters.enqueue(pending)
	})
}

// HurryLetters has every letter that is pending now acknowledged as soon as it can be, for somebody has begun to wait.
func (k *Kernel) HurryLetters() {
	for _, to := range k.letters.peers {
		l := &to.pending[len(to.pending)-1]
		if wantsPromptAck(l.letter) {
			continue
		}
		if !k.IsStored(l.needs) {
			k.Commit()
		}
		// Messages share a letter, so it is replaced and never changed.
		k.letters.tally(l.letter, -1)
		l.letter = l.letter.CloneVT()
		l.letter.Lazy, l.letter.Patient = false, false
		k.letters.tally(l.letter, 1)
		to.sent, to.lastUrgent = 0, l.letter.GetSerial()
	}
}

// PendingLetters iterates over the letters that are not yet acknowledged.
func (k *Kernel) PendingLetters() iter.Seq[*nodepb.Letter] {
	return func(yield func(*nodepb.Letter) bool) {
		for _, to := range k.letters.peers {
			for _, l := range to.pending {
				if !yield(l.letter) {
					return
				}
			}
		}
	}
}

// LastSerial returns the serial of the newest letter.
func (k *Kernel) LastSerial() *nodepb.Serial {
	return &nodepb.Serial{Epoch: k.Epoch, Count: k.letters.count}
}

// Pending counts the letters that await acknowledgement, and PendingAbout those of them that concern an entity.
func (k *Kernel) Pending() Tally               { return k.letters.total }
func (k *Kernel) PendingAbout(id uint64) Tally { return k.letters.byEntity[id] }

// renewFenceCheck holds unchallenged letters back until a recent append shows that they are still this activation's
// to send. An activation that was replaced long ago would otherwise tell the directory of an entity
// whose tombstone the directory has dropped.
func (k *Kernel) renewFenceCheck() {
	if k.Now.Sub(k.journal.fenceCheckedAt) <= fenceCheckLasts {
		return
	}
	for _, to := range k.letters.peers {
		if k.IsStored(to.fenceCheck) && slices.ContainsFunc(to.pending, pendingLetter.unchallenged) {
			to.fenceCheck, to.sent = k.Commit(), 0
		}
	}
}

func (k *Kernel) sendLetters() (wakeAt time.Time) {
	for _, to := range k.letters.peers {
		// An urgent letter does not wait for an acknowledgement that itself waits for a checkpoint.
		mayOvertake := !to.ackIsPrompt && to.hasUnsentUrgent()
		if to.sent == 0 || !k.Now.Before(to.resendAt) || mayOvertake {
			k.sendBatch(to)
		}
		if to.sent > 0 {
			wakeAt = deadline.Earliest(wakeAt, to.resendAt)
		}
	}
	return wakeAt
}

func (k *Kernel) sendBatch(to *peer) {
	var batch []*nodepb.Letter
	bytes := 0
	for _, l := range to.pending {
		if !l.mayLeave(k.progress()) || !k.IsStored(to.fenceCheck) || len(batch) == maxBatchLetters || bytes > maxBatchBytes {
			break
		}
		if k.awaitsSeal(l.letter) {
			break
		}
		batch = append(batch, k.asSent(l.letter))
		bytes += l.letter.SizeVT()
	}
	overtakes := to.sent > 0 && k.Now.Before(to.resendAt)
	if len(batch) == 0 || overtakes && !isAckedPromptly(batch) && !slices.ContainsFunc(batch[min(to.sent, len(batch)):], isUrgent) {
		return
	}
	if overtakes {
		to.repeats = 0
	}
	to.sent, to.ackIsPrompt = len(batch), isAckedPromptly(batch)
	to.resendAt = k.Now.Add(lazyResendAfter)
	if slices.ContainsFunc(batch, isUrgent) {
		to.repeats++
		to.resendAt = k.Now.Add(min(resendAfter*time.Duration(to.repeats), maxResendAfter))
	}
	k.SendNow(&nodepb.Envelope{
		Route: nodepb.Route_ROUTE_GRAIN, To: to.name,
		Body: &nodepb.Envelope_Letters{Letters: &nodepb.Letters{Letters: batch, Proof: to.challenge, SentAt: k.Now.UnixMicro()}},
	})
}

func (k *Kernel) receiveAck(ack *nodepb.Envelope) {
	from, serial := ack.GetFrom(), ack.GetDelivered()
	done := k.letters.dequeue(from, serial)
	if ack.GetSealed() && slices.ContainsFunc(done, pendingLetter.reportsActive) {
		// This cell has become active in an instance that is being dropped.
		k.CloseSeal(ack.GetRescue())
	}
	if slices.ContainsFunc(done, func(l pendingLetter) bool { return l.stored != nil }) {
		k.Unsaved.Delivered = append(k.Unsaved.Delivered, &nodepb.Delivered{Peer: from, Serial: serial})
		k.TouchLazily()
	}
	// A crash would only have the grain say again that it is active.
	if slices.ContainsFunc(done, func(l pendingLetter) bool { return l.stored != nil && !l.reportsActive() }) {
		k.Touch()
	}
	for _, l := range done {
		k.machine.LetterDelivered(l.letter)
	}
	if len(done) > 0 && len(k.backlog) > 0 && k.EnsureActive() {
		k.retryBacklog()
	}
}

// answerChallenge sends the letters again, once an append has shown that they are still this activation's to send.
func (k *Kernel) answerChallenge(from string, challenge *nodepb.Serial) {
	if to := k.letters.byName[from]; to != nil && After(challenge, to.challenge) {
		to.challenge, to.fenceCheck = challenge, k.Commit()
		to.sent, to.repeats = 0, 0
	}
}

// answerSettle lets a receiver forget this grain, once the acknowledgements up to last are stored.
func (k *Kernel) answerSettle(from string, last *nodepb.Serial) {
	to := k.letters.byName[from]
	unacknowledged := to != nil && !After(to.pending[0].letter.GetSerial(), last)
	if unacknowledged || k.Stalled() {
		return
	}
	// Nobody waits for the answer, so it goes with the next checkpoint.
	k.Touch()
	k.outbox.acks.needs = k.journal.open
	k.outbox.acks.push(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: from, Body: &nodepb.Envelope_Settled{Settled: last}})
}
