package connect

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/client/opjson"
	"github.com/ambit-net/ambit/internal/world/textfile"
)

const vectorFolder = "../../../client/conformance/cases"

// vector is a file of vectorFolder, as docs/protocol.md describes it.
type vector struct {
	About   string `json:"about"`
	Steps   []step `json:"steps"`
	Replica any    `json:"replica"`
}

type step struct {
	Receive      string           `json:"receive,omitempty"`
	Command      json.RawMessage  `json:"command,omitempty"`
	Reconnect    bool             `json:"reconnect,omitempty"`
	Malformed    bool             `json:"malformed,omitempty"`
	OriginRadius float64          `json:"origin_radius,omitempty"`
	Events       []map[string]any `json:"events"`
	Shown        *shown           `json:"shown,omitempty"`
}

// player runs steps through the SDK on a manual clock, with no socket and no goroutine.
type player struct {
	t       *testing.T
	client  *client.Client
	session *session
	gateway client.Receiver
	now     time.Time
	events  []map[string]any
	origin  client.Point
	images  []string
}

type mute struct{}

func (mute) Send([]byte) {}
func (mute) Close()      {}

func newPlayer(t *testing.T) *player {
	p := &player{t: t, now: time.Unix(1_000_000, 0)}
	var err error
	p.client, err = client.New("vector", client.Options{Manual: true, Dialer: func(_ string, to client.Receiver) client.Conn {
		p.gateway = to
		return mute{}
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.client.Close)
	p.session = newSession(p.client, p.record)
	p.watchCoordinates()
	p.client.Poll(p.now)
	return p
}

func (p *player) record(o opjson.Object) {
	var event map[string]any
	if err := json.Unmarshal(append(o, '}'), &event); err != nil {
		p.t.Fatalf("%s: %v", o, err)
	}
	delete(event, "message")
	if event["event"] == "ready" {
		delete(event, "time")
	}
	p.events = append(p.events, event)
}

func (p *player) play(s step) []map[string]any {
	p.events, p.images = []map[string]any{}, nil
	switch {
	case s.OriginRadius > 0:
		if err := p.client.KeepOriginWithin(s.OriginRadius); err != nil {
			p.t.Fatal(err)
		}
	case s.Reconnect:
		p.gateway.Lost(io.EOF)
		p.client.Poll(p.now)
		p.now = p.now.Add(3 * time.Second)
	case s.Command != nil:
		p.session.carryOut(context.Background(), line{Line: textfile.Line{Text: s.Command}})
	default:
		message, err := hex.DecodeString(s.Receive)
		if err != nil {
			p.t.Fatal(err)
		}
		p.gateway.Receive(message)
	}
	p.client.Poll(p.now)
	return p.events
}

func (p *player) replica() any {
	p.events = nil
	p.record(opjson.Event("dump").With("entities", append([]client.Entity{}, p.client.Entities()...)))
	return p.events[0]["entities"]
}

func TestTheSDKPassesEveryVector(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(vectorFolder, "*.json"))
	if len(paths) != len(stories) {
		t.Fatalf("%d vectors for %d stories; run the tests with -update", len(paths), len(stories))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var v vector
			if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &v) != nil {
				t.Fatalf("cannot read the vector: %v", err)
			}
			p := newPlayer(t)
			for i, s := range v.Steps {
				if got := p.play(s); !reflect.DeepEqual(got, s.Events) {
					t.Fatalf("step %d fired %v, want %v", i, got, s.Events)
				}
				if got := p.shown(); s.Shown != nil && !reflect.DeepEqual(got, s.Shown) {
					t.Fatalf("step %d shows %v, want %v", i, got, s.Shown)
				}
			}
			if got := p.replica(); !reflect.DeepEqual(got, v.Replica) {
				t.Fatalf("the replica is %v, want %v", got, v.Replica)
			}
		})
	}
}
