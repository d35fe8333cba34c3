package conformance

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

var update = flag.Bool("update", false, "write the cases anew from the stories")

// story is the source of a case. It says in a short form what must happen, and the case gets the long form.
type story struct {
	about string
	tell  func(*narrator)
}

// A story starts with a client that has been welcomed, but for those of loginStories, which start their own.
var stories = func() map[string]story {
	all := map[string]story{}
	for _, some := range []map[string]story{
		replicaStories, coarseStories, coordinateStories, teamStories, loginStories, sessionStories, steeringStories, commandStories, malformedStories,
		drawingStories, chunkStories,
	} {
		maps.Copy(all, some)
	}
	return all
}()

const firstURL, secondURL = "ws://first.test/ws", "ws://second.test/ws"

// narrator plays the gateway of a story, checks the Go SDK against the story, and keeps all of it as a case.
type narrator struct {
	*judge
	script script
	// conn is the connection that the gateway speaks on, and now the gateway's clock.
	conn    int
	now     time.Time
	types   *schema.Schema
	maps    []*clientpb.Map
	teams   []string
	lastMap string
}

func TestTheGoSDKKeepsTheRuleOfEveryStory(t *testing.T) {
	if os.Getenv("AMBIT_PLAYER") != "" {
		t.Skip("another SDK is being tested")
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			types := testworld.Load().Schema
			withGoPlayer(t, func(t *testing.T, play player) {
				n := &narrator{judge: newJudge(t, play), now: startOfTime, types: types, script: script{About: story.about}}
				if _, startsItself := loginStories[name]; !startsItself {
					n.begin(start{URLs: []string{firstURL, secondURL}, Token: "first"})
					n.welcome("ready")
				}
				story.tell(n)
				n.sees().Replica = n.look().Replica
				if *update {
					n.write(name)
				}
			})
		})
	}
}

// write gives each step a line.
func (n *narrator) write(name string) {
	var lines []string
	for _, s := range n.script.Steps {
		lines = append(lines, "    "+jsonOf(s))
	}
	head := "{\n  \"about\": " + jsonOf(n.script.About) + ",\n"
	if n.script.NeedsEdits {
		head += "  \"needs_edits\": true,\n"
	}
	whole := head + "  \"steps\": [\n" + strings.Join(lines, ",\n") + "\n  ]\n}\n"
	if err := os.WriteFile(filepath.Join(caseFolder, name+".json"), []byte(whole), 0o644); err != nil {
		n.t.Fatal(err)
	}
}

// brief gives events as "change 1 stamina 7; synced".
func brief(events []object) string {
	var all []string
	for _, event := range events {
		words := []string{text(event["event"])}
		for _, name := range []string{"id", "field", "value", "at", "map", "level", "owner", "parent", "method", "reason", "error", "user", "teams", "stalled", "url", "ending"} {
			if value, ok := event[name]; ok && words[0] != "ready" {
				words = append(words, strings.TrimPrefix(fmt.Sprint(value), "000000000000000"))
			}
		}
		if entity, ok := event["entity"].(object); ok {
			words = append(words, strings.TrimLeft(text(entity["id"]), "0"))
		}
		if to, ok := event["to"].(object); ok {
			words = append(words, fmt.Sprint(to["map"], " ", to["x"], to["y"], to["z"]))
		}
		if event["teleport"] == true {
			words = append(words, "teleport")
		}
		if event["retrying"] == false {
			words = append(words, "for good")
		}
		all = append(all, strings.TrimSpace(strings.Join(words, " ")))
	}
	return strings.Join(all, "; ")
}

// briefTraffic gives what a client did to its sockets, as "close 0; dial ws://a; hello; view 1".
func briefTraffic(o *outcome) string {
	var all []string
	for _, conn := range o.Closed {
		all = append(all, fmt.Sprint("close ", conn))
	}
	for _, url := range o.Dials {
		all = append(all, "dial "+url)
	}
	for _, part := range o.Sent {
		command, isCommand := part["command"].(object)
		if !isCommand {
			command = part
		}
		names := slices.DeleteFunc(slices.Collect(maps.Keys(command)), func(name string) bool {
			return slices.Contains([]string{"conn", "number", "quiet", "id", "key", "key_for"}, name)
		})
		number := text(command["number"])
		if input, isInput := command["input"].(object); isInput {
			number = text(input["number"])
		}
		all = append(all, strings.TrimSpace(names[0]+" "+number))
	}
	return strings.Join(all, "; ")
}

func (n *narrator) last() *step { return &n.script.Steps[len(n.script.Steps)-1] }

func (n *narrator) expect(what, got, want string) {
	n.t.Helper()
	if got != want {
		n.t.Fatalf("step %d %s\n%s\nwant\n%s", len(n.script.Steps)-1, what, got, want)
	}
}

