package nodepb

// These are the kinds of a WatchLine. Users see them as they are.
const (
	LineState    = "state"
	LineChange   = "change"
	LineMove     = "move"
	LineCall     = "call"
	LineTimer    = "timer"
	LineSend     = "send"
	LinePromise  = "promise"
	LineHandOver = "hand-over"
	LineDestroy  = "destroy"
	LineRefusal  = "refusal"
	LineWait     = "wait"
	LinePanic    = "panic"
	LineLog      = "log"
	// The watcher makes these two itself.
	LineGroup = "group"
	LineGap   = "gap"
)

// Continues reports whether an answer's lines are the very next after those that the watcher has read.
func (w *Watch) Continues(answer *WatchLog) bool {
	switch {
	case w.GetBegins() || w.GetGeneration() != answer.GetGeneration():
		return false
	case w.GetLog() == 0:
		return answer.GetFromArrival() && answer.GetFirst() == 0
	default:
		return w.GetLog() == answer.GetLog() && w.GetNext() == answer.GetFirst()
	}
}
