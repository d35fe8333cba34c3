package replica

import (
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// applyMode says how a state is applied.
type applyMode struct {
	// live is false for an entity that is new or resuming.
	live bool
	// silent is set for an entity that the user has not been shown.
	silent bool
	// reconciled means that this client's own writes have been merged into the state already.
	reconciled bool
}

// update applies one state to an entity.
func (r *Replica) update(e *Entity, s *wire.State, p applyMode) {
	level, audience, teams := e.Level, e.Audience, e.Teams
	e.Level, e.Audience = s.Level, s.Audience
	if e.Level != level && !p.silent {
		r.batch.headers = append(r.batch.headers, Event{Kind: Level, Entity: e})
	}
	if audience == schema.Owner && e.Audience != schema.Owner {
		delete(r.ownWrites, e.ID)
	}
	r.applyPosition(e, s, p)

	if e.Level == level && e.Audience == audience && e.Teams == teams && !p.reconciled {
		for i := range s.Fields {
			r.assign(e, &s.Fields[i], s.Seen, p)
		}
		return
	}
	// The fields that reach the viewer may have changed, so go through them all, in step with the state's.
	rest := s.Fields
	for _, field := range e.Type.Fields {
		reached := field.Reaches(level, audience, teams)
		r.rescope(e, field, reached, p)
		for ; len(rest) > 0 && rest[0].Field == field; rest = rest[1:] {
			catchUp := p
			catchUp.live = p.live && reached
			r.assign(e, &rest[0], s.Seen, catchUp)
		}
	}
}

// applyPosition applies a state's header and position.
func (r *Replica) applyPosition(e *Entity, s *wire.State, p applyMode) {
	var teleport, newMap, regranted bool
	if s.HasHeader {
		newMap = s.Header.Map != e.Map
		teleport, regranted = newMap || s.Header.Teleports != e.Teleports, s.Header.Grant != e.Grant
		r.setHeader(e, s.Header, p)
	}
	if e.Audience == schema.Owner && !p.reconciled && (regranted || e.Parent != 0) {
		r.forgetWrite(e.ID, position)
	}
	moved := false
	if s.HasPosition && (e.Audience != schema.Owner || p.reconciled || !r.keepsOwn(e.ID, position, s.Seen)) {
		moved = e.At != s.At
		e.At, e.Tick = s.At, r.conn.tick-s.Age
	} else if teleport {
		e.Tick = r.conn.tick
	}
	if (moved || teleport) && !p.silent {
		r.batch.moves = append(r.batch.moves, Event{Kind: Move, Entity: e, Teleport: teleport, NewMap: newMap})
	}
}

func (r *Replica) setHeader(e *Entity, h wire.Header, p applyMode) {
	if p.silent {
		e.Header = h
		return
	}
	if h.Owner != e.Owner {
		r.batch.headers = append(r.batch.headers, Event{Kind: Owner, Entity: e})
	}
	if h.Parent != e.Parent {
		r.batch.headers = append(r.batch.headers, Event{Kind: Parent, Entity: e})
	}
	if h.Teams != e.Teams {
		r.batch.headers = append(r.batch.headers, Event{Kind: Share, Entity: e})
	}
	r.unindex(e)
	e.Header = h
	r.index(e)
}

// rescope holds, resets or forgets a field after the entity's level, audience or teams have changed.
func (r *Replica) rescope(e *Entity, field *schema.Field, reached bool, p applyMode) {
	value := &e.Values[field.Index]
	switch {
	case field.Reaches(e.Level, e.Audience, e.Teams):
		e.Held[field.Index] = true
	case !field.Admits(e.Audience, e.Teams):
		e.Held[field.Index], *value = false, field.Default
	case reached && field.Resets:
		fires := field.Notify == clientpb.Notify_NOTIFY_ALWAYS ||
			field.Notify != clientpb.Notify_NOTIFY_WHILE_RELEVANT && *value != field.Default
		*value = field.Default
		if fires && !p.silent {
			r.batch.changes = append(r.batch.changes, Event{Kind: Change, Entity: e, Field: field, Value: *value})
		}
	}
}

func (r *Replica) assign(e *Entity, f *wire.FieldValue, seen uint64, p applyMode) {
	field, value := f.Field, f.Value
	if e.Audience == schema.Owner && field.ClientWrites && !p.reconciled && r.keepsOwn(e.ID, field.Name, seen) {
		return
	}
	if value != e.Values[field.Index] {
		e.Values[field.Index] = value
		if !p.silent {
			r.changed(e, field, p.live)
		}
	}
}

// changed reports a field's new value, if its notify option wants that.
func (r *Replica) changed(e *Entity, field *schema.Field, live bool) {
	if field.Notify == clientpb.Notify_NOTIFY_WHILE_RELEVANT && !live ||
		field.Notify == clientpb.Notify_NOTIFY_ALWAYS && r.batch.written[entityField{e.ID, field.Index}] {
		return
	}
	r.batch.changes = append(r.batch.changes, Event{Kind: Change, Entity: e, Field: field, Value: e.Values[field.Index]})
}
