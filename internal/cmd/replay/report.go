package replay

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// Report is the outcome of a replay.
type Report struct {
	Entities  int    `json:"entities"`
	Samples   int    `json:"samples"`
	HandOvers uint64 `json:"hand_overs"`
	// Updates counts each time that one entity's change reached one other client.
	Updates uint64 `json:"updates"`
	// SeamCrossings counts the updates that took an entity over a seam of a looping map.
	SeamCrossings uint64 `json:"seam_crossings"`
	// BytesPerUpdate counts all that the sockets of the recorded entities' clients received.
	BytesPerUpdate float64 `json:"bytes_per_update"`
	// MaxError is the furthest that a received position was from the recorded one, in metres.
	MaxError float64 `json:"max_error_m"`
	// Missing counts the times that a viewer lacked an entity, its last state or its removal.
	Missing int `json:"missing"`
	// Duplicated counts the times that a viewer was given an entity twice.
	Duplicated int `json:"duplicated"`
	// Wrong counts values that nobody wrote, steps back, and moves that were refused.
	Wrong int `json:"wrong"`
	// Teleports counts the moves that were marked as teleports, which no owner's write is.
	Teleports int `json:"teleports"`
	// Latency is from one client's write to another's callback.
	Latency bots.Latency `json:"latency_ms"`
	// Faults describes the first few of those counted above.
	Faults []string `json:"faults,omitempty"`
}

// Err returns nil if the replay passed, and otherwise says why not.
func (r Report) Err() error {
	if r.Missing+r.Duplicated+r.Wrong+r.Teleports == 0 {
		return nil
	}
	summary := fmt.Sprintf("viewers did not get the trace: %d missing, %d duplicated, %d wrong, %d teleports", r.Missing, r.Duplicated, r.Wrong, r.Teleports)
	return errors.New(strings.Join(append([]string{summary}, r.Faults...), "\n  "))
}

const maxFaultsDescribed = 10

// addFault adds one to a count in the report: Missing, Duplicated, Wrong or Teleports.
func (r *replay) addFault(count *int, description string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*count++
	if len(r.report.Faults) < maxFaultsDescribed {
		r.report.Faults = append(r.report.Faults, description)
	}
}

// finishReport stops the viewers, and adds up what they counted.
func (r *replay) finishReport() Report {
	for _, p := range r.players {
		p.viewer.stop()
	}
	report := r.report
	report.HandOvers, report.Latency = r.handOvers.Load(), r.latency.Latency()
	for _, p := range r.players {
		report.Updates += p.viewer.updates
		report.SeamCrossings += p.viewer.seamCrossings
		report.MaxError = max(report.MaxError, math.Sqrt(p.viewer.maxSquaredError))
	}
	if report.Updates > 0 {
		report.BytesPerUpdate = math.Round(float64(r.meter.Bytes.Load())/float64(report.Updates)*1000) / 1000
	}
	report.MaxError = math.Round(report.MaxError*1e6) / 1e6
	return report
}
