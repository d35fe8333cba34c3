package viewer

import (
	"math"

	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	// A gateway writes about statesPerSecond states, so that a rush of joins delays the joiners and nobody
	// else. Every viewer may have assuredStates in a round, whatever the others have had.
	statesPerSecond = 300_000
	assuredStates   = 128
	// usualStateBits is a generous guess, by which states that will all fit are spared a sort.
	usualStateBits = 1024
	// leanStateBits is a mean guess, by which a viewer is charged for the states that it is about to write.
	leanStateBits   = 96
	priorityClasses = 256
)

// writePending writes pending states until the frame has reached a length in bits. What has waited longest for
// its distance goes first, so nothing starves.
func (v *Viewer) writePending(tick int64, limit int) {
	list := v.pending.list
	allowed := max(v.statesLeft, assuredStates)
	mayNotFit := v.worker.frame.Len()+len(list)*usualStateBits > limit || list[0].since < v.table.Round || v.syncing()
	if v.statesLeft > 0 && mayNotFit {
		v.sortPending()
	}
	// Any room at all lets one state through, however large the state is.
	first := limit > 0
	for _, p := range list {
		switch {
		case p.done, p.frozen:
		case p.outOfSight:
			v.writeLastChanges(p, tick)
		case p.forced || first || allowed > 0 && v.worker.frame.Len() < limit:
			v.writeAndSubscribe(p, tick)
			first = false
			allowed--
			v.worker.states++
		}
	}
}

// statesThatFit returns about how many pending states the viewer's next frame has room for.
func (v *Viewer) statesThatFit() int {
	return min(v.pending.count, 8*max(0, min(v.credit, v.link.Room()))/leanStateBits)
}

// sortPending is a counting sort, by classes of priority that are a tenth or so apart.
func (v *Viewer) sortPending() {
	var starts [priorityClasses + 1]int
	for _, p := range v.pending.list {
		priority := float32(v.table.Round - p.since + 1)
		if !v.id.IsServer() && len(v.Views) > 0 && !p.done {
			page := v.table.Pages[p.slot/table.PageSlots]
			priority /= 1 + v.Views[0].Score(&page.Points[p.slot%table.PageSlots], page.Type)
		}
		p.class = classOf(priority)
		starts[int(p.class)+1]++
	}
	for class := range priorityClasses {
		starts[class+1] += starts[class]
	}
	v.worker.sorting = append(v.worker.sorting[:0], v.pending.list...)
	for _, p := range v.worker.sorting {
		v.pending.list[starts[p.class]] = p
		starts[p.class]++
	}
	clear(v.worker.sorting)
}

// classOf is zero for the highest priorities. A float's top bits are nearly its logarithm, here in eighths.
func classOf(priority float32) uint8 {
	const highest, shift = 1 << 14, 20
	class := int(math.Float32bits(highest)>>shift) - int(math.Float32bits(priority)>>shift)
	return uint8(min(max(class, 0), priorityClasses-1))
}

// writeAndSubscribe writes the state of an entity that is in sight. From then on the client gets the entity's
// updates from a lane, or corrections if it is the owner.
func (v *Viewer) writeAndSubscribe(p *pendingState, tick int64) {
	e := p.entry
	v.pending.finish(p)
	if parent := v.table.Parent(e); parent != nil {
		// The header names the parent, which the client must therefore learn of first.
		if first := v.pending.of(parent.Slot); first != nil && !first.known {
			v.writeAndSubscribe(first, tick)
		}
	}
	if !p.known {
		v.aliases.assign(e)
		v.tellOrigin(e)
	}
	page, bit := v.pageOf(e.Slot), table.Bit(e.Slot)
	state := wire.State{
		Slot: v.aliases.numberOf(e), New: !p.known, ID: e.ID, Name: e.Name, Type: e.Type,
		Level: page.level(bit), Audience: v.audienceFor(e), Seen: v.LastCommand,
		HasHeader: !p.known || p.withHeader || e.HeaderChangedIn >= p.since, Header: v.headerOf(e),
		HasPosition: true, At: e.At, Age: v.table.Age(tick, e),
	}
	state.Fields = v.missingFields(p, &state)
	if e.Type.HasTeams {
		state.HasHeader = state.HasHeader || state.Header.Teams != v.teamSight.told[e.ID]
		v.teamSight.note(e.ID, state.Header.Teams)
	}
	if state.Audience == schema.Owner {
		state.HasHeader = true
		v.addOwned(e, state.Header)
	} else {
		page.subscribed |= bit
		page.aliased &^= bit
		if _, aliased := v.aliases.of(e.Slot); aliased {
			page.aliased |= bit
		}
		state.Track = e.TrackToJoin(v.laneAt(state.Level), &v.worker.track)
		v.gain(e, v.laneAt(state.Level))
	}
	v.writeState(&state)
}

