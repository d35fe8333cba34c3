package cpu

import (
	"testing"
	"time"
)

func TestTheMeterFollowsTheLoadHoweverOftenItIsSampled(t *testing.T) {
	for _, every := range []time.Duration{10 * time.Millisecond, 500 * time.Millisecond, 4 * time.Second} {
		var m Meter
		now, used := time.Unix(1, 0), time.Hour
		for _, cores := range []float64{1.5, 0.25} {
			for range 20 * time.Second / every {
				m.add(now, used)
				now, used = now.Add(every), used+time.Duration(cores*float64(every))
			}
			if got := m.Cores(); got < cores-0.002 || got > cores+0.002 {
				t.Errorf("sampled every %v, a load of %v reads as %v", every, cores, got)
			}
		}
	}
}

func TestWorkUsesProcessorTime(t *testing.T) {
	for before, began := Used(), time.Now(); Used() == before; {
		if time.Since(began) > time.Minute {
			t.Fatal("a minute of spinning has used no processor time")
		}
	}
}
