package world

import (
	"bytes"
	"os"
	"testing"

	"github.com/ambit-net/ambit/internal/cmd/gen"
	"github.com/ambit-net/ambit/internal/world"
)

func TestTheGeneratedCodeIsCurrent(t *testing.T) {
	w, err := world.Load(Files)
	if err != nil {
		t.Fatal(err)
	}
	inGo, err := gen.Go(w, "world")
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string][]byte{gen.GoFile: inGo, "../web/ambit.gen.ts": gen.TypeScript(w)} {
		if got, _ := os.ReadFile(file); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run go generate ./examples/...", file)
		}
	}
}
