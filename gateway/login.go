package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
)

const (
	maxHelloBytes = 32 << 10
	// noMap stands for an empty maps claim, which to the view would mean every map. No map has this name.
	noMap        = "(none)"
	shuttingDown = "the gateway is shutting down; connect again"
)

// cause is why the shell turns a client away: a metric's label, and what the client is told.
type cause struct {
	name   string
	reason clientpb.Reason
}

// Where trying again may help the reason is LOST, since SDKs give up on REFUSED.
var (
	causeMalformed  = cause{"malformed", clientpb.Reason_REASON_REFUSED}
	causeTooLarge   = cause{"too_large", clientpb.Reason_REASON_REFUSED}
	causeProtocol   = cause{"protocol", clientpb.Reason_REASON_REFUSED}
	causeToken      = cause{"bad_token", clientpb.Reason_REASON_REFUSED}
	causeExpired    = cause{"token_expired", clientpb.Reason_REASON_TOKEN_EXPIRED}
	causeNoKeys     = cause{"no_keys", clientpb.Reason_REASON_LOST}
	causeSilent     = cause{"no_hello", clientpb.Reason_REASON_LOST}
	causeFull       = cause{"full", clientpb.Reason_REASON_LOST}
	causeOverloaded = cause{"overloaded", clientpb.Reason_REASON_LOST}
	causeMemory     = cause{"memory", clientpb.Reason_REASON_LOST}
	causeDraining   = cause{"draining", clientpb.Reason_REASON_SHUTDOWN}
	causeBacklog    = cause{"backlog", clientpb.Reason_REASON_TOO_SLOW}
	// These come before there is a WebSocket to say anything on.
	causeAccept  = cause{name: "cannot_accept"}
	causeOrigin  = cause{name: "origin"}
	causeCrowded = cause{name: "crowded_out"}

	causes = []cause{
		causeMalformed, causeTooLarge, causeProtocol, causeToken, causeExpired, causeNoKeys, causeSilent,
		causeFull, causeOverloaded, causeDraining, causeBacklog, causeOrigin, causeCrowded,
		causeMemory, causeAccept,
	}
)

var errNoTokens = errors.New("this gateway was given no AMBIT_TOKEN_SECRET, so it cannot check a token; log in with a user and a role instead")

func (p *peer) login(hello *clientpb.Hello) {
	g := p.gateway
	switch {
	case hello.Protocol != wire.Protocol:
		p.refuse(causeProtocol, fmt.Sprintf("the client speaks protocol %d and the gateway %d; use an SDK of the gateway's release", hello.Protocol, wire.Protocol))
		return
	case g.draining.Load():
		p.refuse(causeDraining, shuttingDown)
		return
	case g.core.overloaded.Load() && !p.local:
		p.refuse(causeOverloaded, "the gateway is overloaded; try again shortly")
		return
	}
	identity, err := p.identify(hello)
	switch {
	case errors.Is(err, token.ErrExpired):
		p.refuse(causeExpired, err.Error())
	case errors.Is(err, token.ErrNoKeys):
		p.refuse(causeNoKeys, err.Error())
	case err != nil:
		p.refuse(causeToken, err.Error())
	case p.mayBeShed(identity) && g.config.Memory.Reaches(memory.Full):
		p.refuse(causeMemory, shortOfMemory)
	default:
		p.sheddable.Store(p.mayBeShed(identity))
		p.admit(hello, identity)
	}
}

func (p *peer) admit(hello *clientpb.Hello, identity view.Identity) {
	g := p.gateway
	limits := &g.config.World.Limits
	if g.admitted.Add(1) > int64(limits.ConnectionsPerGateway) {
		g.admitted.Add(-1)
		p.refuse(causeFull, fmt.Sprintf("the gateway is full: limits.connections_per_gateway is %d; try again shortly", limits.ConnectionsPerGateway))
		return
	}
	p.leaveLobby()
	p.frames.maxBytes = limits.MessageBytes
	if identity.Role == clientpb.Role_ROLE_SERVER {
		p.pace = pacer{}
		p.socket.setMaxPending(limits.QueuedServerBytes)
	}
	now := g.core.enter()
	defer g.core.leave(now)
	// A client that was dismissed meanwhile must not replace its user's other login.
	if !p.socket.closing.Load() {
		p.session = g.core.view.Connect(now, p, hello, identity)
	}
	if p.session == nil {
		g.admitted.Add(-1)
		return
	}
	p.lease.Store(p.session.Lease())
}

func (p *peer) timeOut() {
	timeout := p.gateway.config.World.Limits.AuthenticateTimeout
	if !p.socket.closing.Load() {
		p.refuse(causeSilent, fmt.Sprintf("the client did not log in within limits.authenticate_timeout, which is %v; send a Hello first", timeout))
	}
}

func (p *peer) identify(hello *clientpb.Hello) (view.Identity, error) {
	g := p.gateway
	switch {
	case hello.Token != "" && g.config.Tokens == nil:
		return view.Identity{}, errNoTokens
	case hello.Token != "":
		claims, err := g.verify(hello.Token)
		if err != nil {
			return view.Identity{}, err
		}
		return g.identity(claims)
	case !g.config.Dev && !p.local:
		return view.Identity{}, errors.New("this gateway needs a token; make one with ambit token, since only ambit dev takes a bare user")
	case hello.User == "":
		return view.Identity{}, errors.New("the Hello names nobody; give a token, or a user")
	case clientpb.Role_name[int32(hello.Role)] == "":
		return view.Identity{}, fmt.Errorf("%d is not a role; use player, spectator or server", hello.Role)
	default:
		identity, err := g.identity(token.Claims{User: hello.User, Role: cmp.Or(hello.Role, clientpb.Role_ROLE_PLAYER)})
		identity.Tokenless = true
		return identity, err
	}
}

// verify may wait for keys, and so must not be called during a turn.
func (g *Gateway) verify(text string) (token.Claims, error) {
	ctx, cancel := context.WithTimeout(g.ctx, g.config.World.Limits.AuthenticateTimeout)
	defer cancel()
	return g.config.Tokens.Verify(ctx, text)
}

// prepareRenewal fetches the key of a renewed token if it is new, which the view cannot wait for.
func (p *peer) prepareRenewal(text string) {
	if g := p.gateway; g.config.Tokens != nil && len(text) <= maxHelloBytes && !p.socket.closing.Load() {
		_, _ = g.verify(text)
		p.pace.charge(renewalUnits)
	}
}

func (g *Gateway) verifyRenewal(text string) (view.Identity, error) {
	if g.config.Tokens == nil {
		return view.Identity{}, errNoTokens
	}
	if len(text) > maxHelloBytes {
		return view.Identity{}, fmt.Errorf("the token is longer than %d bytes", maxHelloBytes)
	}
	claims, err := g.config.Tokens.VerifyNow(text)
	if err != nil {
		return view.Identity{}, err
	}
	return g.identity(claims)
}

func (g *Gateway) identity(claims token.Claims) (view.Identity, error) {
	if limit := g.config.World.Limits.NameBytes; len(claims.User) > limit || !utf8.ValidString(claims.User) {
		return view.Identity{}, fmt.Errorf("the user's name must be UTF-8 and within limits.name_bytes, which is %d", limit)
	}
	identity := view.Identity{User: claims.User, Role: claims.Role, Maps: claims.Maps, Expires: claims.Expires}
	if claims.Maps != nil && len(claims.Maps) == 0 {
		identity.Maps = []string{noMap}
	}
	return identity, nil
}
