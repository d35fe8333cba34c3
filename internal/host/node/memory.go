package node

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.opentelemetry.io/otel/metric"

	"github.com/ambit-net/ambit/internal/process/memory"
)

// cgroupShare leaves room for the program's code, for sockets, and for the runtime to overshoot its limit a little.
const cgroupShare = 0.85

// KeepHeapSmall is for a command that runs a gateway, and has its process to itself. A tick makes little garbage, so
// collecting twice as often costs a few percent of CPU and saves a quarter of its memory. GOGC overrides it.
func KeepHeapSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}

// watchMemory gives the runtime a share of the cgroup's limit, unless it has a limit from GOMEMLIMIT
// or from the program, and keeps the node's gauge up to date.
func (n *Node) watchMemory() {
	if memory.Read().Limit == 0 {
		_, err := memlimit.Set(memlimit.WithRatio(cgroupShare))
		if err != nil && !errors.Is(err, memlimit.ErrNoCgroup) && !errors.Is(err, memlimit.ErrCgroupsNotSupported) {
			n.config.Log.Warn("cannot read the memory limit of the cgroup; set GOMEMLIMIT", "error", err)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.memory.Run(ctx, n.config.Log) })
	n.cleanups.add(func() {
		stop()
		running.Wait()
	})
}

// gatewayPressure lets the shards of the same process give way first: the memory is most likely theirs,
// and clients that were sent away would have no other gateway to go to.
func (n *Node) gatewayPressure(besideShards bool) memory.Source {
	if !besideShards {
		return n.memory.Pressure
	}
	return func() memory.Pressure { return max(n.memory.Pressure(), memory.Tight) - 1 }
}

func (n *Node) observeMemory(provider metric.MeterProvider) error {
	meter := provider.Meter("ambit/node")
	gauge := func(name, unit, description string, read func() uint64) error {
		_, err := meter.Int64ObservableGauge("ambit.memory."+name, metric.WithUnit(unit), metric.WithDescription(description),
			metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
				o.Observe(int64(read()))
				return nil
			}))
		return err
	}
	return errors.Join(
		gauge("held", "By", "Memory that the process holds, without its garbage.", func() uint64 { return memory.Read().Held }),
		gauge("limit", "By", "The process's memory limit, or 0 if it has none.", func() uint64 { return memory.Read().Limit }),
		gauge("pressure", "", "0 is ample, 1 tight, 2 full and 3 critical.", func() uint64 { return uint64(n.memory.Pressure()) }))
}
