package gen

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/internal/world"
)

// The SDK's own tests compile against these files, and so show that the types are right.
func TestTheTypesThatTheTypeScriptSDKIsTestedWithAreCurrent(t *testing.T) {
	const tests = "../../../client/ts/test"
	for file, dir := range map[string]string{"harbour.gen.ts": "../../test/testworld/files", "rink.gen.ts": tests + "/testdata/rink"} {
		w, err := world.LoadDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		got := TypeScript(w)
		if kept, _ := os.ReadFile(filepath.Join(tests, file)); !bytes.Equal(got, kept) {
			t.Errorf("client/ts/test/%s is stale; replace it with what ambit gen --ts writes for %s", file, dir)
		}
	}
}

func TestTypeScriptNamesNeitherClashNorAreKeywords(t *testing.T) {
	w, err := world.Load(fstest.MapFS{
		"world.yaml": {Data: []byte("name: clash\nmaps: {m: {}}\n")},
		"a.proto":    {Data: []byte(`syntax = "proto3"; package a; message Part { int32 n = 1; }`)},
		"b.proto": {Data: []byte(`syntax = "proto3"; package b; import "ambit/v1/options.proto"; import "a.proto";
			message Part {} message World {} message class {}
			message Thing { option (ambit.v1.entity) = {}; a.Part x = 1; Part y = 2; World z = 3; class c = 4; }`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := TypeScript(w)
	for _, want := range []string{"x?: Part;", "y?: Part2;", "z?: World2;", "c?: Class;", "type Part2 =", "type World2 ="} {
		if !strings.Contains(string(got), want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}
