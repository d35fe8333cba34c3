package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

const (
	// grainKind is the one kind that Proto.Actor hears of. A grain's key says what it is.
	grainKind = "grain"
	tlsName   = "shard.ambit"
	// flowWindow is fixed. To size a window by itself, gRPC answers nearly every small message with a ping, which
	// trebles the writes and wake-ups of both shards.
	flowWindow = 8 << 20
)

// transport carries messages between the members' actor systems.
type transport interface {
	setMembers(protocluster.Members)
	stop()
}

// remoting is the member's Proto.Actor cluster, and the provider that tells it who the members are.
type remoting struct {
	cluster *protocluster.Cluster
	started chan error
}

func startRemoting(n *Node, at endpoint) (*remoting, error) {
	remoteConfig, err := configureRemote(at, n.cfg.Relay.Key("rpc"))
	if err != nil {
		return nil, err
	}
	r := &remoting{started: make(chan error, 1)}
	cfg := protocluster.Configure("ambit", r, n.lookup, remoteConfig)
	// Proto.Actor's own gossip is a second failure detector, whose verdicts are for good.
	cfg.GossipInterval = math.MaxInt64
	r.cluster = protocluster.New(n.system, cfg)
	n.system.ProcessRegistry.Add(processOf(n.receiveByRPC), inboxName)
	// StartMember panics if it cannot listen, and sleeps for a second when all is done.
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				r.started <- fmt.Errorf("%v", cause)
			}
		}()
		r.cluster.StartMember()
	}()
	return r, <-r.started
}

// StartMember implements ClusterProvider. It is the last step of the cluster's start.
func (r *remoting) StartMember(*protocluster.Cluster) error {
	r.started <- nil
	return nil
}

// StartClient implements ClusterProvider.
func (r *remoting) StartClient(*protocluster.Cluster) error {
	return errors.New("only shards join the cluster; gateways reach grains through NATS")
}

// Shutdown implements ClusterProvider. With no members left, every connection is closed.
func (r *remoting) Shutdown(bool) error {
	r.setMembers(nil)
	return nil
}

func (r *remoting) setMembers(members protocluster.Members) {
	r.cluster.MemberList.UpdateClusterTopology(members)
}

// stop does the work of Cluster.Shutdown without its waits.
func (r *remoting) stop() {
	r.cluster.Remote.Shutdown(false)
	_ = r.Shutdown(false)
	r.cluster.Gossip.Shutdown()
	r.cluster.ActorSystem.Shutdown()
}

// newMember describes a member to Proto.Actor, which blocks the id of any that has once left.
// So the id must be new each time that the member appears.
func newMember(id, address string) *protocluster.Member {
	at, _ := netip.ParseAddrPort(address)
	return &protocluster.Member{Id: id, Host: hostOf(at), Port: int32(at.Port()), Kinds: []string{grainKind}}
}

// hostOf keeps the brackets of an IPv6 address, since Proto.Actor only appends a colon and the port.
func hostOf(at netip.AddrPort) string {
	return strings.TrimSuffix(at.String(), fmt.Sprint(":", at.Port()))
}

func configureRemote(at endpoint, key []byte) (*remote.Config, error) {
	security, err := mutualTLS(key)
	if err != nil {
		return nil, err
	}
	cfg := remote.Configure(hostOf(at.bind), int(at.bind.Port()))
	if at.advertised != at.bind.Addr() {
		// The advertised address must be given before the port is bound.
		cfg.Port, err = freePort(at.bind)
		if err != nil {
			return nil, err
		}
		cfg.AdvertisedHost = netip.AddrPortFrom(at.advertised, uint16(cfg.Port)).String()
	}
	cfg.MaxRetryCount = 1
	cfg.EndpointWriterBatchSize, cfg.EndpointWriterQueueSize = 128, 256
	cfg.ServerOptions = []grpc.ServerOption{
		grpc.Creds(credentials.NewTLS(security)),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(flowWindow), grpc.StaticConnWindowSize(flowWindow),
		grpc.ConnectionTimeout(5 * time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second}),
	}
	cfg.DialOptions = []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(security)),
		grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(flowWindow), grpc.WithStaticConnWindowSize(flowWindow),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 2 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second}),
		grpc.WithStreamInterceptor(endQuietly),
	}
	return cfg, nil
}

func freePort(at netip.AddrPort) (int, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err != nil {
		return 0, err
	}
	bound, err := netip.ParseAddrPort(listener.Addr().String())
	return int(bound.Port()), errors.Join(err, listener.Close())
}

// mutualTLS makes the same certificate on every node that knows the key, and trusts no other.
func mutualTLS(key []byte) (*tls.Config, error) {
	private := ed25519.NewKeyFromSeed(key)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{tlsName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
		// As an authority it also vouches for the certificate of a release that encodes it otherwise.
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	template.Subject.CommonName = tlsName
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   tlsName,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}, nil
}

// endQuietly hides the error that closing a stream causes. Proto.Actor would take it for a failure
// of the address and close the stream's successor too, and that one's in turn.
func endQuietly(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, err
	}
	return &quietStream{ClientStream: stream}, nil
}

type quietStream struct {
	grpc.ClientStream
	closed, broken atomic.Bool
}

func (s *quietStream) SendMsg(message any) error {
	err := s.ClientStream.SendMsg(message)
	if err != nil {
		// Proto.Actor now closes the stream, but replaces it only if it is told of the failure.
		s.broken.Store(true)
	}
	return err
}

func (s *quietStream) CloseSend() error {
	s.closed.Store(true)
	return s.ClientStream.CloseSend()
}

func (s *quietStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err != nil && s.closed.Load() && !s.broken.Load() {
		return io.EOF
	}
	return err
}
