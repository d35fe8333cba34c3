package cli

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/relay"
)

// storePatience is how long export and import wait for NATS.
const storePatience = 5 * time.Second

// storeFlags say where a world is stored, for export and import alike.
type storeFlags struct {
	cluster node.Cluster
	data    string
	// salvage opens a data folder even if it is damaged.
	salvage bool
}

func (f *storeFlags) add(flags *pflag.FlagSet) {
	addClusterFlags(flags, &f.cluster)
	flags.StringVar(&f.data, "data", "", "the `folder` of dev --data or nats --data, in place of --nats")
}

// choose guesses no address, since a guess could be the wrong store. A flag wins over the other's variable.
func (f *storeFlags) choose() error {
	natsInherited, dataInherited := f.cluster.NATS == os.Getenv("AMBIT_NATS"), f.data == os.Getenv("AMBIT_DATA")
	switch {
	case f.cluster.NATS == "" && f.data == "":
		return usagef("say where the world is stored: pass --nats URL, or --data DIR for that of the dev command")
	case f.cluster.NATS == "" || f.data == "":
	case natsInherited == dataInherited:
		return usagef("--nats and --data name two stores; pass one of them")
	case natsInherited:
		f.cluster.NATS = ""
	default:
		f.data = ""
	}
	return nil
}

// store is NATS, or a data folder with a NATS of its own.
type store struct {
	config relay.Config
	conns  []*relay.Conn
}

func (f *storeFlags) open(log *slog.Logger) (s *store, err error) {
	c := f.cluster
	s = &store{config: relay.Config{
		URL: c.NATS, Secret: c.Secret, Credentials: c.NATSCredentials, TLSCA: c.NATSCA, TLSCert: c.NATSCert, TLSKey: c.NATSKey,
	}}
	if f.data != "" {
		s.config.Server, err = relay.StartServer(relay.ServerConfig{DataDir: f.data, Salvage: f.salvage, Log: log})
	}
	return s, err
}

func (s *store) connect(ctx context.Context, world string) (*relay.Conn, error) {
	config := s.config
	config.World, config.Name = world, relay.NewName("archive")
	conn, err := relay.Connect(config)
	if err != nil {
		return nil, err
	}
	s.conns = append(s.conns, conn)
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	for conn.Ready() != nil {
		select {
		case <-ctx.Done():
			return conn, conn.Ready()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return conn, nil
}

func (s *store) close() {
	for _, conn := range s.conns {
		conn.Close()
	}
	if s.config.Server != nil {
		s.config.Server.Close()
	}
}
