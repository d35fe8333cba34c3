package viewer

import (
	"slices"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A client learns from an entity's header which of the entity's teams it is in, and so which fields reach it. Those
// teams change when the entity is shared, and when the user joins or leaves. The entity is then stale for that viewer
// alone: it is sent none of the teams' fields until it has been sent the header, with all the fields that now reach it.

// teamSight is what a client has been told of entities' teams. It stays empty for a viewer that is in no team.
type teamSight struct {
	// told leaves out the entities for which the client knows of no team.
	told  map[uint64]schema.Teams
	stale map[uint64]bool
	// queue has the stale entities in the order in which they became so, and may still have some that no longer are.
	queue []uint64
	// changed is set if the user's teams have changed since the last round.
	changed bool
}

// note records the teams in a header that the client is sent.
func (s *teamSight) note(id uint64, teams schema.Teams) {
	delete(s.stale, id)
	if teams == "" {
		delete(s.told, id)
		return
	}
	if s.told == nil {
		s.told = map[uint64]schema.Teams{}
	}
	s.told[id] = teams
}

// current returns the teams whose fields the client has been kept up to date with.
func (s *teamSight) current(id uint64) schema.Teams {
	if s.stale[id] {
		return ""
	}
	return s.told[id]
}

// SetTeams says which teams the user was last known to be in, and of which of those the gateway is sure. Both are
// sorted. It is the one place where they change.
func (v *Viewer) SetTeams(lastKnown, confirmed []string) {
	if !slices.Equal(v.teams, confirmed) || !slices.Equal(v.lastKnownTeams, lastKnown) {
		v.teams, v.lastKnownTeams = confirmed, lastKnown
		v.teamSight.changed = true
		v.chooseAnywhere()
	}
}

func (c *client) inTeam(team string) bool {
	_, found := slices.BinarySearch(c.teams, team)
	return found
}

// teamsOf returns those of an entity's teams that the client may know of.
func (c *client) teamsOf(e *table.Entry) schema.Teams {
	if e.Teams == "" || c.audience == schema.Servers {
		return e.Teams
	}
	if len(c.teams) == 0 {
		return ""
	}
	var shared []string
	for team := range e.Teams.All {
		if c.inTeam(team) {
			shared = append(shared, team)
		}
	}
	return schema.TeamsOf(shared)
}

// TeamThatShows returns a team of the user's whose members see an entity while it is hidden, or "".
func (c *client) TeamThatShows(e *table.Entry) string {
	for team := range e.Teams.All {
		if c.inTeam(team) && c.shared.world.KindOfTeam(team).SeesHidden {
			return team
		}
	}
	return ""
}

// TeamsThatShow is TeamThatShows for an entity and all that it hangs from.
func (c *client) TeamsThatShow(e *table.Entry) (teams []string) {
	for depth := 0; e != nil && depth <= c.shared.world.Limits.AttachDepth; depth++ {
		if team := c.TeamThatShows(e); team != "" {
			teams = append(teams, team)
		}
		e = c.table.Parent(e)
	}
	return teams
}

// followsHiddenBy returns those of some teams by which the client may follow a hidden entity. That concerns a spectator
// alone, since a player follows only its own entities and a server any.
func (c *client) followsHiddenBy(teams []string) []string {
	if c.id.IsPlayer() || c.id.IsServer() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(teams), func(team string) bool { return !c.shared.world.KindOfTeam(team).SeesHidden })
}

// takeTeamChange has all that is near reviewed if the user's teams have changed.
func (v *Viewer) takeTeamChange() {
	if !v.teamSight.changed {
		return
	}
	v.teamSight.changed, v.jumpedIn = false, v.table.Round
	for _, view := range v.Views {
		view.jumped = true
		view.reconsiderFollowed()
	}
}

// reviewTeams is for an entity that is in sight.
func (v *Viewer) reviewTeams(e *table.Entry) {
	s := &v.teamSight
	if !e.Type.HasTeams {
		return
	}
	if c := v.owned.byID[e.ID]; c != nil {
		// An owner gets the fields anyway, and the comparison with its copy finds the header.
		c.unsettled = c.unsettled || v.teamsOf(e) != c.header.Teams
		return
	}
	if p := v.pending.of(e.Slot); p != nil && !p.known || s.stale[e.ID] || v.teamsOf(e) == s.told[e.ID] {
		return
	}
	if s.stale == nil {
		s.stale = map[uint64]bool{}
	}
	if len(s.queue) > 2*len(s.stale)+table.PageSlots {
		s.queue = slices.Compact(slices.DeleteFunc(slices.Sorted(slices.Values(s.queue)), func(id uint64) bool { return !s.stale[id] }))
	}
	s.stale[e.ID], s.queue = true, append(s.queue, e.ID)
}

