package gateway_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// backEnd uses the HTTP API of a cluster's first gateway.
type backEnd struct {
	t           *testing.T
	host, token string
}

type apiReply struct {
	status             int
	OK                 bool
	Error, Message, ID string
	Index              *int
	Result             json.RawMessage
	Entity             struct{ Fields map[string]any }
	Entities           []json.RawMessage
}

func newBackEnd(t *testing.T, cluster *testcluster.Cluster) backEnd {
	return backEnd{t, strings.TrimSuffix(strings.TrimPrefix(cluster.URL(), "ws://"), "/ws"), cluster.Token("shop", client.Server)}
}

// send takes the names and values of headers in turn.
func (b backEnd) send(method, path string, body io.Reader, header ...string) apiReply {
	request, _ := http.NewRequestWithContext(testcluster.Context(b.t), method, "http://"+b.host+path, body)
	if b.token != "" {
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	return b.read(http.DefaultClient.Do(request))
}

func (b backEnd) read(response *http.Response, err error) (reply apiReply) {
	if err == nil {
		defer response.Body.Close()
		reply.status, err = response.StatusCode, json.NewDecoder(response.Body).Decode(&reply)
	}
	if err != nil {
		b.t.Error(err)
	}
	return reply
}

func (b backEnd) post(body string, header ...string) apiReply {
	return b.send(http.MethodPost, "/v1/commands", strings.NewReader(body), header...)
}

func (b backEnd) expect(reply apiReply, status int, code client.Code, mention string) {
	b.t.Helper()
	if reply.status != status || reply.OK != (code == "") || reply.Error != string(code) || !strings.Contains(reply.Message, mention) {
		b.t.Errorf("got %+v, want %d %s with %q", reply, status, code, mention)
	}
}

// barrel spawns one, and returns the command that adds to its stock and a check of that stock.
func (b backEnd) barrel() (id, add string, expectStock func(float64)) {
	id = b.post(`{"op":"spawn","type":"Barrel","map":"caves"}`).ID
	return id, `{"op":"set","id":"` + id + `","edit":[{"field":"stock","add":1,"max":2}]}`, func(want float64) {
		b.t.Helper()
		if got := b.post(`{"op":"get","id":"` + id + `"}`).Entity.Fields["stock"]; got != want {
			b.t.Errorf("the stock is %v, want %v", got, want)
		}
	}
}

// stall sends all of a request but its last byte, and returns once the gateway is reading the body.
func (b backEnd) stall(body string) (rest func(string) apiReply) {
	conn, err := net.Dial("tcp", b.host)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testcluster.Patience))
	fmt.Fprintf(conn, "POST /v1/commands HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n%s",
		b.host, b.token, len(body)+1, body)
	answers := bufio.NewReader(conn)
	goOn, err := http.ReadResponse(answers, nil)
	if err != nil || goOn.StatusCode != http.StatusContinue {
		b.t.Fatalf("got %v (%v)", goOn, err)
	}
	goOn.Body.Close()
	return func(last string) apiReply {
		_, _ = io.WriteString(conn, last)
		return b.read(http.ReadResponse(answers, nil))
	}
}

func TestARequestThatIsRepeatedWithItsKeyCountsOnceOnAnyConnection(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Config{Access: tokensOnly})
	b := newBackEnd(t, cluster)
	id, add, expectStock := b.barrel()
	var repeats sync.WaitGroup
	for range 8 {
		repeats.Go(func() { b.expect(b.post(add, "Idempotency-Key", "order 1"), 200, "", "") })
	}
	repeats.Wait()
	parsed, _ := client.ParseID(id)
	same := client.Set{ID: parsed, Edits: []client.Edit{{Field: "stock", Add: 1, Max: 2}}}
	testcluster.Do(t, cluster.Dial("shop", client.Server), client.WithKey("order 1", same))
	expectStock(1)
	b.expect(b.post(`{"op":"hide","id":"`+id+`"}`, "Idempotency-Key", "order 1"), 400, client.ErrInvalid, "a different command")
	b.expect(b.post(add), 200, "", "")
	b.expect(b.post(add), 409, client.ErrConflict, "above the max")
	if listed := b.post(`{"op":"list","map":"caves"}`); len(listed.Entities) != 1 {
		t.Errorf("list gave %+v", listed)
	}
}

func TestARequestsCallIsAnsweredByAServingClient(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Config{})
	b, server := newBackEnd(t, cluster), cluster.Dial("cellar", client.Server)
	id, _, _ := b.barrel()
	tap := `{"op":"call","id":"` + id + `","method":"Tap"}`
	b.expect(b.post(tap), 503, client.ErrUnavailable, "no server serves")
	server.Listen(client.Listener{Call: func(call client.Called) { server.Send(client.Answer{Ticket: call.Ticket}, nil) }})
	testcluster.Do(t, server, client.Serve{Methods: []string{"Tap"}})
	if reply := b.post(tap); !reply.OK || !strings.HasPrefix(string(reply.Result), "{") {
		t.Errorf("got %+v", reply)
	}
}

