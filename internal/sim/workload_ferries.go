package sim

import (
	"time"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// ferries is the workload of passengers that change ships while those cross borders and maps. Nothing but an
// attach is sent to a passenger, so one that is refused must leave it on the ship that it was on.
type ferries struct {
	unchecked
	*history
	ships, passengers []uint64
}

func startFerries(h *history) workload {
	f := &ferries{history: h}
	for range 3 {
		h.spawnOnce("Crate", "", func(id uint64) { f.ships = append(f.ships, id) })
	}
	for range 2 {
		h.spawnOnce("Crate", "", func(id uint64) { f.passengers = append(f.passengers, id) })
	}
	for _, w := range h.servers {
		h.every(150*time.Millisecond, func() { f.command(w) })
	}
	return f
}

func (f *ferries) command(w *witness) {
	if len(f.ships) == 0 || len(f.passengers) == 0 {
		return
	}
	ship, passenger := pick(f.trial, f.ships...), pick(f.trial, f.passengers...)
	if f.chance(0.6) {
		f.issueSetting(w, "parent", schema.FormatID(ship), attach(passenger, ship))
	}
	if f.chance(0.5) {
		onMap, to := f.anywhere()
		w.do(teleport(ship, onMap, to), ignore)
	}
}

func (f *ferries) finish() {
	for _, id := range f.passengers {
		stored := f.oracle.living[id]
		f.checkSetting(stored, "parent", schema.FormatID(0), schema.FormatID(stored.header.GetParent()))
	}
}
