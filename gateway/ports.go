package gateway

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/webtransport"
	"github.com/ambit-net/ambit/internal/process/address"
	"github.com/ambit-net/ambit/internal/process/udp"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/datagram"
	"github.com/ambit-net/ambit/internal/world"
)

// readEvery is how often the UDP socket is read once pollFrom clients use it. A datagram waits for half of that on average.
const readEvery = 4 * time.Millisecond

// PortsConfig says where datagrams are served. An empty address serves none of that kind.
type PortsConfig struct {
	UDP, WebTransport string
	// These are what clients are told, if not the addresses above. An empty host is the one that the WebSocket leads to.
	PublicUDP, PublicWebTransport string
	// PreferredPort is tried first if UDP has port 0.
	PreferredPort int
	Limits        *world.Limits
}

// Ports is the sockets for datagrams, which it routes to links. A gateway that replaces another within the
// process shares the other's Ports, so that neither reads the other's datagrams.
type Ports struct {
	udp          udp.Socket
	webTransport *webtransport.Server
	// These are where the sockets are bound, and what clients are told.
	udpAt, webTransportAt         net.Addr
	publicUDP, publicWebTransport string
	dropped                       [dropCauses]atomic.Uint64
	reader                        sync.WaitGroup

	mu       sync.RWMutex
	byID     map[uint32]*link
	byTicket map[string]*link
}

// OpenPorts serves at once. Close the ports after their gateways.
func OpenPorts(config PortsConfig) (*Ports, error) {
	p := &Ports{byID: map[uint32]*link{}, byTicket: map[string]*link{}}
	var err error
	// WebTransport goes first, since UDP's port may be only a preference.
	if config.WebTransport != "" {
		err = p.openWebTransport(config)
	}
	if config.UDP != "" && err == nil {
		err = p.openUDP(config)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Ports) openUDP(config PortsConfig) error {
	conn, err := address.ListenUDP(config.UDP, config.PreferredPort, "--udp")
	if err != nil {
		return err
	}
	p.udpAt, p.publicUDP = conn.LocalAddr(), publicAddress(config.PublicUDP, conn)
	p.udp, err = udp.New(conn)
	if err != nil {
		return err
	}
	p.reader.Go(func() { p.udp.Serve(p.receiveUDP, p.pause) })
	return nil
}

func (p *Ports) openWebTransport(config PortsConfig) error {
	conn, err := address.ListenUDP(config.WebTransport, 0, "--webtransport")
	if err != nil {
		return err
	}
	p.webTransportAt, p.publicWebTransport = conn.LocalAddr(), publicAddress(config.PublicWebTransport, conn)
	p.webTransport, err = webtransport.Start(conn, webtransport.Config{
		MaxPending: config.Limits.ConnectionsLoggingIn, Timeout: config.Limits.AuthenticateTimeout, Admit: p.admitWebTransport,
	})
	return err
}

func publicAddress(given string, conn *net.UDPConn) string {
	bound := conn.LocalAddr().(*net.UDPAddr)
	switch host, port, _ := net.SplitHostPort(given); {
	case given != "":
		return net.JoinHostPort(host, port)
	case bound.IP.IsUnspecified():
		return ":" + strconv.Itoa(bound.Port)
	default:
		return bound.String()
	}
}

// Addresses returns where a client on this machine reaches each socket, or nothing for one that is not open.
func (p *Ports) Addresses() (udp, webTransport string) {
	if p.udpAt != nil {
		udp = address.DialableAt(p.udpAt)
	}
	if p.webTransportAt != nil {
		webTransport = address.DialableAt(p.webTransportAt)
	}
	return udp, webTransport
}

// Close closes the sockets.
func (p *Ports) Close() {
	if p.udp != nil {
		p.udp.Close()
		p.reader.Wait()
	}
	if p.webTransport != nil {
		p.webTransport.Close()
	}
}

// offer makes a link reachable, and returns how. It returns nil if the ports do not serve that kind of datagrams.
func (p *Ports) offer(l *link, kind clientpb.Datagrams) *clientpb.Offer {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case kind == clientpb.Datagrams_DATAGRAMS_UDP && p.udp != nil:
		var random [4 + datagram.KeyBytes]byte
		for l.id == 0 || p.byID[l.id] != nil {
			_, _ = rand.Read(random[:])
			l.id = binary.BigEndian.Uint32(random[:])
		}
		l.transport, p.byID[l.id] = overUDP, l
		return &clientpb.Offer{Address: p.publicUDP, Id: l.id, Keys: random[4:]}
	case kind == clientpb.Datagrams_DATAGRAMS_WEBTRANSPORT && p.webTransport != nil:
		hashes, err := p.webTransport.Hashes()
		if err != nil {
			return nil
		}
		l.ticket = rand.Text()
		l.transport, p.byTicket[l.ticket] = overWebTransport, l
		return &clientpb.Offer{Url: "https://" + p.publicWebTransport + "/" + l.ticket, CertificateHashes: hashes}
	default:
		return nil
	}
}

func (p *Ports) withdraw(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byID, l.id)
	delete(p.byTicket, l.ticket)
}

func (p *Ports) pause() time.Duration {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if len(p.byID) < pollFrom {
		return 0
	}
	return readEvery
}

func (p *Ports) receiveUDP(datagrams []udp.Datagram) {
	var links [udp.Batch]*link
	p.mu.RLock()
	for i, d := range datagrams {
		id, ok := datagram.ID(d.Data)
		if !ok {
			p.drop(dropSize)
			continue
		}
		links[i] = p.byID[id]
		if links[i] == nil {
			p.drop(dropUnknown)
		}
	}
	p.mu.RUnlock()
	in := beginIntake()
	for i, d := range datagrams {
		if links[i] != nil {
			in.add(links[i], d)
		}
	}
	in.finish()
}

// admitWebTransport takes a request whose path is the ticket of a link.
func (p *Ports) admitWebTransport(r *http.Request) (serve func(*webtransport.Session), err error) {
	p.mu.RLock()
	l := p.byTicket[strings.TrimPrefix(r.URL.Path, "/")]
	p.mu.RUnlock()
	if l == nil {
		return nil, errors.New("no connection was offered this URL; log in by WebSocket first")
	}
	c := l.connection
	// The page is judged as it would be at the WebSocket's address, which may be the page's own.
	if err := c.gateway.origins.check(&http.Request{Host: c.host, Header: r.Header}); err != nil {
		c.gateway.metrics.refused(causeOrigin)
		return nil, err
	}
	return l.serveWebTransport, nil
}

func (p *Ports) drop(cause dropCause) { p.dropped[cause].Add(1) }
