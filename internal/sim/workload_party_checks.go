package sim

import (
	"slices"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// partyCall is a Rally, which goes to an entity's party, or a Flare, which goes to all who hold the entity.
type partyCall struct {
	attempt
	// owed is set if the loyal user must hear it, unless a fault excuses that.
	owed    bool
	heardOn []connection
}

func (p *party) call(w *witness, id uint64) {
	if id == 0 {
		return
	}
	c, command := &partyCall{}, call(id, pick(p.trial, "Rally", "Rally", "Flare"), note{len(p.calls)})
	c.owed = id == p.steady && p.loyal.held[id] != nil && command.GetCall().GetMethod() == "Rally"
	p.calls = append(p.calls, c)
	p.issue(w, &c.attempt, command, ignore)
}

func (p *party) observe(w *witness, event replica.Event) {
	switch e := event.Entity; event.Kind {
	case replica.Add, replica.Change, replica.Level:
		p.checkSecrets(w, e)
	case replica.Remove:
		// A gateway that cannot reach the directory takes its users out of their teams, and a resumption waits only so long.
		excused := (p.long || p.disaster != nil || p.reactivated || p.delayed) && (e.ID == p.steady || w.breaks > 0)
		if (e.ID == p.boss || e.ID == p.steady && w == p.loyal) && !excused {
			p.fail(flickered, "%s lost %x, a %s that it holds from anywhere", w.user, e.ID, e.Type.Name)
		}
	case replica.Called:
		p.checkCall(w, event)
	default:
	}
}

// mayShare reports whether a user and an entity may both have been in a team of a kind, since an attempt was sent.
func (p *party) mayShare(user string, id uint64, kind string, since *attempt) bool {
	return slices.ContainsFunc(partyTeams, func(team string) bool {
		member := bondKey{user: user, team: team}
		// The wait for a gateway that is cut off goes by the clock, so a wrong clock may end it early.
		mayBeMember := !p.bonds.brokenSince(member, since) || p.clockSpread > 0 && p.bonds[member] != nil
		return schema.KindOf(team) == kind && mayBeMember && !p.bonds.brokenSince(bondKey{entity: id, team: team}, since)
	})
}

// checkSecrets fails if a client has a value that was written when it could no longer have a right to it.
func (p *party) checkSecrets(w *witness, e *replica.Entity) {
	if w.isServer() || e.Owner == w.user {
		return
	}
	for i, field := range e.Type.Fields {
		write := p.writes[e.Values[i].N]
		switch {
		case write == nil:
		case field.Team != "" && !p.mayShare(w.user, e.ID, field.Team, write):
			p.fail(leaked, "%s has %s of %x, which was written for a team that the user is not in", w.user, field.Name, e.ID)
		case field.Name == "news" && p.bonds.brokenSince(bondKey{entity: e.ID}, write) &&
			!p.mayShare(w.user, e.ID, "party", write) && !p.mayShare(w.user, e.ID, "guild", write):
			p.fail(leaked, "%s has what was written to %x while that was hidden", w.user, e.ID)
		}
	}
}

func (p *party) checkCall(w *witness, event replica.Event) {
	heard, on := event.Call, connection{w, w.breaks}
	c := p.calls[fromJSON[note](heard.GetArgs()).Number]
	switch {
	case heard.GetMethod() == "Rally" && !p.mayShare(w.user, heard.GetId(), "party", &c.attempt):
		p.fail(leaked, "%s heard %v, and is not in that party", w.user, heard)
	case slices.Contains(c.heardOn, on):
		p.fail(misheard, "%s heard %v twice", w.user, heard)
	}
	c.heardOn = append(c.heardOn, on)
}

func (p *party) stored() {}

// unsettled also tells the model who is in which team.
func (p *party) unsettled(entities map[uint64]*entity) error {
	members := p.storedMembers()
	for _, w := range p.witnesses() {
		w.teams = slices.Sorted(slices.Values(members[w.user]))
		if told := w.Replica.Teams(); w.Replica.Synced() && !slices.Equal(told, w.teams) {
			return diverged.errorf("%s has been told that its teams are %v, and they are %v", w.user, told, w.teams)
		}
	}
	for _, c := range p.calls {
		heard := slices.Contains(c.heardOn, connection{p.loyal, 0})
		if c.ok && c.owed && !heard && !p.cutOff && !p.delayed && !p.reactivated && !p.long {
			return misheard.errorf("%s never heard %v", p.loyal.user, c.command)
		}
	}
	for _, ent := range entities {
		if ent.header.GetName() == "scores" {
			return nil
		}
	}
	return lost.errorf("the placed entity of world relevancy has not been made")
}

// finish checks that what is stored is what the last commands made it.
func (p *party) finish() {
	members, end := p.storedMembers(), &attempt{sent: p.commands + 1}
	check := func(key bondKey, stored bool) {
		if stored && p.bonds.brokenSince(key, end) || !stored && p.bonds.heldSince(key, end) {
			p.fail(unstored, "%+v is stored as %v, which is not what the last command made it", key, stored)
		}
	}
	for _, team := range partyTeams {
		for _, user := range p.users {
			check(bondKey{user: user, team: team}, slices.Contains(members[user], team))
		}
		for _, id := range p.heroes {
			if ent := p.oracle.living[id]; ent != nil {
				check(bondKey{entity: id, team: team}, slices.Contains(ent.header.GetTeams(), team))
			}
		}
	}
}
