package relay

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/time/rate"

	"github.com/ambit-net/ambit/internal/process/wait"
)

const (
	// serverStartLimit allows for the recovery of a large store.
	serverStartLimit = 5 * time.Minute
	// SyncedSuffix ends the name of a NATS server that syncs every write. A client has no other way to tell.
	SyncedSuffix = "-synced"
)

// ServerConfig describes an embedded NATS server.
type ServerConfig struct {
	// DataDir is where worlds are stored. Without it nothing outlives the server.
	DataDir string
	// Salvage starts the server even if DataDir is damaged.
	Salvage bool
	// Listen is a host and port. Without it the server has no socket.
	Listen string
	Log    *slog.Logger
}

// Server is NATS with JetStream, in this process.
type Server struct {
	nats     *server.Server
	listens  bool
	volatile bool
	// dataDir gets its checksums at the end, unless it is empty.
	dataDir string
	damage  []string
	log     *slog.Logger
	release func() error
	closing sync.Once
}

// StartServer returns once the server accepts clients.
func StartServer(cfg ServerConfig) (*Server, error) {
	options, err := cfg.options()
	if err != nil {
		return nil, err
	}
	s := &Server{listens: cfg.Listen != "", volatile: cfg.DataDir == "", log: orDiscard(cfg.Log)}
	options.StoreDir, s.release, err = claimDirectory(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	if !s.volatile {
		s.damage, err = checkFolder(cfg.DataDir, cfg.Salvage)
		if err != nil {
			return nil, errors.Join(err, s.release())
		}
	}
	blocks := listFiles(options.StoreDir, blockFiles)
	s.nats, err = server.NewServer(options)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("embedded NATS: %w", err), s.release())
	}
	log := &serverLog{log: s.log, fatal: make(chan error, 1), errors: rate.Sometimes{First: 5, Interval: 15 * time.Second}}
	s.nats.SetLogger(log, false, false)
	s.nats.Start()
	for deadline := time.Now().Add(serverStartLimit); len(log.fatal) > 0 || !s.nats.ReadyForConnections(100*time.Millisecond); {
		if time.Now().After(deadline) {
			log.Fatalf("not ready after %v", serverStartLimit)
		}
		if len(log.fatal) > 0 {
			s.Close()
			return nil, fmt.Errorf("embedded NATS: %w", <-log.fatal)
		}
	}
	if lost := findLostEnds(options.StoreDir, blocks); len(lost) > 0 {
		s.damage = append(s.damage, lost...)
		err := rememberDamage(cfg.DataDir, s.damage)
		if err != nil || !cfg.Salvage {
			s.Close()
			return nil, errors.Join(damageError(cfg.DataDir, s.damage), err)
		}
	}
	s.dataDir = cfg.DataDir
	if s.volatile && !s.listens {
		// JetStream insists on a folder at start, but streams in memory never use it.
		// Removing it now leaves nothing behind if the process is killed.
		_ = s.release()
	}
	return s, nil
}

func (cfg ServerConfig) options() (*server.Options, error) {
	options := &server.Options{JetStream: true, SyncAlways: true, NoSigs: true, DontListen: cfg.Listen == ""}
	if cfg.DataDir != "" {
		options.ServerName = "ambit" + SyncedSuffix
	}
	if cfg.Listen == "" {
		return options, nil
	}
	host, digits, _ := net.SplitHostPort(cfg.Listen)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address for NATS; give a host and port, such as 127.0.0.1:4222", cfg.Listen)
	}
	options.Host, options.Port = cmp.Or(host, "127.0.0.1"), cmp.Or(int(port), server.RANDOM_PORT)
	return options, nil
}

// claimDirectory locks dir, since two servers in one folder would corrupt it. Without dir it makes a temporary one.
func claimDirectory(dir string) (claimed string, release func() error, err error) {
	if dir == "" {
		temporary, err := os.MkdirTemp("", "ambit-nats-")
		if err != nil {
			return "", nil, fmt.Errorf("embedded NATS needs a temporary folder: %w", err)
		}
		return temporary, func() error { return os.RemoveAll(temporary) }, nil
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return "", nil, fmt.Errorf("cannot lock the data folder: %w", err)
	}
	if !locked {
		return "", nil, fmt.Errorf("the data folder %s is in use by another process; stop that one or choose another folder", dir)
	}
	return dir, lock.Unlock, nil
}

// URL is where clients connect. It is empty if the server has no socket.
func (s *Server) URL() string {
	if !s.listens {
		return ""
	}
	return s.nats.ClientURL()
}

// Loopback reports whether only this machine can reach the server.
func (s *Server) Loopback() bool {
	address, listens := s.nats.Addr().(*net.TCPAddr)
	return !listens || address.IP.IsLoopback()
}

// Damage says what has happened to the files of a server that was started with Salvage.
func (s *Server) Damage() []string { return s.damage }

// Close stops the server.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
		if s.dataDir != "" {
			if err := writeChecksums(s.dataDir); err != nil {
				s.log.Warn("cannot write the data folder's checksums, so damage to its files may go unnoticed", "error", err)
			}
		}
		_ = s.release()
	})
}

// serverLog passes on the server's errors, and keeps it from ending the process.
type serverLog struct {
	log   *slog.Logger
	fatal chan error
	// errors keeps a full disk, of which every write complains, from flooding the log.
	errors rate.Sometimes
}

func (l *serverLog) Tracef(string, ...any)  {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Noticef(string, ...any) {}

// Warnf passes on what the file store says, which is how NATS tells of files that it has mended or cannot read.
func (l *serverLog) Warnf(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	// After a crash the index is behind the messages, which is no loss.
	routine := strings.Contains(warning, "outdated") || strings.Contains(warning, "prior state file") || strings.Contains(warning, " took ")
	if strings.HasPrefix(warning, "Filestore") && !routine {
		l.errors.Do(func() { l.log.Warn("embedded NATS", "warning", warning) })
	} else {
		l.log.Debug("embedded NATS", "warning", warning)
	}
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.errors.Do(func() { l.log.Warn("embedded NATS", "error", fmt.Sprintf(format, args...)) })
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	wait.Offer(l.fatal, fmt.Errorf(format, args...))
}
