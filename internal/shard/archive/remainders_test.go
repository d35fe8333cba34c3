package archive

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func TestRemaindersGoOnThroughAnImportAndAnExport(t *testing.T) {
	w, err := testworld.With(func(files fstest.MapFS) {
		files["clock.proto"] = &fstest.MapFile{Data: []byte(`syntax = "proto3"; package harbour; import "ambit/v1/options.proto";
			message Clock { option (ambit.v1.entity) = {}; double hours = 1 [(ambit.v1.field).precision = 1]; }`)}
	})
	must(t, err)
	clock := barrel(`,"type":"Clock","id":"0000000000000001","remainders":{"at":[0.004,7,0],"fields":{"hours":0.375}}`)
	dir := importFolder(t, w, header+clock+end)

	ops := serve(t, w, dir)
	ops.do(client.Set{ID: 1, Edits: []client.Edit{{Field: "hours", Add: 0.375}}})
	ops.stop()
	// Rounding cannot have left 7 m over, so that is dropped.
	const want = `"fields":{"hours":1},"remainders":{"at":[0.004,0,0],"fields":{"hours":-0.25}}`
	if text := exportFolder(t, dir, time.Now()); !strings.Contains(text, want) {
		t.Errorf("the export lacks %s:\n%s", want, text)
	}
}
