package udp

import (
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// portable is a Socket for any system, with one system call for each datagram.
type portable struct {
	conn *net.UDPConn
	six  bool
}

func newPortable(conn *net.UDPConn) *portable {
	bound := boundTo(conn)
	s := &portable{conn: conn, six: !bound.Unmap().Is4()}
	// Windows refuses both calls, and then chooses the address of each answer itself.
	switch {
	case !bound.IsUnspecified():
	case s.six:
		_ = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
	default:
		_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
	}
	return s
}

func (s *portable) Serve(take func([]Datagram), _ func() time.Duration) {
	// Windows reports a datagram that does not fit as an error, so there is room for any.
	data, control := make([]byte, 1<<16), make([]byte, 128)
	one := make([]Datagram, 1)
	for {
		size, controlSize, _, from, err := s.conn.ReadMsgUDPAddrPort(data, control)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			one[0] = Datagram{data[:min(size, MaxBytes)], Peer{from, s.destination(control[:controlSize])}}
			take(one)
		}
	}
}

func (s *portable) destination(control []byte) netip.Addr {
	var four ipv4.ControlMessage
	var six ipv6.ControlMessage
	var local netip.Addr
	switch {
	case len(control) == 0:
	case s.six && six.Parse(control) == nil:
		local, _ = netip.AddrFromSlice(six.Dst)
	case !s.six && four.Parse(control) == nil:
		local, _ = netip.AddrFromSlice(four.Dst)
	}
	return local
}

func (s *portable) Write(datagrams []Datagram) (refused int) {
	for _, d := range datagrams {
		control := source(d.Peer.Local)
		_, _, err := s.conn.WriteMsgUDPAddrPort(d.Data, control, d.Peer.Remote)
		if err != nil && control != nil {
			// Not every system lets a socket of both families choose its IPv4 address.
			_, err = s.conn.WriteToUDPAddrPort(d.Data, d.Peer.Remote)
		}
		if err != nil {
			refused++
		}
	}
	return refused
}

// source returns the control message that sends a datagram from an address.
func source(local netip.Addr) []byte {
	switch {
	case !local.IsValid():
		return nil
	case local.Unmap().Is4():
		return (&ipv4.ControlMessage{Src: local.AsSlice()}).Marshal()
	default:
		return (&ipv6.ControlMessage{Src: local.AsSlice()}).Marshal()
	}
}

func (*portable) Overflows() uint64 { return 0 }

func (s *portable) Close() { _ = s.conn.Close() }
