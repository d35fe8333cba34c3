package replica

import (
	"cmp"
	"fmt"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// apply takes a message's frame, which may be nil, and its events other than synced. With an error it changes nothing.
func (r *Replica) apply(frame *wire.Frame, events []*clientpb.Event) error {
	if frame != nil && frame.AddsOrPatches {
		if err := cmp.Or(r.checkNewIDs(frame), r.resolvePatches(frame)); err != nil {
			return err
		}
	}
	r.batch.begin(events)
	if frame != nil {
		r.conn.tick = frame.Tick
		for i := range frame.States {
			s := &frame.States[i]
			r.applyState(s)
			if s.Type.HasTeams {
				r.batch.notePlace(r.conn.slots.Get(s.Slot))
			}
		}
		r.batch.gatherRepeats()
	}
	r.report(events)
	if frame != nil {
		for _, removal := range frame.Removals {
			r.applyRemoval(removal)
		}
	}
	r.events = drain(r.events, &r.batch.removes)
	return nil
}

// checkNewIDs refuses a frame that would put an entity in two slots.
func (r *Replica) checkNewIDs(frame *wire.Frame) error {
	held, added := r.entities, map[uint64]bool{}
	if r.resume != nil {
		held = r.resume.entities
	}
	for i := range frame.States {
		if s := &frame.States[i]; s.New {
			if s.ID == 0 || held[s.ID] != nil || added[s.ID] {
				return fmt.Errorf("slot %d cannot take the entity %016x", s.Slot, s.ID)
			}
			added[s.ID] = true
		}
	}
	return nil
}

// resolvePatches replaces each patch of a frame by its result.
func (r *Replica) resolvePatches(frame *wire.Frame) (err error) {
	type slotField struct {
		slot  uint32
		field *schema.Field
	}
	// A frame may give a field more than once.
	given := map[slotField]string{}
	for i := range frame.States {
		s := &frame.States[i]
		for j := range s.Fields {
			f, key := &s.Fields[j], slotField{s.Slot, s.Fields[j].Field}
			if f.Patch {
				old := f.Field.Default.Data
				if earlier, repeats := given[key]; repeats {
					old = earlier
				} else if e := r.conn.slots.Get(s.Slot); e != nil && e.Type == s.Type {
					old = e.Values[f.Field.Index].Data
				}
				if f.Value.Data, err = wire.Patch(old, f.Value.Data); err != nil {
					return err
				}
			}
			if f.Field.HasData() {
				given[key] = f.Value.Data
			}
		}
	}
	return nil
}

func (r *Replica) applyState(s *wire.State) {
	if !s.New {
		r.update(r.conn.slots.Get(s.Slot), s, applyMode{live: true, silent: r.resume != nil})
		return
	}
	e := newEntity(s)
	r.conn.arrivals++
	e.arrival = r.conn.arrivals
	r.conn.slots.Set(s.Slot, e)
	held := r.entities[e.ID]
	if held != nil {
		r.inheritWrites(e, held, s)
	}
	r.update(e, s, applyMode{silent: true})
	if held != nil && len(r.ownWrites[held.ID]) > 0 {
		r.restoreWrites(held)
	}
	if r.resume != nil {
		r.resume.entities[e.ID] = e
	} else {
		r.admit(e)
	}
}

// admit puts an entity that has a slot into the replica. If the replica has it already, from
// another connection, only the differences are reported.
func (r *Replica) admit(fresh *Entity) {
	if e := r.entities[fresh.ID]; e != nil {
		e.retype(fresh.Type)
		e.slot = fresh.slot
		r.conn.slots.Set(e.slot, e)
		r.update(e, fresh.state(r.conn.tick), applyMode{reconciled: true})
		return
	}
	r.entities[fresh.ID] = fresh
	r.index(fresh)
	r.batch.adds = append(r.batch.adds, Event{Kind: Add, Entity: fresh})
	for i, field := range fresh.Type.Fields {
		if fresh.Values[i] != field.Default {
			r.changed(fresh, field, false)
		}
	}
}

func (r *Replica) applyRemoval(removal wire.Removal) {
	e := r.conn.slots.Get(removal.Slot)
	r.conn.slots.Set(removal.Slot, nil)
	if e == nil || e.slot != removal.Slot {
		return
	}
	if r.resume == nil {
		r.remove(e, removal.Destroyed)
		return
	}
	if r.resume.entities[e.ID] == e {
		delete(r.resume.entities, e.ID)
	}
	if removal.Destroyed && r.entities[e.ID] != nil {
		r.resume.destroyed[e.ID] = true
	}
}

func (r *Replica) remove(e *Entity, destroyed bool) {
	delete(r.entities, e.ID)
	delete(r.ownWrites, e.ID)
	if destroyed {
		delete(r.lasting.pins, e.ID)
	}
	r.unindex(e)
	r.batch.removes = append(r.batch.removes, Event{Kind: Remove, Entity: e, Destroyed: destroyed})
}

func (r *Replica) index(e *Entity) {
	if e.Name != "" {
		r.named[mapName{e.Map, e.Name}] = e
	}
}

func (r *Replica) unindex(e *Entity) {
	// A successor of the same name may have come first.
	if key := (mapName{e.Map, e.Name}); r.named[key] == e {
		delete(r.named, key)
	}
}

// report emits all of a frame's events but its removals, which come last. During a resumption most are held back.
func (r *Replica) report(events []*clientpb.Event) {
	r.events = drain(r.events, &r.batch.adds, &r.batch.headers, &r.batch.moves, &r.batch.changes)
	for _, event := range events {
		if viewed := event.GetViewedMaps(); viewed != nil {
			r.takeViewedMaps(viewed)
		}
		if teams := event.GetTeams(); teams != nil {
			r.setTeams(teams.GetTeams())
		} else if r.resume == nil || !r.resume.keep(event) {
			r.reportEvent(event)
		}
	}
	if r.resume != nil && len(r.resume.kept) > maxKeptEvents {
		r.resume.dropWritten()
		for _, event := range r.resume.kept {
			r.reportEvent(event)
		}
		r.resume.kept = nil
	}
}

func (r *Replica) reportEvent(event *clientpb.Event) {
	switch kind := event.Kind.(type) {
	case *clientpb.Event_Called:
		r.emit(Event{Kind: Called, Entity: r.entities[kind.Called.GetId()], Call: kind.Called})
	case *clientpb.Event_Written:
		w := kind.Written
		if e := r.entities[w.GetId()]; e != nil && int(w.GetField()) < len(e.Type.Fields) {
			r.emit(Event{Kind: Change, Entity: e, Field: e.Type.Fields[w.GetField()], Value: valueOf(w.GetValue())})
		}
	case *clientpb.Event_Predicted:
		if e := r.entities[kind.Predicted.GetId()]; e != nil {
			e.Predicted = kind.Predicted
		}
	case *clientpb.Event_Carried:
		if e := r.entities[kind.Carried.GetId()]; e != nil {
			e.Carried = kind.Carried
			r.emit(Event{Kind: Carried, Entity: e})
		}
	case *clientpb.Event_Joined:
		r.setOnline(kind.Joined, true)
	case *clientpb.Event_Left:
		r.setOnline(kind.Left, false)
	}
}
