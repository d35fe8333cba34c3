package grain

import (
	"iter"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	resendAfter     = 200 * time.Millisecond
	maxResendAfter  = 600 * time.Millisecond
	lazyResendAfter = 3 * time.Second
	// proofLasts is how long after an append an activation sends letters without making another. One that
	// was replaced long ago would tell the directory of entities whose end it has forgotten.
	proofLasts = nodepb.TombstoneLife / 10
	// Each message holds at most this much, or else a single letter.
	maxBatchLetters = 1024
	maxBatchBytes   = 512 << 10
)

// After reports whether one serial is later than another. Nil is earlier than all.
func After(a, b *nodepb.Serial) bool {
	return a.GetEpoch() > b.GetEpoch() || a.GetEpoch() == b.GetEpoch() && a.GetCount() > b.GetCount()
}

type pendingLetter struct {
	letter *nodepb.Letter
	// stored is the letter less what is transient, or nil if that leaves nothing.
	stored *nodepb.Letter
	needs  Ticket
}

// peer is the letters to one grain. Each message starts with the oldest that is unacknowledged,
// so the receiver can drop repeats by remembering one serial.
type peer struct {
	name    string
	pending []pendingLetter
	// sent is how many letters the last message held, and hurried whether any was not lazy.
	sent     int
	hurried  bool
	resendAt time.Time
	// repeats counts the messages since the last acknowledgement. Each waits longer, so as not to feed an overload.
	repeats int
	// proof is the peer's last challenge, and provedBy the append that answers it.
	proof    *nodepb.Serial
	provedBy Ticket
}

// tally counts unacknowledged letters.
type tally struct{ all, hurried int }

func (t *tally) add(letter *nodepb.Letter, n int) {
	t.all += n
	if !letter.GetLazy() {
		t.hurried += n
	}
}

type post struct {
	// peers is a list as well, since the order of sending must not be a map's.
	peers    []*peer
	byName   map[string]*peer
	byEntity map[uint64]tally
	total    tally
	count    uint64
	// refused is the last letter of an unknown kind to be logged.
	refused *nodepb.Serial

	posted    []*nodepb.Letter
	delivered []*nodepb.Delivered
}

func (p *post) enqueue(l pendingLetter) {
	if p.byName == nil {
		p.byName, p.byEntity = map[string]*peer{}, map[uint64]tally{}
	}
	to := p.byName[l.letter.GetTo()]
	if to == nil {
		to = &peer{name: l.letter.GetTo()}
		p.byName[to.name], p.peers = to, append(p.peers, to)
	}
	to.pending = append(to.pending, l)
	p.tally(l.letter, 1)
}

func (p *post) tally(letter *nodepb.Letter, n int) {
	p.total.add(letter, n)
	about := func(id uint64) {
		t := p.byEntity[id]
		if t.add(letter, n); t.all == 0 {
			delete(p.byEntity, id)
		} else {
			p.byEntity[id] = t
		}
	}
	about(letter.GetLocation().GetId() | letter.GetIndexEntry().GetId())
	for _, entity := range letter.GetHandover().Members() {
		about(entity.GetId())
	}
}

// dequeue takes away a peer's letters up to a serial, and returns them.
func (p *post) dequeue(name string, serial *nodepb.Serial) []pendingLetter {
	to := p.byName[name]
	if to == nil {
		return nil
	}
	n := 0
	for ; n < len(to.pending) && !After(to.pending[n].letter.GetSerial(), serial); n++ {
		p.tally(to.pending[n].letter, -1)
	}
	done := to.pending[:n]
	if n > 0 {
		to.repeats = 0
	}
	to.pending, to.sent = to.pending[n:], max(0, to.sent-n)
	if len(to.pending) == 0 {
		delete(p.byName, name)
		p.peers = slices.DeleteFunc(p.peers, func(other *peer) bool { return other == to })
	}
	return done
}

