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
	want, err := gen.Go(w, "world")
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(gen.GoFile); !bytes.Equal(got, want) {
		t.Errorf("%s is out of date; run go generate ./examples/...", gen.GoFile)
	}
}