// do plays a step, and checks its events.
func (n *narrator) do(a action, want string) {
	n.t.Helper()
	n.script.Steps = append(n.script.Steps, step{action: a, outcome: n.play(step{action: a}, nil)})
	n.now = n.now.Add(time.Duration(a.Wait) * time.Millisecond)
	n.expect("fired", brief(n.last().Events), want)
}

// await plays a step that has Within, and checks its events and its traffic.
func (n *narrator) await(s step, events, traffic string) {
	n.t.Helper()
	s.outcome = n.play(s, func(o *outcome) bool { return brief(o.Events) == events && briefTraffic(o) == traffic })
	n.script.Steps = append(n.script.Steps, s)
	n.expect("fired", brief(s.Events), events)
	n.sends(traffic)
	if len(s.Dials) > 0 {
		n.conn = n.dials - 1
	}
}

// sends checks the last step's traffic.
func (n *narrator) sends(want string) {
	n.t.Helper()
	n.expect("sent", briefTraffic(&n.last().outcome), want)
}

// sendsExactly checks the last thing that the last step sent, without its connection.
func (n *narrator) sendsExactly(want string) {
	n.t.Helper()
	var got any
	if sent := n.last().Sent; len(sent) > 0 {
		part := maps.Clone(sent[len(sent)-1])
		delete(part, "conn")
		got = slices.Collect(maps.Values(part))[0]
	}
	n.expect("sent", jsonOf(got), respell(want))
}

func (n *narrator) begin(s start) {
	n.t.Helper()
	n.do(action{Start: &s}, "")
	n.sends("dial " + s.URLs[0] + "; hello")
}

// redials adds the wait for a dial to a step that ends a connection. The URLs take turns.
func (n *narrator) redials(s step, events, closes string) {
	n.t.Helper()
	urls := n.script.Steps[0].Start.URLs
	s.Within += 3500
	n.await(s, events, closes+"dial "+urls[n.dials%len(urls)]+"; hello")
}

func (n *narrator) reconnect(want string) {
	n.t.Helper()
	n.redials(step{action: action{Lose: new(n.conn)}}, want, "")
}

// refuses sends a message that the client must take for a lost link.
func (n *narrator) refuses(message []byte) {
	n.t.Helper()
	n.redials(step{action: n.receiving(message)}, "disconnected lost", fmt.Sprintf("close %d; ", n.conn))
}

func (n *narrator) receiving(message []byte) action {
	return action{Receive: new(hex.EncodeToString(message)), Conn: new(n.conn)}
}

func controlMessage(parts ...any) []byte {
	return append([]byte{wire.ControlPrefix}, serverMessage(parts)...)
}

func (n *narrator) newWelcome() *clientpb.Welcome {
	n.lastMap = ""
	types := n.types.Proto()
	types.Maps = n.maps
	return &clientpb.Welcome{
		User: "ann", Role: clientpb.Role_ROLE_PLAYER, Time: n.now.UnixMicro(), Login: 9, Schema: types, Teams: n.teams,
		TickRate: 20, Tick: uint64(n.now.UnixMilli() / 50), AckEvery: 8, MaxMessageBytes: 1 << 20, MaxInFlight: 64,
	}
}

func (n *narrator) welcome(want string) {
	n.t.Helper()
	n.control(want, n.newWelcome())
}

// use sets the world of the next Welcome.
func (n *narrator) use(files fs.FS) {
	n.t.Helper()
	w, err := world.Load(files)
	if err != nil {
		n.t.Fatal(err)
	}
	n.types = w.Schema
}

func (n *narrator) command(line string) {
	n.t.Helper()
	n.do(action{Command: json.RawMessage(line)}, "")
}

func (n *narrator) control(want string, parts ...any) {
	n.t.Helper()
	n.do(n.receiving(controlMessage(parts...)), want)
}

func (n *narrator) frame(want string, parts ...any) {
	n.t.Helper()
	n.do(n.receiving(n.encode(parts...)), want)
}

// sees returns what the case checks by a look after the last step.
func (n *narrator) sees() *sight {
	if n.last().Sees == nil {
		n.last().Sees = &sight{}
	}
	return n.last().Sees
}

// holds checks a field of the replica, or its position if the field is "at". Null stands for not held.
func (n *narrator) holds(id uint64, field, want string) {
	n.t.Helper()
	replica, got := n.look().Replica, "null"
	n.sees().Replica = replica
	e := replica[slices.IndexFunc(replica, func(e object) bool { return e["id"] == idText(id) })]
	if value, held := e["fields"].(object)[field]; held {
		got = fmt.Sprint(value)
	} else if field == "at" {
		got = fmt.Sprint(e["at"])
	}
	n.expect("holds for "+field, got, want)
}

func idText(id uint64) string { return fmt.Sprintf("%016x", id) }
