package node

import (
	"log/slog"
	"slices"

	"github.com/ambit-net/ambit/internal/host/telemetry"
	"github.com/ambit-net/ambit/relay"
)

// part is what a shard or a gateway has to itself. It closes with that one, so a reload leaves nothing behind.
type part struct {
	telemetry.Providers
	conn *relay.Conn
	log  *slog.Logger
	// closers run last first.
	closers []func()
}

func (n *Node) newPart(c *crew, role string) (*part, error) {
	config := n.relay
	config.World, config.Name = c.world.Name, relay.NewName(role)
	config.InboxMessages, config.OutboxBytes = c.world.Limits.InboxMessages, c.world.Limits.OutboxBytes
	providers, err := n.telemetry.Node(role, config.Name)
	if err != nil {
		return nil, err
	}
	p := &part{Providers: providers, log: n.config.Log.With("node", config.Name)}
	p.onClose(func() { n.telemetry.Retire(config.Name) })
	config.Log, config.Meter = p.log, p.Meter
	err = n.observeMemory(p.Meter)
	if err == nil {
		p.conn, err = relay.Connect(config)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	if n.asker == nil {
		n.asker = p.conn
		n.onClose(p.conn.Close)
	} else {
		p.onClose(p.conn.Close)
	}
	return p, nil
}

func (p *part) onClose(closer func()) { p.closers = append(p.closers, closer) }

func (p *part) close() {
	for _, closer := range slices.Backward(p.closers) {
		closer()
	}
	p.closers = nil
}

func closeParts(parts []*part) {
	for _, p := range parts {
		p.close()
	}
}
