package relay

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// ShowPresence subscribes to the subject by which other shards tell whether this one is connected.
func (l *ShardLink) ShowPresence() {
	c := l.conn
	l.subscriptions = append(l.subscriptions, c.subscribe(c.subjects.presence(c.Name()), func(message *nats.Msg) { _ = message.Respond(nil) }))
}

// Disconnected reports whether NATS says, within a time, that another shard has no connection to it.
// A shard that is merely slow to answer does not count.
func (l *ShardLink) Disconnected(shard string, limit time.Duration) bool {
	_, err := l.conn.NATS().Request(l.conn.subjects.presence(shard), nil, limit)
	return errors.Is(err, nats.ErrNoResponders)
}
