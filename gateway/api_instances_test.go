package gateway_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestABackEndListsTheInstancesThatItsTokenAllowsAndDropsTheEmptyOnes(t *testing.T) {
	t.Parallel()
	b := newBackEnd(t, testcluster.Start(t, testcluster.Config{Access: tokensOnly}))
	b.expect(b.post(`{"op":"spawn","type":"Barrel","map":"wreck/a","owner":"ada"}`), 200, "", "")
	b.expect(b.post(`{"op":"spawn","type":"Barrel","map":"wreck/b"}`), 200, "", "")
	listed := func(body string, maps ...string) string {
		request, _ := http.NewRequestWithContext(testcluster.Context(t), http.MethodPost, "http://"+b.host+"/v1/commands", strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+sign(t, testcluster.TokenSecret, token.Claims{User: "shop", Role: clientpb.Role_ROLE_SERVER, Maps: maps}))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
	want := func(got, part string) {
		t.Helper()
		if !strings.Contains(got, part) {
			t.Errorf("got %s, want %s", got, part)
		}
	}
	const all, onlyB = `{"op":"instances","map":"wreck"}`, `"instances":[{"name":"wreck/b","players":0}]}`
	want(listed(all), `"instances":[{"name":"wreck/a","players":0},{"name":"wreck/b","players":0}]}`)
	want(listed(`{"op":"instances","map":"wreck","after":"wreck/a"}`), onlyB)
	want(listed(all, "wreck/b"), onlyB)
	want(listed(all, "coast"), `"error":"forbidden"`)

	b.expect(b.post(`{"op":"drop","map":"wreck/a","if_empty":"yes"}`), 400, client.ErrInvalid, "true or false")
	b.expect(b.post(`{"op":"drop","map":"wreck/a","if_empty":true}`), 409, client.ErrConflict, "wreck/a is not empty")
	b.expect(b.post(`{"op":"drop","map":"wreck/b","if_empty":true}`), 200, "", "")
	want(listed(all, "wreck/b"), `"instances":[]}`)
}