func (p *post) apply(record *nodepb.Record) {
	for _, letter := range record.GetPosted() {
		p.enqueue(pendingLetter{letter: letter, stored: lasting(letter)})
	}
	for _, delivered := range record.GetDelivered() {
		p.dequeue(delivered.GetPeer(), delivered.GetSerial())
	}
}

func (p *post) collect(record *nodepb.Record, scope Scope) {
	if scope == Changes {
		record.Posted, record.Delivered = p.posted, p.delivered
	} else {
		for _, to := range p.peers {
			for _, l := range to.pending {
				if scope == Everything {
					record.Posted = append(record.Posted, l.letter)
				} else if l.stored != nil {
					record.Posted = append(record.Posted, l.stored)
				}
			}
		}
	}
	p.posted, p.delivered = nil, nil
}

// lasting returns a letter less what is transient. A hand-over is stored even if that empties it:
// the append proves that this activation still owns what it gives away.
func lasting(letter *nodepb.Letter) *nodepb.Letter {
	if letter.GetLocation().Leased() || letter.GetIndexEntry().Leased() {
		return nil
	}
	transfer := letter.GetHandover()
	if transfer == nil {
		return letter
	}
	kept := &nodepb.Handover{ForAttach: transfer.GetForAttach(), Lost: slices.Clone(transfer.GetLost())}
	for _, entity := range transfer.GetEntities() {
		if header := entity.GetHeader(); !header.GetTransient() {
			kept.Entities = append(kept.Entities, entity)
		} else if header.GetTracked() {
			kept.Lost = append(kept.Lost, &nodepb.Entity{Id: entity.GetId(), Header: header})
		}
	}
	if len(kept.Entities) > 0 {
		kept.Receipts, kept.Horizon = transfer.GetReceipts(), transfer.GetHorizon()
	}
	return &nodepb.Letter{To: letter.GetTo(), Serial: letter.GetSerial(), Body: &nodepb.Letter_Handover{Handover: kept}}
}

// SendLetter stores a letter with the changes made so far, then sends it until it is acknowledged.
// The grain must be Awake.
func (k *Kernel) SendLetter(letter *nodepb.Letter) {
	k.Defer(func() { k.postNow(letter) })
}

func (k *Kernel) postNow(letter *nodepb.Letter) {
	k.post.count++
	letter.Serial = &nodepb.Serial{Epoch: k.Epoch, Count: k.post.count}
	pending := pendingLetter{letter: letter, stored: lasting(letter)}
	if pending.stored != nil {
		if k.Touch(); !letter.GetLazy() {
			k.Commit()
		}
		pending.needs = k.journal.open
		k.post.posted = append(k.post.posted, pending.stored)
	}
	k.post.enqueue(pending)
}

