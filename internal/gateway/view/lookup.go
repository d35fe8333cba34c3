package view

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/mirror"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

const (
	// MaxMembers bounds what LookInto lists.
	MaxMembers = 100
	// maxShownBytes bounds one field of a Dossier.
	maxShownBytes = 1024
)

// Dossier is all that its group knows of an entity.
type Dossier struct {
	Dot
	Group     string       `json:"group"`
	Parent    string       `json:"parent,omitempty"`
	Hidden    bool         `json:"hidden"`
	Asleep    bool         `json:"asleep"`
	Parked    bool         `json:"parked"`
	HandOvers uint64       `json:"hand_overs"`
	Fields    []ShownField `json:"fields"`
}

// ShownField is a field's value, and who gets it.
type ShownField struct {
	Name string `json:"name"`
	// Reach is a level, or owner or server for a private field.
	Reach string          `json:"reach"`
	Value json.RawMessage `json:"value"`
}

// LookUp reads an entity from its group, by its id or by its name on a map. It needs no viewer.
// Done is called once, in some later turn, with nil if the entity was not found.
func (g *Gateway) LookUp(now time.Time, mapName, entity string, done func(*Dossier)) {
	g.setTime(now)
	if id, err := schema.ParseID(entity); err == nil && id != 0 {
		g.readDossier(id, done)
		return
	}
	index := space.NameIndex(mapName, entity)
	g.router.Ask(now, space.DirectoryOf(index), &nodepb.Query{Kind: &nodepb.Query_ReadIndex{ReadIndex: index}}, func(finding *nodepb.QueryResult) {
		if ids := finding.GetIds(); len(ids) > 0 {
			g.readDossier(ids[0], done)
		} else {
			done(nil)
		}
	})
}

// LookInto lists the first entities of a group. Done is called once, in some later turn.
func (g *Gateway) LookInto(now time.Time, group space.Key, done func([]Dot)) {
	g.setTime(now)
	g.router.Ask(now, group, &nodepb.Query{Kind: &nodepb.Query_List{List: &clientpb.List{}}}, func(finding *nodepb.QueryResult) {
		ids := finding.GetIds()[:min(len(finding.GetIds()), MaxMembers)]
		dots, waiting := []Dot{}, len(ids)
		if waiting == 0 {
			done(dots)
		}
		for _, id := range ids {
			g.readDossier(id, func(d *Dossier) {
				// A group also lists those that have just left it.
				if d != nil && d.Group == group.String() {
					dots = append(dots, d.Dot)
				}
				if waiting--; waiting == 0 {
					done(dots)
				}
			})
		}
	})
}

func (g *Gateway) readDossier(id uint64, done func(*Dossier)) {
	get := &clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}
	g.router.Send(g.now, &nodepb.Command{Body: get, Role: clientpb.Role_ROLE_SERVER}, g.now, route.SinkFunc(func(outcome *nodepb.Outcome) {
		done(g.dossierOf(outcome))
	}))
}

func (g *Gateway) dossierOf(outcome *nodepb.Outcome) *Dossier {
	in, header := outcome.GetEntity(), outcome.GetEntity().GetHeader()
	typ, err := g.World.Schema.Type(header.GetType())
	if err != nil || outcome.GetFailure() != nil {
		return nil
	}
	key, _ := space.ParseKey(outcome.GetGroup())
	d := &Dossier{
		Dot: Dot{
			ID: schema.FormatID(in.GetId()), Type: typ.Name, Name: header.GetName(), Owner: header.GetOwner(),
			Map: key.Map, At: typ.Metres(schema.Steps{in.GetX(), in.GetY(), in.GetZ()}),
		},
		Group: outcome.GetGroup(), HandOvers: header.GetGeneration(), Fields: []ShownField{},
		Hidden: header.GetHidden(), Asleep: header.GetAsleep(), Parked: header.GetParked(),
	}
	if header.GetParent() != 0 {
		d.Parent = schema.FormatID(header.GetParent())
	}
	for i, value := range mirror.ValuesOf(typ, in) {
		field := typ.Fields[i]
		shown := ShownField{Name: field.Name, Reach: [...]string{field.Level.String(), "owner", "server"}[field.Audience]}
		if len(value.Data) > maxShownBytes {
			shown.Value = fmt.Appendf(nil, `"(%d bytes)"`, len(value.Data))
		} else {
			shown.Value = field.AppendJSON(nil, value)
		}
		d.Fields = append(d.Fields, shown)
	}
	return d
}
