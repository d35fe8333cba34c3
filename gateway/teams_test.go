package gateway_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/coder/websocket"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func startWithTeams(t *testing.T) *testcluster.Cluster {
	w, err := testworld.With(func(files fstest.MapFS) {
		files["world.yaml"] = &fstest.MapFile{Data: append([]byte("teams: {crew: {max_members: 2}}\n"), files["world.yaml"].Data...)}
	})
	if err != nil {
		t.Fatal(err)
	}
	return testcluster.Start(t, testcluster.Config{World: w})
}

func TestABackEndChangesTeamsAndSharesOverHTTP(t *testing.T) {
	b := newBackEnd(t, startWithTeams(t))
	wantInReply := func(body, want string) {
		t.Helper()
		request, _ := http.NewRequestWithContext(testcluster.Context(t), http.MethodPost, "http://"+b.host+"/v1/commands", strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+b.token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if got, _ := io.ReadAll(response.Body); !strings.Contains(string(got), want) {
			t.Errorf("%s gave %s, want %s in it", body, got, want)
		}
	}
	wantInReply(`{"op":"team","team":"crew/1"}`, `"members":[]`)
	wantInReply(`{"op":"team","team":"crew/1","add":["bob","ann"]}`, `"members":["ann","bob"]`)
	b.expect(b.post(`{"op":"team","team":"crew/1","add":["cy"]}`), http.StatusRequestEntityTooLarge, client.ErrTooLarge, "is full")
	b.expect(b.post(`{"op":"team","team":"crew/1","add":"cy"}`), http.StatusBadRequest, client.ErrInvalid, "a list of names")
	id := b.post(`{"op":"spawn","type":"Barrel","map":"caves","teams":["crew/1"]}`).ID
	wantInReply(`{"op":"get","id":"`+id+`"}`, `"teams":["crew/1"]`)
	b.expect(b.post(`{"op":"share","id":"`+id+`"}`), http.StatusBadRequest, client.ErrInvalid, `needs "teams"`)
	b.expect(b.post(`{"op":"share","id":"`+id+`","teams":[]}`), http.StatusOK, "", "")
	wantInReply(`{"op":"get","id":"`+id+`"}`, `"teams":[]`)
}

func TestAWorldWithTeamsRefusesAClientThatCannotReadThemByName(t *testing.T) {
	cluster, ctx := startWithTeams(t), testcluster.Context(t)
	conn, _, err := websocket.Dial(ctx, cluster.URL(), nil) //nolint:bodyclose // The library closes it.
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	hello, _ := (&clientpb.ClientMessage{Hello: &clientpb.Hello{Protocol: wire.Protocol, Token: cluster.Token("ann", client.Player)}}).MarshalVT()
	if err := conn.Write(ctx, websocket.MessageBinary, hello); err != nil {
		t.Fatal(err)
	}
	_, data, err := conn.Read(ctx)
	var answer clientpb.ServerMessage
	if err != nil || answer.UnmarshalVT(data[1:]) != nil {
		t.Fatalf("the answer is %q, %v", data, err)
	}
	if goodbye := answer.GetGoodbye(); goodbye.GetReason() != clientpb.Reason_REASON_REFUSED || !strings.Contains(goodbye.GetMessage(), "has teams") {
		t.Errorf("the goodbye is %v", goodbye)
	}
}
