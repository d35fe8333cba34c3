package gateway

import (
	"net"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// direct reads and writes a TCP socket with one system call each. None of them can block, so they
// bypass the scheduler's bookkeeping, which costs as much as a small write.
type direct struct {
	raw syscall.RawConn
	// heard is set by a read. quiet is missedEnd's memory of its last look.
	heard atomic.Bool
	quiet bool

	// receive is bound once and finds its arguments here, so that a read allocates nothing.
	receive                func(fd uintptr) bool
	take                   func([]byte) bool
	shouldPoll             func() bool
	buffer                 readBuffer
	polled, lowWaterRaised bool
	failed                 bool
}

// polledLowWater is more than a tick's moves.
const polledLowWater = 1024

func newDirect(conn net.Conn) *direct {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	d := &direct{raw: raw}
	d.receive = d.readUntilEmpty
	return d
}

func socketCall(call, fd uintptr, data []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), flags|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// descriptor is a socket's number, or zero. It is of use only until the connection is closed.
type descriptor uintptr

func (d *direct) descriptor() (number descriptor) {
	_ = d.raw.Control(func(fd uintptr) { number = descriptor(fd) })
	return number
}

// write returns how much the socket took. An error shows when the rest is written the usual way.
func (fd descriptor) write(data []byte) int {
	written, _ := socketCall(unix.SYS_SENDTO, uintptr(fd), data, unix.MSG_NOSIGNAL)
	return written
}

// read takes what has arrived, if anything has.
func (fd descriptor) read(room []byte) (n int, open bool) {
	n, errno := socketCall(unix.SYS_RECVFROM, uintptr(fd), room, 0)
	return n, n > 0 || errno == unix.EAGAIN
}

// read takes a short read to mean that the socket is empty, where net.Conn would read again to be
// told so. It stays inside one RawConn.Read, since a new one forgets that more has arrived.
func (d *direct) read(take func([]byte) bool, shouldPoll func() bool) (polled, failed bool) {
	d.take, d.shouldPoll = take, shouldPoll
	d.polled = false
	return d.raw.Read(d.receive) == nil && d.polled, d.failed
}

func (d *direct) readUntilEmpty(fd uintptr) (done bool) {
	for {
		data := d.buffer.space()
		n, errno := socketCall(unix.SYS_RECVFROM, fd, data, 0)
		if errno != unix.EAGAIN {
			if n == 0 || !d.take(data[:n]) {
				d.polled, d.failed = false, errno != 0
				return true
			}
			d.buffer.fit(n)
			d.heard.Store(true)
		}
		if n == len(data) {
			continue
		}
		d.polled = d.shouldPoll()
		if d.polled == d.lowWaterRaised {
			return d.polled
		}
		// Reading once more finds whatever came while the socket could wake nobody.
		d.setLowWater(fd, d.polled)
	}
}

// setLowWater raises the socket's low-water mark, so that small messages do not wake the process at all, or restores it.
func (d *direct) setLowWater(fd uintptr, raised bool) {
	lowWater := 1
	d.lowWaterRaised = raised
	if raised {
		lowWater = polledLowWater
	}
	_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, lowWater)
}

// missedEnd finds the one thing that read can miss: an end of input that came with the last data.
// It looks once each time that a connection falls quiet.
func (d *direct) missedEnd() (ended, failed bool) {
	heard := d.heard.Swap(false)
	if heard {
		d.quiet = false
		return false, false
	}
	if d.quiet {
		return false, false
	}
	d.quiet = true
	_ = d.raw.Control(func(fd uintptr) {
		var one [1]byte
		n, errno := socketCall(unix.SYS_RECVFROM, fd, one[:], unix.MSG_PEEK)
		ended, failed = n == 0 && errno == 0, errno != 0 && errno != unix.EAGAIN
	})
	return ended, failed
}
