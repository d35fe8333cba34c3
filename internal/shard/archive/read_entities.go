package archive

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/registry"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

// entity is a line that has been checked.
type entity struct {
	// isNew means that OnSpawn has yet to run for it.
	isNew      bool
	id, parent uint64
	line       int
	typ        *schema.Type
	// group is first where the entity stands. For an attached one, assignGroups changes that to its root's group.
	group             space.Key
	name, owner       string
	spawned, shadowed bool
	// indexedTeams is the teams whose indexes list it.
	indexedTeams []string
	// record is an encoded nodepb.Record of this entity alone. Records add up by being joined.
	record []byte
}

func (r *reader) takeEntity(line *entityLine) error {
	typ, err := r.world.Schema.Type(line.Type)
	if err != nil {
		return err
	} else if typ.Transient {
		return fmt.Errorf("the type %s is transient, so it is never stored; remove its lines", typ.Name)
	}
	rules, err := r.world.Map(line.Map)
	if err != nil {
		return err
	}
	e := &entity{line: r.line, typ: typ, name: line.Name, owner: line.Owner, spawned: line.Spawned, shadowed: line.Shadowed, isNew: line.New}
	if err := cmp.Or(parseID("id", line.ID, &e.id), parseID("parent", line.Parent, &e.parent)); err != nil {
		return err
	}
	for e.id == 0 {
		e.id = rand.Uint64()
	}
	if other := r.byID[e.id]; other != nil {
		return fmt.Errorf("the id %s is also on line %d; remove one of the two, or its id", line.ID, other.line)
	}
	metres, err := position("at", line.At)
	if err != nil {
		return err
	}
	at, err := rules.Geometry.Quantise(typ, metres)
	if err != nil {
		return err
	}
	stored := &nodepb.Entity{Id: e.id, Whole: true, X: at[0], Y: at[1], Z: at[2], LogicState: logicState(line)}
	stored.Header, err = r.header(e, line)
	if err != nil {
		return err
	}
	e.indexedTeams = registry.IndexedTeams(typ, schema.TeamsOf(line.Teams), line.Parked)
	stored.Fields, err = r.fields(typ, line)
	if err != nil {
		return err
	}
	stored.Remainders, err = line.Remainders.encode(typ)
	if err != nil {
		return err
	}
	e.group, e.record = rules.GroupOf(line.Map, typ, at), encode(&nodepb.Record{Entities: []*nodepb.Entity{stored}})
	if line.Kind == kindDestroyed {
		e.record = encode(&nodepb.Record{Remains: &nodepb.Remains{Entities: []*nodepb.Entity{stored}}})
		r.remains = append(r.remains, e)
		return nil
	}
	r.entities = append(r.entities, e)
	r.byID[e.id] = e
	return nil
}

func (r *reader) header(e *entity, line *entityLine) (*nodepb.Header, error) {
	h := &nodepb.Header{
		Type: e.typ.StoredName(), Name: e.name, Owner: e.owner, Spawned: e.spawned, Parent: e.parent, Grant: 1,
		Hidden: line.Hidden, Asleep: line.Asleep, Parked: line.Parked, AwaitsSpawnHooks: line.New,
	}
	teams, err := r.world.EntityTeams(line.Teams)
	h.Teams = teams.List()
	switch limit := r.limits.NameBytes; {
	case err != nil:
		return nil, err
	case len(e.name) > limit || len(e.owner) > limit:
		return nil, fmt.Errorf("the name or the owner is longer than the limit name_bytes, %d; shorten it, or raise the limit", limit)
	case e.owner == "" && (e.spawned || line.Parked):
		return nil, errors.New("an entity that is spawned or parked has an owner; give it one, or remove the flag")
	case slices.ContainsFunc(line.Timers, func(t timer) bool { return t.Name == "" || t.Due.IsZero() }):
		return nil, errors.New("a timer lacks its name or when it is due; give it both, or remove it")
	case e.parent == 0:
		return h, nil
	case e.typ.Relevancy.MapWide():
		return nil, fmt.Errorf("a %s is held by the map, so it cannot be attached; remove its parent", e.typ.Name)
	}
	offset, err := position("offset", line.Offset)
	h.Offset, h.RelativeHeading = clientpb.PointAt(offset), line.RelativeHeading
	return h, err
}

