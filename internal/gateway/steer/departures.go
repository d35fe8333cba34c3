package steer

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// repeatEvery is how often a Transfer is sent. The last step is repeated in every round, since the client waits.
	repeatEvery = 250 * time.Millisecond
	// answerWithin is how long the other gateway may be silent, dialWithin how long the client may take to reach it, and
	// departWithin how long the whole may take.
	answerWithin = 2 * time.Second
	dialWithin   = 5 * time.Second
	departWithin = 20 * time.Second
	// holdFor, and two ticks, is the longest that commands wait for earlier ones to finish.
	holdFor = 250 * time.Millisecond
	// patience is how long a departure waits for a better moment than the present one.
	patience = time.Second
	// A transfer that fails for a passing reason is tried again after retryAfter. One that fails at the client may do so
	// for good, as when a firewall is in the way. The wait then starts at firstBackOff, and doubles up to 64 times that.
	retryAfter   = time.Second
	firstBackOff = time.Minute
)

// phase is how far a departure has got.
//
//	phase      waits for
//	offering   the other gateway's ticket, which the client is then sent
//	loading    the client to copy its commands, and the other gateway to have sent it the whole view
//	ready      this gateway to have delivered every event from before that, and a moment with no call under way
//	holding    the commands under way to finish. Later ones are held, and if that takes long the phase is ready again
//	releasing  the other gateway to say whether it has taken the session. The client is sent nothing meanwhile
type phase uint8

const (
	offering phase = iota
	loading
	ready
	holding
	releasing
)

// departure is a transfer at the gateway that the client leaves.
type departure struct {
	id      uint64
	session *session.Session
	to, url string
	urgent  bool
	phase   phase
	// status is the furthest that has been heard.
	status *nodepb.TransferStatus
	// phaseAt is when the phase began. No commands are held before holdAt.
	beganAt, phaseAt, holdAt, heardAt, sentAt time.Time
	// take is the last Transfer, which must not change once it has been sent.
	take *nodepb.Transfer
	// socketGone means that the session is kept only to see who carries out its held commands.
	socketGone, over bool
}

func (st *Steerer) depart(s *session.Session, to *peer, urgent bool) {
	now := st.up.Now
	d := &departure{id: st.rand.Uint64(), session: s, to: to.name, url: to.GetUrl(), urgent: urgent, beganAt: now, phaseAt: now, heardAt: now}
	st.departures = append(st.departures, d)
	to.Clients++
	to.Room--
	s.BeginDeparture()
	st.tell(d, nodepb.TransferStep_TRANSFER_STEP_OFFER)
}

func (st *Steerer) tell(d *departure, step nodepb.TransferStep) {
	transfer := d.take
	if transfer == nil {
		transfer = d.session.Describe(step)
		transfer.Id, transfer.Urgent = d.id, d.urgent
		transfer.TickRate = uint32(st.world.TickRate)
	}
	if step == nodepb.TransferStep_TRANSFER_STEP_TAKE {
		d.take = transfer
	}
	d.sentAt = st.up.Now
	st.send(d.to, &nodepb.Steering{Kind: &nodepb.Steering_Transfer{Transfer: transfer}})
}

func (d *departure) enter(p phase, now time.Time) { d.phase, d.phaseAt = p, now }

func (st *Steerer) hearStatus(status *nodepb.TransferStatus) {
	i := slices.IndexFunc(st.departures, func(d *departure) bool { return d.id == status.GetId() })
	if i < 0 {
		return
	}
	d, now := st.departures[i], st.up.Now
	defer st.forgetDepartures()
	switch state := status.GetState(); {
	case state == nodepb.TransferState_TRANSFER_STATE_TAKEN && d.phase == releasing:
		d.over = true
		st.Stats.Departed++
		st.departedAt = now
		d.session.Depart()
	case st.overdue(d):
	case state == nodepb.TransferState_TRANSFER_STATE_DECLINED && (d.phase == offering || status.GetNoRoom()):
		if p := st.peers.named(d.to); p != nil {
			p.Room = 0
		}
		st.callOff(d, "the other gateway has no room", false)
	case state == nodepb.TransferState_TRANSFER_STATE_DECLINED:
		st.callOff(d, "the client's connection to the other gateway has ended", true)
	case d.phase != releasing && state >= d.status.GetState():
		d.status, d.heardAt = status, now
		if d.phase == offering {
			d.enter(loading, now)
			d.session.Steer(&clientpb.Steer{Url: d.url, Ticket: status.GetTicket()})
		}
	}
}

func (st *Steerer) advanceDepartures(afterRound bool) {
	for _, d := range st.departures {
		if !st.overdue(d) && afterRound {
			st.advance(d)
		}
	}
	st.forgetDepartures()
}

func (st *Steerer) forgetDepartures() {
	st.departures = slices.DeleteFunc(st.departures, func(d *departure) bool { return d.over })
}

