package archive

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/relay"
)

// atUsualAndTenfoldSize runs a benchmark on exports of named barrels, 100 to a group. Time and memory should grow tenfold.
func atUsualAndTenfoldSize(b *testing.B, run func(b *testing.B, export string)) {
	for _, entities := range []int{10_000, 100_000} {
		var export strings.Builder
		export.WriteString(header)
		for i := range entities {
			export.WriteString(barrel(fmt.Sprintf(`,"at":[%d,1,1],"name":"barrel-%d","fields":{"stock":%[2]d,"mark":"rum"}`, i/100*20+1, i)))
		}
		export.WriteString(end)
		b.Run(fmt.Sprint("entities=", entities), func(b *testing.B) {
			b.ReportAllocs()
			run(b, export.String())
		})
	}
}

func BenchmarkImport(b *testing.B) {
	w := testworld.Load()
	atUsualAndTenfoldSize(b, func(b *testing.B, export string) {
		for b.Loop() {
			importFolder(b, w, export)
		}
	})
}

func BenchmarkExport(b *testing.B) {
	atUsualAndTenfoldSize(b, func(b *testing.B, text string) {
		inFolder(b, importFolder(b, testworld.Load(), text), func(conn *relay.Conn) {
			for b.Loop() {
				export(b, conn, time.Now())
			}
		})
	})
}