// fields holds defaults too, as a group's own records do.
func (r *reader) fields(typ *schema.Type, line *entityLine) ([]*nodepb.Field, error) {
	values, limits := typ.Defaults(), r.limits
	for _, name := range slices.Sorted(maps.Keys(line.Fields)) {
		if typ.Dropped(name) {
			continue
		}
		field, err := typ.Field(name)
		if err != nil {
			return nil, fmt.Errorf("%w; or, if the world has dropped the field, add reserved %s; there", err, spelling.Quote(name[strings.LastIndexByte(name, '.')+1:]))
		}
		if _, twice := line.Fields[field.Name]; twice && name != field.Name {
			return nil, fmt.Errorf("%s and %s are one field; remove one", name, field.Name)
		}
		if field.OptionalScalar && string(line.Fields[name]) == "null" {
			values[field.Index] = field.Unset()
			continue
		}
		tooLarge := r.hasMoreValues(line.Fields[name], limits.FieldBytes)
		if !tooLarge {
			values[field.Index], err = field.FromJSON(string(line.Fields[name]))
			if err != nil {
				return nil, err
			}
		}
		if tooLarge || len(values[field.Index].Data) > limits.FieldBytes {
			return nil, fmt.Errorf("%s is larger than the limit field_bytes, %d; shorten it, or raise the limit", name, limits.FieldBytes)
		}
	}
	fields := make([]*nodepb.Field, len(values))
	for i, value := range values {
		fields[i] = &nodepb.Field{Tag: typ.Fields[i].Tag, Number: value.N, Data: []byte(value.Data), Changes: typ.Fields[i].Changes()}
	}
	if typ.Size(values) > limits.EntityBytes {
		return nil, fmt.Errorf("the entity is larger than the limit entity_bytes, %d; shorten its fields, or raise the limit", limits.EntityBytes)
	}
	return r.withKept(typ, line, fields)
}

func logicState(line *entityLine) *nodepb.LogicState {
	if len(line.Timers) == 0 && line.Born.IsZero() {
		return nil
	}
	p := &nodepb.LogicState{}
	if !line.Born.IsZero() {
		// Zero would mean that the lifetime has yet to begin.
		p.BornAt = max(line.Born.UnixMicro(), 1)
	}
	for _, t := range line.Timers {
		p.Timers = append(p.Timers, &nodepb.Timer{Name: t.Name, Due: t.Due.UnixMicro(), Data: string(t.Data)})
	}
	return p
}

func position(member string, given numbers) (point [3]float64, err error) {
	if len(given) != len(point) {
		return point, fmt.Errorf("%s has %d numbers; give it x, y and z, as in [1.5,0,-2]", member, len(given))
	}
	for axis, number := range given {
		if number == nil {
			return point, fmt.Errorf("%s has a null; give it three numbers", member)
		}
		point[axis] = *number
	}
	return point, schema.CheckPosition(point)
}

// parseID leaves zero for no text.
func parseID(member, text string, id *uint64) (err error) {
	if text == "" {
		return nil
	}
	*id, err = schema.ParseID(text)
	if err != nil {
		return fmt.Errorf("%s: %w", member, err)
	}
	return nil
}

func (r *reader) checkNames() {
	first := map[string]*entity{}
	for _, e := range r.entities {
		if e.name == "" || e.shadowed {
			continue
		}
		index := space.NameIndex(e.group.Map, e.name)
		if other := first[index]; other != nil {
			r.addMistake(e.line, fmt.Errorf("the name %q is also on line %d, on the same map; rename one of the two", e.name, other.line))
		}
		first[index] = e
	}
}

// assignGroups puts what is attached in the group of what carries it. A group may get more than entities_per_group,
// as it can in a running world, and then takes no more.
func (r *reader) assignGroups() {
	rejoined := map[*entity]bool{}
	for _, e := range r.entities {
		root, err := r.rootOf(e)
		if err != nil {
			r.addMistake(e.line, err)
			continue
		}
		e.group = root.group
		r.rejoin(e, rejoined)
	}
}

func (r *reader) rootOf(e *entity) (*entity, error) {
	root, limit := e, r.limits.AttachDepth
	for depth := 1; root.parent != 0; depth++ {
		parent := r.byID[root.parent]
		switch {
		case parent == nil:
			return nil, fmt.Errorf("it is attached to %s, which is not in the file; add that, or remove the parent", schema.FormatID(root.parent))
		case parent.group.Map != e.group.Map:
			return nil, fmt.Errorf("it is attached to the entity on line %d, which is on another map; remove the parent", parent.line)
		case parent == e:
			return nil, errors.New("it is attached to itself, in a cycle; remove the parent")
		case depth > limit:
			return nil, fmt.Errorf("its chain of parents is deeper than the limit attach_depth, %d; shorten it, or raise the limit", limit)
		}
		root = parent
	}
	return root, nil
}
