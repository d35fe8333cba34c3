package connect_test

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/cmd/connect"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// terminal is a running connect.
type terminal struct {
	t    *testing.T
	in   *io.PipeWriter
	out  testcluster.Output
	done chan error
	sent int
}

func start(t *testing.T, url, user, role string) *terminal {
	in, typed := io.Pipe()
	term := &terminal{t: t, in: typed, done: make(chan error, 1)}
	t.Cleanup(func() { typed.Close() })
	go func() {
		term.done <- connect.Run(t.Context(), connect.Options{URL: url, User: user, Role: role}, in, &term.out)
	}()
	term.await(`"event":"ready"`)
	return term
}

// await returns the first event that holds the text.
func (term *terminal) await(text string) (event map[string]any) {
	term.t.Helper()
	testcluster.Eventually(term.t, "an event has "+text, func() bool {
		for line := range strings.Lines(term.out.String()) {
			if strings.Contains(line, text) && json.Unmarshal([]byte(line), &event) == nil {
				return true
			}
		}
		return false
	})
	return event
}

// send takes the members of a command, and returns what its reply will hold.
func (term *terminal) send(format string, args ...any) string {
	term.sent++
	fmt.Fprintf(term.in, `{"req":%d,%s}`+"\n", term.sent, fmt.Sprintf(format, args...))
	return fmt.Sprintf(`"req":%d,`, term.sent)
}

func (term *terminal) do(format string, args ...any) map[string]any {
	term.t.Helper()
	reply := term.await(term.send(format, args...))
	if reply["ok"] != true {
		term.t.Fatalf("%s: %v", format, reply)
	}
	return reply
}

func TestAScriptRunsToItsEndPastBadLines(t *testing.T) {
	t.Parallel()
	script := `{"op":"spawn","type":"Barrel","map":"coast","at":[1,2,3],"fields":{"stock":4}}
		nonsense
		{"op":"view","map":"coast","at":[0,0,0]}
		{"op":"dump","req":"last"}`
	var out strings.Builder
	options := connect.Options{URL: testcluster.Start(t, testcluster.Config{}).URL(), User: "ops", Role: "server"}
	if err := connect.Run(testcluster.Context(t), options, strings.NewReader(script), &out); err != nil {
		t.Fatal(err)
	}
	before, dump, _ := strings.Cut(out.String(), `"req":"last"`)
	if strings.Count(before, `"ok":true`) != 2 || !strings.Contains(before, `"error":"invalid"`) || !strings.Contains(before, `"synced"`) ||
		!strings.Contains(dump, `"name":"east-light"`) {
		t.Fatal(out.String())
	}
}

func TestEveryOpHasItsEffectAndEveryEventIsPrinted(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{})
	server, ann := start(t, cluster.URL(), "ops", "server"), start(t, cluster.URL(), "ann", "")
	server.do(`"op":"presence"`)
	server.await(`"event":"joined","user":"ann"`)
	me := ann.do(`"op":"spawn","type":"Sailor","map":"coast","at":[10,10,10],"key":"k"`)["id"]
	ann.do(`"op":"view","follow":%q`, me)
	ann.await(`"event":"synced"`)
	ann.do(`"op":"token","token":%q`, cluster.Token("ann", "player"))

	barrel := server.do(`"op":"spawn","type":"Barrel","map":"coast","at":[12,10,10],"name":"keg"`)["id"]
	ann.await(`"name":"keg"`)
	ann.do(`"op":"pin","id":%q,"level":"foreground"`, barrel)
	server.do(`"op":"sleep","id":%q`, barrel)
	server.do(`"op":"set","id":%q,"if":{"stock":0},"edit":[{"field":"stock","add":2},{"field":"contents","offset":0,"bytes":"AQ=="}]`, barrel)
	ann.await(`"field":"contents","value":"AQ=="`)
	server.do(`"op":"wake","id":%q`, barrel)
	server.do(`"op":"own","id":%q,"owner":"bob"`, barrel)
	ann.await(fmt.Sprintf(`"event":"owner","id":%q,"owner":"bob"`, barrel))
	server.do(`"op":"attach","id":%q,"parent":%q`, barrel, me)
	ann.await(`"event":"parent"`)
	server.do(`"op":"set","id":%q,"offset":[0,0,1]`, barrel)
	ann.await(`"at":[10,10,11]`)
	server.do(`"op":"hide","id":%q`, barrel)
	ann.await(`"reason":"out_of_view"`)
	server.do(`"op":"show","id":%q`, barrel)
	if got := server.do(`"op":"get","map":"coast","name":"keg"`)["entity"]; got.(map[string]any)["id"] != barrel {
		t.Errorf("got %v", got)
	}
	if got := server.do(`"op":"list","map":"coast","type":"Sailor","box":[[0,0,0],[20,20,20]]`)["entities"]; len(got.([]any)) != 1 {
		t.Errorf("listed %v", got)
	}

	server.do(`"op":"serve","methods":["Trade"]`)
	call := ann.send(`"op":"call","id":%q,"method":"Trade","args":{"goods":"rum"}`, me)
	server.do(`"op":"answer","call":%q,"result":{"cost":5}`, server.await(`"goods":"rum"`)["call"])
	ann.await(call + `"ok":true,"result":{"cost":"5"}`)
	call = ann.send(`"op":"call","id":%q,"method":"Trade","args":{"goods":"gold"}`, me)
	server.do(`"op":"answer","call":%q,"error":"forbidden","message":"not for sale"`, server.await(`"goods":"gold"`)["call"])
	ann.await(call + `"ok":false,"error":"forbidden","message":"not for sale"`)

	server.do(`"op":"destroy","id":%q`, barrel)
	server.do(`"op":"teleport","id":%q,"map":"wreck/1","at":[1,1,1]`, me)
	ann.await(`"teleport":true,"map":"wreck/1"`)
	server.do(`"op":"drop","map":"wreck/1"`)
	ann.await(fmt.Sprintf(`"event":"remove","id":%q`, me))
	server.do(`"op":"kick","user":"ann","reason":"closing time"`)
	ann.await(`"retrying":false,"reason":"kicked"`)
	server.await(`"event":"left","user":"ann"`)
	ann.await(ann.send(`"op":"ping"`) + `"ok":false,"error":"unavailable"`)
	if ann.in.Close(); <-ann.done == nil {
		t.Error("a run that was kicked ended well")
	}
}
