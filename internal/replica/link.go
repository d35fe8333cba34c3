package replica

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/wire"
)

const (
	firstBackOff = 200 * time.Millisecond
	maxBackOff   = 3 * time.Second
	// renewalRetry is the least time between two fetches of a token for one connection.
	renewalRetry = time.Second
)

// link decides when and with what token to dial.
type link struct {
	ended  bool
	dials  uint32
	dialAt time.Time
	// failures counts the connections that ended since the replica was last current.
	failures int

	token string
	// stale means that the next dial waits for a fresh token, and expired that it must be another.
	stale, expired bool
	fetching       bool
	renewAt        time.Time
	expires        int64
}

func (l *link) wakeAt(connected bool) time.Time {
	switch {
	case l.fetching:
		return time.Time{}
	case connected:
		return l.renewAt
	default:
		return l.dialAt
	}
}

// Linked reports whether the socket of the last dial is still wanted.
func (r *Replica) Linked() bool { return r.conn != nil }

// Ended reports whether the client has given up.
func (r *Replica) Ended() bool { return r.link.ended }

// NextDial returns a URL if the shell should open a socket now. Outgoing then has the Hello.
func (r *Replica) NextDial(now time.Time) (url string, due bool) {
	l := &r.link
	if r.conn != nil || l.ended || l.stale || now.Before(l.dialAt) {
		return "", false
	}
	url = r.config.URLs[int(l.dials)%len(r.config.URLs)]
	r.conn = &connection{url: url, heard: now, inFlight: map[uint64]*request{}, hello: &clientpb.Hello{
		Protocol: wire.Protocol, Token: l.token, User: r.config.User, Role: r.config.Role,
		Login: r.welcome.GetLogin(), Attempt: l.dials,
	}}
	l.dials++
	return url, true
}

// Lost takes the news that the socket has died, or could not be opened.
func (r *Replica) Lost(now time.Time, cause error) {
	if r.conn != nil {
		r.disconnect(now, clientpb.Reason_REASON_LOST, cause.Error())
	}
}

func (r *Replica) disconnect(now time.Time, reason clientpb.Reason, message string) {
	lost, l := r.conn, &r.link
	r.conn = nil
	r.requeue(lost.inFlight)
	r.sortWrites()

	retry := true
	switch reason {
	case clientpb.Reason_REASON_REPLACED, clientpb.Reason_REASON_KICKED, clientpb.Reason_REASON_REFUSED:
		retry = false
	case clientpb.Reason_REASON_TOKEN_EXPIRED:
		retry = r.config.Renewable && (r.welcome != nil || !l.expired)
		l.expired = true
	case clientpb.Reason_REASON_SHUTDOWN, clientpb.Reason_REASON_TOO_SLOW:
	default:
		reason = clientpb.Reason_REASON_LOST
	}
	l.stale, l.renewAt = r.config.Renewable, time.Time{}
	if r.welcome == nil {
		untried := int(l.dials) < len(r.config.URLs) || reason == clientpb.Reason_REASON_TOKEN_EXPIRED
		if l.dialAt = now; !retry || !untried {
			r.end(now, reason, fmt.Sprintf("cannot connect to %s: %s", lost.url, message))
		}
		return
	}
	if !retry {
		r.end(now, reason, message)
		return
	}
	if r.resume == nil {
		r.emit(Event{Kind: Disconnected, Reason: reason, Retrying: true, Text: message})
	}
	r.beginResume()
	r.backOff(now)
}

func (r *Replica) backOff(now time.Time) {
	limit := min(firstBackOff<<min(r.link.failures, 8), maxBackOff)
	r.link.failures++
	r.link.dialAt = now.Add(limit/4 + time.Duration(r.config.Rand.Int64N(int64(limit*3/4))))
}

func (r *Replica) end(now time.Time, reason clientpb.Reason, message string) {
	r.link.ended = true
	r.expireCommands(now)
	r.emit(Event{Kind: Disconnected, Reason: reason, Text: message})
}

// NeedsToken reports whether the shell should fetch a token now, and then call TokenFetched.
func (r *Replica) NeedsToken(now time.Time) bool {
	l := &r.link
	due := l.stale && !now.Before(l.dialAt) || !l.renewAt.IsZero() && !now.Before(l.renewAt)
	if !due || l.fetching || l.ended {
		return false
	}
	l.fetching = true
	return true
}

// TokenFetched takes the outcome of what NeedsToken asked for.
func (r *Replica) TokenFetched(now time.Time, token string, err error) {
	l := &r.link
	l.fetching = false
	switch {
	case l.ended:
	case r.welcomedHere():
		r.planRenewal(now, l.expires)
		if err == nil && token != l.token {
			r.queue.push(ownRequest(&clientpb.Command{Op: &clientpb.Command_Renew{Renew: &clientpb.Renew{Token: token}}}))
		}
	case err != nil && r.welcome == nil:
		r.end(now, clientpb.Reason_REASON_REFUSED, "cannot fetch a token: "+err.Error())
	case err != nil && l.expired:
		r.backOff(now)
	case err != nil:
		// The old token may still be good, and a game should outlast its login service.
		l.stale = false
	case l.expired && token == l.token:
		r.end(now, clientpb.Reason_REASON_TOKEN_EXPIRED, "the token has expired, and the token function gave the same one again")
	default:
		l.token, l.stale = token, false
	}
}

// planRenewal asks for a token when a third of this one's remaining time is left.
func (r *Replica) planRenewal(now time.Time, expires int64) {
	r.link.expires, r.link.renewAt = expires, time.Time{}
	if r.config.Renewable && expires != 0 {
		left := time.Unix(expires, 0).Sub(r.ServerTime(now))
		r.link.renewAt = now.Add(max(left/3*2, renewalRetry))
	}
}

// expiryOf reads the exp claim of a JWT that the gateway has accepted. It returns zero if there is none.
func expiryOf(token string) int64 {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	var claims struct {
		Exp float64 `json:"exp"`
	}
	if payload, err := base64.RawURLEncoding.DecodeString(encoded); err != nil || json.Unmarshal(payload, &claims) != nil {
		return 0
	}
	return int64(claims.Exp)
}
