package world_test

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const (
	plainSettings = "name: w\nmaps:\n  m:\n"
	// protoStart fills line 1, so that what follows it starts on line 2.
	protoStart = `syntax = "proto3"; import "ambit/v1/options.proto"; import "google/protobuf/empty.proto";` + "\n"
	plainType  = "message A { option (ambit.v1.entity) = {}; int32 n = 1; string name = 2; }"
)

// load reads a small world, in which pairs of a name and a text replace or add files.
func load(pairs ...string) (*world.World, error) {
	files := fstest.MapFS{}
	for pair := range slices.Chunk(append([]string{"world.yaml", plainSettings, "a.proto", protoStart + plainType}, pairs...), 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return world.Load(files)
}

func TestWhatIsLeftOutTakesItsDefault(t *testing.T) {
	w := must(load())
	want := world.Map{
		Name: "m", ChunkSize: 4, GroupChunks: 10, Buffer: 1, RemovalDelay: 2 * time.Second, BorderMargin: 2,
		Levels: [3]world.LevelRule{{Count: 64, Rate: 20}, {Count: 512, Rate: 10}, {Rate: 2}},
	}
	if !reflect.DeepEqual(*w.Maps[0], want) {
		t.Errorf("the map is %+v", *w.Maps[0])
	}
	if w.TickRate != 20 || w.ValidationRate != 4 || w.Linger != 10*time.Second || w.Limits != world.DefaultLimits() {
		t.Errorf("the world is %+v", w)
	}
	if a := w.Schema.Types[0]; a.Precision != 0.01 || a.Priority != 1 || a.MinLevel != schema.Background || a.ClientMoves {
		t.Errorf("the type is %+v", a)
	}
}

func TestLevelsPassFromTheTickRateToTheWorldToAMap(t *testing.T) {
	w := must(load("world.yaml", `
name: w
tick_rate: 3.0
levels: {foreground: {count: 7}, background: {rate: "0,5"}}
maps:
  a: &usual {buffer: 2, instanced: TRUE, levels: {midground: {count: 1e3}}}
  b: {<<: *usual, buffer: 3}
`))
	want := [3]world.LevelRule{{Count: 7, Rate: 3}, {Count: 1000, Rate: 3}, {Rate: 0.5}}
	if b := w.Maps[1]; b.Levels != want || b.Buffer != 3 || !b.Instanced || w.ValidationRate != 3 {
		t.Errorf("got %+v, validated at %v Hz", b, w.ValidationRate)
	}
}

func TestValuesAndArgumentsNestAsDeepAsTheWorldAllows(t *testing.T) {
	const types = `message Node { Node next = 1; int32 n = 2; }
		message A { option (ambit.v1.entity) = {}; Node chain = 1; }
		service S { option (ambit.v1.calls).entity = "A"; rpc Walk(Node) returns (Node); }`
	nested := func(depth int) string {
		return strings.Repeat(`{"next":`, depth-1) + `{"n":1}` + strings.Repeat("}", depth-1)
	}
	for limits, depth := range map[string]int{"{}": 32, "{nesting_depth: 2}": 2, "{nesting_depth: 64}": 64} {
		a := must(load("world.yaml", plainSettings+"limits: "+limits, "a.proto", protoStart+types)).Schema.Types[0]
		must(a.Fields[0].FromJSON(nested(depth)))
		must(a.Methods[0].Args(nested(depth)))
		_, value := a.Fields[0].FromJSON(nested(depth + 1))
		_, args := a.Methods[0].Args(nested(depth + 1))
		if !strings.Contains(fmt.Sprint(value), "nesting_depth") || !strings.Contains(fmt.Sprint(args), "nesting_depth") {
			t.Errorf("with the limits %s, one level more gave %v and %v", limits, value, args)
		}
	}
}

func TestEveryLimitHasADocumentedKeyInSnakeCase(t *testing.T) {
	manual := must(os.ReadFile("../../docs/limits.md"))
	for field := range reflect.TypeFor[world.Limits]().Fields() {
		var key string
		for _, r := range field.Name {
			if r < 'a' {
				key += "_"
			}
			key += strings.ToLower(string(r))
		}
		want := reflect.ValueOf(world.DefaultLimits()).FieldByName(field.Name).Int() + 1
		text := fmt.Sprint(want)
		if field.Type == reflect.TypeFor[time.Duration]() {
			text = time.Duration(want).String()
		}
		if !bytes.Contains(manual, []byte("`"+key[1:]+"`")) {
			t.Errorf("docs/limits.md does not state %s", key[1:])
		}
		w, err := load("world.yaml", plainSettings+"limits: {"+key[1:]+": "+text+"}")
		if err != nil || reflect.ValueOf(w.Limits).FieldByName(field.Name).Int() != want {
			t.Errorf("%s does not set %s (%v)", key[1:], field.Name, err)
		}
	}
}

func TestOptionsBecomeTables(t *testing.T) {
	s := testworld.Load().Schema
	var fields []string
	for _, f := range must(s.Type("Sailor")).Fields {
		fields = append(fields, fmt.Sprint(f.Name, " ", f.Level, f.Audience, f.ClientWrites, int(f.Notify), f.Resets, f.WrapSteps, f.Default.N, f.Tag>>32))
	}
	for i, want := range map[int]string{
		1:  "yaw background 0 true 0 false 256 0 0",
		2:  "stamina midground 0 false 0 false 0 50 0",
		6:  "waving foreground 0 false 0 true 0 0 0",
		8:  "signal foreground 0 true 2 false 0 0 0",
		10: "bounty foreground 2 false 0 false 0 0 0",
		12: "kit.coins foreground 1 false 0 false 0 0 12",
		15: "chart.cross foreground 1 false 0 false 0 0 13",
	} {
		if fields[i] != want {
			t.Errorf("got %s, want %s", fields[i], want)
		}
	}
	var calls []string
	for _, m := range must(s.Type("Sailor")).Methods {
		calls = append(calls, fmt.Sprint(m.Name, " ", m.Target, m.Caller, m.Level, m.MaxRate))
	}
	if got := strings.Join(calls, ", "); got != "Trade 0 1 foreground 0, Greet 0 2 foreground 2, Whisper 1 0 foreground 0, Sing 2 1 foreground 0, Flare 2 0 midground 0" {
		t.Errorf("the calls are %s", got)
	}
	dinghy, ferry, whale := must(s.Type("Dinghy")), must(s.Type("Ferry")), must(s.Type("Whale"))
	if !dinghy.ClientMoves || dinghy.OnDisconnect != schema.Park || dinghy.MaxSpeed != 10 || dinghy.PlayerSpawns != 2 || dinghy.Precision != 0.05 ||
		ferry.Heading.Name != "bearing" || ferry.Extent != [3]float64{60, 8, 4} || ferry.MinLevel != schema.Foreground ||
		whale.Priority != 4 || whale.MaxRate != 5 || must(s.Type("Errand")).Relevancy != schema.OwnerOnly || !must(s.Type("Ripple")).Transient {
		t.Error("an entity option was lost")
	}
}

func TestOnlySmoothPublicFieldsAreChannels(t *testing.T) {
	w := must(load("a.proto", protoStart+`message A { option (ambit.v1.entity) = {};
		float near = 1 [(ambit.v1.field) = {precision: 1}];
		int32 fast = 2 [(ambit.v1.field) = {level: LEVEL_BACKGROUND fast_in_midground: true}];
		float slow = 3 [(ambit.v1.field) = {level: LEVEL_MIDGROUND precision: 1}];
		int64 wide = 4 [(ambit.v1.field) = {level: LEVEL_MIDGROUND fast_in_midground: true}];
		float mine = 5 [(ambit.v1.field) = {precision: 1 owner_only: true}];
		float each = 6 [(ambit.v1.field) = {precision: 1 notify: NOTIFY_ALWAYS}];
		C c = 7; }
		message C { option (ambit.v1.component).authority_only = true; float hidden = 1 [(ambit.v1.field).precision = 1]; }`))
	a := w.Schema.Types[0]
	if want := [3][]*schema.Field{a.Fields[:2], a.Fields[1:2], a.Fields[1:2]}; !reflect.DeepEqual(a.Channels, want) {
		t.Errorf("the channels are %v", a.Channels)
	}
}

func TestInstancesAreFoundByTheirPattern(t *testing.T) {
	w := testworld.Load()
	if allocations := testing.AllocsPerRun(10, func() { must(w.Map("wreck/a-B_9")); must(w.Map("coast")) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
	for name, want := range map[string]string{
		"cost": "did you mean coast?", "": "unknown map", "wreck": "is instanced", "coast/1": "is not instanced",
		"wreck/": "cannot name", "wreck/a.b": "cannot name", "wreck/a/b": "cannot name", "wreck/" + strings.Repeat("a", 65): "cannot name",
	} {
		if _, err := w.Map(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
}

func TestAFolderSavedOnWindowsWithClutterIsTheSameWorld(t *testing.T) {
	w := must(testworld.With(func(files fstest.MapFS) {
		for _, file := range files {
			file.Data = must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(file.Data, []byte("\n"), []byte("\r\n"))))
		}
		for name, text := range map[string]string{
			"ambit/v1/options.proto": "stale", "vendor/options.proto": ambitv1.Source, "._harbour.proto": "\x00", "node_modules/x/a.proto": "?", ".git/a.proto": "?",
		} {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
	}))
	if clean := testworld.Load(); !bytes.Equal(w.Fingerprint(), clean.Fingerprint()) || must(w.Map("coast")).PlacedDigest != must(clean.Map("coast")).PlacedDigest {
		t.Error("the worlds differ")
	}
}

func TestAFolderThatIsNoWorldSaysSo(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/world.yml", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{dir: "rename world.yml to world.yaml", dir + "/none": "ambit init", dir + "/world.yml": "a world is a folder"} {
		if _, err := world.LoadDir(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestAFolderInsideAWorldPointsToTheOneAbove(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"world.yaml": {}, "world/ambit.gen.go": {}}); err != nil {
		t.Fatal(err)
	}
	if _, err := world.LoadDir(dir + "/world"); err == nil || !strings.Contains(err.Error(), "the folder above") {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatWasNotEmbeddedSaysSo(t *testing.T) {
	if _, err := world.Load(embed.FS{}); err == nil || !strings.Contains(err.Error(), "go:embed") {
		t.Errorf("got %v", err)
	}
}

func TestPlacedRowsSetFieldsOverTheDefaults(t *testing.T) {
	placed := func(text string) *world.Map {
		return must(load("world.yaml", plainSettings+`    placed: .\rows\p.csv`, "rows/p.csv", text)).Maps[0]
	}
	m := placed("Name;Type;X;Y;Z;N;fields.name;# who\na;A;1,125;-2,5;0;7,0;\" x \";me\nb;A;0;0;0\nc;A;0;0;0;;\n")
	if a := m.Placed[0]; a.Name != "a" || a.At != (schema.Steps{113, -250, 0}) || !slices.Equal(a.Values, []schema.Value{{N: 7}, {Data: " x "}}) {
		t.Errorf("got %+v", a)
	}
	if &m.Placed[1].Values[0] != &m.Placed[2].Values[0] {
		t.Error("rows with only defaults do not share their values")
	}
	const header = "name,type,x,y,z\n"
	if placed(header+"c,A,9,9,9\nb,A,0,0,0\na,A,0,0,0").PlacedDigest != m.PlacedDigest ||
		placed(header+"d,A,0,0,0\nb,A,0,0,0\na,A,0,0,0").PlacedDigest == m.PlacedDigest || placed(header).PlacedDigest != 0 {
		t.Error("the digest does not follow the set of names")
	}
}

func BenchmarkPlacedRows(b *testing.B) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			data := []byte("name,type,x,y,z,n\n")
			for i := range rows {
				data = fmt.Appendf(data, "thing-%d,A,%d.25,%d.125,3,%d\n", i, i%1000, i/1000, i%100)
			}
			text := string(data)
			b.ReportAllocs()
			for b.Loop() {
				must(load("world.yaml", plainSettings+"    placed: p.csv", "p.csv", text))
			}
		})
	}
}

// Run it with -fuzzminimizetime 0: the seeds are large, and shrinking them takes all the time.
func FuzzLoad(f *testing.F) {
	names := []string{"world.yaml", "harbour.proto", "coast.csv"}
	for i, name := range names {
		f.Add(uint8(i), must(fs.ReadFile(testworld.FS(), name)))
	}
	f.Add(uint8(0), []byte("name: a\nmaps: &m\n  a: {<<: [*m, *m]}\n  <<: *m\n"))
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		w, err := testworld.With(func(files fstest.MapFS) { files[names[int(which)%len(names)]].Data = data })
		if err != nil {
			if _, ok := errors.AsType[world.Mistakes](err); !ok {
				t.Fatalf("not Mistakes: %v", err)
			}
			return
		}
		_, err = schema.FromProto(w.Schema.Proto())
		if err := errors.Join(err, w.Fits(w.Fingerprint())); err != nil {
			t.Fatalf("a world that loads is refused later: %v", err)
		}
	})
}
