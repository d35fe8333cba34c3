package predict_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
)

func TestAPlayerIsSteeredWithNoCorrection(t *testing.T) {
	for seed := range uint64(3) {
		link := faraway
		link.Datagrams = seed == 1
		s := newSceneOn(t, 2, seed, link)
		me := s.enter("Runner", "meadow")
		moves := 0
		s.ann.Listen(client.Listener{
			Gateway:      func(string) { moves++ },
			Disconnected: func(d client.Disconnection) { t.Errorf("seed %d: %+v", seed, d) },
		})
		s.stick = stick{X: -1, Y: 0.5}
		s.Run(10 * tick)
		for range 6 {
			s.Steer(s.ann)
			s.wantStrides(s.film(me, 2*time.Second), -stride*1.06, -stride*0.94)
		}
		if s.wantAgreement(me); moves < 6 || s.runners.Corrections() != 0 {
			t.Errorf("seed %d: %d corrections in %d moves", seed, s.runners.Corrections(), moves)
		}
	}
}
