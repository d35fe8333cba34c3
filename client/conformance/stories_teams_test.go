package conformance

import (
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

var divers = fstest.MapFS{
	"world.yaml": {Data: []byte("name: harbour\nmaps: {coast: {}, caves: {}}\nteams: {watch: {anywhere: true}, union: {}}\n")},
	"diver.proto": {Data: []byte(`syntax = "proto3"; package harbour; import "ambit/v1/options.proto";
		message Diver {
		  option (ambit.v1.entity) = {};
		  string plan = 1 [(ambit.v1.field).team = "watch"];
		  int32 air = 2 [(ambit.v1.field) = {team: "watch", level: LEVEL_BACKGROUND}];
		  int32 dues = 3 [(ambit.v1.field).team = "union"];
		  int32 depth = 4 [(ambit.v1.field).level = LEVEL_BACKGROUND];
		}`)},
}

var teamStories = map[string]story{
	"teams":        {"A team's fields are held while the header names a team of their kind, and are forgotten in silence.", shareAndUnshare},
	"teams_resume": {"The user's teams are told at once during a resume, and an entity's at its end.", changeTeamsInAnOutage},
	"anywhere":     {"A client that has no view resumes by an empty View, and so keeps what it holds from anywhere.", resumeWithNoView},
}

// joinWatch reconnects to a world with teams, in which the user is in watch/red.
func (n *narrator) joinWatch() {
	n.use(divers)
	n.reconnect("disconnected lost")
	n.welcome("resumed")
	n.teams = []string{"watch/red"}
	n.frame("teams [watch/red]", inTeams(n.teams...))
}

func inTeams(teams ...string) *clientpb.Event {
	return &clientpb.Event{Kind: &clientpb.Event_Teams{Teams: &clientpb.TeamList{Teams: teams}}}
}

func viewing(maps ...string) *clientpb.Event {
	return &clientpb.Event{Kind: &clientpb.Event_ViewedMaps{ViewedMaps: &clientpb.ViewedMaps{Maps: maps}}}
}

func shareAndUnshare(n *narrator) {
	n.joinWatch()
	diver := n.known(1, "Diver")
	n.frame("add 1", n.fresh(1, "Diver"))
	n.holds(1, "air", "null")
	shared := diver.header(wire.Header{Teams: "watch/red"}).at(0, 0, 0).with("plan", `"wait"`, "air", "0")
	shared.Track = &wire.Track{}
	shared.Track.Reset(&wire.Motion{Values: shared.Type.Defaults(), Fields: shared.Type.Channels[schema.Foreground]})
	n.frame("share 1 [watch/red]; change 1 plan wait", shared)
	n.holds(1, "air", "0")
	n.holds(1, "dues", "null")
	update := func(field, value string) func(*wire.Writer) {
		return func(w *wire.Writer) {
			w.BeginUpdates(1)
			w.Small(1)
			w.Update(nil, nil, []wire.FieldValue{diver.value(field, value)})
		}
	}
	n.frame("add 2; change 1 air 90; change 1 depth 3; change 2 depth 1", update("depth", "3"), n.fresh(2, "Diver").with("depth", "1"), update("air", "90"))
	n.frame("", inTeams("watch/red"))
	n.frame("share 1 [union/dockers watch/red]; change 1 dues 5; teams [union/dockers watch/red]",
		diver.header(wire.Header{Teams: "union/dockers watch/red"}).with("plan", `"wait"`, "air", "90", "dues", "5"), inTeams("union/dockers", "watch/red"))
	n.frame("share 1 [union/dockers]", diver.header(wire.Header{Teams: "union/dockers"}).with("dues", "5"))
	n.holds(1, "plan", "null")
	n.frame("level 1 background; share 1 [watch/red]; change 1 air 90", diver.level(schema.Background).header(wire.Header{Teams: "watch/red"}).with("air", "90"))
	n.holds(1, "plan", "null")
	n.holds(1, "dues", "null")
}

func changeTeamsInAnOutage(n *narrator) {
	n.joinWatch()
	n.command(viewCoast)
	n.frame("add 1; change 1 plan wait; reply; synced", n.fresh(1, "Diver").header(wire.Header{Teams: "watch/red"}).with("plan", `"wait"`), ok(1), synced(1))
	n.reconnect("disconnected lost")
	n.teams = nil
	n.welcome("teams []")
	n.frame("teams [union/dockers]", n.fresh(1, "Diver").header(wire.Header{Teams: "union/dockers"}).with("dues", "5"), inTeams("union/dockers"), ok(1))
	n.holds(1, "plan", "wait")
	n.frame("share 1 [union/dockers]; change 1 dues 5; resumed", synced(1))
	n.holds(1, "plan", "null")
}

func resumeWithNoView(n *narrator) {
	n.joinWatch()
	far := func(id uint64) state {
		return n.fresh(id, "Diver").level(schema.Background).header(wire.Header{Map: "caves", Teams: "watch/red"})
	}
	n.frame("add 1; add 2; change 1 air 90", far(1).with("air", "90"), far(2), viewing())
	n.reconnect("disconnected lost")
	n.welcome("")
	n.frame("", viewing(), ok(1))
	n.frame("change 1 air 80; remove 2 out_of_view; resumed", far(1).with("air", "80"), synced(1))
}
