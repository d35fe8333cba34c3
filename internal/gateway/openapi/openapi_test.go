package openapi

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func TestTheDescriptionGivesEveryMemberATypeAndDefinesAllThatItNames(t *testing.T) {
	text := Describe(testworld.Load())
	var document struct {
		Components struct {
			Schemas map[string]struct{ Properties map[string]map[string]any }
		}
	}
	if err := json.Unmarshal(text, &document); err != nil {
		t.Fatal(err)
	}
	schemas := document.Components.Schemas
	for _, match := range regexp.MustCompile(`"#/components/schemas/([^"]*)"`).FindAllSubmatch(text, -1) {
		if _, defined := schemas[string(match[1])]; !defined {
			t.Errorf("%s is not defined", match[1])
		}
	}
	for name, schema := range schemas {
		for member, described := range schema.Properties {
			if len(described) == 0 && strings.HasPrefix(name, "Op.") {
				t.Errorf("%s of %s has no type; add it to describer.member", member, name)
			}
		}
	}
	want := map[string]any{"type": "object", "additionalProperties": map[string]any{"type": "integer", "format": "int32"}}
	if got := schemas["Fields.Sailor"].Properties["kit.rations"]; !reflect.DeepEqual(got, want) {
		t.Errorf("kit.rations is %v", got)
	}
	if schemas["Op.call.Tap"].Properties["args"] == nil || schemas["Op.view"].Properties != nil {
		t.Error("want the world's calls, and no op that needs a session")
	}
}

func TestEveryErrorHasAStatus(t *testing.T) {
	for number, name := range clientpb.Code_name {
		code := client.Code(strings.ToLower(strings.TrimPrefix(name, "CODE_")))
		if number != 0 && Status(code) < 400 {
			t.Errorf("%s has the status %d", code, Status(code))
		}
	}
}
