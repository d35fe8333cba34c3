package simcluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/sim/simcluster"
	"github.com/ambit-net/ambit/internal/world/space"
)

const ourGuild = "guild/1"

// newCouncil returns a realm whose parties see what is hidden, and in which ada has a party and a guild.
// While lost is set, no gateway hears who is in parties.
func newCouncil(t *testing.T) (r realm, lost *bool) {
	settings := strings.NewReplacer("anywhere: true", "anywhere: true, sees_hidden: true",
		"instanced: true", "instanced: true, drop_when_empty: 5s, evict_to: {map: town, at: [0, 0, 0]}")
	const councils = `
		message Wisp { option (ambit.v1.entity).transient = true; }
		service CouncilCalls {
		  option (ambit.v1.calls).entity = "Knight";
		  rpc Plot(google.protobuf.Empty) returns (google.protobuf.Empty) { option (ambit.v1.call) = {target: TARGET_TEAM, team: "party"}; }
		  rpc Gossip(google.protobuf.Empty) returns (google.protobuf.Empty) { option (ambit.v1.call) = {target: TARGET_TEAM, team: "guild"}; }
		}`
	keeper := space.DirectoryOfTeams("party").String()
	if keeper == space.DirectoryOfTeams("guild").String() {
		t.Fatal("one partition keeps both kinds")
	}
	lost = new(bool)
	lose := func(envelope *nodepb.Envelope) {
		if *lost && envelope.GetFrom() == keeper && envelope.GetQueryResult().GetTeamsNews() != nil {
			envelope.GetQueryResult().Number = 0
		}
	}
	w := loadRealm(t, settings.Replace(realmSettings), realmProto+councils, "")
	r = realm{rigWith(t, simcluster.Config{Env: grain.Env{World: w}, Gateways: 2, Taps: simcluster.Taps{Deliver: lose}})}
	r.must(joinParty("ada"))
	r.must(&clientpb.Command{Op: &clientpb.Command_Team{Team: &clientpb.Team{Team: ourGuild, Add: []string{"ada"}}}})
	return r, lost
}

func TestACallThatWaitsForATeamsMembersIsNotLostToACallToAnotherKind(t *testing.T) {
	r, lost := newCouncil(t)
	knight, ada := r.must(spawnKnight("peak", 5, ourParty, ourGuild)), r.traveller("ada", "")
	ada.await(knight, "peak 5 background 0 0")
	*lost = true
	r.Run(nodepb.TeamLease + time.Second)
	r.must(callOf(knight, "Plot"))
	r.must(callOf(knight, "Gossip"))
	ada.wantHeard(knight, "add", "Gossip")
	*lost = false
	ada.wantHeard(knight, "add", "Gossip", "Plot")
}

func TestAViewOfAHiddenMemberStandsStillWhileTheGatewayHasLostTrackOfItsTeam(t *testing.T) {
	r, lost := newCouncil(t)
	spy, near, far := r.must(spawnKnight("town", 5, ourParty)), r.must(spawnKnight("town", 6)), r.must(spawnKnight("town", 501))
	ada := r.traveller("ada", "")
	ada.Submit(&clientpb.Command{Id: spy, Op: &clientpb.Command_View{View: &clientpb.View{}}}, nil)
	ada.await(near, "town 6 foreground 0 0")
	r.must(hideOf(spy, true))
	*lost = true
	r.Run(nodepb.TeamLease + time.Second)
	r.must(walkTo(spy, 500))
	ada.wantHeard(near, "add")
	ada.wantHeard(far)
	*lost = false
	ada.await(far, "town 501 foreground 0 0")
	ada.wantHeard(spy, "add")
}

func TestHoldingAnEntityFromAnywhereDoesNotKeepItsInstance(t *testing.T) {
	r, _ := newCouncil(t)
	knight, ada := r.must(spawnKnight("cave/7", 5, ourParty)), r.traveller("ada", "")
	board := r.must(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Board", Map: "cave/7", At: &clientpb.Point{}}}})
	ada.await(board, "cave/7 0 foreground 0")
	ada.await(knight, "cave/7 5 background 0 0")
	ada.Submit(&clientpb.Command{Id: knight, Op: &clientpb.Command_Pin{Pin: &clientpb.Pin{Level: clientpb.Level_LEVEL_FOREGROUND}}}, nil)
	ada.await(knight, "cave/7 5 foreground 0 0")
	r.Run(15 * time.Second)
	ada.wantHeard(knight, "add", "remove")
	ada.wantHeard(board, "add", "remove")
	if groups := r.Gateways()[1].View().Stats().Groups; groups != 0 {
		t.Errorf("the gateway still follows %d groups", groups)
	}
}

func TestATransientEntityStaysInItsTeamsIndexForAsLongAsItLives(t *testing.T) {
	r, _ := newCouncil(t)
	spawn := spawnKnight("peak", 5, ourParty)
	spawn.GetSpawn().Type = "Wisp"
	wisp := r.must(spawn)
	r.must(walkTo(wisp, 500))
	r.Run(150 * time.Second)
	r.traveller("ada", "").await(wisp, "peak 500 background")
}

func TestAPinBringsAFarMemberAtTheFullRateToAClientWithNoView(t *testing.T) {
	r := newRealm(t)
	knight, ada := r.must(spawnKnight("peak", 0, ourParty)), r.traveller("ada", "")
	ada.await(knight, "peak 0 background 0 0")
	ada.Submit(&clientpb.Command{Id: knight, Op: &clientpb.Command_Pin{Pin: &clientpb.Pin{Level: clientpb.Level_LEVEL_FOREGROUND}}}, nil)
	r.Run(2 * time.Second)
	for x := 1.0; x < 6; x++ {
		r.must(walkTo(knight, x))
		r.Run(150 * time.Millisecond)
		if got, want := ada.describe(knight), fmt.Sprint("peak ", x, " foreground 0 0"); got != want {
			t.Fatalf("150 ms after a step the knight is %q, want %q", got, want)
		}
	}
}