// PendingLetters iterates over the letters that are not yet acknowledged.
func (k *Kernel) PendingLetters() iter.Seq[*nodepb.Letter] {
	return func(yield func(*nodepb.Letter) bool) {
		for _, to := range k.post.peers {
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
	return &nodepb.Serial{Epoch: k.Epoch, Count: k.post.count}
}

// UrgentLetters returns how many letters that are not lazy await acknowledgement.
func (k *Kernel) UrgentLetters() int { return k.post.total.hurried }

// HasLettersAbout reports whether letters about an entity await acknowledgement: any, and any not lazy.
func (k *Kernel) HasLettersAbout(id uint64) (some, hurried bool) {
	t := k.post.byEntity[id]
	return t.all > 0, t.hurried > 0
}

// renewProof holds stored letters back until an append shows that they are still this activation's to send.
func (k *Kernel) renewProof() {
	if k.Now.Sub(k.journal.provedAt) <= proofLasts {
		return
	}
	for _, to := range k.post.peers {
		if k.IsStored(to.provedBy) && slices.ContainsFunc(to.pending, takenOnTrust) {
			to.provedBy, to.sent = k.Commit(), 0
		}
	}
}

// takenOnTrust reports whether a letter is one that its addressee stores with no challenge.
func takenOnTrust(l pendingLetter) bool {
	return l.stored.GetLocation() != nil || l.stored.GetIndexEntry() != nil || l.stored.GetActivity() != nodepb.Activity_ACTIVITY_UNSPECIFIED
}

func (k *Kernel) sendLetters() (wakeAt time.Time) {
	for _, to := range k.post.peers {
		if to.sent == 0 || !k.Now.Before(to.resendAt) || !to.hurried && k.post.total.hurried > 0 {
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
	bytes, hurried := 0, false
	for _, l := range to.pending {
		if !k.IsStored(max(l.needs, to.provedBy)) || len(batch) == maxBatchLetters || bytes > maxBatchBytes {
			break
		}
		batch, bytes = append(batch, k.asSent(l.letter)), bytes+l.letter.SizeVT()
		hurried = hurried || !l.letter.GetLazy()
	}
	if len(batch) == 0 || !hurried && to.sent > 0 && k.Now.Before(to.resendAt) {
		return
	}
	to.sent, to.hurried, to.resendAt = len(batch), hurried, k.Now.Add(lazyResendAfter)
	if hurried {
		to.resendAt = k.Now.Add(min(resendAfter*time.Duration(to.repeats+1), maxResendAfter))
		to.repeats++
	}
	k.SendNow(&nodepb.Envelope{
		Route: nodepb.Route_ROUTE_GRAIN, To: to.name,
		Body: &nodepb.Envelope_Letters{Letters: &nodepb.Letters{Letters: batch, Proof: to.proof, SentAt: k.Now.UnixMicro()}},
	})
}

func (k *Kernel) takeLetters(from string, letters *nodepb.Letters) {
	if k.Stalled() {
		return
	}
	k.Skew = k.Now.Sub(time.UnixMicro(letters.GetSentAt()))
	var last *nodepb.Serial
	hurried := false
	for _, letter := range letters.GetLetters() {
		if standing := letter.GetActivity(); standing != nodepb.Activity_ACTIVITY_UNSPECIFIED {
			k.Children.update(k.Now, &nodepb.Child{Grain: from, Activity: standing, Serial: letter.GetSerial()})
			k.Touch()
		} else if !k.takeOnce(from, letter, letters.GetProof()) {
			break
		}
		last, hurried = letter.GetSerial(), hurried || !letter.GetLazy()
	}
	if last == nil {
		return
	}
	if hurried && k.journal.dirty() {
		k.Commit()
	}
	k.outbox.acks.needs = k.journal.covering()
	k.outbox.acks.push(&nodepb.Envelope{
		Route: nodepb.Route_ROUTE_GRAIN, To: from, From: k.Name, Body: &nodepb.Envelope_Delivered{Delivered: last},
		Sealed: k.Sealed() && k.Children.awake[from],
	})
}

// RefuseLetter logs a letter of a kind that the grain does not know. It must not be acknowledged, since its
// sender would then forget it. So it comes again, until a node that knows it has the grain.
func (k *Kernel) RefuseLetter(letter *nodepb.Letter) {
	if After(letter.GetSerial(), k.post.refused) {
		k.post.refused = letter.GetSerial()
		k.Log.Error("a letter of an unknown kind waits for a newer version of Ambit", "grain", k.Name)
	}
}

func (k *Kernel) delivered(ack *nodepb.Envelope) {
	from, serial := ack.GetFrom(), ack.GetDelivered()
	done := k.post.dequeue(from, serial)
	if wakesSealed(ack, done) {
		k.SetSealed(true)
	}
	if slices.ContainsFunc(done, func(l pendingLetter) bool { return l.stored != nil }) {
		k.post.delivered = append(k.post.delivered, &nodepb.Delivered{Peer: from, Serial: serial})
		k.Touch()
	}
	for _, l := range done {
		k.body.LetterDelivered(l.letter)
	}
	if len(done) > 0 && len(k.backlog) > 0 && k.EnsureActive() {
		k.replayBacklog()
	}
}
