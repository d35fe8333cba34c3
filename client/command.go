package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Command is something to ask of the world, by [Client.Send] or [Client.Do].
type Command interface {
	encode(*clientpb.Command) error
}

// WithKey gives a command a key. One that the same user repeats with the same key, within ten
// minutes, takes effect once. The client repeats it by itself if the connection is lost. A different
// command to the same entity with that key is [ErrInvalid].
func WithKey(key string, command Command) Command { return keyed{key, command} }

type keyed struct {
	key string
	Command
}

func (k keyed) encode(cmd *clientpb.Command) error {
	cmd.Key = k.key
	return k.Command.encode(cmd)
}

// View says what the client sees: the surroundings of a place, or of an entity. A player may only
// follow an entity that it owns. With neither Map nor Follow, the view ends.
type View struct {
	Map    string
	At     Point
	Follow ID
	// Name tells a server's several views apart.
	Name string
}

func (v View) encode(cmd *clientpb.Command) error {
	view := &clientpb.View{Map: v.Map, Name: v.Name}
	if v.Map != "" {
		view.At = v.At.proto()
	}
	cmd.Id, cmd.Op = uint64(v.Follow), &clientpb.Command_View{View: view}
	if v.Map != "" && v.Follow != 0 {
		return errors.New("a view has a map and a position, or follows an entity, and not both")
	}
	return nil
}

// Spawn makes an entity. A player becomes its owner.
type Spawn struct {
	Type, Map   string
	At          Point
	Fields      Fields
	Owner, Name string
}

func (s Spawn) encode(cmd *clientpb.Command) error {
	fields, err := s.Fields.writes()
	cmd.Op = &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{
		Type: s.Type, Map: s.Map, At: s.At.proto(), Fields: fields, Owner: s.Owner, Name: s.Name,
	}}
	return err
}

// Destroy ends an entity.
type Destroy struct{ ID ID }

func (d Destroy) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(d.ID), &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}
	return nil
}

// Get finds an entity anywhere, by its ID or by Map and Name. It needs the server role.
type Get struct {
	ID        ID
	Map, Name string
}

func (g Get) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(g.ID), &clientpb.Command_Get{Get: &clientpb.Get{Map: g.Map, Name: g.Name}}
	return nil
}

// List gives a page of the entities on a map that match whatever else is set. It needs the server role.
type List struct {
	Map, Type, Owner string
	// Box holds two opposite corners.
	Box   *[2]Point
	After ID
}

func (l List) encode(cmd *clientpb.Command) error {
	list := &clientpb.List{Map: l.Map, Type: l.Type, Owner: l.Owner, After: uint64(l.After)}
	if l.Box != nil {
		list.Box = []*clientpb.Point{l.Box[0].proto(), l.Box[1].proto()}
	}
	cmd.Op = &clientpb.Command_List{List: list}
	return nil
}

// Teleport makes an entity jump, whoever moves it otherwise. It needs the server role.
type Teleport struct {
	ID ID
	// Map is empty for the map that the entity is on.
	Map string
	At  Point
}

func (t Teleport) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(t.ID), &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{Map: t.Map, At: t.At.proto()}}
	return nil
}

// Own gives an entity to a user, or with no Owner to nobody. It needs the server role.
type Own struct {
	ID    ID
	Owner string
}

func (o Own) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(o.ID), &clientpb.Command_Own{Own: &clientpb.Own{Owner: o.Owner}}
	return nil
}

// Attach makes an entity move with a parent, or with no Parent lets it go. It needs the server role.
type Attach struct{ ID, Parent ID }

func (a Attach) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(a.ID), &clientpb.Command_Attach{Attach: &clientpb.Attach{Parent: uint64(a.Parent)}}
	return nil
}

// Hide keeps an entity from all but its owner and servers. It needs the server role.
type Hide struct{ ID ID }

func (h Hide) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(h.ID), &clientpb.Command_Hide{Hide: &clientpb.Hide{Hidden: true}}
	return nil
}

// Show undoes Hide.
type Show struct{ ID ID }

func (s Show) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(s.ID), &clientpb.Command_Hide{Hide: &clientpb.Hide{}}
	return nil
}

// Sleep makes an entity dormant: it stays in every replica and costs no tick. It needs the server role.
type Sleep struct{ ID ID }

func (s Sleep) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(s.ID), &clientpb.Command_Sleep{Sleep: &clientpb.Sleep{Asleep: true}}
	return nil
}

