package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/client/opjson"
	"github.com/ambit-net/ambit/internal/gateway/openapi"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// tokenlessUser is who a request without a token comes from, at a development gateway.
const tokenlessUser = "backend"

// api serves the HTTP API for back ends. A request's command takes the same way through the core as a socket's.
type api struct {
	gateway *Gateway
	// slots counts the requests in progress, from their token's check until their answer has been written.
	slots       *semaphore.Weighted
	description func() []byte
}

func newAPI(g *Gateway) *api {
	w := g.config.World
	return &api{
		gateway: g, slots: semaphore.NewWeighted(int64(w.Limits.RequestsPerGateway)),
		description: sync.OnceValue(func() []byte { return openapi.Describe(w) }),
	}
}

// refusal is an answer that the gateway gives without running a command.
type refusal struct {
	status  int
	code    client.Code
	message string
}

func refusef(code client.Code, format string, args ...any) *refusal {
	return &refusal{openapi.Status(code), code, fmt.Sprintf(format, args...)}
}

// withStatus is for a refusal to which HTTP gives a more exact status than its code has.
func (r *refusal) withStatus(status int) *refusal {
	r.status = status
	return r
}

func (r *refusal) write(w http.ResponseWriter) {
	// The body may be unread, and net/http would otherwise wait for it before it answers.
	w.Header().Set("Connection", "close")
	writeJSON(w, r.status, new(opjson.Request).Refusal(&client.Error{Code: r.code, Message: r.message}).Line())
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	// A client that does not take its answer loses it, and there is nobody to tell.
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(writeTimeout))
	w.WriteHeader(status)
	_, _ = w.Write(body)
	_ = controller.Flush()
}

func (a *api) serve(w http.ResponseWriter, r *http.Request) {
	method := http.MethodPost
	if r.URL.Path == openapi.DescriptionPath {
		method = http.MethodGet
	}
	if r.Method != method {
		w.Header().Set("Allow", method)
		refusef(client.ErrInvalid, "%s takes only %s", r.URL.Path, method).withStatus(http.StatusMethodNotAllowed).write(w)
		return
	}
	identity, refused := a.identify(r)
	if refused == nil {
		refused = a.takeSlot()
	}
	if refused != nil {
		refused.write(w)
		return
	}
	defer a.slots.Release(1)
	defer a.spareConnection(r)()
	if method == http.MethodGet {
		writeJSON(w, http.StatusOK, a.description())
	} else {
		a.serveCommand(w, r, identity)
	}
}

// identify admits only servers. That goes for the description too, which tells of server_only fields and of every call.
func (a *api) identify(r *http.Request) (view.Identity, *refusal) {
	g, authorization := a.gateway, r.Header.Get("Authorization")
	scheme, text, _ := strings.Cut(authorization, " ")
	hello := &clientpb.Hello{Token: strings.TrimSpace(text), User: tokenlessUser, Role: clientpb.Role_ROLE_SERVER}
	switch {
	case authorization == "" && g.config.Dev:
		// Any page can make a browser send a POST, and here no token shows that the developer meant it.
		if new(http.CrossOriginProtection).Check(r) != nil {
			g.metrics.refused(causeOrigin)
			return view.Identity{}, refusef(client.ErrForbidden, "a page of another origin may not send commands without a token")
		}
	case !strings.EqualFold(scheme, "Bearer") || hello.Token == "":
		g.metrics.refused(causeToken)
		refused := refusef(client.ErrForbidden, "send the header Authorization: Bearer TOKEN, with a token from ambit token --role server")
		return view.Identity{}, refused.withStatus(http.StatusUnauthorized)
	}
	identity, err := g.identify(hello, false)
	switch {
	case errors.Is(err, token.ErrNoKeys):
		g.metrics.refused(causeNoKeys)
		return identity, refusef(client.ErrUnavailable, "%v", err)
	case err != nil:
		g.metrics.refused(causeToken)
		return identity, refusef(client.ErrForbidden, "%v", err).withStatus(http.StatusUnauthorized)
	case !identity.IsServer():
		return identity, refusef(client.ErrForbidden, "only a server may use the HTTP API; make a token with ambit token --role server")
	default:
		return identity, nil
	}
}

