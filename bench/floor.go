package main

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/gobwas/ws"

	"github.com/ambit-net/ambit/internal/cmd/bench"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// newFloor is the least that any server must do: read each client's input, and write it one frame a tick.
func newFloor(config peerConfig) (http.Handler, func(), error) {
	frame, err := ws.CompileFrame(ws.NewBinaryFrame(make([]byte, max(1, config.FrameBytes))))
	var mu sync.Mutex
	var conns []net.Conn
	accept := func(w http.ResponseWriter, r *http.Request) {
		conn, _, _, err := ws.UpgradeHTTP(r, w)
		if err != nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		conns = append(conns, conn)
		go func() {
			for input := make([]byte, 256); err == nil; {
				_, err = conn.Read(input)
			}
		}()
	}
	tick := func() {
		mu.Lock()
		defer mu.Unlock()
		for _, conn := range conns {
			_, _ = conn.Write(frame)
		}
	}
	return http.HandlerFunc(accept), tick, err
}

func joinFloor(ctx context.Context, url string, _ []byte, meter *bots.Meter) (*peerBot, error) {
	socket, err := bench.Dial(ctx, url, meter)
	if err != nil {
		return nil, err
	}
	socket.Listen(func([]byte) {})
	return &peerBot{Socket: socket, wrap: func(pose []byte) []byte { return pose }}, nil
}
