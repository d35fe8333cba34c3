package ambittest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
)

const biathlonProto = skierProto + `
message Nothing {}
service SkierCalls {
  option (ambit.v1.calls).entity = "Skier";
  rpc Shoot(Nothing) returns (Nothing);
  rpc Wax(Nothing) returns (Nothing) { option (ambit.v1.call).target = TARGET_SERVER; }
}`

// biathlon is a world of 40 m groups in which skiers shoot at each other, and always miss.
type biathlon struct {
	*World
	t   *testing.T
	ops *client.Client
}

func newBiathlon(t *testing.T, rules *game.Logic) *biathlon {
	t.Helper()
	game.Predict(rules, skiing)
	rules.Handle("Skier", "Shoot", func(c game.Context, _ game.Entity, call game.Call) (any, error) {
		c.AsSeen(call).Raycast("Skier", game.Body{Radius: 1}, call.Origin, client.Point{60, 20, 20})
		return struct{}{}, nil
	})
	w, err := New(Config{Logic: rules, Shards: 2, World: fstest.MapFS{
		"world.yaml":  {Data: []byte("name: slope\ntick_rate: 30\nmaps: {slope: {}}\n")},
		"skier.proto": {Data: []byte(biathlonProto)},
	}})
	b := &biathlon{World: w, t: t}
	b.check(err)
	b.ops = b.join("ops", client.Server)
	return b
}

func (b *biathlon) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *biathlon) join(user string, role client.Role) *client.Client {
	c, err := b.Connect(user, role, Link{RoundTrip: 150 * time.Millisecond, Jitter: 30 * time.Millisecond})
	b.check(err)
	return c
}

func (b *biathlon) spawn(owner string, x float64) client.ID {
	spawned, err := b.Do(b.ops, client.Spawn{Type: "Skier", Map: "slope", At: client.Point{x, 18, 20}, Owner: owner})
	b.check(err)
	return spawned.ID
}

// ski has a client steer its skier in circles of 3 m.
func (b *biathlon) ski(c *client.Client, id client.ID) *predict.Manager {
	manager := predict.NewManager(c, predict.Options{})
	_, err := predict.Register(manager, skiing, func(client.Entity) lean { return lean{2} })
	b.check(err)
	b.OnFrame(func(now time.Time) { b.check(manager.Frame(now)) })
	_, err = b.Do(c, client.View{Follow: id})
	b.check(err)
	b.Run(3 * time.Second)
	return manager
}

func (b *biathlon) records() (count, largest int) {
	for _, key := range b.cluster.Journals() {
		records, _ := b.cluster.Journal(key)
		count += len(records)
		for _, record := range records {
			largest = max(largest, record.SizeVT())
		}
	}
	return count, largest
}

func TestAPredictedPlayersMissedShotsCostNoMoreAppendsThanItsMoving(t *testing.T) {
	for _, gap := range []time.Duration{15 * FrameLength, 6 * FrameLength, 2 * FrameLength} {
		b := newBiathlon(t, &game.Logic{})
		ann, id := b.join("ann", client.Player), b.spawn("ann", 20)
		manager := b.ski(ann, id)
		const span = 600 * FrameLength
		start, _ := b.records()
		b.Run(span)
		moved, _ := b.records()
		answered := 0
		for range int(span / gap) {
			me, _ := ann.Entity(id)
			ann.Send(manager.Aim(client.Call{ID: id, Method: "Shoot"}, manager.At(me), client.Point{1}), func(_ client.Reply, err error) {
				b.check(err)
				answered++
			})
			b.Run(gap)
		}
		shot, _ := b.records()
		b.Run(time.Second)
		t.Logf("%d appends while moving, and %d with %d shots too", moved-start, shot-moved, answered)
		// A checkpoint may fall on either side of the count.
		if moved == start || shot-moved > moved-start+1 || answered != int(span/gap) {
			t.Fail()
		}
	}
}

