package gen_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/cmd/gen"
	"github.com/ambit-net/ambit/internal/world"
)

func TestKindsOfTeamGetNamesThatTakeNoneOfAGamesOwn(t *testing.T) {
	w, err := world.Load(fstest.MapFS{
		"world.yaml": {Data: []byte("name: w\nmaps: {m: {}}\nteams: {party: {}, war-band: {}}")},
		"a.proto": {Data: []byte(`syntax = "proto3"; import "ambit/v1/options.proto";
message TeamParty { option (ambit.v1.entity).min_level = LEVEL_FOREGROUND; int32 teams = 1; int32 health = 2 [(ambit.v1.field).team = "party"]; }`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	code, err := gen.Go(w, "world")
	if err != nil {
		t.Fatal(err)
	}
	both := string(code) + string(gen.TypeScript(w))
	for _, want := range []string{
		"type TeamParty struct", `const KindWarBand = "war-band"`, "func TeamParty2(name string) string", "func (e TeamParty) Teams() int32",
		"readonly teams: number", "readonly health?: number", "export type TeamName =\n  | `party/${string}`\n  | `war-band/${string}`;",
	} {
		if !strings.Contains(both, want) {
			t.Errorf("the generated code lacks %q", want)
		}
	}
}
