package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/centrifugal/centrifuge"
	"github.com/centrifugal/protocol"

	"github.com/ambit-net/ambit/internal/cmd/bench"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

type cell [2]int

func (c cell) channel() string { return fmt.Sprintf("%d,%d", c[0], c[1]) }

func cellOf(pose []byte) cell {
	const side = bench.GroupSide * 100
	return cell{int(binary.LittleEndian.Uint16(pose)) / side, int(binary.LittleEndian.Uint16(pose[2:])) / side}
}

func (c cell) view() map[cell]bool {
	cells := map[cell]bool{}
	for n := range 9 {
		cells[cell{c[0] + n%3 - 1, c[1] + n/3 - 1}] = true
	}
	return cells
}

type player struct {
	client *centrifuge.Client
	// pose is the newest, and sent the last that was published.
	pose, sent [poseBytes]byte
	cell       cell
	view       map[cell]bool
}

// arena is a game written on Centrifuge: a channel for each cell, and one packed publication in each
// a tick. The server makes the subscriptions, each with the cell's content, and a short write delay
// joins a client's nine publications into one write.
type arena struct {
	node    *centrifuge.Node
	things  map[cell][]byte
	mu      sync.Mutex
	players []*player
}

func appendRecord(out []byte, id int, pose []byte) []byte {
	return append(binary.LittleEndian.AppendUint16(out, uint16(id)), pose...)
}

func newCentrifuge(config peerConfig) (http.Handler, func(), error) {
	node, err := centrifuge.New(centrifuge.Config{})
	if err != nil {
		return nil, nil, err
	}
	a := &arena{node: node, things: map[cell][]byte{}}
	for i, pose := range config.Things {
		a.things[cellOf(pose)] = appendRecord(a.things[cellOf(pose)], config.Workload.Clients+i, pose)
	}
	node.OnConnecting(func(_ context.Context, e centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
		return centrifuge.ConnectReply{
			Credentials: &centrifuge.Credentials{UserID: e.ClientID, Info: e.Data},
			WriteDelay:  5 * time.Millisecond, WriteWithTimer: true, MaxMessagesInFrame: -1, ReplyWithoutQueue: true,
		}, nil
	})
	node.OnConnect(func(client *centrifuge.Client) {
		p := &player{client: client, pose: [poseBytes]byte(client.Info())}
		client.OnMessage(func(e centrifuge.MessageEvent) {
			a.mu.Lock()
			defer a.mu.Unlock()
			copy(p.pose[:], e.Data)
		})
		a.mu.Lock()
		defer a.mu.Unlock()
		a.players = append(a.players, p)
	})
	return centrifuge.NewWebsocketHandler(node, centrifuge.WebsocketConfig{UseWriteBufferPool: true, ReadBufferSize: 512}), a.tick, node.Run()
}

func (a *arena) tick() {
	a.mu.Lock()
	changes := map[cell][]byte{}
	var crossed []*player
	for id, p := range a.players {
		if p.pose == p.sent {
			continue
		}
		p.sent = p.pose
		now := cellOf(p.pose[:])
		changes[now] = appendRecord(changes[now], id, p.pose[:])
		if p.view != nil && now != p.cell {
			// Those who see only the old cell learn that it has left.
			changes[p.cell] = appendRecord(changes[p.cell], id, p.pose[:])
		}
		if p.view == nil || now != p.cell {
			p.cell = now
			crossed = append(crossed, p)
		}
	}
	players := a.players
	a.mu.Unlock()
	for _, p := range crossed {
		a.resubscribe(p, players)
	}
	for c, data := range changes {
		_, _ = a.node.Publish(c.channel(), data)
	}
}

func (a *arena) resubscribe(p *player, players []*player) {
	before := p.view
	p.view = p.cell.view()
	for c := range before {
		if !p.view[c] {
			p.client.Unsubscribe(c.channel())
		}
	}
	for c := range p.view {
		if before[c] {
			continue
		}
		content := append([]byte(nil), a.things[c]...)
		for id, other := range players {
			if other.cell == c {
				content = appendRecord(content, id, other.sent[:])
			}
		}
		_ = p.client.Subscribe(c.channel(), centrifuge.WithSubscribeData(content))
	}
}

func joinCentrifuge(ctx context.Context, url string, pose []byte, meter *bots.Meter) (*peerBot, error) {
	socket, err := bench.Dial(ctx, url, meter, "centrifuge-protobuf")
	if err != nil {
		return nil, err
	}
	encode := func(command *protocol.Command) []byte {
		data, _ := protocol.NewProtobufCommandEncoder().Encode(command)
		return data
	}
	socket.Send(encode(&protocol.Command{Id: 1, Connect: &protocol.ConnectRequest{Data: pose}}))
	if _, err := socket.Next(); err != nil {
		return nil, err
	}
	socket.Listen(func(message []byte) {
		// An empty reply is a ping, and wants an empty command.
		for length, n := binary.Uvarint(message); n > 0; length, n = binary.Uvarint(message) {
			message = message[n+int(length):]
			if length == 0 {
				socket.Send([]byte{0})
			}
		}
	})
	return &peerBot{Socket: socket, wrap: func(pose []byte) []byte {
		return encode(&protocol.Command{Send: &protocol.SendRequest{Data: pose}})
	}}, nil
}