func (a *api) takeSlot() *refusal {
	g := a.gateway
	if g.draining.Load() {
		return refusef(client.ErrUnavailable, "the gateway is shutting down; send the request again")
	}
	taken := a.slots.TryAcquire(1)
	if !taken {
		return refusef(client.ErrRateLimited, "more requests are in progress than the limit requests_per_gateway, %d", g.config.World.Limits.RequestsPerGateway)
	}
	return nil
}

// drain waits for the requests in progress, whose senders would otherwise not know what became of them.
func (a *api) drain(ctx context.Context) {
	limits := &a.gateway.config.World.Limits
	ctx, cancel := context.WithTimeout(ctx, limits.CommandTimeout)
	defer cancel()
	if a.slots.Acquire(ctx, int64(limits.RequestsPerGateway)) == nil {
		a.slots.Release(int64(limits.RequestsPerGateway))
	}
}

// spareConnection keeps a crowd of connections that never log in from cutting off a request in progress.
// Between requests its connection counts as one of those again.
func (a *api) spareConnection(r *http.Request) (restore func()) {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	hadPlace := a.gateway.pendingLogins.remove(conn)
	return func() {
		if hadPlace {
			a.gateway.awaitLogin(conn)
		}
	}
}

func (a *api) serveCommand(w http.ResponseWriter, r *http.Request, identity view.Identity) {
	keys := r.Header.Values(openapi.KeyHeader)
	if len(keys) > 1 || len(keys) == 1 && (keys[0] == "" || !utf8.ValidString(keys[0])) {
		refusef(client.ErrInvalid, "the header %s must be given once, in UTF-8, and not be empty", openapi.KeyHeader).write(w)
		return
	}
	body, refused := a.readBody(w, r)
	if refused != nil {
		refused.write(w)
		return
	}
	request, command, mistake := opjson.ParseSessionless(body, r.Header.Get(openapi.KeyHeader))
	if mistake != nil {
		writeJSON(w, openapi.Status(mistake.Code), request.Refusal(mistake).Line())
		return
	}
	reply, code := request.ProtocolReply(a.gateway.config.World.Schema, a.run(identity, command))
	writeJSON(w, openapi.Status(code), reply.Line())
}

func (a *api) readBody(w http.ResponseWriter, r *http.Request) ([]byte, *refusal) {
	limits := &a.gateway.config.World.Limits
	tooLarge := refusef(client.ErrTooLarge, "the body is larger than the limit message_bytes, %d", limits.MessageBytes)
	if r.ContentLength > int64(limits.MessageBytes) {
		return nil, tooLarge
	}
	// Setting a deadline fails only on a connection that is closed, which the read then reports.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(limits.CommandTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limits.MessageBytes)))
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case overLimit:
		return nil, tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		slow := refusef(client.ErrUnavailable, "the body did not arrive within the limit command_timeout, %v", limits.CommandTimeout)
		return nil, slow.withStatus(http.StatusRequestTimeout)
	case err != nil:
		return nil, refusef(client.ErrInvalid, "the body cannot be read: %v", err)
	default:
		return body, nil
	}
}

// run waits for the reply even if the sender has gone, so that the command keeps its slot. The core bounds that wait.
func (a *api) run(identity view.Identity, command *clientpb.Command) *clientpb.Reply {
	replied := make(chan *clientpb.Reply, 1)
	a.gateway.WithCore(func(now time.Time, core *view.Gateway) {
		core.Request(now, identity, command, func(reply *clientpb.Reply) { replied <- reply })
	})
	select {
	case reply := <-replied:
		return reply
	case <-a.gateway.ctx.Done():
		return &clientpb.Reply{Failure: clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "the gateway closed before the reply came; repeat the command with its key")}
	}
}
