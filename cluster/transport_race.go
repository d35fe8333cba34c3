//go:build race

package cluster

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"
)

// Each start of Proto.Actor's remoting replaces gRPC's global logger with an equal one, without a
// lock, so the race detector fails any process that starts it twice. In such a build, members that
// share an embedded NATS server do without gRPC, and the detector can judge the rest.
func startTransport(n *Node, at endpoint) (transport, error) {
	if !n.cfg.Relay.Embedded() {
		return startRemoting(n, at)
	}
	n.system.ProcessRegistry.Address = n.cfg.Relay.Name()
	n.system.ProcessRegistry.RegisterAddressResolver(func(pid *actor.PID) (actor.Process, bool) {
		return process(func(message any) {
			if system, running := neighbours.Load(pid.Address); running {
				system.(*actor.ActorSystem).Root.Send(actor.NewPID(pid.Address, pid.Id), message)
			}
		}), true
	})
	inbox := actor.PropsFromFunc(func(ctx actor.Context) { processOf(n.receiveByRPC)(ctx.Message()) })
	if _, err := n.system.Root.SpawnNamed(inbox, inboxName); err != nil {
		return nil, err
	}
	neighbours.Store(n.cfg.Relay.Name(), n.system)
	return neighbour(n.cfg.Relay.Name()), nil
}

// neighbours holds the actor systems of this process, by address.
var neighbours sync.Map

type neighbour string

func (neighbour) setMembers(protocluster.Members) {}
func (address neighbour) stop()                   { neighbours.Delete(string(address)) }
