package route

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func TestABulkyCommandThatGetsNoAnswerIsRepeatedLessOften(t *testing.T) {
	copiesOf := func(size int) (copies int) {
		r, start := New(Config{Sender: 1, Timeout: time.Minute}), time.Unix(1000, 0)
		r.SendTo(start, "group", &nodepb.Command{Body: &clientpb.Command{Key: strings.Repeat("k", size)}}, nil)
		for now := start; now.Sub(start) < 10*time.Second; {
			var sent []*nodepb.Envelope
			sent, now = r.Flush(now)
			copies += len(sent)
		}
		return copies
	}
	if small, bulky := copiesOf(100), copiesOf(32<<10); small != 25 || bulky != 8 {
		t.Errorf("in 10 s a small command went %d times and a bulky one %d, want 25 and 8", small, bulky)
	}
}
