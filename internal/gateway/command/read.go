package command

import (
	"slices"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// maxPageBytes ends a page of a list early.
	maxPageBytes = 4 << 20
	// maxListedGroups bounds the occupied groups in a list's box.
	maxListedGroups = 4096
)

// fetch reads an entity from its group, after this gateway's earlier commands to it.
func (d *Dispatcher) fetch(s *session.Session, id uint64, done func(*clientpb.Entity, *clientpb.Failure)) {
	get := &clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}
	s.Send(s.Wrap(get), d.Uplink.Now, route.SinkFunc(func(outcome *nodepb.Outcome) { done(d.describe(outcome)) }))
}

func (d *Dispatcher) describe(outcome *nodepb.Outcome) (*clientpb.Entity, *clientpb.Failure) {
	if failure := outcome.GetFailure(); failure != nil {
		return nil, failure
	}
	in, header := outcome.GetEntity(), outcome.GetEntity().GetHeader()
	typ, err := d.World.Schema.Type(header.GetType())
	if err != nil {
		return nil, clientpb.Failf(notFound, "this gateway's version of the world has no type %s", header.GetType())
	}
	key, _ := space.ParseKey(outcome.GetGroup())
	out := &clientpb.Entity{
		Id: in.GetId(), Type: uint32(typ.Index), Name: header.GetName(), Owner: header.GetOwner(), Parent: header.GetParent(),
		Map: key.Map, X: in.GetX(), Y: in.GetY(), Z: in.GetZ(),
		Hidden: header.GetHidden(), Asleep: header.GetAsleep(), Parked: header.GetParked(), HandOvers: header.GetGeneration(),
		Teams: header.GetTeams(),
	}
	for _, value := range mirror.ValuesOf(typ, in) {
		out.Values = append(out.Values, &clientpb.Value{Number: value.N, Data: []byte(value.Data)})
	}
	return out, nil
}

func (d *Dispatcher) get(s *session.Session, command *clientpb.Command, get *clientpb.Get) *clientpb.Failure {
	reply := func(entity *clientpb.Entity, failure *clientpb.Failure) {
		if failure != nil {
			s.Finish(command, failure)
		} else {
			s.FinishWith(command, &clientpb.Reply{Entities: []*clientpb.Entity{entity}})
		}
	}
	if command.GetId() != 0 {
		d.fetch(s, command.GetId(), reply)
		return nil
	}
	if get.GetName() == "" {
		return clientpb.Failf(invalid, "get needs an id, or a map and a name")
	}
	if _, failure := s.MapRules(d.World, get.GetMap()); failure != nil {
		return failure
	}
	d.Uplink.Router.FindName(d.Uplink.Now, get.GetMap(), get.GetName(), func(id uint64, failure *clientpb.Failure) {
		if failure != nil {
			reply(nil, failure)
		} else {
			d.fetch(s, id, reply)
		}
	})
	return nil
}

// lister gathers the ids that may match, then reads each. Reading by id follows a hand-over, so an
// entity is listed once however it moves meanwhile.
type lister struct {
	d       *Dispatcher
	s       *session.Session
	command *clientpb.Command
	ids     []uint64
	waiting int
	failure *clientpb.Failure
}

func (d *Dispatcher) list(s *session.Session, command *clientpb.Command, list *clientpb.List) *clientpb.Failure {
	rules, failure := s.MapRules(d.World, list.GetMap())
	if failure != nil {
		return failure
	}
	if _, err := d.World.Schema.Type(list.GetType()); err != nil && list.GetType() != "" {
		return clientpb.Invalid(err)
	}
	if corners := len(list.GetBox()); corners != 0 && corners != 2 {
		return clientpb.Failf(invalid, "a box has two corners, not %d", corners)
	}
	for _, corner := range list.GetBox() {
		if err := schema.CheckPosition(rules.Geometry.WrapGiven(corner.Metres())); err != nil {
			return clientpb.Invalid(err)
		}
	}
	if len(list.GetBox()) > 0 {
		low, high := rules.Geometry.WrapBox(list.Corners())
		list.Box = []*clientpb.Point{clientpb.PointAt(low), clientpb.PointAt(high)}
	}
	list.Type = d.World.Schema.StoredName(list.GetType())
	l := &lister{d: d, s: s, command: command}
	d.Uplink.Router.OpenMap(d.Uplink.Now, list.GetMap(), func(failure *clientpb.Failure) {
		switch {
		case failure != nil:
			s.Finish(command, failure)
		case len(list.GetBox()) > 0:
			l.gather(space.MapKey(list.GetMap()))
		default:
			for partition := range space.Partitions {
				l.gather(space.PartitionKey(partition))
			}
		}
	})
	return nil
}

func (l *lister) gather(from space.Key) {
	l.waiting++
	l.d.Uplink.Ask(from, &nodepb.Query{Kind: &nodepb.Query_List{List: l.command.GetList()}}, func(result *nodepb.QueryResult) {
		l.ids = append(l.ids, result.GetIds()...)
		if result.GetFailure() != nil {
			l.failure = result.GetFailure()
		} else if len(result.GetCells()) > maxListedGroups {
			l.failure = clientpb.Failf(tooLarge, "the box holds more than %d groups; use a smaller one, or none", maxListedGroups)
		}
		for _, name := range result.GetCells() {
			if cell, err := space.ParseKey(name); err == nil && l.failure == nil && from.Kind == space.MapGrain && cell.Kind == space.CellGrain {
				l.gather(cell)
			}
		}
		l.waiting--
		if l.waiting == 0 {
			l.read()
		}
	})
}

func (l *lister) read() {
	slices.Sort(l.ids)
	l.ids = slices.Compact(l.ids)
	page := make([]*clientpb.Entity, min(len(l.ids), nodepb.PageSize))
	if l.failure != nil || len(page) == 0 {
		l.s.Finish(l.command, l.failure)
		return
	}
	l.waiting = len(page)
	for i := range page {
		l.d.fetch(l.s, l.ids[i], func(entity *clientpb.Entity, failure *clientpb.Failure) {
			page[i] = entity
			if failure != nil && failure.GetCode() != notFound && failure.GetCode() != forbidden {
				l.failure = failure
			}
			l.waiting--
			if l.waiting == 0 {
				l.reply(page)
			}
		})
	}
}

func (l *lister) reply(page []*clientpb.Entity) {
	if l.failure != nil {
		l.s.Finish(l.command, l.failure)
		return
	}
	list, reply := l.command.GetList(), &clientpb.Reply{}
	geometry := l.d.World.Schema.Geometry(list.GetMap())
	var bytes, read int
	for ; read < len(page) && bytes < maxPageBytes; read++ {
		e := page[read]
		if e == nil || e.GetMap() != list.GetMap() {
			continue
		}
		typ := l.d.World.Schema.Types[e.GetType()]
		if list.Matches(typ.StoredName(), e.GetOwner()) && geometry.InBox(list, typ.Metres(schema.Steps{e.GetX(), e.GetY(), e.GetZ()})) {
			reply.Entities = append(reply.Entities, e)
			bytes += e.SizeVT()
		}
	}
	if read < len(l.ids) {
		reply.Next = l.ids[read-1]
	}
	l.s.FinishWith(l.command, reply)
}
