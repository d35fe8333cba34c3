//go:build !linux

package gateway

import "net"

// direct exists only on Linux. Elsewhere every socket goes through net.Conn, as those with TLS do.
type direct struct{}

func newDirect(net.Conn) *direct { return nil }

func (*direct) write([]byte) int                    { return 0 }
func (*direct) read(*readBuffer, func([]byte) bool) {}
func (*direct) missedEnd() bool                     { return false }
