package world

import (
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// Limits is the limits section of world.yaml. A limit has a field here and a row in counts or durations, and is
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
	AuthenticateTimeout   time.Duration
	// CommandTimeout bounds the wait for a reply, and CallTimeout that for a serving client's answer.
	CommandTimeout time.Duration
	CallTimeout    time.Duration
	// IdleTimeout is how long a group that nobody uses stays in memory.
	IdleTimeout time.Duration
}

// limit is a row of the two tables below: a key in world.yaml, its field, its default, and the values that it may take.
type limit[T int | time.Duration] struct {
	key                  string
	field                *T
	initial, least, most T
}

func (l *Limits) counts() []limit[int] {
	const (
		// The frame codec builds no value larger than this.
		maxBytes = 64 << 20
		many     = 1<<31 - 1
		// A shorter queue would drop an idle cluster's own traffic.
		minQueueMessages, minQueueBytes = 64, 64 << 10
		// An inbox is allocated whole.
		maxInboxMessages = 1 << 24
	)
	return []limit[int]{
		{"message_bytes", &l.MessageBytes, 1 << 20, 1, maxBytes},
		{"field_bytes", &l.FieldBytes, 256 << 10, 1, maxBytes},
		{"entity_bytes", &l.EntityBytes, 512 << 10, 1, maxBytes},
		{"name_bytes", &l.NameBytes, 128, 1, 4096},
		{"nesting_depth", &l.NestingDepth, 32, 1, schema.MaxDepth},
		{"attach_depth", &l.AttachDepth, 16, 1, 1024},
		{"entities_per_group", &l.EntitiesPerGroup, 250_000, 1, many},
		{"commands_per_second", &l.CommandsPerSecond, 1000, 1, many},
		{"calls_per_second", &l.CallsPerSecond, 500, 1, many},
		{"commands_in_flight", &l.CommandsInFlight, 4096, 1, many},
		{"new_groups_per_minute", &l.NewGroupsPerMinute, 1200, 1, many},
		{"views_per_server", &l.ViewsPerServer, 256, 1, many},
		{"client_bytes_per_second", &l.ClientBytesPerSecond, 1 << 20, 1, many},
		{"server_bytes_per_second", &l.ServerBytesPerSecond, 32 << 20, 1, many},
		{"queued_event_bytes", &l.QueuedEventBytes, 1 << 20, 1, many},
		{"queued_client_bytes", &l.QueuedClientBytes, 4 << 20, minQueueBytes, many},
		{"queued_server_bytes", &l.QueuedServerBytes, 64 << 20, minQueueBytes, many},
		{"mailbox_messages", &l.MailboxMessages, 8192, minQueueMessages, many},
		{"mailbox_bytes", &l.MailboxBytes, 64 << 20, minQueueBytes, many},
		{"held_replies", &l.HeldReplies, 16384, 1, many},
		{"inbox_messages", &l.InboxMessages, 16384, minQueueMessages, maxInboxMessages},
		{"outbox_bytes", &l.OutboxBytes, 128 << 20, minQueueBytes, many},
		{"connections_logging_in", &l.ConnectionsLoggingIn, 4096, 1, many},
		{"connections_per_user", &l.ConnectionsPerUser, 64, 1, many},
		{"connections_per_gateway", &l.ConnectionsPerGateway, 20_000, 1, many},
	}
}

func (l *Limits) durations() []limit[time.Duration] {
	return []limit[time.Duration]{
		{"authenticate_timeout", &l.AuthenticateTimeout, 5 * time.Second, time.Millisecond, time.Hour},
		{"command_timeout", &l.CommandTimeout, 8 * time.Second, time.Millisecond, time.Hour},
		{"call_timeout", &l.CallTimeout, 5 * time.Second, time.Millisecond, time.Hour},
		{"idle_timeout", &l.IdleTimeout, time.Minute, time.Millisecond, day},
	}
}

// DefaultLimits returns the limits of a world that sets none.
func DefaultLimits() (l Limits) {
	for _, row := range l.counts() {
		*row.field = row.initial
	}
	for _, row := range l.durations() {
		*row.field = row.initial
	}
	return l
}

func (l *Limits) read(s *section) {
	for _, row := range l.counts() {
		s.integer(row.key, row.field, row.least, row.most)
	}
	for _, row := range l.durations() {
		s.duration(row.key, row.field, row.least, row.most)
	}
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
