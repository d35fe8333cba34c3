package udp

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// header is the kernel's mmsghdr.
type header struct {
	unix.Msghdr
	size uint32
}

// control is a control message that holds a local address. An IPv4 one uses only the start of info.
type control struct {
	unix.Cmsghdr
	info unix.Inet6Pktinfo
}

func (c *control) four() *unix.Inet4Pktinfo { return (*unix.Inet4Pktinfo)(unsafe.Pointer(&c.info)) }

// name is a remote address. An IPv4 one uses only its start.
type name unix.RawSockaddrInet6

func (n *name) four() *unix.RawSockaddrInet4 { return (*unix.RawSockaddrInet4)(unsafe.Pointer(n)) }

// port is in the network's byte order.
func (n *name) port() []byte { return (*[2]byte)(unsafe.Pointer(&n.Port))[:] }

// messages is the arguments of one recvmmsg or sendmmsg.
type messages struct {
	headers  [Batch]header
	vectors  [Batch]unix.Iovec
	names    [Batch]name
	controls [Batch]control
}

// point makes a header refer to some data, and to a whole name and control message of its own.
func (m *messages) point(i int, data []byte) *header {
	m.vectors[i].Base = unsafe.SliceData(data)
	m.vectors[i].SetLen(len(data))
	h := &m.headers[i]
	h.Iov, h.Iovlen = &m.vectors[i], 1
	h.Name, h.Namelen = (*byte)(unsafe.Pointer(&m.names[i])), unix.SizeofSockaddrInet6
	h.Control = (*byte)(unsafe.Pointer(&m.controls[i]))
	h.SetControllen(int(unsafe.Sizeof(control{})))
	return h
}

// pack takes at most Batch datagrams.
func (m *messages) pack(datagrams []Datagram) []header {
	for i, d := range datagrams {
		h := m.point(i, d.Data)
		m.names[i].set(d.Peer.Remote)
		h.SetControllen(m.controls[i].set(d.Peer.Local))
	}
	return m.headers[:len(datagrams)]
}

func (n *name) set(remote netip.AddrPort) {
	if ip := remote.Addr(); ip.Is4() {
		*n.four() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}
	} else {
		*n = name{Family: unix.AF_INET6, Addr: ip.As16()}
		if zone := ip.Zone(); zone != "" {
			scope, _ := strconv.ParseUint(zone, 10, 32)
			n.Scope_id = uint32(scope)
		}
	}
	binary.BigEndian.PutUint16(n.port(), remote.Port())
}

func (n *name) get() netip.AddrPort {
	ip := netip.AddrFrom16(n.Addr)
	if n.Family == unix.AF_INET {
		ip = netip.AddrFrom4(n.four().Addr)
	} else if n.Scope_id != 0 {
		ip = ip.WithZone(strconv.FormatUint(uint64(n.Scope_id), 10))
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(n.port()))
}

// set returns the message's length.
func (c *control) set(local netip.Addr) int {
	size := unix.CmsgLen(unix.SizeofInet6Pktinfo)
	switch {
	case !local.IsValid():
		return 0
	case local.Is4():
		size = unix.CmsgLen(unix.SizeofInet4Pktinfo)
		c.Level, c.Type = unix.IPPROTO_IP, unix.IP_PKTINFO
		*c.four() = unix.Inet4Pktinfo{Spec_dst: local.As4()}
	default:
		c.Level, c.Type = unix.IPPROTO_IPV6, unix.IPV6_PKTINFO
		c.info = unix.Inet6Pktinfo{Addr: local.As16()}
	}
	c.SetLen(size)
	return size
}

func (c *control) get() netip.Addr {
	if c.Level == unix.IPPROTO_IP {
		return netip.AddrFrom4(c.four().Spec_dst)
	}
	return netip.AddrFrom16(c.info.Addr)
}

// inbox is the memory into which datagrams are read.
type inbox struct {
	messages
	data      [Batch][MaxBytes]byte
	datagrams [Batch]Datagram
}

func newInbox() *inbox {
	in := new(inbox)
	for i := range Batch {
		in.point(i, in.data[i][:])
	}
	return in
}

// unpack returns what recvmmsg has read, and readies the headers for the next call.
func (in *inbox) unpack(count int) []Datagram {
	for i := range count {
		h := &in.headers[i]
		in.datagrams[i] = Datagram{Data: in.data[i][:h.size], Peer: Peer{Remote: in.names[i].get()}}
		if h.Controllen > 0 {
			in.datagrams[i].Peer.Local = in.controls[i].get()
		}
		in.point(i, in.data[i][:])
	}
	return in.datagrams[:count]
}
