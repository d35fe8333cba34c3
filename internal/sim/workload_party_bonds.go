package sim

import "slices"

// bond is something that commands make and break, such as a user's place in a team. Commands race, and some have no
// known outcome, so a bond can say only what is certain.
type bond struct{ makes, breaks []*attempt }

// bondKey names a bond: a user's or an entity's with a team or, with no team, an entity's being in plain sight.
type bondKey struct {
	user   string
	entity uint64
	team   string
}

type bonds map[bondKey]*bond

// note takes a command that is about to be sent.
func (bs bonds) note(key bondKey, a *attempt, makes bool) {
	if bs[key] == nil {
		bs[key] = &bond{}
	}
	if makes {
		bs[key].makes = append(bs[key].makes, a)
	} else {
		bs[key].breaks = append(bs[key].breaks, a)
	}
}

// brokenSince reports whether a bond has surely not held at any time since an attempt was sent.
func (bs bonds) brokenSince(key bondKey, since *attempt) bool {
	b := bs[key]
	return b == nil || allOverruled(b.makes, b.breaks, since)
}

// heldSince reports whether a bond has surely held all the time since an attempt was sent.
func (bs bonds) heldSince(key bondKey, since *attempt) bool {
	b := bs[key]
	made := func(a *attempt) bool { return a.ok && a.overBefore(since) }
	return b != nil && slices.ContainsFunc(b.makes, made) && allOverruled(b.breaks, b.makes, since)
}

// allOverruled reports whether each of some commands was refused, or followed by a contrary one that was over in time.
func allOverruled(commands, contrary []*attempt, since *attempt) bool {
	return !slices.ContainsFunc(commands, func(a *attempt) bool {
		overrules := func(later *attempt) bool { return later.ok && a.overBefore(later) && later.overBefore(since) }
		return !a.refused && !slices.ContainsFunc(contrary, overrules)
	})
}
