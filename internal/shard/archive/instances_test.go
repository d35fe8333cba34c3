package archive

import (
	"archive/zip"
	"os"
	"slices"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestTheInstancesOfAnEarlierReleaseAreListedAndDropThemselves(t *testing.T) {
	const sample = "testdata/format-1/"
	w := worldWith(t, "instanced: true", "instanced: true\n    drop_when_empty: 100ms\n    evict_to: {map: coast, at: [0, 0, 0]}")
	stores := map[string]func(*testing.T) string{
		"store": func(t *testing.T) string {
			files, err := zip.OpenReader(sample + "data.zip")
			must(t, err)
			defer files.Close()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, files))
			return dir
		},
		"export": func(t *testing.T) string {
			text, err := os.ReadFile(sample + "export.jsonl")
			must(t, err)
			return importFolder(t, w, string(text))
		},
	}
	for name, open := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := serve(t, w, open(t))
			// The sample's other instance was dropped. After a start, an instance lasts for three seconds at least.
			if got := o.do(client.Instances{Map: "wreck"}).Instances; !slices.Equal(got, []client.Instance{{Name: "wreck/1"}}) {
				t.Fatalf("the instances are %v", got)
			}
			testcluster.Eventually(t, "the instance has dropped itself", func() bool { return len(o.do(client.Instances{Map: "wreck"}).Instances) == 0 })
			if stock := o.named("wreck/1", "hoard").Field("stock").Int(); stock != 9 {
				t.Errorf("the instance has not started afresh: its hoard has the stock %d", stock)
			}
		})
	}
}
