package gen_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/cmd/gen"
	"github.com/ambit-net/ambit/internal/world"
)

func TestCNamesKeepClearOfKeywordsOfTheSDKAndOfEachOther(t *testing.T) {
	w := must(world.Load(fstest.MapFS{
		"world.yaml": {Data: []byte("name: ambit\nmaps: {go-to: {}, go_to: {}}\nteams: {war-band: {}}")},
		"a.proto": {Data: []byte(`syntax = "proto3"; import "ambit/v1/options.proto";
message HTTPClient { option (ambit.v1.entity) = {}; Loot loot = 1; int32 listener = 2; }
message Loot { int32 class = 1; int32 size_t = 2; repeated int32 gems = 3; int32 gems_count = 4; int32 _9 = 5; int32 ambit_bytes = 6; }`)},
	}))
	code := string(must(gen.C(w)))
	for _, want := range []string{
		`WORLD_AMBIT_MAP_GO_TO "go-to"`, `WORLD_AMBIT_MAP_GO_TO2 "go_to"`, `WORLD_AMBIT_TEAM_WAR_BAND "war-band/"`,
		"} world_ambit_http_client_listener;", "int32_t world_ambit_http_client_listener2(",
		"int32_t class_;", "int32_t size_t_;", "size_t gems_count2;", "int32_t gems_count;", "int32_t x9;", "int32_t ambit_bytes_;",
	} {
		if !strings.Contains(code, want) {
			t.Errorf("the generated code lacks %q", want)
		}
	}
}

func TestAUsersTextStaysTextInC(t *testing.T) {
	w := must(world.Load(fstest.MapFS{
		"world.yaml": {Data: []byte("name: w\nmaps: {m: {}}")},
		"a.proto":    {Data: []byte(`syntax = "proto3"; import "ambit/v1/options.proto"; message A { option (ambit.v1.entity) = {}; }`)},
	}))
	// A world with such names would not load, and the generator does not count on that.
	w.Name, w.Maps[0].Name = "*/ 1\n", "\"??/\\\né7"
	if code, want := string(must(gen.C(w))), `#define WORLD_1_MAP_7 "\042\077\077/\134\012\303\2517"`; !strings.Contains(code, want) {
		t.Errorf("the generated code lacks %s:\n%s", want, code)
	}
}
