package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ambit-net/ambit/internal/process/address"
)

// guard decides which web pages may use the gateway.
type guard struct {
	dev, loopback bool
	// origins holds the allowed origins, and hosts their host names.
	origins, hosts map[string]bool
}

func newGuard(config Config) (guard, error) {
	g := guard{dev: config.Dev, origins: map[string]bool{}, hosts: map[string]bool{}}
	g.loopback = config.Listener == nil || address.IsLoopback(config.Listener.Addr().String())
	for _, text := range config.Origins {
		origin, ok := parseOrigin(text)
		if !ok {
			return guard{}, fmt.Errorf("--origins: %q is not an origin; write each in full and with no path, like https://play.example.com", text)
		}
		g.origins[origin.String()], g.hosts[origin.Hostname()] = true, true
	}
	return g, nil
}

// parseOrigin returns an origin as a browser writes it.
func parseOrigin(text string) (*url.URL, bool) {
	origin, err := url.Parse(strings.ToLower(strings.TrimSuffix(strings.TrimSpace(text), "/")))
	if err != nil || origin.Scheme == "" || origin.Host == "" || origin.Path != "" || strings.Contains(origin.Host, "*") {
		return nil, false
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[origin.Scheme]
	return &url.URL{Scheme: origin.Scheme, Host: strings.TrimSuffix(origin.Host, usualPort)}, true
}

func (g guard) check(r *http.Request) error {
	if g.dev && !g.ownHost(r.Host) {
		return errors.New("this gateway lets anyone in, so it answers only to localhost and its IP address; add other names with --origins")
	}
	// Only browsers send an origin, and only they can be made to connect by someone else's page.
	if text := r.Header.Get("Origin"); text != "" && !g.allows(text, r.Host) {
		return errors.New("pages of this origin may not connect; add it with --origins")
	}
	return nil
}

// ownHost refuses names, since a foreign page can point one of its own at this machine.
func (g guard) ownHost(host string) bool {
	_, notIP := netip.ParseAddr(address.Host(host))
	return address.IsLoopback(host) || g.hosts[address.Host(host)] || notIP == nil && !g.loopback
}

func (g guard) allows(text, host string) bool {
	if !g.dev && len(g.origins) == 0 {
		return true
	}
	origin, ok := parseOrigin(text)
	return ok && (g.origins[origin.String()] || g.dev && (address.IsLoopback(origin.Host) || strings.EqualFold(origin.Host, host)))
}
