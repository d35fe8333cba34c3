package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/relay"
)

const anyPort = "127.0.0.1:0"

// part is what one server process of a benchmark runs.
type part struct {
	Workload Workload `json:"workload"`
	// Role is all, nats, shard or gateway.
	Role    string `json:"role"`
	DataDir string `json:"data_dir"`
	NATS    string `json:"nats"`
	Secret  string `json:"secret"`
}

// Serve is the server's side of a benchmark. It reads what to run from the first line of its input,
// prints its URL, stops its game logic at the next line, and ends with its input.
func Serve(ctx context.Context, in io.Reader, out io.Writer, log *slog.Logger) error {
	lines := bufio.NewScanner(in)
	var p part
	if lines.Scan(); json.Unmarshal(lines.Bytes(), &p) != nil {
		return errors.New("this command is for ambit bench alone to run")
	}
	var stopped atomic.Bool
	url, stop, err := p.start(ctx, &stopped, log)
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

func (p part) start(ctx context.Context, stopped *atomic.Bool, log *slog.Logger) (url string, stop func(), err error) {
	if p.Role == "nats" {
		server, err := relay.StartServer(relay.ServerConfig{DataDir: p.DataDir, Listen: anyPort, Log: log})
		if err != nil {
			return "", nil, err
		}
		return server.URL(), server.Close, nil
	}
	w, err := world.Load(p.Workload.World())
	if err != nil {
		return "", nil, err
	}
	if p.Workload.Extras > 0 || p.Workload.Quiet != "" {
		if err = w.SetLogic((*logic.Declarations)(p.Workload.logic(stopped))); err != nil {
			return "", nil, err
		}
	}
	config, cluster := node.Config{World: w, Log: log}, node.Cluster{NATS: p.NATS, Secret: p.Secret}
	if p.Role != "shard" {
		node.KeepHeapSmall()
	}
	var n *node.Node
	switch access := (node.Access{Listen: anyPort, Dev: true}); p.Role {
	case "shard":
		n, err = node.StartShard(config, cluster, node.Peering{})
	case "gateway":
		n, err = node.StartGateway(config, cluster, access)
	default:
		n, err = node.StartEmbedded(config, node.Embedded{DataDir: p.DataDir}, access)
	}
	if err != nil {
		return "", nil, err
	}
	if err := n.WaitReady(ctx); err != nil {
		n.Close()
		return "", nil, err
	}
	return n.URL(), n.Close, nil
}
