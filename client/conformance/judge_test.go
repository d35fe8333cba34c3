package conformance

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"
)

// Time passes in slices, as it does in a game. They are short once a frame is drawn after each.
const sliceMs, drawnSliceMs = 50, 10

// player does one action, and says what the client did.
type player func(action) (answer, error)

// judge plays steps, and puts what a player says in a form in which all that SDKs are free to vary is gone.
type judge struct {
	t      *testing.T
	player player
	traffic
	appliesEdits bool
	lost         map[int]bool
	drawings     []object
}

func newJudge(t *testing.T, p player) *judge {
	return &judge{t: t, player: p, lost: map[int]bool{}, traffic: traffic{acked: map[int]uint64{}}}
}

func (j *judge) try(c script) {
	for i, s := range c.Steps {
		got := j.play(s, func(o *outcome) bool { return o.size() >= s.size() })
		if c.NeedsEdits && !j.appliesEdits {
			j.t.Skip("this SDK waits for the echo of an edit")
		}
		j.compare(i, "the outcome", got, s.outcome)
		if acked := j.acked[j.dials-1]; acked < s.Acked {
			j.t.Fatalf("step %d: %d frames are acknowledged, want %d", i, acked, s.Acked)
		}
		if s.Sees != nil {
			j.checkSight(i, s)
		}
	}
}

func (j *judge) compare(i int, what string, got, want any) {
	j.t.Helper()
	if got, want := plain(got), plain(want); !reflect.DeepEqual(got, want) {
		j.t.Fatalf("step %d: %s is\n%s\nwant\n%s", i, what, jsonOf(got), jsonOf(want))
	}
}

func (j *judge) checkSight(i int, s step) {
	got, want := j.look(), s.Sees
	if want.Replica != nil {
		j.compare(i, "the replica", append([]object{}, got.Replica...), want.Replica)
	}
	if want.Origin != nil {
		j.compare(i, "the origin", got.Origin, want.Origin)
		j.compare(i, "at", got.At, want.At)
	}
	if want.Corrections != nil {
		j.compare(i, "corrections", got.Corrections, want.Corrections)
	}
	if want.Drawn == nil {
		return
	}
	near := func(a, b [3]float64) bool {
		return math.Hypot(math.Hypot(a[0]-b[0], a[1]-b[1]), a[2]-b[2]) <= s.Tolerance
	}
	if !maps.EqualFunc(got.Drawn, want.Drawn, near) {
		j.t.Fatalf("step %d: drawn %v, want %v within %v m", i, got.Drawn, want.Drawn, s.Tolerance)
	}
	j.compare(i, "drawings", j.takeDrawings(), s.Drawings)
}

func (j *judge) takeDrawings() []object {
	taken := j.drawings
	j.drawings = nil
	slices.SortStableFunc(taken, func(a, b object) int { return cmp.Compare(text(a["id"]), text(b["id"])) })
	return taken
}

func (j *judge) look() sight {
	var o outcome
	seen := j.give(action{Look: true}, &o).sight
	if o.size() > 0 {
		j.t.Fatalf("a look led to %s", jsonOf(o))
	}
	return seen
}

// play does a step's action, then loses its connection, and then lets its time pass.
func (j *judge) play(s step, complete func(*outcome) bool) outcome {
	var o outcome
	first := s.action
	first.Lose, first.Wait = nil, 0
	if !reflect.ValueOf(first).IsZero() {
		j.give(first, &o)
	}
	if s.Lose != nil {
		j.lost[*s.Lose] = true
		j.give(action{Lose: s.Lose}, &o)
	}
	for passed := 0; passed < max(s.Wait, s.Within); {
		if passed < s.NotBefore && o.size() > 0 {
			j.t.Fatalf("after %d ms, and not %d, came %s", passed, s.NotBefore, jsonOf(o))
		}
		if j.tidy(&o); s.Within > 0 && complete(&o) {
			break
		}
		slice := sliceMs
		if j.drawing {
			slice = drawnSliceMs
		}
		slice = min(slice, max(s.Wait, s.Within)-passed)
		j.give(action{Wait: slice}, &o)
		passed += slice
	}
	j.tidy(&o)
	return o
}

func (j *judge) give(a action, o *outcome) answer {
	j.t.Helper()
	j.note(a)
	said, err := j.player(a)
	if err != nil {
		j.t.Fatalf("given %.200s: %v", jsonOf(a), err)
	}
	j.appliesEdits = j.appliesEdits || said.AppliesEdits
	j.dials += len(said.Dials)
	o.Dials, o.Closed = append(o.Dials, said.Dials...), append(o.Closed, said.Closed...)
	for _, event := range said.Events {
		delete(event, "message")
		switch event["event"] {
		case "draw", "undraw":
			j.drawings = append(j.drawings, event)
			continue
		case "ready":
			delete(event, "time")
		}
		o.Events = append(o.Events, event)
	}
	for _, m := range said.Sent {
		parts, err := j.read(m)
		if err != nil {
			j.t.Fatalf("the client sent %s: %v", m.Data, err)
		}
		o.Sent = append(o.Sent, parts...)
	}
	return said
}

// tidy removes what an SDK may order or do as it likes.
func (j *judge) tidy(o *outcome) {
	o.Closed = slices.DeleteFunc(o.Closed, func(conn int) bool { return j.lost[conn] })
	slices.Sort(o.Closed)
	slices.SortStableFunc(o.Sent, func(a, b object) int { return cmp.Compare(a["conn"].(int), b["conn"].(int)) })
	// These come from other listeners than the client's own events do, and in no order of entities.
	rank := func(event object) string {
		if slices.Contains([]any{"image", "cross", "show", "hide"}, event["event"]) {
			return text(event["id"])
		}
		return ""
	}
	slices.SortStableFunc(o.Events, func(a, b object) int { return cmp.Compare(rank(a), rank(b)) })
}

func text(value any) string {
	s, _ := value.(string)
	return s
}

func jsonOf(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// plain returns a value as it would be read back from JSON.
func plain(value any) (read any) {
	_ = json.Unmarshal([]byte(jsonOf(value)), &read)
	return read
}
