package gateway_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func TestAStalledCoreLosesNoLeases(t *testing.T) {
	t.Parallel()
	w := testworld.Load()
	w.Linger = 2 * time.Second
	cluster := testcluster.Start(t, testcluster.Config{World: w, Gateways: 2})
	ops := testcluster.Dial(t, cluster.URLs()[1], client.Options{User: "ops", Role: client.Server})
	spawn := client.Spawn{Type: "Sailor", Map: "coast"}
	kept := testcluster.Do(t, testcluster.Dial(t, cluster.URLs()[0], client.Options{User: "ada"}), spawn).ID

	cluster.Gateways()[0].WithCore(func(time.Time, *view.Gateway) {
		// The stall lasts while three players at the other gateway, one after another, leave and outstay the linger.
		for _, user := range []string{"bo", "cy", "di"} {
			leaver := testcluster.Dial(t, cluster.URLs()[1], client.Options{User: user})
			lost := testcluster.Do(t, leaver, spawn).ID
			leaver.Close()
			testcluster.Eventually(t, user+"'s avatar is destroyed", func() bool {
				_, err := ops.Do(t.Context(), client.Get{ID: lost})
				return err != nil
			})
		}
	})
	testcluster.Do(t, ops, client.Get{ID: kept})
}
