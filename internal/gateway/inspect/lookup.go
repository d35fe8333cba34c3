package inspect

import (
	"encoding/json"
	"fmt"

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
	// maxShownBytes bounds one field of a Details.
	maxShownBytes = 1024
)

// Details is all that its group knows of an entity.
type Details struct {
	Dot
	Group     string       `json:"group"`
	Parent    string       `json:"parent,omitempty"`
	Hidden    bool         `json:"hidden"`
	Asleep    bool         `json:"asleep"`
	Parked    bool         `json:"parked"`
	Teams     []string     `json:"teams,omitempty"`
	HandOvers uint64       `json:"hand_overs"`
	Fields    []ShownField `json:"fields"`
}

// ShownField is a field's value, and who gets it.
type ShownField struct {
	Name string `json:"name"`
	// Reach is a level, or for a private field owner, server, or a kind of team with the level.
	Reach string          `json:"reach"`
	Value json.RawMessage `json:"value"`
}

// LookUp reads an entity from its group, by its id or by its name on a map. It needs no viewer.
// Done is called once, in some later call to the gateway, with nil if the entity was not found.
func (in *Inspector) LookUp(mapName, entity string, done func(*Details)) {
	if id, err := schema.ParseID(entity); err == nil && id != 0 {
		in.readDetails(id, done)
		return
	}
	index := space.NameIndex(mapName, entity)
	in.up.Ask(space.DirectoryOf(index), &nodepb.Query{Kind: &nodepb.Query_ReadIndex{ReadIndex: index}}, func(result *nodepb.QueryResult) {
		if ids := result.GetIds(); len(ids) > 0 {
			in.readDetails(ids[0], done)
		} else {
			done(nil)
		}
	})
}

// LookInto lists the first entities of a group. Done is called once, in some later call to the gateway.
func (in *Inspector) LookInto(group space.Key, done func([]Dot)) {
	in.up.Ask(group, &nodepb.Query{Kind: &nodepb.Query_List{List: &clientpb.List{}}}, func(result *nodepb.QueryResult) {
		ids := result.GetIds()[:min(len(result.GetIds()), MaxMembers)]
		dots, waiting := []Dot{}, len(ids)
		if waiting == 0 {
			done(dots)
		}
		for _, id := range ids {
			in.readDetails(id, func(d *Details) {
				// A group also lists those that have just left it.
				if d != nil && d.Group == group.String() {
					dots = append(dots, d.Dot)
				}
				waiting--
				if waiting == 0 {
					done(dots)
				}
			})
		}
	})
}

func (in *Inspector) readDetails(id uint64, done func(*Details)) {
	get := &clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}
	in.up.Router.Send(in.up.Now, &nodepb.Command{Body: get, Role: clientpb.Role_ROLE_SERVER}, in.up.Now, route.SinkFunc(func(outcome *nodepb.Outcome) {
		done(in.detailsOf(outcome))
	}))
}

func (in *Inspector) detailsOf(outcome *nodepb.Outcome) *Details {
	e, header := outcome.GetEntity(), outcome.GetEntity().GetHeader()
	typ, err := in.world.Schema.Type(header.GetType())
	if err != nil || outcome.GetFailure() != nil {
		return nil
	}
	key, _ := space.ParseKey(outcome.GetGroup())
	d := &Details{
		Dot: Dot{
			ID: schema.FormatID(e.GetId()), Type: typ.Name, Name: header.GetName(), Owner: header.GetOwner(),
			Map: key.Map, At: typ.Metres(schema.Steps{e.GetX(), e.GetY(), e.GetZ()}),
		},
		Group: outcome.GetGroup(), HandOvers: header.GetGeneration(), Fields: []ShownField{},
		Hidden: header.GetHidden(), Asleep: header.GetAsleep(), Parked: header.GetParked(), Teams: header.GetTeams(),
	}
	if header.GetParent() != 0 {
		d.Parent = schema.FormatID(header.GetParent())
	}
	for i, value := range mirror.ValuesOf(typ, e) {
		field := typ.Fields[i]
		shown := ShownField{Name: field.Name, Reach: [...]string{field.Level.String(), "owner", "server"}[field.Audience]}
		if field.Team != "" {
			shown.Reach = field.Team + ", " + field.Level.String()
		}
		if len(value.Data) > maxShownBytes {
			shown.Value = fmt.Appendf(nil, `"(%d bytes)"`, len(value.Data))
		} else {
			shown.Value = field.AppendJSON(nil, value)
		}
		d.Fields = append(d.Fields, shown)
	}
	return d
}
