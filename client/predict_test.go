package client_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestAManagerWorksBesideAClientThatHasItsOwnGoroutine(t *testing.T) {
	c := testcluster.Start(t, testcluster.Config{}).Dial("server", client.Server)
	m := predict.NewManager(c, predict.Options{})
	defer m.Close()
	if err := m.Interpolate("Barrel"); err != nil {
		t.Fatal(err)
	}
	id := testcluster.Do(t, c, client.Spawn{Type: "Barrel", Map: "coast"}).ID
	testcluster.Do(t, c, client.View{Map: "coast"})
	x := 0.0
	testcluster.Eventually(t, "the barrel is drawn on its way", func() bool {
		x += 0.01
		if err := c.Move(id, client.Point{x}); err != nil {
			t.Fatal(err)
		}
		if err := m.Frame(time.Now()); err != nil {
			t.Fatal(err)
		}
		e, ok := c.Entity(id)
		return ok && 0.2 < m.At(e)[0] && m.At(e)[0] < e.At()[0]
	})
}