// writeLastChanges is for an entity that has left the viewer's sight. The client gets its last changes only if it
// was destroyed in sight, or a call is about it. Where an entity has gone is none of the viewer's business.
func (v *Viewer) writeLastChanges(p *pendingState, tick int64) {
	e := p.entry
	hasEvent := p.forced && p.leftIn == v.table.Round
	if p.leftIn == 0 || !p.destroyed && !hasEvent || !v.MayKnow(e) {
		return
	}
	state := wire.State{Slot: v.aliases.numberOf(e), Type: e.Type, Level: p.level, Audience: min(p.audience, v.audienceFor(e))}
	if teams := v.teamSight.current(e.ID); teams == v.teamsOf(e) {
		state.Header.Teams = teams
	}
	state.Fields = v.missingFields(p, &state)
	movesItself := state.Audience == schema.Owner && e.Type.ClientMoves
	if p.destroyed && e.ChangedIn(state.Audience) >= p.since && e.HeaderChangedIn < p.headerSince && !movesItself {
		state.HasPosition = true
		state.At, state.Age = e.At, v.table.Age(tick, e)
	}
	if state.HasPosition || len(state.Fields) > 0 {
		v.writeState(&state)
	}
}

// writeRemovals tells the client of the entities that have left its sight.
func (v *Viewer) writeRemovals() {
	for _, p := range v.pending.list {
		switch {
		case p.done || !p.outOfSight:
		case p.forced:
			// This frame has events for the entity. A client applies a frame whole before it runs callbacks,
			// which would not find the entity. So the removal waits for the next frame.
			p.forced, p.leftIn = false, 0
		default:
			v.worker.frame.Removal(wire.Removal{Slot: v.aliases.numberOf(p.entry), Destroyed: p.destroyed})
			v.aliases.release(p.entry)
			delete(v.offsets, p.entry.ID)
			v.teamSight.note(p.entry.ID, "")
			v.pending.finish(p)
			v.lose(p.entry, noLane)
		}
	}
	v.pending.compact(&v.worker.spareSets)
}

// missingFields returns the fields that the client may lack. Whether a field is among them depends on
// nothing private, so a frame's length tells nothing either.
func (v *Viewer) missingFields(p *pendingState, state *wire.State) []wire.FieldValue {
	e, fields := p.entry, v.worker.fields[:0]
	teams := v.teamSight.current(e.ID)
	for i, field := range e.Type.Fields {
		var missing bool
		switch {
		case !field.Reaches(state.Level, state.Audience, state.Header.Teams):
		case !p.known:
			missing = e.Values[i] != field.Default
		default:
			missing = field.Channel || !field.Reaches(p.level, p.audience, teams) || e.FieldChangedSince(i, p.since)
		}
		if missing {
			fields = append(fields, wire.FieldValue{Field: field, Value: e.Values[i]})
		}
	}
	v.worker.fields = fields
	return fields
}

// headerOf leaves out a parent that the viewer does not see.
func (v *Viewer) headerOf(e *table.Entry) wire.Header {
	header := wire.Header{Owner: e.Owner, Map: e.Home.Key.Map, Teleports: e.Teleports, Teams: v.teamsOf(e)}
	if parent := v.table.Parent(e); parent != nil && v.Sees(parent.Slot) {
		header.Parent = e.Parent
	}
	if v.audienceFor(e) == schema.Owner {
		header.Grant = e.Grant
	}
	return header
}

func (v *Viewer) writeState(state *wire.State) {
	before := v.worker.frame.Len()
	v.worker.frame.State(state, &v.lastMap)
	v.count(table.Use{Type: state.Type, State: true}, state.Fields, before)
}