func TestABadRequestIsToldWhyAndChangesNothing(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Config{Access: tokensOnly})
	b := newBackEnd(t, cluster)
	id, add, expectStock := b.barrel()
	with := func(members string) string { return add[:len(add)-1] + "," + members + "}" }
	for body, mention := range map[string]string{
		"": "not a JSON object", "op=set": "not a JSON object", "[" + add + "]": "not a JSON object", add + add: "malformed JSON",
		with(`"req":"` + "\xff" + `"`): "not UTF-8", with(`"kye":"k"`): `no member "kye"`, with(`"key_for":"1h"`): "no key",
		with(`"key":"k","key_for":"31d"`): "up to 30 days", with(`"key":"k","key_for":3600`): `such as "72h"`,
		`{"op":"view"}`: "needs a session", `{"op":"dump"}`: "needs a session", `{"op":"serve","methods":["Tap"]}`: "needs a session",
	} {
		b.expect(b.post(body), 400, client.ErrInvalid, mention)
	}
	b.expect(b.post(with(`"key":"a"`), "Idempotency-Key", "b"), 400, client.ErrInvalid, "differs")
	b.expect(b.post(add, "Idempotency-Key", ""), 400, client.ErrInvalid, "empty")
	b.expect(b.post(add, "Idempotency-Key", strings.Repeat("k", 129)), 413, client.ErrTooLarge, "name_bytes")
	b.expect(b.post(`{"op":"destroy","id":"0000000000000001"}`), 404, client.ErrNotFound, "no entity")
	b.expect(b.send(http.MethodGet, "/v1/commands", nil), 405, client.ErrInvalid, "POST")
	wrongOp := b.post(`{"op":"transact","commands":[` + add + `,{"op":"remove","id":"` + id + `"}]}`)
	b.expect(wrongOp, 400, client.ErrInvalid, "remove")
	if wrongOp.Index == nil || *wrongOp.Index != 1 {
		t.Errorf("the index is %v", wrongOp.Index)
	}

	expired := token.Claims{User: "shop", Role: clientpb.Role_ROLE_SERVER, Expires: time.Now().Add(-time.Hour)}
	for text, status := range map[string]int{
		"": 401, "nonsense": 401, sign(t, testcluster.TokenSecret, expired): 401,
		cluster.Token("ann", client.Player): 403, cluster.Token("ann", client.Spectator): 403,
	} {
		stranger := backEnd{t, b.host, text}
		b.expect(stranger.post(add), status, client.ErrForbidden, "token")
		b.expect(stranger.send(http.MethodGet, "/v1/openapi.json", nil), status, client.ErrForbidden, "token")
	}
	elsewhere := token.Claims{User: "shop", Role: clientpb.Role_ROLE_SERVER, Maps: []string{"coast"}}
	b.expect(backEnd{t, b.host, sign(t, testcluster.TokenSecret, elsewhere)}.post(add), 403, client.ErrForbidden, "map")
	expectStock(0)
}

func TestALargeOrSlowBodyIsRefusedAndChangesNothing(t *testing.T) {
	w := testworld.Load()
	w.Limits.MessageBytes, w.Limits.CommandTimeout = 1000, 2*time.Second
	b := newBackEnd(t, testcluster.Start(t, testcluster.Config{World: w}))
	_, add, expectStock := b.barrel()
	padded := add + strings.Repeat(" ", 1000)
	b.expect(b.post(padded), 413, client.ErrTooLarge, "message_bytes")
	ofUnknownLength := io.MultiReader(strings.NewReader(padded))
	b.expect(b.send(http.MethodPost, "/v1/commands", ofUnknownLength), 413, client.ErrTooLarge, "message_bytes")
	b.expect(b.stall(add)(""), 408, client.ErrUnavailable, "command_timeout")
	expectStock(0)
}

func TestARequestInProgressHoldsItsPlaceAgainstOthersAndADrain(t *testing.T) {
	w := testworld.Load()
	w.Limits.RequestsPerGateway, w.Limits.ConnectionsLoggingIn, w.Limits.CommandTimeout = 1, 1, testcluster.Patience
	cluster := testcluster.Start(t, testcluster.Config{World: w})
	b := newBackEnd(t, cluster)
	finish := b.stall(`{"op":"spawn","type":"Barrel","map":"caves"}`)
	b.expect(b.post(`{"op":"ping"}`), 429, client.ErrRateLimited, "requests_per_gateway")

	var drain sync.WaitGroup
	defer drain.Wait()
	gateway := cluster.Gateways()[0]
	drain.Go(func() { gateway.Drain(testcluster.Context(t)) })
	testcluster.Eventually(t, "the gateway drains", func() bool { return gateway.Ready() != nil })
	b.expect(b.post(`{"op":"ping"}`), 503, client.ErrUnavailable, "shutting down")
	b.expect(finish("\n"), 200, "", "")
}

func TestNoPageOfAnotherOriginDrivesAGatewayThatNeedsNoToken(t *testing.T) {
	b := newBackEnd(t, testcluster.Start(t, testcluster.Config{}))
	b.token = ""
	_, add, expectStock := b.barrel()
	for _, header := range [][]string{
		{"Origin", "https://game.example"}, {"Origin", "null"}, {"Origin", "http://localhost:5173"}, {"Sec-Fetch-Site", "cross-site"},
		{"Origin", "http://rebound.example", "Host", "rebound.example", "Sec-Fetch-Site", "same-origin"},
	} {
		b.expect(b.post(add, append(header, "Content-Type", "text/plain")...), 403, client.ErrForbidden, "origin")
	}
	expectStock(0)
	b.expect(b.post(add, "Origin", "http://"+b.host, "Sec-Fetch-Site", "same-origin"), 200, "", "")
}
