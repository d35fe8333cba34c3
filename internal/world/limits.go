package world

import (
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// Limits is the limits section of world.yaml. A limit has a field here and a line in readLimits, and is
// enforced by the core that reads the field. Clients are told only MessageBytes and CommandsInFlight, in the Welcome.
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
	// RequestsPerGateway bounds the requests to a gateway's HTTP API that are in progress.
	RequestsPerGateway  int
	AuthenticateTimeout time.Duration
	// CommandTimeout bounds the wait for a reply, and CallTimeout that for a serving client's answer.
	CommandTimeout time.Duration
	CallTimeout    time.Duration
	// IdleTimeout is how long a group that nobody uses stays in memory.
	IdleTimeout time.Duration
}

// DefaultLimits returns the limits of a world that sets none.
func DefaultLimits() Limits { return readLimits(&section{}) }

// readLimits gives each limit its key in world.yaml, its default, and the least and the most that it may be.
func readLimits(s *section) Limits {
	const (
		// The frame codec builds no value larger than this.
		maxBytes = 64 << 20
		many     = 1<<31 - 1
		// A shorter queue would drop an idle cluster's own traffic.
		minQueueMessages, minQueueBytes = 64, 64 << 10
		// An inbox is allocated whole.
		maxInboxMessages = 1 << 24
	)
	defer s.close()
	return Limits{
		MessageBytes:          s.integer("message_bytes", 1<<20, 1, maxBytes),
		FieldBytes:            s.integer("field_bytes", 256<<10, 1, maxBytes),
		EntityBytes:           s.integer("entity_bytes", 512<<10, 1, maxBytes),
		NameBytes:             s.integer("name_bytes", 128, 1, 4096),
		NestingDepth:          s.integer("nesting_depth", 32, 1, schema.MaxDepth),
		AttachDepth:           s.integer("attach_depth", 16, 1, 1024),
		EntitiesPerGroup:      s.integer("entities_per_group", 250_000, 1, many),
		CommandsPerSecond:     s.integer("commands_per_second", 1000, 1, many),
		CallsPerSecond:        s.integer("calls_per_second", 500, 1, many),
		CommandsInFlight:      s.integer("commands_in_flight", 4096, 1, many),
		NewGroupsPerMinute:    s.integer("new_groups_per_minute", 1200, 1, many),
		ViewsPerServer:        s.integer("views_per_server", 256, 1, many),
		ClientBytesPerSecond:  s.integer("client_bytes_per_second", 1<<20, 1, many),
		ServerBytesPerSecond:  s.integer("server_bytes_per_second", 32<<20, 1, many),
		QueuedEventBytes:      s.integer("queued_event_bytes", 1<<20, 1, many),
		QueuedClientBytes:     s.integer("queued_client_bytes", 4<<20, minQueueBytes, many),
		QueuedServerBytes:     s.integer("queued_server_bytes", 64<<20, minQueueBytes, many),
		MailboxMessages:       s.integer("mailbox_messages", 8192, minQueueMessages, many),
		MailboxBytes:          s.integer("mailbox_bytes", 64<<20, minQueueBytes, many),
		HeldReplies:           s.integer("held_replies", 16384, 1, many),
		InboxMessages:         s.integer("inbox_messages", 16384, minQueueMessages, maxInboxMessages),
		OutboxBytes:           s.integer("outbox_bytes", 128<<20, minQueueBytes, many),
		ConnectionsLoggingIn:  s.integer("connections_logging_in", 4096, 1, many),
		ConnectionsPerUser:    s.integer("connections_per_user", 64, 1, many),
		ConnectionsPerGateway: s.integer("connections_per_gateway", 20_000, 1, many),
		RequestsPerGateway:    s.integer("requests_per_gateway", 256, 1, many),
		AuthenticateTimeout:   s.duration("authenticate_timeout", 5*time.Second, time.Millisecond, time.Hour),
		CommandTimeout:        s.duration("command_timeout", 8*time.Second, time.Millisecond, time.Hour),
		CallTimeout:           s.duration("call_timeout", 5*time.Second, time.Millisecond, time.Hour),
		IdleTimeout:           s.duration("idle_timeout", time.Minute, time.Millisecond, day),
	}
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
