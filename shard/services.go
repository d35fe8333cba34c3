package shard

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/cluster"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/activation"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// maxWaitingCalls bounds the calls to one outside service that wait for a place in its pool.
const maxWaitingCalls = 4096

// servicePool bounds a shard's calls to one outside service. Each service has its own, so one that hangs holds up no other.
type servicePool struct {
	*logic.Service
	// places holds a token for each call that is running.
	places  chan struct{}
	waiting atomic.Int64
}

func newServicePools(rules *logic.Rules) map[string]*servicePool {
	pools := map[string]*servicePool{}
	if rules != nil {
		for name, service := range rules.Services {
			pools[name] = &servicePool{Service: service, places: make(chan struct{}, service.Concurrency)}
		}
	}
	return pools
}

// callService carries out a group's call to an outside service, off the group's goroutine. Close does not wait
// for the call, since the game's function may never return.
func (s *Shard) callService(call *nodepb.Envelope) {
	pool := s.services[call.GetServiceCall().GetService()]
	if pool.waiting.Add(1) > maxWaitingCalls {
		pool.waiting.Add(-1)
		s.node.Send(&cluster.Mail{Envelope: activation.PutOffService(call)})
		return
	}
	go func() {
		answer := activation.PutOffService(call)
		entered := pool.enter(s.ctx)
		if entered {
			answer = activation.CallService(s.ctx, s.env, call)
			<-pool.places
		}
		if s.ctx.Err() == nil {
			s.node.Send(&cluster.Mail{Envelope: answer})
		}
	}()
}

// enter waits for a place, and reports whether one came free within the service's timeout.
func (p *servicePool) enter(ctx context.Context) bool {
	defer p.waiting.Add(-1)
	select {
	case p.places <- struct{}{}:
		return true
	case <-time.After(p.Timeout):
		return false
	case <-ctx.Done():
		return false
	}
}
