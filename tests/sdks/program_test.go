// Package sdks drives programs that speak the JSON lines of ambit connect, one for each SDK, against real clusters.
package sdks

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

type object = map[string]any

// sdk is the command that starts a program, up to its URL.
type sdk []string

// eachSDK runs a test for each program of AMBIT_CONNECT_PROGRAMS, or else for ambit connect.
func eachSDK(t *testing.T, test func(*testing.T, sdk)) {
	t.Parallel()
	paths := strings.Fields(os.Getenv("AMBIT_CONNECT_PROGRAMS"))
	if len(paths) == 0 {
		test(t, sdk{testcluster.Ambit(t), "connect"})
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			test(t, sdk{path})
		})
	}
}

// program is a running client. It keeps a replica from its events alone, to show that they tell the whole story.
type program struct {
	*testcluster.Process
	t        *testing.T
	requests int
	// read is how much of the output has become events, and passed how many of those await has gone past.
	read, passed int
	events       []object
	replica      map[string]object
}

func (s sdk) launch(t *testing.T, url string, flags ...string) *program {
	t.Helper()
	return &program{Process: testcluster.Run(t, nil, s[0], slices.Concat(s[1:], []string{url}, flags)...), t: t, replica: map[string]object{}}
}

func (s sdk) login(t *testing.T, url, user string, role client.Role) *program {
	t.Helper()
	p := s.launch(t, url, "--token", testcluster.Token(t, user, role))
	p.await(`{"event":"ready","user":%q,"role":%q}`, user, role)
	return p
}

func (p *program) parse(format string, args ...any) (o object) {
	p.t.Helper()
	if err := json.Unmarshal(fmt.Appendf(nil, format, args...), &o); err != nil {
		p.t.Fatalf("%s: %v", fmt.Sprintf(format, args...), err)
	}
	return o
}

func (p *program) catchUp() {
	p.t.Helper()
	fresh := p.Stdout.String()[p.read:]
	for line := range strings.Lines(fresh[:strings.LastIndexByte(fresh, '\n')+1]) {
		p.read += len(line)
		event := p.parse("%s", line)
		p.events = append(p.events, event)
		p.follow(p.parse("%s", line))
	}
}

func (p *program) follow(event object) {
	id, _ := event["id"].(string)
	switch kind, held := event["event"], p.replica[id]; kind {
	case "add":
		entity := event["entity"].(object)
		if p.replica[entity["id"].(string)] != nil {
			p.t.Fatalf("%v is added twice", entity["id"])
		}
		p.replica[entity["id"].(string)] = entity
	case "move", "change", "remove":
		if held == nil {
			p.t.Fatalf("%v is about an entity that is not held", event)
		}
		switch kind {
		case "move":
			held["at"] = event["at"]
		case "change":
			held["fields"].(object)[event["field"].(string)] = event["value"]
		default:
			delete(p.replica, id)
		}
	}
}

// matches reports whether a value has all that a pattern has.
func matches(value, pattern any) bool {
	members, isObject := pattern.(object)
	if !isObject {
		return reflect.DeepEqual(value, pattern)
	}
	got, _ := value.(object)
	for name, want := range members {
		if !matches(got[name], want) {
			return false
		}
	}
	return got != nil
}

func (p *program) find(from int, pattern object) (index int) {
	p.t.Helper()
	defer func() {
		if p.t.Failed() {
			p.t.Logf("the last events were %v", p.events[max(0, len(p.events)-20):])
		}
	}()
	testcluster.Eventually(p.t, fmt.Sprint("the program prints ", pattern), func() bool {
		p.catchUp()
		index = slices.IndexFunc(p.events[from:], func(event object) bool { return matches(event, pattern) })
		return index >= 0
	})
	return from + index
}

// await returns the next event that matches.
func (p *program) await(format string, args ...any) object {
	p.t.Helper()
	p.passed = p.find(p.passed, p.parse(format, args...)) + 1
	return p.events[p.passed-1]
}

// count returns how many events so far match.
func (p *program) count(pattern string) (n int) {
	p.catchUp()
	for _, event := range p.events {
		if matches(event, p.parse("%s", pattern)) {
			n++
		}
	}
	return n
}

func (p *program) expectCount(pattern string, want int) {
	p.t.Helper()
	if got := p.count(pattern); got != want {
		p.t.Errorf("%d events match %s, want %d: %v", got, pattern, want, p.events)
	}
}

func (p *program) write(line string) {
	p.t.Helper()
	if _, err := fmt.Fprintln(p.Stdin, line); err != nil {
		p.t.Fatal(err)
	}
}

// send issues a command, and returns a function that waits for its reply.
func (p *program) send(format string, args ...any) (reply func() object) {
	p.t.Helper()
	p.requests++
	command, pattern := p.parse(format, args...), object{"event": "reply", "req": float64(p.requests)}
	command["req"] = p.requests
	line, _ := json.Marshal(command)
	p.write(string(line))
	return func() object { return p.events[p.find(0, pattern)] }
}

func (p *program) expect(got any, format string, args ...any) {
	p.t.Helper()
	if want := p.parse(format, args...); !matches(got, want) {
		p.t.Fatalf("got %v, want %v", got, want)
	}
}

// do runs a command that must succeed.
func (p *program) do(format string, args ...any) object {
	p.t.Helper()
	reply := p.send(format, args...)()
	p.expect(reply, `{"ok":true}`)
	return reply
}

// enter spawns the player's sailor, follows it, and returns its id.
func (p *program) enter() string {
	p.t.Helper()
	id := p.do(`{"op":"spawn","type":"Sailor","map":"coast","at":[1,1,0]}`)["id"].(string)
	p.do(`{"op":"view","follow":%q}`, id)
	p.await(`{"event":"synced"}`)
	return id
}

// sees waits until the events have given an entity these members, and checks that a dump agrees.
func (p *program) sees(id any, members string) {
	p.t.Helper()
	want := p.parse("%s", members)
	testcluster.Eventually(p.t, fmt.Sprint(id, " has ", members), func() bool {
		p.catchUp()
		return matches(p.replica[fmt.Sprint(id)], want)
	})
	dumped := map[string]object{}
	for _, e := range p.do(`{"op":"dump"}`)["entities"].([]any) {
		dumped[e.(object)["id"].(string)] = e.(object)
	}
	p.expect(dumped[fmt.Sprint(id)], "%s", members)
	if got, want := slices.Sorted(maps.Keys(dumped)), slices.Sorted(maps.Keys(p.replica)); !slices.Equal(got, want) {
		p.t.Fatalf("the dump has %v, and the events gave %v", got, want)
	}
}

// finish ends the input, after which the program must exit well.
func (p *program) finish() {
	p.t.Helper()
	_ = p.Stdin.Close()
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("the program exited with %d", code)
	}
}
