package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// endpoint is an address to bind, and the IP by which others reach it.
type endpoint struct {
	bind       netip.AddrPort
	advertised netip.Addr
}

func (cfg Config) endpoints() (gossip, rpc endpoint, err error) {
	gossip, err = cfg.endpoint("--gossip", cmp.Or(cfg.Gossip, "127.0.0.1:0"))
	if err != nil {
		return gossip, rpc, err
	}
	rpc, err = cfg.endpoint("--rpc", cmp.Or(cfg.RPC, netip.AddrPortFrom(gossip.bind.Addr(), 0).String()))
	return gossip, rpc, err
}

func (cfg Config) endpoint(flag, address string) (endpoint, error) {
	host, digits, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return endpoint{}, fmt.Errorf("%s %q is not a host and port, such as 0.0.0.0:7946", flag, address)
	}
	ip, err := resolveOne(cmp.Or(host, "0.0.0.0"))
	if err != nil {
		return endpoint{}, fmt.Errorf("%s: %w", flag, err)
	}
	e := endpoint{bind: netip.AddrPortFrom(ip, uint16(port)), advertised: ip}
	if cfg.Advertise != "" {
		e.advertised, err = resolveOne(cfg.Advertise)
		if err != nil {
			return endpoint{}, fmt.Errorf("the host to advertise: %w", err)
		}
	}
	if e.advertised.IsUnspecified() {
		e.advertised = ownIP()
	}
	return e, nil
}

func resolveOne(host string) (netip.Addr, error) {
	ips, err := resolve(context.Background(), host)
	if err != nil {
		return netip.Addr{}, err
	}
	return ips[0], nil
}

// resolve returns at least one IP, those of version 4 first.
func resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	slices.SortStableFunc(ips, byVersion)
	return ips, err
}

func byVersion(a, b netip.Addr) int { return a.BitLen() - b.BitLen() }

// ownIP returns the first address of this machine that another could reach, or else loopback.
func ownIP() netip.Addr {
	addresses, _ := net.InterfaceAddrs()
	var ips []netip.Addr
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			ips = append(ips, prefix.Addr())
		}
	}
	if len(ips) == 0 {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return slices.MinFunc(ips, byVersion)
}
