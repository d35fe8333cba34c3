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
	// takenKept is far longer than the other gateway goes on asking. To decline a session that was taken would have
	// its commands carried out twice.
	takenKept = time.Minute
)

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
	if _, taken := st.taken[t.GetId()]; taken {
		return &nodepb.TransferStatus{State: nodepb.TransferState_TRANSFER_STATE_TAKEN}
	}
	declined := &nodepb.TransferStatus{State: nodepb.TransferState_TRANSFER_STATE_DECLINED}
	a := st.arrivalFor(t)
	if a == nil {
		return declined
	}
	a.heardAt = st.up.Now
	s := a.session
	current := s != nil && s.Active() && s.Viewer.Current()
	switch take := t.GetStep() == nodepb.TransferStep_TRANSFER_STEP_TAKE; {
	case t.GetStep() == nodepb.TransferStep_TRANSFER_STEP_CANCEL, s != nil && s.Ended(), take && !current:
		st.drop(a)
		return declined
	case take:
		a.taken, st.taken[t.GetId()] = true, st.up.Now
		st.Stats.Arrived++
		s.Steering.StayUntil = st.up.Now.Add(leastStay)
		s.TakeOver(t)
		return &nodepb.TransferStatus{State: nodepb.TransferState_TRANSFER_STATE_TAKEN}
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
	maps.DeleteFunc(st.taken, func(_ uint64, at time.Time) bool { return now.Sub(at) > takenKept })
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
