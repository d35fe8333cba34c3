package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/client/replica"
)

// Listener holds callbacks, any of which may be nil. A frame is applied whole before they run, in
// the order of the members from Add to Synced.
type Listener struct {
	// Ready fires once, when the first gateway has welcomed the client.
	Ready func(Session)

	// Add fires when an entity comes into view. A parent comes before its children.
	Add func(Entity)
	// Level, Owner and Parent fire when that has changed about an entity.
	Level  func(Entity)
	Owner  func(Entity)
	Parent func(Entity)
	// Share fires when [Entity.Teams] has changed. The fields of a team that it no longer lists have been forgotten.
	Share func(Entity)
	// Move fires when an entity's position has changed, or it has teleported.
	Move func(Entity, Motion)
	// Change fires as the field's notify option says. For NOTIFY_ALWAYS the value may be older
	// than the entity's.
	Change func(e Entity, field string, value Value)
	// Call fires for a call to this viewer, to this owner, or to a method that this client serves.
	Call func(Called)
	// Carried fires when an entity's [Entity.Offset] has become known, or has changed.
	Carried func(Entity)
	// Joined and Left fire after a [Presence] command.
	Joined func(user string)
	Left   func(user string)
	// Teams fires when the user has been added to a team or removed from one, with all the teams that it is now in.
	Teams func(teams []string)
	// Remove fires when an entity has left the replica. It can still be read.
	Remove func(e Entity, destroyed bool)
	// Refused fires when a [Client.Move] or [Client.Input] is turned down. The replica is corrected by itself.
	Refused func(error)
	// Synced fires when all that a view or a teleport brought into view has arrived.
	Synced func()

	// Origin fires when the origin has moved, and every position has thereby lessened by the shift. It comes before
	// the other callbacks of a frame.
	Origin func(shift Point)
	// Image fires on a looping map when an entity's At has jumped by a period, since the entity is now nearer the other
	// way round. Place the entity afresh. It comes after the other callbacks of a frame.
	Image func(Entity)

	// Disconnected fires once for an outage, and again if the client gives up.
	Disconnected func(Disconnection)
	// Resumed fires when the replica is current again. Only real differences were reported.
	Resumed func()
	// Stalled fires with true when the gateway has lost the rest of its cluster, so that the replica stands
	// still. It fires with false when that is over, there or at another gateway that the client has found.
	Stalled func(stalled bool)
	// Gateway fires when the client has been steered to another gateway. Nothing else changes.
	Gateway func(url string)
	// Transport fires when the client has moved to UDP, or back to its WebSocket. Nothing else changes.
	Transport func(Transport)

	// Wrote fires soon after this client has issued a Move or a Set for an entity that it owns. What
	// an owner writes shows in its replica with no other callback.
	Wrote func(Entity)
}

// Motion says how an entity came to its position.
type Motion struct {
	// Teleport means that it jumped, and should not be shown gliding.
	Teleport bool
	// NewMap means that it jumped to another map.
	NewMap bool
}

// Called is a call that has reached this client.
type Called struct {
	// ID is the entity that was called. A server need not hold it.
	ID     ID
	Method string
	// Args is in protobuf's JSON mapping.
	Args json.RawMessage
	// From is the user who called, and Key the key that they gave.
	From, Key string
	// Ticket is not zero if the caller waits for an [Answer] that repeats it.
	Ticket uint64
}

// Disconnection says why a connection ended.
type Disconnection struct {
	Reason   Reason
	Message  string
	Retrying bool
}

// Listen adds a listener, after those that the client has. Calling stop takes it away.
func (c *Client) Listen(l Listener) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	more := append(slices.Clone(*c.listeners.Load()), &l)
	c.listeners.Store(&more)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		fewer := slices.DeleteFunc(slices.Clone(*c.listeners.Load()), func(other *Listener) bool { return other == &l })
		c.listeners.Store(&fewer)
	}
}

func (c *Client) notify(e *replica.Event) {
	if e.Kind == replica.Replied {
		if done, _ := e.Tag.(func(Reply, error)); done != nil && c.ctx.Err() == nil {
			done(c.reply(e.Reply))
		}
		return
	}
	for _, l := range *c.listeners.Load() {
		if c.ctx.Err() == nil {
			l.notify(c, e)
		}
	}
	switch {
	case e.Kind == replica.Ready:
		close(c.ready)
	case e.Kind == replica.Disconnected && !e.Retrying:
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.core.Welcome() == nil {
			c.fail(errors.New(e.Text))
		} else {
			c.fail(fmt.Errorf("disconnected (%s): %s", enumName(e.Reason), e.Text))
		}
	}
}

func (l *Listener) notify(c *Client, e *replica.Event) {
	entity := Entity{c, e.Entity}
	switch kind := e.Kind; {
	case kind == replica.Move && l.Move != nil:
		l.Move(entity, Motion{Teleport: e.Teleport, NewMap: e.NewMap})
	case kind == replica.Change && l.Change != nil:
		l.Change(entity, e.Field.Name, Value{e.Field, e.Value})
	case kind == replica.Add && l.Add != nil:
		l.Add(entity)
	case kind == replica.Level && l.Level != nil:
		l.Level(entity)
	case kind == replica.Owner && l.Owner != nil:
		l.Owner(entity)
	case kind == replica.Parent && l.Parent != nil:
		l.Parent(entity)
	case kind == replica.Share && l.Share != nil:
		l.Share(entity)
	case kind == replica.Teams && l.Teams != nil:
		l.Teams(append([]string{}, e.Teams.GetTeams()...))
	case kind == replica.Remove && l.Remove != nil:
		l.Remove(entity, e.Destroyed)
	case kind == replica.Called && l.Call != nil:
		call := e.Call
		l.Call(Called{
			ID: ID(call.GetId()), Method: call.GetMethod(), Args: rawJSON(call.GetArgs()),
			From: call.GetFrom(), Key: call.GetKey(), Ticket: call.GetCall(),
		})
	case kind == replica.Carried && l.Carried != nil:
		l.Carried(entity)
	case kind == replica.Joined && l.Joined != nil:
		l.Joined(e.Text)
	case kind == replica.Left && l.Left != nil:
		l.Left(e.Text)
	case kind == replica.Refused && l.Refused != nil:
		l.Refused(errorOf(e.Reply.Failure))
	case kind == replica.Synced && l.Synced != nil:
		l.Synced()
	case kind == replica.Ready && l.Ready != nil:
		l.Ready(c.Session())
	case kind == replica.Disconnected && l.Disconnected != nil:
		l.Disconnected(Disconnection{Reason: Reason(enumName(e.Reason)), Message: e.Text, Retrying: e.Retrying})
	case kind == replica.Resumed && l.Resumed != nil:
		l.Resumed()
	case kind == replica.Gateway && l.Gateway != nil:
		l.Gateway(e.Text)
	case kind == replica.Stalled && l.Stalled != nil:
		l.Stalled(e.Stalled)
	case kind == replica.Origin && l.Origin != nil:
		l.Origin(*e.Shift)
	case kind == replica.Image && l.Image != nil:
		l.Image(entity)
	case kind == replica.Switched && l.Transport != nil:
		l.Transport(Transport(e.Text))
	case kind == replica.Wrote && l.Wrote != nil:
		l.Wrote(entity)
	}
}

func rawJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}
