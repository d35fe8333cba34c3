package archive

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func TestALifetimeGoesOnThroughAnExportAndAnImport(t *testing.T) {
	w, err := testworld.With(func(files fstest.MapFS) {
		files["loot.proto"] = &fstest.MapFile{Data: []byte(`syntax = "proto3"; package harbour; import "ambit/v1/options.proto";
			message Loot { option (ambit.v1.entity).lifetime = "1h"; }`)}
	})
	must(t, err)
	born := func(ago time.Duration) string {
		return `"born":"` + time.Now().Add(-ago).UTC().Format(time.RFC3339) + `"`
	}
	loot := func(id, born string) string { return barrel(`,"type":"Loot","id":"` + id + `",` + born) }
	young := born(time.Minute)
	dir := importFolder(t, w, header+loot("0000000000000001", born(2*time.Hour))+loot("0000000000000002", young)+end)

	ops := serve(t, w, dir)
	if _, err := ops.Do(testcluster.Context(t), client.Get{ID: 1}); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("a get of the loot whose time ran out in the file gives %v", err)
	}
	ops.do(client.Get{ID: 2})
	ops.stop()
	if text := exportFolder(t, dir, time.Now()); strings.Count(text, `"Loot"`) != 1 || !strings.Contains(text, young) {
		t.Errorf("the export lacks %s, or has more than one loot:\n%s", young, text)
	}
}
