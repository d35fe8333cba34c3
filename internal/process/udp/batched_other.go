//go:build !linux

package udp

import "net"

func newFastest(conn *net.UDPConn) (Socket, error) { return newPortable(conn), nil }
