package schema_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/schema"
)

func TestAClientRebuildsTheServersTables(t *testing.T) {
	ours := served(t)
	theirs := must(schema.FromProto(ours.Proto()))
	if !proto.Equal(testworld.Load().Schema.Proto(), must(schema.FromProto(testworld.Load().Schema.Proto())).Proto()) {
		t.Error("the client would tell another schema than it was told")
	}
	same := func(a, b *schema.Field) bool {
		return a.Name == b.Name && a.Index == b.Index && a.Tag == b.Tag && a.Component == b.Component && a.Default == b.Default
	}
	for i, want := range ours.Types {
		got := theirs.Types[i]
		if !slices.EqualFunc(got.Fields, want.Fields, same) || (got.Heading == nil) != (want.Heading == nil) {
			t.Errorf("the fields of %s differ", want.Name)
		}
		for level := range schema.Levels {
			if !slices.EqualFunc(got.Channels[level], want.Channels[level], same) {
				t.Errorf("the %s channels of %s differ", level, want.Name)
			}
		}
	}
}

func TestAClientIsToldOnlyWhatFieldsNeed(t *testing.T) {
	descriptors := testworld.Load().Schema.Proto().Descriptors
	for _, word := range []string{"descriptor.proto", "EntityOptions", "SailorCalls", "Offer", "The avatar", "empty.proto"} {
		if bytes.Contains(descriptors, []byte(word)) {
			t.Errorf("the descriptors hold %q", word)
		}
	}
}

func TestAMalformedSchemaIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*clientpb.Schema, *clientpb.Type){
		"descriptors": func(s *clientpb.Schema, _ *clientpb.Type) { s.Descriptors = s.Descriptors[:100] },
		"false Ref": func(s *clientpb.Schema, _ *clientpb.Type) {
			s.Descriptors = bytes.Replace(s.Descriptors, []byte("component"), []byte("cOmponent"), 1)
		},
		"type twice":  func(s *clientpb.Schema, t *clientpb.Type) { s.Types = append(s.Types, t) },
		"message":     func(_ *clientpb.Schema, t *clientpb.Type) { t.Message = "x" },
		"precision":   func(_ *clientpb.Schema, t *clientpb.Type) { t.Precision = 0 },
		"NaN":         func(_ *clientpb.Schema, t *clientpb.Type) { t.Fields[1].Precision = math.NaN() },
		"extent":      func(_ *clientpb.Schema, t *clientpb.Type) { t.Extent = []float64{1} },
		"heading":     func(_ *clientpb.Schema, t *clientpb.Type) { t.Heading = "nickname" },
		"path":        func(_ *clientpb.Schema, t *clientpb.Type) { t.Fields[0].Name = "nickname.x" },
		"field twice": func(_ *clientpb.Schema, t *clientpb.Type) { t.Fields[1] = t.Fields[0] },
		"form":        func(_ *clientpb.Schema, t *clientpb.Type) { t.Fields[0].Form = clientpb.Form_FORM_BOOL },
		"level":       func(_ *clientpb.Schema, t *clientpb.Type) { t.Fields[0].Level = 9 },
		"channel":     func(_ *clientpb.Schema, t *clientpb.Type) { t.Fields[0].Channel = true },
		"default":     func(_ *clientpb.Schema, t *clientpb.Type) { t.Fields[1].DefaultValue = &clientpb.Value{Number: 256} },
	} {
		told := testworld.Load().Schema.Proto()
		spoil(told, told.Types[0])
		_, err := schema.FromProto(told)
		wantError(t, name, err, "schema")
	}
}

func FuzzFromProto(f *testing.F) {
	f.Add(must(proto.Marshal(served(f).Proto())))
	f.Add(must(proto.Marshal(testworld.Load().Schema.Proto())))
	f.Fuzz(func(t *testing.T, data []byte) {
		var told clientpb.Schema
		if proto.Unmarshal(data, &told) != nil {
			return
		}
		s, err := schema.FromProto(&told)
		if err != nil {
			return
		}
		for _, entity := range s.Types {
			for _, field := range entity.Fields {
				if got, err := field.FromJSON(printed(field, field.Default)); err != nil || got != field.Default {
					t.Fatalf("the default of %s does not survive: %v", field.Name, err)
				}
			}
		}
	})
}

func FuzzAcceptedJSONPrintsAndReadsBack(f *testing.F) {
	s := served(f)
	for i, row := range spellings {
		f.Add(uint8(i), row[len(row)-1])
	}
	f.Fuzz(func(t *testing.T, row uint8, text string) {
		target := field(s, spellings[int(row)%len(spellings)][0])
		value, err := target.FromJSON(text)
		if err != nil {
			return
		}
		if again, err := target.FromJSON(printed(target, value)); err != nil || again != value {
			t.Fatalf("%s prints as %s, which reads as %s (%v)", text, printed(target, value), printed(target, again), err)
		}
	})
}
