package steer

import (
	"crypto/subtle"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/downlink"
	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// maxArrivals bounds the transfers that are under way to one gateway.
	maxArrivals = 4 * maxDepartures
	// arrivalLife is how long an arrival outlasts the last word of the other gateway.
	arrivalLife = 2 * answerWithin
	// verdictKept is far longer than the other gateway goes on asking.
	verdictKept = time.Minute
)

// verdict is the last word on a transfer. The other gateway may hear any one of the answers, in any order. If one said
// taken and another declined, both gateways would carry out the held commands.
type verdict struct {
	state  nodepb.TransferState
	noRoom bool
	at     time.Time
}

func (v verdict) status() *nodepb.TransferStatus {
	return &nodepb.TransferStatus{State: v.state, NoRoom: v.noRoom}
}

func (st *Steerer) decide(t *nodepb.Transfer, v verdict) *nodepb.TransferStatus {
	v.at = st.up.Now
	st.verdicts[t.GetId()] = v
	return v.status()
}

// arrival is a transfer at the gateway that the client goes to.
type arrival struct {
	// offer is the first Transfer, and heardAt the time of the latest.
	offer   *nodepb.Transfer
	heardAt time.Time
	ticket  []byte
	// session is nil until the client has shown the ticket.
	session *session.Session
	taken   bool
}

// answer does what a Transfer asks, if it can.
func (st *Steerer) answer(t *nodepb.Transfer) *nodepb.TransferStatus {
	const declined = nodepb.TransferState_TRANSFER_STATE_DECLINED
	if v, decided := st.verdicts[t.GetId()]; decided {
		return v.status()
	}
	a := st.arrivalFor(t)
	if a == nil {
		return st.decide(t, verdict{state: declined})
	}
	a.heardAt = st.up.Now
	s := a.session
	current := s != nil && s.Active() && s.Viewer.Current()
	switch take := t.GetStep() == nodepb.TransferStep_TRANSFER_STEP_TAKE; {
	case t.GetStep() == nodepb.TransferStep_TRANSFER_STEP_CANCEL, s != nil && s.Ended(), take && !current:
		st.drop(a)
		return st.decide(t, verdict{state: declined})
	case s == nil && st.closed():
		// The shell would turn the client's connection away, and the other gateway would hold that against the client.
		st.drop(a)
		return st.decide(t, verdict{state: declined, noRoom: true})
	case take:
		a.taken = true
		st.Stats.Arrived++
		s.Steering.StayUntil = st.up.Now.Add(leastStay)
		s.TakeOver(t)
		return st.decide(t, verdict{state: nodepb.TransferState_TRANSFER_STATE_TAKEN})
	case current:
		s.DiscardCommands(t.GetLastCommand())
		return &nodepb.TransferStatus{State: nodepb.TransferState_TRANSFER_STATE_CURRENT, Ticket: a.ticket, FarDigest: s.Viewer.FarDigest()}
	default:
		return &nodepb.TransferStatus{State: nodepb.TransferState_TRANSFER_STATE_EXPECTED, Ticket: a.ticket}
	}
}

// arrivalFor finds an arrival, or makes one for an offer if there is room. Otherwise it returns nil.
func (st *Steerer) arrivalFor(t *nodepb.Transfer) *arrival {
	if i := slices.IndexFunc(st.arrivals, func(a *arrival) bool { return a.offer.GetId() == t.GetId() }); i >= 0 {
		return st.arrivals[i]
	}
	room := st.room() > 0 && len(st.arrivals) < maxArrivals && (t.GetUrgent() || st.withinShare(st.clients()))
	if t.GetStep() != nodepb.TransferStep_TRANSFER_STEP_OFFER || !room {
		return nil
	}
	onMap := t.GetSight().GetMap()
	if _, err := st.world.Map(onMap); err != nil && onMap != "" || int(t.GetTickRate()) != st.world.TickRate {
		// The other gateway has another version of the world.
		return nil
	}
	ticket := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, st.rand.Uint64()), st.rand.Uint64())
	a := &arrival{offer: t, ticket: ticket}
	st.arrivals = append(st.arrivals, a)
	st.expected++
	return a
}

// Connect starts the session of a client that shows a ticket. It returns nil if the client has been turned away.
func (st *Steerer) Connect(conn downlink.Conn, hello *clientpb.Hello) *session.Session {
	for _, a := range st.arrivals {
		if a.session == nil && subtle.ConstantTimeCompare(a.ticket, hello.GetTicket()) == 1 {
			if a.session = st.sessions.Expect(conn, hello, a.offer); a.session != nil {
				st.expected--
			}
			return a.session
		}
	}
	goodbye := &clientpb.Goodbye{Reason: clientpb.Reason_REASON_REFUSED, Message: "the ticket is not this gateway's, or has been used or called off"}
	conn.Send(downlink.Control(&clientpb.ServerMessage{Goodbye: goodbye}))
	conn.Close()
	return nil
}

// advanceArrivals finishes the arrivals whose clients have just been told that they have arrived.
func (st *Steerer) advanceArrivals() {
	st.arrivals = slices.DeleteFunc(st.arrivals, func(a *arrival) bool {
		over := a.taken && (a.session.Ended() || a.session.Viewer.Current())
		if over {
			a.session.EndArrival()
		}
		return over
	})
}

func (st *Steerer) expireArrivals() {
	now := st.up.Now
	maps.DeleteFunc(st.verdicts, func(_ uint64, v verdict) bool { return now.Sub(v.at) > verdictKept })
	st.advanceArrivals()
	for _, a := range slices.Clone(st.arrivals) {
		if !a.taken && now.Sub(a.heardAt) > arrivalLife {
			st.drop(a)
		}
	}
}

// drop ends an arrival that has not been taken.
func (st *Steerer) drop(a *arrival) {
	st.arrivals = slices.DeleteFunc(st.arrivals, func(other *arrival) bool { return other == a })
	if a.session == nil {
		st.expected--
	} else {
		a.session.Dismiss(clientpb.Reason_REASON_LOST, "the move to this gateway has been called off")
	}
}
