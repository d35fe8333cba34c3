package udp

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// writePatience is how long one Write waits for room in the socket's buffer, in all.
const writePatience = 10 * time.Millisecond

// batched is a Socket that uses recvmmsg and sendmmsg.
//
// Go's poller wakes the process for every datagram that reaches or leaves one of its sockets, even if no goroutine
// waits for it. So this socket is kept from the poller, which rules out the libraries that batch on a net.PacketConn.
// The poller watches an epoll instance in its place, and that instance watches the socket only while Serve waits.
type batched struct {
	epoll *os.File

	// mu keeps Close from freeing the socket's number while a call uses it. The number is then -1.
	mu sync.RWMutex
	fd int
}

func newFastest(conn *net.UDPConn) (Socket, error) {
	defer conn.Close()
	s := &batched{fd: -1}
	raw, err := conn.SyscallConn()
	if err == nil {
		controlErr := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
		err = cmp.Or(controlErr, err)
	}
	if bound := boundTo(conn); err == nil && bound.IsUnspecified() {
		level, option := unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO
		if bound.Unmap().Is4() {
			level, option = unix.IPPROTO_IP, unix.IP_PKTINFO
		}
		err = unix.SetsockoptInt(s.fd, level, option, 1)
	}
	if err == nil {
		err = s.openEpoll()
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("setting up the UDP socket: %w", err)
	}
	return s, nil
}

func (s *batched) openEpoll() error {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	err = cmp.Or(unix.SetNonblock(epoll, true), unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, s.fd, &unix.EpollEvent{Events: unix.EPOLLONESHOT}))
	s.epoll = os.NewFile(uintptr(epoll), "epoll")
	return err
}

func (s *batched) Serve(take func([]Datagram), pause func() time.Duration) {
	in := newInbox()
	for heard := false; ; {
		count, _ := s.call(unix.SYS_RECVMMSG, in.headers[:])
		if count > 0 {
			heard = true
			take(in.unpack(count))
		}
		if count == Batch {
			// A flood must leave time for the rest of the process.
			runtime.Gosched()
			continue
		}
		if rest := pause(); heard && rest > 0 {
			time.Sleep(rest)
		} else if !s.awaitDatagram() {
			return
		}
		heard = false
	}
}

// awaitDatagram reports false once the socket is closed.
func (s *batched) awaitDatagram() bool {
	raw, err := s.epoll.SyscallConn()
	if err != nil {
		return false
	}
	armed := false
	return raw.Read(func(epoll uintptr) (ready bool) {
		events := [1]unix.EpollEvent{{Events: unix.EPOLLIN | unix.EPOLLONESHOT}}
		if !armed {
			s.mu.RLock()
			armed = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, s.fd, &events[0]) == nil
			s.mu.RUnlock()
		}
		// Taking the event disarms the instance.
		count, err := unix.EpollWait(int(epoll), events[:], 0)
		return count > 0 || err != nil
	}) == nil
}

// call never blocks, so it bypasses the scheduler's bookkeeping.
func (s *batched) call(number uintptr, headers []header) (int, syscall.Errno) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	count, _, errno := unix.RawSyscall6(number, uintptr(s.fd), uintptr(unsafe.Pointer(&headers[0])), uintptr(len(headers)), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(count), 0
}

var outboxes = sync.Pool{New: func() any { return new(messages) }}

func (s *batched) Write(datagrams []Datagram) (refused int) {
	out := outboxes.Get().(*messages)
	defer outboxes.Put(out)
	patience := writePatience
	for chunk := range slices.Chunk(datagrams, Batch) {
		for unsent := out.pack(chunk); len(unsent) > 0; {
			count, errno := s.call(unix.SYS_SENDMMSG, unsent)
			switch {
			case errno == unix.EAGAIN && patience > 0:
				patience -= time.Millisecond
				time.Sleep(time.Millisecond)
			case errno != 0:
				// The error is the first datagram's, whose peer may have no route. The others may still go.
				refused, count = refused+1, 1
			}
			unsent = unsent[count:]
		}
	}
	return refused
}

func (s *batched) Overflows() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, _ = unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(s.fd), unix.SOL_SOCKET, unix.SO_MEMINFO, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return uint64(info[unix.SK_MEMINFO_DROPS])
}

func (s *batched) Close() {
	_ = s.epoll.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = unix.Close(s.fd)
	s.fd = -1
}
