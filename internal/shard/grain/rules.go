package grain

// RuleWatch is how a shell learns which rule of the game a grain is running, since a rule may never return.
type RuleWatch interface {
	// Enter and Leave stand around a rule. Rules may nest.
	Enter(rule string)
	Leave()
	// Holds reports whether a rule must not run for now, because it has blocked this grain or killed its shard.
	Holds(rule string) bool
}

type unwatched struct{}

func (unwatched) Enter(string)      {}
func (unwatched) Leave()            {}
func (unwatched) Holds(string) bool { return false }

// runningRules defers what cannot be undone. A game's rule takes effect whole or not at all, and a
// message cannot be taken back. So what a rule sends waits here until the rule has succeeded.
type runningRules struct {
	depth    int
	deferred []func()
	// before is the count of changes when the outermost rule began.
	before ChangeCount
}

// RuleDepth counts the rules that are running, each inside the one before.
func (k *Kernel) RuleDepth() int { return k.rules.depth }

// BeginRule returns the savepoint to which AbortRule goes back.
func (k *Kernel) BeginRule() (savepoint int) {
	if k.rules.depth == 0 {
		k.rules.before = k.changed
	}
	k.rules.depth++
	return len(k.rules.deferred)
}

// AbortRule ends a rule that has failed, and drops what the rule deferred.
func (k *Kernel) AbortRule(savepoint int) {
	k.rules.depth--
	clear(k.rules.deferred[savepoint:])
	k.rules.deferred = k.rules.deferred[:savepoint]
}

// EndRule ends a rule that has succeeded. What it deferred is done when the outermost rule ends.
func (k *Kernel) EndRule() {
	k.rules.depth--
	if k.rules.depth > 0 {
		return
	}
	k.NoteCause(k.rules.before)
	if len(k.rules.deferred) == 0 {
		return
	}
	deferred := k.rules.deferred
	k.rules.deferred = nil
	for _, effect := range deferred {
		effect()
	}
}

// Defer does something that cannot be undone: at once, or when the rules that are running have succeeded.
func (k *Kernel) Defer(effect func()) {
	if k.rules.depth == 0 {
		effect()
		return
	}
	k.rules.deferred = append(k.rules.deferred, effect)
}

// Deferred counts the effects that wait for the rules that are running.
func (k *Kernel) Deferred() int { return len(k.rules.deferred) }