// overdue ends a departure that cannot go on, and reports whether it is over.
func (st *Steerer) overdue(d *departure) bool {
	s, now := d.session, st.up.Now
	switch silent := now.Sub(d.heardAt) > answerWithin; {
	case d.over:
	case !s.Active():
		st.callOff(d, "the session has ended", false)
	case d.phase == releasing && silent:
		// The other gateway may be carrying out the held commands, so this one must not.
		d.over = true
		st.Stats.CalledOff++
		s.Dismiss(clientpb.Reason_REASON_LOST, "the gateway that was taking over the connection does not answer; connect again")
	case d.phase == releasing:
	case silent || !st.up.Reachable():
		st.callOff(d, "the other gateway does not answer", false)
	case s.Upset():
		st.callOff(d, "the client's view has changed", false)
	case d.phase == loading && !d.copying() && now.Sub(d.phaseAt) > dialWithin:
		st.log.Warn("a client could not reach the gateway that it was steered to; check that gateway's --public-url", "user", s.User, "url", d.url)
		st.callOff(d, "the client did not reach the other gateway", true)
	case now.Sub(d.beganAt) > departWithin:
		st.callOff(d, "it took too long", true)
	}
	return d.over
}

func (d *departure) copying() bool { return bytes.Equal(d.session.Copying(), d.status.GetTicket()) }

func (st *Steerer) advance(d *departure) {
	s, now := d.session, st.up.Now
	if d.phase == loading && d.copying() && d.status.GetState() == nodepb.TransferState_TRANSFER_STATE_CURRENT {
		// The other gateway keeps every event from now on, so this one must deliver all that came before.
		s.Viewer.CatchUp()
		d.enter(ready, now)
	}
	if d.phase == ready && !now.Before(d.holdAt) && s.Viewer.CaughtUp() {
		// Each gateway polls for what is held from anywhere, so the two may differ for a moment.
		calm := !s.AwaitsReplies() && s.Viewer.FarDigest() == d.status.GetFarDigest()
		if calm || now.Sub(d.phaseAt) > patience {
			s.HoldCommands()
			d.enter(holding, now)
		}
	}
	switch tick := time.Second / time.Duration(st.world.TickRate); {
	case d.phase != holding:
	// The other gateway may have had a withheld call before it began to keep events, so only this one can deliver that.
	case s.Drained() && !st.withholds(s.User) && now.Sub(d.heardAt) <= 2*repeatEvery+2*tick:
		s.Viewer.Pause()
		d.enter(releasing, now)
		d.heardAt = now
	case now.Sub(d.phaseAt) > holdFor+2*tick:
		s.ReleaseCommands()
		d.enter(ready, now)
		d.holdAt = now.Add(patience)
	}
	switch {
	case d.phase == releasing:
		st.tell(d, nodepb.TransferStep_TRANSFER_STEP_TAKE)
	case now.Sub(d.sentAt) < repeatEvery && d.phase != loading:
	case d.phase == offering:
		st.tell(d, nodepb.TransferStep_TRANSFER_STEP_OFFER)
	case d.copying() || now.Sub(d.sentAt) >= repeatEvery:
		st.tell(d, nodepb.TransferStep_TRANSFER_STEP_POLL)
	}
}

// callOff lets the session go on as before. The other gateway must not have taken it. Lasting means that the same may
// happen on every try.
func (st *Steerer) callOff(d *departure, why string, lasting bool) {
	s := d.session
	d.over = true
	st.Stats.CalledOff++
	st.log.Debug("called off a client's move", "user", s.User, "url", d.url, "cause", why)
	cancel := &nodepb.Transfer{Id: d.id, Step: nodepb.TransferStep_TRANSFER_STEP_CANCEL}
	st.send(d.to, &nodepb.Steering{Kind: &nodepb.Steering_Transfer{Transfer: cancel}})
	if !s.Active() {
		return
	}
	var backOff time.Duration
	if lasting {
		backOff = firstBackOff << min(s.Steering.Failures, 6)
		s.Steering.Failures = min(s.Steering.Failures, 6) + 1
	}
	s.Steering.RetryAt = st.up.Now.Add(retryAfter)
	s.Steering.StayUntil = st.up.Now.Add(cmp.Or(backOff, retryAfter))
	if d.phase != offering {
		s.Steer(&clientpb.Steer{})
	}
	s.EndDeparture()
	if d.socketGone {
		s.End()
	}
}

// Disconnect ends a session whose socket has died. What the client sent before that still counts, even if it is held.
func (st *Steerer) Disconnect(s *session.Session) {
	i := slices.IndexFunc(st.departures, func(d *departure) bool { return d.session == s })
	if i < 0 {
		s.End()
		return
	}
	d := st.departures[i]
	d.socketGone = true
	if d.phase != releasing {
		st.callOff(d, "the client has gone", false)
		st.forgetDepartures()
	}
}