func TestAnInputsUnknownFieldsNeverReachTheStore(t *testing.T) {
	b := newBiathlon(t, &game.Logic{})
	id := b.spawn("ann", 20)
	ann := b.cluster.Connect(simcluster.ClientConfig{User: "ann", Role: clientpb.Role_ROLE_PLAYER})
	ann.Submit(&clientpb.Command{Op: &clientpb.Command_View{View: &clientpb.View{Map: "slope"}}}, nil)
	b.Run(time.Second)
	padding := protowire.AppendBytes(protowire.AppendTag(nil, 1000, protowire.BytesType), make([]byte, 5000))
	var number uint64
	for range 60 {
		for range 2 {
			number++
			sighting := &clientpb.Sighting{Id: uint64(id), At: &clientpb.Point{}}
			input := &clientpb.Input{Field: "motion", Number: number, Sightings: []*clientpb.Sighting{sighting}}
			input.ProtoReflect().SetUnknown(padding)
			sighting.ProtoReflect().SetUnknown(padding)
			sighting.GetAt().ProtoReflect().SetUnknown(padding)
			ann.Submit(&clientpb.Command{Id: uint64(id), Quiet: true, Op: &clientpb.Command_Input{Input: input}}, nil)
		}
		b.Run(2 * FrameLength)
	}
	// Reading a journal fails on a field that is not known, as loading a group does.
	stored := false
	records, _ := b.cluster.Journal("slope:0,0,0")
	for _, record := range records {
		for _, e := range record.GetEntities() {
			for _, inputs := range e.GetLogicState().GetInputs() {
				stored = stored || len(inputs.GetWaiting()) > 0
			}
		}
	}
	if _, largest := b.records(); !stored || largest > len(padding) {
		t.Errorf("the largest record has %d bytes; waiting inputs were stored: %v", largest, stored)
	}
}

func TestAServersUnknownErrorCodeGetsNoFurtherThanTheGateway(t *testing.T) {
	b := newBiathlon(t, &game.Logic{})
	var shop *simcluster.Client
	shop = b.cluster.Connect(simcluster.ClientConfig{User: "shop", Role: clientpb.Role_ROLE_SERVER, OnEvent: func(event replica.Event) {
		if event.Kind == replica.Called {
			answer := &clientpb.Answer{Call: event.Call.GetCall(), Failure: &clientpb.Failure{Code: 1000}}
			shop.Submit(&clientpb.Command{Op: &clientpb.Command_Answer{Answer: answer}}, nil)
		}
	}})
	shop.Submit(&clientpb.Command{Op: &clientpb.Command_Serve{Serve: &clientpb.Serve{Methods: []string{"Wax"}}}}, nil)
	b.Run(time.Second)
	if _, err := b.Do(b.ops, client.Call{ID: b.spawn("", 20), Method: "Wax"}); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("the caller got %v", err)
	}
}

func TestAnOwnerCannotUseUpTheNextOwnersInputNumbers(t *testing.T) {
	for _, byHook := range []bool{false, true} {
		rules := &game.Logic{}
		game.OnInput(rules, skiing, func(c game.Context, e game.Entity, _ game.Call, _ lean) {
			if byHook {
				_ = c.Send(client.Own{ID: e.ID(), Owner: "bob"})
			}
		})
		b := newBiathlon(t, rules)
		ann, bob, id := b.join("ann", client.Player), b.join("bob", client.Player), b.spawn("ann", 20)
		b.check(ann.Input(client.Input{ID: id, Field: "motion", Number: 1<<53 - 1}))
		b.Run(time.Second)
		_, err := b.Do(b.ops, client.Own{ID: id, Owner: "bob"})
		b.check(err)
		b.ski(bob, id)
		me, _ := bob.Entity(id)
		var state struct{ Yaw float64 }
		if err := me.Field("motion").Decode(&state); err != nil || state.Yaw < 4 {
			t.Errorf("in three seconds the next owner turned by %v: %v", state.Yaw, err)
		}
	}
}

func TestAWatchTellsOfInputsAndOfARuleThatWaits(t *testing.T) {
	rules := &game.Logic{}
	game.OnInput(rules, skiing, func(c game.Context, e game.Entity, _ game.Call, _ lean) {
		c.Log().Debug("looking")
		_, found := c.Nearest("Skier", client.Point{45, 18, 20}, 1, nil)
		c.Log().Debug("looked", "found", found)
	})
	b := newBiathlon(t, rules)
	ann, id := b.join("ann", client.Player), b.spawn("ann", 2)
	b.spawn("", 15)
	// With nobody watching, each skier slides 30 m in its idle steps, and the second ends beyond the border.
	b.Run(7 * time.Second)
	var got []string
	_, err := b.Watch(id.String(), func(line Line) {
		if line.Kind != "state" && line.Kind != "group" {
			got = append(got, strings.Join([]string{line.Kind, line.Name + line.Text, line.Rule, line.User}, "|"))
		}
	})
	b.check(err)
	b.check(ann.Input(client.Input{ID: id, Field: "motion", Number: 1}))
	b.Run(400 * time.Millisecond)
	first := []string{
		"log|level=DEBUG msg=looking|OnInput|ann",
		"wait|OnInput cannot run, because it looks into the group slope:map, which has not answered|OnInput|ann",
	}
	last := []string{"log|level=DEBUG msg=looked found=true|OnInput|ann", "move||model motion|ann", "change|motion|model motion|ann"}
	if len(got) < len(first)+len(last) || !slices.Equal(got[:len(first)], first) || !slices.Equal(got[len(got)-len(last):], last) {
		t.Errorf("the lines are:\n%s", strings.Join(got, "\n"))
	}
}
