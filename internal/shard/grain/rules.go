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
