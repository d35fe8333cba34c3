package shard

import (
	"maps"
	"sync"
	"time"
)

// ruleWatch is one activation's grain.RuleWatch. Of rules that nest, it knows the outermost.
type ruleWatch struct {
	mu    sync.Mutex
	depth int
	// running is the latest run, and polled what that was when the watchdog last looked.
	running, polled ruleRun
	// suspects is what the group's note said when the activation began, less those that have since returned.
	suspects map[string]suspect
}

// ruleRun is one run of a rule.
type ruleRun struct {
	rule   string
	serial uint64
}

// Enter implements grain.RuleWatch.
func (w *ruleWatch) Enter(rule string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.depth == 0 {
		w.running = ruleRun{rule, w.running.serial + 1}
	}
	w.depth++
}

// Leave implements grain.RuleWatch.
func (w *ruleWatch) Leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.depth--
}

// Holds implements grain.RuleWatch.
func (w *ruleWatch) Holds(rule string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, suspected := w.suspects[rule]
	return suspected && time.Now().Before(s.heldUntil())
}

// poll returns the latest run, and whether it has been under way since the poll before.
func (w *ruleWatch) poll() (run ruleRun, lasting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	lasting = w.depth > 0 && w.running == w.polled
	w.polled = w.running
	return w.running, lasting
}

func (w *ruleWatch) isRunning(run ruleRun) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.depth > 0 && w.running == run
}

// held returns the rules that are held back, and until when.
func (w *ruleWatch) held(now time.Time) map[string]time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	held := map[string]time.Time{}
	for rule, s := range w.suspects {
		if until := s.heldUntil(); now.Before(until) {
			held[rule] = until
		}
	}
	return held
}

func (w *ruleWatch) setSuspects(suspects map[string]suspect) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.suspects = suspects
}

// noteWithStrike returns the note that counts one more strike against a rule, and at least so many.
// The watch itself is unchanged, so that a rule that does return is not held back meanwhile.
func (w *ruleWatch) noteWithStrike(rule string, atLeast int) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	next := map[string]suspect{}
	maps.Copy(next, w.suspects)
	next[rule] = suspect{Strikes: max(next[rule].Strikes+1, atLeast), At: time.Now()}
	return encodeSuspects(next)
}

// clearStrikes forgets the strikes of a rule, and returns the note that says so.
func (w *ruleWatch) clearStrikes(rule string) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.suspects, rule)
	return encodeSuspects(w.suspects)
}
