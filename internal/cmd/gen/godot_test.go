package gen_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/cmd/gen"
	"github.com/ambit-net/ambit/internal/world"
)

func TestTheGodotSampleHasTheDemosCode(t *testing.T) {
	kept := must(os.ReadFile("../../../client/godot/sample/" + gen.GodotFile))
	if string(gen.Godot(must(world.Load(os.DirFS("../demo/world"))))) != string(kept) {
		t.Error("the sample's code is stale; run ambit gen internal/cmd/demo/world --godot client/godot/sample")
	}
}

// GDScript refuses a class that declares a member of its base again.
func TestNoGodotFieldTakesTheNameOfAnEntitysMember(t *testing.T) {
	base := string(must(os.ReadFile("../../../client/godot/addons/ambit/entity.gd")))
	for _, match := range regexp.MustCompile(`(?m)^(?:var|func|signal) ([a-z]\w*)`).FindAllStringSubmatch(base, -1) {
		w := must(world.Load(fstest.MapFS{
			"world.yaml": {Data: []byte("name: w\nmaps: {m: {}}\n")},
			"w.proto": {Data: []byte(`syntax = "proto3"; import "ambit/v1/options.proto";
				message Thing { option (ambit.v1.entity) = {}; int32 ` + strings.ToUpper(match[1]) + ` = 1; }`)},
		}))
		if code := string(gen.Godot(w)); !strings.Contains(code, "var "+match[1]+"_: int") {
			t.Errorf("a field hides %s:\n%s", match[1], code)
		}
	}
}
