//go:build !race

package cluster

func startTransport(n *Node, at endpoint) (transport, error) { return startRemoting(n, at) }
