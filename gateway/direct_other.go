//go:build !linux

package gateway

import "net"

// direct exists only on Linux. Elsewhere every socket goes through net.Conn, as those with TLS do.
type direct struct{}

func newDirect(net.Conn) *direct { return nil }

func (*direct) descriptor() descriptor                           { return 0 }
func (*direct) read(func([]byte) bool, func() bool) (bool, bool) { return false, false }
func (*direct) missedEnd() (bool, bool)                          { return false, false }

type descriptor uintptr

func (descriptor) write([]byte) int        { return 0 }
func (descriptor) read([]byte) (int, bool) { return 0, false }
