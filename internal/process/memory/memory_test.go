package memory

import "testing"

func TestPressureRisesAtItsMarkAndEndsOnlyBelowIt(t *testing.T) {
	pressure := Ample
	for _, step := range []struct {
		share float64
		want  Pressure
	}{{0.49, Ample}, {0.5, Tight}, {0.48, Tight}, {0.9, Critical}, {0.78, Critical}, {0.64, Full}, {0.61, Tight}, {0.64, Tight}, {0.1, Ample}} {
		before := pressure
		pressure = before.after(step.share)
		if pressure != step.want {
			t.Fatalf("from %v, a share of %v gives %v; want %v", before, step.share, pressure, step.want)
		}
	}
}
