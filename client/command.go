package client

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Command is something to ask of the world, by [Client.Send] or [Client.Do].
type Command interface {
	encode() (*clientpb.Command, error)
}

// WithKey gives a command a key. One that the same user repeats with the same key, within ten
// minutes, takes effect once. The client repeats it by itself if the connection is lost. A different
// command to the same entity with that key is [ErrInvalid].
func WithKey(key string, command Command) Command { return keyed{key, 0, command} }

// WithKeyFor is [WithKey] for a key that must hold for longer than ten minutes, up to 30 days.
// It needs the server role.
func WithKeyFor(key string, lifetime time.Duration, command Command) Command {
	return keyed{key, lifetime, command}
}

type keyed struct {
	key      string
	lifetime time.Duration
	Command
}

func (k keyed) encode() (*clientpb.Command, error) {
	if k.lifetime < 0 || k.lifetime > clientpb.MaxKeyLifetime {
		return nil, fmt.Errorf("key_for is at most 30 days and not negative, and this one is %v", k.lifetime)
	}
	cmd, err := k.Command.encode()
	if err == nil {
		cmd.Key, cmd.KeyFor = k.key, uint32((k.lifetime+time.Second-1)/time.Second)
	}
	return cmd, err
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

func (v View) encode() (*clientpb.Command, error) {
	view := &clientpb.View{Map: v.Map, Name: v.Name}
	if v.Map != "" {
		view.At = v.At.proto()
	}
	if v.Map != "" && v.Follow != 0 {
		return nil, errors.New("a view has a map and a position, or follows an entity, and not both")
	}
	return &clientpb.Command{Id: uint64(v.Follow), Op: &clientpb.Command_View{View: view}}, nil
}

// Spawn makes an entity. A player becomes its owner.
type Spawn struct {
	Type, Map   string
	At          Point
	Fields      Fields
	Owner, Name string
	// Teams is as in [Share], and needs the server role.
	Teams []string
}

func (s Spawn) encode() (*clientpb.Command, error) {
	fields, err := s.Fields.writes()
	spawn := &clientpb.Spawn{Type: s.Type, Map: s.Map, At: s.At.proto(), Fields: fields, Owner: s.Owner, Name: s.Name, Teams: slices.Clone(s.Teams)}
	return &clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: spawn}}, err
}

// Destroy ends an entity.
type Destroy struct{ ID ID }

func (d Destroy) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(d.ID), Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}}, nil
}

// Get finds an entity anywhere, by its ID or by Map and Name. It needs the server role.
type Get struct {
	ID        ID
	Map, Name string
}

func (g Get) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(g.ID), Op: &clientpb.Command_Get{Get: &clientpb.Get{Map: g.Map, Name: g.Name}}}, nil
}

// List gives a page of the entities on a map that match whatever else is set. It needs the server role.
type List struct {
	Map, Type, Owner string
	// Box holds two opposite corners.
	Box   *[2]Point
	After ID
}

func (l List) encode() (*clientpb.Command, error) {
	list := &clientpb.List{Map: l.Map, Type: l.Type, Owner: l.Owner, After: uint64(l.After)}
	if l.Box != nil {
		list.Box = []*clientpb.Point{l.Box[0].proto(), l.Box[1].proto()}
	}
	return &clientpb.Command{Op: &clientpb.Command_List{List: list}}, nil
}

// Teleport makes an entity jump, whoever moves it otherwise. It needs the server role.
type Teleport struct {
	ID ID
	// Map is empty for the map that the entity is on.
	Map string
	At  Point
}

func (t Teleport) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(t.ID), Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{Map: t.Map, At: t.At.proto()}}}, nil
}

// Own gives an entity to a user, or with no Owner to nobody. It needs the server role.
type Own struct {
	ID    ID
	Owner string
}

func (o Own) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(o.ID), Op: &clientpb.Command_Own{Own: &clientpb.Own{Owner: o.Owner}}}, nil
}

// Attach makes an entity move with a parent, or with no Parent lets it go. It needs the server role.
type Attach struct{ ID, Parent ID }

func (a Attach) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(a.ID), Op: &clientpb.Command_Attach{Attach: &clientpb.Attach{Parent: uint64(a.Parent)}}}, nil
}

