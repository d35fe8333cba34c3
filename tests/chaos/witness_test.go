//go:build unix

package chaos

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// witness is a spectator with everything in view, to whom nothing may be removed, added twice or taken back.
type witness struct {
	*client.Client
	t *testing.T

	mu             sync.Mutex
	faults         []string
	stocks         map[client.ID]int64
	disconnections []client.Disconnection
}

func watch(t *testing.T, user, mapName string, urls ...string) *witness {
	w := &witness{Client: dial(t, user, client.Spectator, urls...), t: t, stocks: map[client.ID]int64{}}
	w.Listen(client.Listener{
		Add:    func(e client.Entity) { w.locked(func() { w.added(e) }) },
		Change: func(e client.Entity, _ string, _ client.Value) { w.locked(func() { w.changed(e) }) },
		Remove: func(e client.Entity, destroyed bool) {
			w.locked(func() { w.fault("%s was removed (destroyed: %t)", e.ID(), destroyed) })
		},
		Disconnected: func(d client.Disconnection) { w.locked(func() { w.disconnections = append(w.disconnections, d) }) },
	})
	_, err := settle(t, w.Client, client.View{Map: mapName, At: client.Point{1, 1, 1}})
	must(t, err)
	must(t, w.WaitSynced(testcluster.Context(t)))
	return w
}

func (w *witness) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *witness) fault(format string, args ...any) {
	if len(w.faults) < 10 {
		w.faults = append(w.faults, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
	}
}

func (w *witness) added(e client.Entity) {
	if _, seen := w.stocks[e.ID()]; seen {
		w.fault("%s was added again", e.ID())
	}
	w.changed(e)
}

func (w *witness) changed(e client.Entity) {
	stock := e.Field("stock").Int()
	if stock < w.stocks[e.ID()] {
		w.fault("the stock of %s went from %d back to %d", e.ID(), w.stocks[e.ID()], stock)
	}
	w.stocks[e.ID()] = stock
}

// converges waits until the replica has the entities as they are, and reports what went wrong on the way.
func (w *witness) converges(final []client.Record) {
	w.t.Helper()
	w.report()
	testcluster.Eventually(w.t, "the viewer has the last state", func() bool {
		return !slices.ContainsFunc(final, func(want client.Record) bool {
			got, held := w.Entity(want.ID())
			return !held || got.At() != want.At() || got.Field("stock").Int() != want.Field("stock").Int()
		})
	})
	w.report()
}

func (w *witness) report() {
	w.t.Helper()
	var faults []string
	w.locked(func() { faults, w.faults = w.faults, nil })
	for _, fault := range faults {
		w.t.Error(fault)
	}
}

func (w *witness) outages() (disconnections []client.Disconnection) {
	w.locked(func() { disconnections = slices.Clone(w.disconnections) })
	return disconnections
}

// undisturbed is converges for a viewer that must never have lost its connection.
func (w *witness) undisturbed(final []client.Record) {
	w.t.Helper()
	w.converges(final)
	if lost := w.outages(); len(lost) > 0 {
		w.t.Errorf("the viewer was disconnected: %+v", lost)
	}
}
