package archive

import (
	"bytes"
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/space"
)

// FuzzImport checks that a file is either refused with its name, or comes to journals that can be read.
func FuzzImport(f *testing.F) {
	sample, err := os.ReadFile("testdata/format-1/export.jsonl")
	must(f, err)
	f.Add(sample)
	for line := range strings.Lines(string(sample)) {
		f.Add([]byte(header + line + end))
	}
	w := testworld.Load()
	f.Fuzz(func(t *testing.T, file []byte) {
		archive, err := Read(t.Context(), w, "fuzz.jsonl", bytes.NewReader(file))
		if err == nil {
			must(t, archive.Store(t.Context(), time.Unix(0, 0), proofreader{}))
		} else if !strings.HasPrefix(err.Error(), "fuzz.jsonl") {
			t.Fatalf("the refusal does not name the file: %v", err)
		}
	})
}

type proofreader struct{}

func (proofreader) Append(_ context.Context, key string, a nodepb.Append) (uint64, error) {
	if _, err := space.ParseKey(key); err != nil {
		return 0, err
	}
	return 1, new(nodepb.Record).UnmarshalVT(a.Record)
}
