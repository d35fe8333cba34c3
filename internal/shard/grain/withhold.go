package grain

// A game's rule takes effect whole or not at all, and a message cannot be taken back. So while a rule
// runs, the kernel withholds what the rule sends, until it is known whether the rule stands.

// withheld is the effects of the rules that are running.
type withheld struct {
	// depth counts those rules: one may set off another.
	depth   int
	effects []func()
}

// BeginRule begins a rule, and returns the mark to which Discard goes back.
func (k *Kernel) BeginRule() (mark int) {
	k.withheld.depth++
	return len(k.withheld.effects)
}

// AbortRule ends a rule that has failed, and drops its effects.
func (k *Kernel) AbortRule(mark int) {
	w := &k.withheld
	w.depth--
	clear(w.effects[mark:])
	w.effects = w.effects[:mark]
}

// EndRule ends a rule that stands. Its effects follow at once, or with those of the rule that set it off.
func (k *Kernel) EndRule() {
	w := &k.withheld
	w.depth--
	if w.depth > 0 || len(w.effects) == 0 {
		return
	}
	effects := w.effects
	w.effects = nil
	for _, effect := range effects {
		effect()
	}
}

// Defer does something that cannot be undone: at once, or when the rules that are running have stood.
func (k *Kernel) Defer(effect func()) {
	if k.withheld.depth == 0 {
		effect()
		return
	}
	k.withheld.effects = append(k.withheld.effects, effect)
}

// Deferred counts the effects that wait for the rules that are running.
func (k *Kernel) Deferred() int { return len(k.withheld.effects) }
