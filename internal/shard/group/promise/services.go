package promise

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// A call to an outside service stays in the group that made it. The group has its shell make the call, again and
// again with the promise's key, until an attempt has an outcome.

const (
	// maxCalling bounds one group's attempts at one service that await an answer.
	maxCalling = 64
	// answerGrace is how long an answer may take to come from the shell.
	answerGrace = time.Second
)

func (q *Queue) callService(p *promise) {
	name := p.GetService().GetService()
	service := q.k.World.Logic.ServiceNamed(name)
	switch {
	case !q.k.IsStored(p.storedBy):
		// The outside world must not act on a cause that a crash can take back.
	case service == nil:
		q.backOff(p)
		q.warn("a call waits for a build of the game that has its outside service", name)
	case q.calling[name][p.GetKey()] != nil:
		q.callAgain(p, "no answer came")
	case len(q.calling[name]) < maxCalling:
		if q.calling[name] == nil {
			q.calling[name] = map[string]*promise{}
		}
		q.calling[name][p.GetKey()] = p
		// The call may wait for one timeout in the shell's pool, and then run for another.
		p.retryAt = q.k.Now.Add(2*service.Timeout + answerGrace)
		call := &nodepb.ServiceCall{Service: name, Args: p.GetService().GetArgs(), Key: p.GetKey()}
		q.k.SendNow(&nodepb.Envelope{Route: nodepb.Route_ROUTE_SERVICE, Body: &nodepb.Envelope_ServiceCall{ServiceCall: call}})
	}
}

func (q *Queue) callAgain(p *promise, cause string) {
	name := p.GetService().GetService()
	delete(q.calling[name], p.GetKey())
	q.backOff(p)
	q.warn("a call to an outside service has no outcome yet, and will be repeated", name, "key", p.GetKey(), "cause", cause)
}

// TakeServiceAnswer takes what came of an attempt. The attempt may have been an earlier activation's, or one that
// was given up. Its outcome counts even so, since every attempt has the same key.
func (q *Queue) TakeServiceAnswer(answer *nodepb.ServiceAnswer) {
	for _, p := range q.held {
		if p.GetKey() != answer.GetKey() || p.ended {
			continue
		}
		switch failure := answer.GetFailure(); failure.GetCode() {
		case unknown:
			q.callAgain(p, failure.GetMessage())
		case clientpb.Code_CODE_RATE_LIMITED:
			// The service has not been troubled. If this call backed off as those do that had a place, it might never get one.
			p.pause = 0
			q.callAgain(p, failure.GetMessage())
		default:
			delete(q.calling[p.GetService().GetService()], p.GetKey())
			q.settle(p, &clientpb.Reply{Result: answer.GetResult(), Failure: failure})
		}
		return
	}
}