// subscribedPage returns nil unless the viewer takes an entity's updates from a lane.
func (v *Viewer) subscribedPage(e *table.Entry) *seenPage {
	if page := v.pageOf(e.Slot); page != nil && page.subscribed&table.Bit(e.Slot) != 0 {
		return page
	}
	return nil
}

// writeTeamUpdates writes the fields that the user's teams are due. A server has them in its lane. An entity that is not
// subscribed to gets them with its state, or from its owner's copy. Past a length in bits, entities become pending.
func (v *Viewer) writeTeamUpdates(limit int) {
	if v.audience == schema.Servers {
		return
	}
	for _, team := range v.teams {
		for updates := v.table.TeamUpdates(team); len(updates) > 0; {
			count := 1
			for count < len(updates) && updates[count].Entry == updates[0].Entry {
				count++
			}
			v.writeTeamUpdate(updates[:count], limit)
			updates = updates[count:]
		}
	}
}

// writeTeamUpdate takes the updates of one entity.
func (v *Viewer) writeTeamUpdate(updates []table.TeamUpdate, limit int) {
	e := updates[0].Entry
	page := v.subscribedPage(e)
	if page == nil || v.teamSight.stale[e.ID] {
		return
	}
	v.worker.fields = v.worker.fields[:0]
	for _, update := range updates {
		if update.Field.Level >= page.level(table.Bit(e.Slot)) {
			v.worker.fields = append(v.worker.fields, wire.FieldValue{Field: update.Field, Value: e.Values[update.Field.Index]})
		}
	}
	if len(v.worker.fields) == 0 {
		return
	}
	before := v.worker.frame.Len()
	if before > limit {
		v.markPending(page, e).forced = slices.Contains(v.eventSlots, e.Slot)
		return
	}
	v.worker.frame.BeginUpdates(1)
	v.worker.frame.Small(uint64(v.aliases.numberOf(e)))
	v.worker.frame.Update(nil, nil, v.worker.fields)
	v.count(table.Use{Type: e.Type}, v.worker.fields, before)
}

// missedTeamField reports whether a field of the user's teams has changed while the client got no frames.
func (v *Viewer) missedTeamField(e *table.Entry) bool {
	teams := v.teamSight.told[e.ID]
	return teams != "" && slices.ContainsFunc(e.Type.Fields, func(field *schema.Field) bool {
		return field.Team != "" && teams.Of(field.Team) != "" && e.FieldChangedSince(field.Index, v.missedSince)
	})
}

// writeStale writes the headers of stale entities until the frame has reached a length in bits, and at least one.
// Those that an event is about go whatever the length.
func (v *Viewer) writeStale(tick int64, limit int) {
	s := &v.teamSight
	if len(s.queue) == 0 {
		return
	}
	for _, slot := range v.eventSlots {
		if e := v.table.At(slot); s.stale[e.ID] && v.subscribedPage(e) != nil {
			v.writeTeamState(e, tick)
		}
	}
	for first := true; len(s.queue) > 0 && (first || v.worker.frame.Len() < limit); s.queue = s.queue[1:] {
		// One that is pending stays stale until its state is written.
		if e := v.table.ByID[s.queue[0]]; e != nil && s.stale[e.ID] && v.subscribedPage(e) != nil {
			v.writeTeamState(e, tick)
			first = false
		}
	}
	if len(s.queue) == 0 {
		s.queue = nil
	}
}

// writeTeamState leaves the viewer subscribed. Any state ends the client's track, so this one has the lane's as it stands.
func (v *Viewer) writeTeamState(e *table.Entry, tick int64) {
	level := v.Level(e.Slot)
	state := wire.State{
		Slot: v.aliases.numberOf(e), Type: e.Type, Level: level, Audience: v.audience, HasHeader: true, Header: v.headerOf(e),
		HasPosition: true, At: e.At, Age: v.table.Age(tick, e), Track: e.Track(v.laneAt(level)), Fields: v.worker.fields[:0],
	}
	for i, field := range e.Type.Fields {
		if field.Team != "" && v.audience != schema.Servers && field.Reaches(level, v.audience, state.Header.Teams) {
			state.Fields = append(state.Fields, wire.FieldValue{Field: field, Value: e.Values[i]})
		}
	}
	v.worker.fields = state.Fields
	v.teamSight.note(e.ID, state.Header.Teams)
	v.writeState(&state)
}