// Hide keeps an entity from all but its owner and servers. It needs the server role.
type Hide struct{ ID ID }

func (h Hide) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(h.ID), Op: &clientpb.Command_Hide{Hide: &clientpb.Hide{Hidden: true}}}, nil
}

// Show undoes Hide.
type Show struct{ ID ID }

func (s Show) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(s.ID), Op: &clientpb.Command_Hide{Hide: &clientpb.Hide{}}}, nil
}

// Sleep makes an entity dormant: it stays in every replica and costs no tick. It needs the server role.
type Sleep struct{ ID ID }

func (s Sleep) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(s.ID), Op: &clientpb.Command_Sleep{Sleep: &clientpb.Sleep{Asleep: true}}}, nil
}

// Wake undoes Sleep.
type Wake struct{ ID ID }

func (w Wake) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Id: uint64(w.ID), Op: &clientpb.Command_Sleep{Sleep: &clientpb.Sleep{}}}, nil
}

// Pin holds an entity at Level or nearer for this viewer. With no Level it unpins.
type Pin struct {
	ID    ID
	Level Level
}

func (p Pin) encode() (*clientpb.Command, error) {
	pin := &clientpb.Pin{}
	if p.Level != "" {
		level, err := schema.ParseLevel(string(p.Level))
		if err != nil {
			return nil, err
		}
		pin.Level = level.Proto()
	}
	return &clientpb.Command{Id: uint64(p.ID), Op: &clientpb.Command_Pin{Pin: pin}}, nil
}

// Call calls a method of an entity. Args is a protobuf message, or anything that encodes to its JSON.
type Call struct {
	ID     ID
	Method string
	Args   any
	// SeenAt is the gateway's time at which the caller saw the world, for lag compensation. Package
	// predict supplies it. The zero time means now.
	SeenAt time.Time
	// Sightings is where the caller drew what it aims at. Package predict supplies it.
	Sightings *Sightings
}

func (c Call) encode() (*clientpb.Command, error) {
	args, err := messageJSON("args", c.Args)
	call := &clientpb.Call{Method: c.Method, Sightings: c.Sightings.encode(), Args: args}
	if !c.SeenAt.IsZero() {
		call.SeenAt = c.SeenAt.UnixMicro()
	}
	return &clientpb.Command{Id: uint64(c.ID), Op: &clientpb.Command_Call{Call: call}}, err
}

// Serve replaces the methods whose calls this client answers. A name is Method or Type.Method.
// It needs the server role.
type Serve struct{ Methods []string }

func (s Serve) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Op: &clientpb.Command_Serve{Serve: &clientpb.Serve{Methods: append([]string(nil), s.Methods...)}}}, nil
}

// Answer ends a call that was served, with a result or an error.
type Answer struct {
	Ticket uint64
	Result any
	// Err reaches the caller with its [Code], or as ErrInvalid if it has none.
	Err error
}

func (a Answer) encode() (*clientpb.Command, error) {
	result, err := messageJSON("result", a.Result)
	answer := &clientpb.Answer{Call: a.Ticket, Result: result, Failure: failureOf(a.Err)}
	return &clientpb.Command{Op: &clientpb.Command_Answer{Answer: answer}}, err
}

// Presence starts the Joined and Left callbacks, beginning with those online. It needs the server role.
type Presence struct{}

func (Presence) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Op: &clientpb.Command_Presence{Presence: &clientpb.Presence{}}}, nil
}

// Renew replaces the session's token, for reconnects too. [Options.FetchToken] does that by itself.
type Renew struct{ Token string }

func (r Renew) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Op: &clientpb.Command_Renew{Renew: &clientpb.Renew{Token: r.Token}}}, nil
}

// Kick disconnects a user. It needs the server role.
type Kick struct{ User, Reason string }

func (k Kick) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Op: &clientpb.Command_Kick{Kick: &clientpb.Kick{User: k.User, Reason: k.Reason}}}, nil
}

// Ping reads the gateway's clock, and improves [Client.Now].
type Ping struct{}

func (Ping) encode() (*clientpb.Command, error) {
	return &clientpb.Command{Op: &clientpb.Command_Ping{Ping: &clientpb.Ping{}}}, nil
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
	encoded, err := command.encode()
	if err != nil {
		return nil, err
	}
	return encoded.MarshalVT()
}