// Wake undoes Sleep.
type Wake struct{ ID ID }

func (w Wake) encode(cmd *clientpb.Command) error {
	cmd.Id, cmd.Op = uint64(w.ID), &clientpb.Command_Sleep{Sleep: &clientpb.Sleep{}}
	return nil
}

// Pin holds an entity at Level or nearer for this viewer. With no Level it unpins.
type Pin struct {
	ID    ID
	Level Level
}

func (p Pin) encode(cmd *clientpb.Command) error {
	pin := &clientpb.Pin{}
	cmd.Id, cmd.Op = uint64(p.ID), &clientpb.Command_Pin{Pin: pin}
	if p.Level == "" {
		return nil
	}
	level, err := schema.ParseLevel(string(p.Level))
	pin.Level = level.Proto()
	return err
}

// Call calls a method of an entity. Args is a protobuf message, or anything that encodes to its JSON.
type Call struct {
	ID     ID
	Method string
	Args   any
	// SeenAt is the gateway's time at which the caller saw the world, for lag compensation. Package
	// predict supplies it. The zero time means now.
	SeenAt time.Time
}

func (c Call) encode(cmd *clientpb.Command) error {
	args, err := messageJSON("args", c.Args)
	call := &clientpb.Call{Method: c.Method, Args: args}
	if !c.SeenAt.IsZero() {
		call.SeenAt = c.SeenAt.UnixMicro()
	}
	cmd.Id, cmd.Op = uint64(c.ID), &clientpb.Command_Call{Call: call}
	return err
}

// Serve replaces the methods whose calls this client answers. A name is Method or Type.Method.
// It needs the server role.
type Serve struct{ Methods []string }

func (s Serve) encode(cmd *clientpb.Command) error {
	cmd.Op = &clientpb.Command_Serve{Serve: &clientpb.Serve{Methods: append([]string(nil), s.Methods...)}}
	return nil
}

// Answer ends a call that was served, with a result or an error.
type Answer struct {
	Ticket uint64
	Result any
	// Err reaches the caller with its [Code], or as ErrInvalid if it has none.
	Err error
}

func (a Answer) encode(cmd *clientpb.Command) error {
	result, err := messageJSON("result", a.Result)
	cmd.Op = &clientpb.Command_Answer{Answer: &clientpb.Answer{Call: a.Ticket, Result: result, Failure: failureOf(a.Err)}}
	return err
}

// Presence starts the Joined and Left callbacks, beginning with those online. It needs the server role.
type Presence struct{}

func (Presence) encode(cmd *clientpb.Command) error {
	cmd.Op = &clientpb.Command_Presence{Presence: &clientpb.Presence{}}
	return nil
}

// Drop deletes an instance of a map and all that is in it. It needs the server role.
type Drop struct{ Map string }

func (d Drop) encode(cmd *clientpb.Command) error {
	cmd.Op = &clientpb.Command_Drop{Drop: &clientpb.Drop{Map: d.Map}}
	return nil
}

// Renew replaces the session's token, for reconnects too. [Options.FetchToken] does that by itself.
type Renew struct{ Token string }

func (r Renew) encode(cmd *clientpb.Command) error {
	cmd.Op = &clientpb.Command_Renew{Renew: &clientpb.Renew{Token: r.Token}}
	return nil
}

// Kick disconnects a user. It needs the server role.
type Kick struct{ User, Reason string }

func (k Kick) encode(cmd *clientpb.Command) error {
	cmd.Op = &clientpb.Command_Kick{Kick: &clientpb.Kick{User: k.User, Reason: k.Reason}}
	return nil
}

// Ping reads the gateway's clock, and improves [Client.Now].
type Ping struct{}

func (Ping) encode(cmd *clientpb.Command) error {
	cmd.Op = &clientpb.Command_Ping{Ping: &clientpb.Ping{}}
	return nil
}

func messageJSON(what string, message any) (string, error) {
	if message == nil {
		return "", nil
	}
	text, err := schema.GoToJSON(message)
	if err != nil {
		return "", fmt.Errorf("%s: %w", what, err)
	}
	return text, nil
}

// MarshalCommand returns a command as the protocol's Command message, without a number.
// It is how game logic speaks the same commands as a client.
func MarshalCommand(command Command) ([]byte, error) {
	var encoded clientpb.Command
	if err := command.encode(&encoded); err != nil {
		return nil, err
	}
	return encoded.MarshalVT()
}
