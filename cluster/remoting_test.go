//go:build !race

package cluster

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
)

func TestNeitherGossipNorGrainTrafficIsOpenToAnotherSecret(t *testing.T) {
	member, friend, stranger := start(t, "secret", Config{}), start(t, "secret", Config{}), start(t, "another", Config{})
	for node, welcome := range map[*Node]bool{friend: true, stranger: false} {
		if _, err := node.gossip.list.Join([]string{member.GossipAddr()}); (err == nil) != welcome {
			t.Errorf("welcome is %v, but joining gave %v", welcome, err)
		}
		// The visitor trusts anyone, so only the member can refuse. If it does not, it greets in HTTP/2.
		security, err := mutualTLS(node.cfg.Relay.Key("rpc"))
		must(t, err)
		security.InsecureSkipVerify, security.NextProtos = true, []string{"h2"}
		conn, err := (&tls.Dialer{Config: security}).DialContext(t.Context(), "tcp", member.system.Address())
		if err == nil {
			_, err = conn.Read(make([]byte, 1))
			_ = conn.Close()
		}
		if (err == nil) != welcome {
			t.Errorf("welcome is %v, but connecting gave %v", welcome, err)
		}
	}
}

func TestAnAddressThatCannotBeBoundIsNamed(t *testing.T) {
	first := start(t, "secret", Config{})
	for want, cfg := range map[string]Config{"--gossip:": {Gossip: first.GossipAddr()}, "--rpc:": {RPC: first.system.Address()}, "host and port": {Gossip: "7946"}} {
		if _, err := Start(configure(t, serve(t), "secret", cfg)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
