package world

import (
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// Limits is the limits section of world.yaml, whose keys are these names in snake case.
type Limits struct {
	// MessageBytes bounds one message from a client.
	MessageBytes int
	// FieldBytes bounds a field's value and a call's arguments.
	FieldBytes int
	// EntityBytes bounds an entity's server_only fields together, and its other fields together.
	EntityBytes int
	// NameBytes bounds the names of entities, users and views, and a command's key.
	NameBytes int
	// NestingDepth bounds the structs within structs of a value. It takes effect when the world is loaded.
	NestingDepth int
	// AttachDepth bounds a chain of attached entities.
	AttachDepth      int
	EntitiesPerGroup int
	// CommandsPerSecond and CallsPerSecond bind players and spectators. Twice as many may come at once.
	CommandsPerSecond int
	CallsPerSecond    int
	// CommandsInFlight bounds the commands of one connection that await replies.
	CommandsInFlight int
	// NewGroupsPerMinute bounds the groups that one player moves or spawns into, and the instances that a spectator opens.
	NewGroupsPerMinute int
	ViewsPerServer     int
	// ClientBytesPerSecond is the byte budget of a player or spectator, ServerBytesPerSecond of a server.
	ClientBytesPerSecond int
	ServerBytesPerSecond int
	// QueuedEventBytes bounds the calls and notifications that wait for a slow client.
	QueuedEventBytes int
	// QueuedClientBytes and QueuedServerBytes bound all that waits behind a full socket.
	QueuedClientBytes int
	QueuedServerBytes int
	// MailboxMessages and MailboxBytes bound what waits for one grain.
	MailboxMessages int
	MailboxBytes    int
	// HeldReplies bounds the replies that one group holds until other grains have stored their part.
	HeldReplies int
	// InboxMessages bounds a node's queue from NATS, and OutboxBytes its queue to NATS.
	InboxMessages int
	OutboxBytes   int
	// ConnectionsLoggingIn bounds a gateway's connections that have not logged in.
	ConnectionsLoggingIn  int
	ConnectionsPerUser    int
	ConnectionsPerGateway int
	AuthenticateTimeout   time.Duration
	// CommandTimeout bounds the wait for a reply, and CallTimeout that for a serving client's answer.
	CommandTimeout time.Duration
	CallTimeout    time.Duration
	// IdleTimeout is how long a group that nobody uses stays in memory.
	IdleTimeout time.Duration
}

// DefaultLimits returns the limits of a world that sets none.
func DefaultLimits() Limits {
	return Limits{
		MessageBytes:          1 << 20,
		FieldBytes:            256 << 10,
		EntityBytes:           512 << 10,
		NameBytes:             128,
		NestingDepth:          32,
		AttachDepth:           16,
		EntitiesPerGroup:      250_000,
		CommandsPerSecond:     1000,
		CallsPerSecond:        500,
		CommandsInFlight:      4096,
		NewGroupsPerMinute:    1200,
		ViewsPerServer:        256,
		ClientBytesPerSecond:  1 << 20,
		ServerBytesPerSecond:  32 << 20,
		QueuedEventBytes:      1 << 20,
		QueuedClientBytes:     4 << 20,
		QueuedServerBytes:     64 << 20,
		MailboxMessages:       8192,
		MailboxBytes:          64 << 20,
		HeldReplies:           16384,
		InboxMessages:         16384,
		OutboxBytes:           128 << 20,
		ConnectionsLoggingIn:  4096,
		ConnectionsPerUser:    64,
		ConnectionsPerGateway: 20_000,
		AuthenticateTimeout:   5 * time.Second,
		CommandTimeout:        8 * time.Second,
		CallTimeout:           5 * time.Second,
		IdleTimeout:           time.Minute,
	}
}

func (l *Limits) read(s *section) {
	const (
		// The frame codec builds no value larger than this.
		maxBytes = 64 << 20
		many     = 1<<31 - 1
		// A shorter queue would drop an idle cluster's own traffic.
		minQueueMessages, minQueueBytes = 64, 64 << 10
		// An inbox is allocated whole.
		maxInboxMessages = 1 << 24
	)
	s.integer("message_bytes", &l.MessageBytes, 1, maxBytes)
	s.integer("field_bytes", &l.FieldBytes, 1, maxBytes)
	s.integer("entity_bytes", &l.EntityBytes, 1, maxBytes)
	s.integer("name_bytes", &l.NameBytes, 1, 4096)
	s.integer("nesting_depth", &l.NestingDepth, 1, schema.MaxDepth)
	s.integer("attach_depth", &l.AttachDepth, 1, 1024)
	s.integer("entities_per_group", &l.EntitiesPerGroup, 1, many)
	s.integer("commands_per_second", &l.CommandsPerSecond, 1, many)
	s.integer("calls_per_second", &l.CallsPerSecond, 1, many)
	s.integer("commands_in_flight", &l.CommandsInFlight, 1, many)
	s.integer("new_groups_per_minute", &l.NewGroupsPerMinute, 1, many)
	s.integer("views_per_server", &l.ViewsPerServer, 1, many)
	s.integer("client_bytes_per_second", &l.ClientBytesPerSecond, 1, many)
	s.integer("server_bytes_per_second", &l.ServerBytesPerSecond, 1, many)
	s.integer("queued_event_bytes", &l.QueuedEventBytes, 1, many)
	s.integer("queued_client_bytes", &l.QueuedClientBytes, minQueueBytes, many)
	s.integer("queued_server_bytes", &l.QueuedServerBytes, minQueueBytes, many)
	s.integer("mailbox_messages", &l.MailboxMessages, minQueueMessages, many)
	s.integer("mailbox_bytes", &l.MailboxBytes, minQueueBytes, many)
	s.integer("held_replies", &l.HeldReplies, 1, many)
	s.integer("inbox_messages", &l.InboxMessages, minQueueMessages, maxInboxMessages)
	s.integer("outbox_bytes", &l.OutboxBytes, minQueueBytes, many)
	s.integer("connections_logging_in", &l.ConnectionsLoggingIn, 1, many)
	s.integer("connections_per_user", &l.ConnectionsPerUser, 1, many)
	s.integer("connections_per_gateway", &l.ConnectionsPerGateway, 1, many)
	s.duration("authenticate_timeout", &l.AuthenticateTimeout, time.Millisecond, time.Hour)
	s.duration("command_timeout", &l.CommandTimeout, time.Millisecond, time.Hour)
	s.duration("call_timeout", &l.CallTimeout, time.Millisecond, time.Hour)
	s.duration("idle_timeout", &l.IdleTimeout, time.Millisecond, day)
	s.close()
}

func (l *Limits) checkSizes(t *schema.Type, values []schema.Value) error {
	for i, value := range values {
		if len(value.Data) > l.FieldBytes {
			return fmt.Errorf("field %s has %d bytes; shorten it, or raise limits.field_bytes from %d", t.Fields[i].Name, len(value.Data), l.FieldBytes)
		}
	}
	if total := t.Size(values); total > l.EntityBytes {
		return fmt.Errorf("the fields have %d bytes; shorten them, or raise limits.entity_bytes from %d", total, l.EntityBytes)
	}
	return nil
}
