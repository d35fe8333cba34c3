package node

import (
	"crypto/tls"
	"log/slog"
	"net/http"
	"time"

	"github.com/ambit-net/ambit/internal/world"
)

// AnyPort is an address on loopback, with whichever port is free.
const AnyPort = "127.0.0.1:0"

// Config is what every kind of process needs.
type Config struct {
	World *world.World
	// Admin is the admin address, or empty for none.
	Admin      string
	AdminToken string
	Log        *slog.Logger
}

// Embedded describes a whole cluster in one process.
type Embedded struct {
	// DataDir is empty to keep nothing.
	DataDir string
	// Shards and Gateways are one if zero. Several gateways need port 0.
	Shards, Gateways int
	// Reloadable allows Node.Reload. Even a lone shard then opens sockets, by which its successor joins it.
	Reloadable bool
}

// Cluster says how a node reaches the others.
type Cluster struct {
	NATS   string
	Secret string
	// These are paths of files, and optional.
	NATSCredentials, NATSCA, NATSCert, NATSKey string
}

// Peering holds the addresses by which shards reach each other.
type Peering struct {
	Gossip, RPC string
	Advertise   string
	Join        []string
}

// Access says how clients reach a gateway, and who may.
type Access struct {
	// Listen is empty to open no socket.
	Listen  string
	TLS     *tls.Config
	Origins []string

	TokenSecret      string
	JWKS             string
	JWKSPlainHTTP    bool
	Issuer, Audience string
	// Dev lets anyone in as any user and role.
	Dev bool

	Delay, Jitter time.Duration
	// Handler, if set, gets the listener's other paths.
	Handler http.Handler
}
