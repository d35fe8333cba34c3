package bench

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/ambit-net/ambit/host"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/relay"
)

// serverConfig is what one server process of a benchmark runs.
type serverConfig struct {
	Workload Workload `json:"workload"`
	// Role is all, nats, shard or gateway.
	Role    string `json:"role"`
	DataDir string `json:"data_dir"`
	NATS    string `json:"nats"`
	Secret  string `json:"secret"`
	// TLS is nil for plain WebSockets.
	TLS          *identity `json:"tls"`
	WebTransport bool      `json:"webtransport"`
	// These are for one of several gateways. Steers has it take Listen for its public address.
	Listen string `json:"listen"`
	Admin  string `json:"admin"`
	Steers bool   `json:"steers"`
}

// Serve is the server's side of a benchmark. It reads what to run from the first line of its input,
// prints its URL, stops its game logic at the next line, and ends with its input.
func Serve(ctx context.Context, in io.Reader, out io.Writer, log *slog.Logger) error {
	lines := bufio.NewScanner(in)
	var c serverConfig
	lines.Scan()
	if json.Unmarshal(lines.Bytes(), &c) != nil {
		return errors.New("this command is for ambit bench alone to run")
	}
	var stopped atomic.Bool
	url, stop, err := c.start(ctx, &stopped, log)
	if err != nil {
		return err
	}
	defer stop()
	fmt.Fprintln(out, "ready url="+url)
	for lines.Scan() {
		stopped.Store(true)
	}
	return nil
}

func (c serverConfig) start(ctx context.Context, stopped *atomic.Bool, log *slog.Logger) (url string, stop func(), err error) {
	if c.Role == "nats" {
		server, err := relay.StartServer(relay.ServerConfig{DataDir: c.DataDir, Listen: node.AnyPort, Log: log})
		if err != nil {
			return "", nil, err
		}
		return server.URL(), server.Close, nil
	}
	config := host.Config{World: c.Workload.World(), Admin: c.Admin, Log: log}
	if c.Workload.Extras > 0 || c.Workload.Quiet != "" {
		config.Logic = c.Workload.logic(stopped)
	}
	if c.Role != "shard" {
		node.KeepHeapSmall()
	}
	var h *host.Host
	cluster, access := host.Cluster{NATS: c.NATS, Secret: c.Secret}, host.Access{Listen: cmp.Or(c.Listen, node.AnyPort), UDP: node.AnyPort, Dev: true}
	scheme := "ws://"
	if c.TLS != nil {
		access.TLS, scheme = c.TLS.serve(), "wss://"
	}
	if c.Steers {
		access.PublicURL = scheme + c.Listen + "/ws"
	}
	if c.WebTransport {
		access.WebTransport = node.AnyPort
	}
	switch c.Role {
	case "shard":
		h, err = host.StartShard(ctx, config, cluster, host.Peering{})
	case "gateway":
		h, err = host.StartGateway(ctx, config, cluster, access)
	default:
		h, err = host.Start(ctx, config, host.Options{DataDir: c.DataDir, Access: access})
	}
	if err != nil {
		return "", nil, err
	}
	return h.URL(), h.Close, nil
}
