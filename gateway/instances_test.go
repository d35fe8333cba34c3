package gateway_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/gateway/token"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func dialWithMaps(t *testing.T, cluster *testcluster.Cluster, user, role string, maps ...string) *client.Client {
	parsed, _ := token.ParseRole(role)
	signed := sign(t, testcluster.TokenSecret, token.Claims{User: user, Role: parsed, Maps: maps})
	return testcluster.Dial(t, cluster.URL(), client.Options{Token: signed})
}

func TestAnInstanceAdmitsOnlyThoseWhoAreNamedOrPutThere(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{})
	spawn, view := client.Spawn{Type: "Dinghy", Map: "wreck/party"}, client.View{Map: "wreck/party"}
	expect := func(who string, c *client.Client, command client.Command, want error) {
		t.Helper()
		if _, err := c.Do(testcluster.Context(t), command); !errors.Is(err, want) {
			t.Errorf("%s: %T gave %v, want %v", who, command, err, want)
		}
	}
	stranger := dialWithMaps(t, cluster, "stranger", "player")
	avatar := testcluster.Do(t, stranger, client.Spawn{Type: "Sailor", Map: "coast"}).ID
	expect("a stranger", stranger, spawn, client.ErrForbidden)
	expect("a strange spectator", dialWithMaps(t, cluster, "a", "spectator"), view, client.ErrForbidden)
	expect("another party", dialWithMaps(t, cluster, "b", "player", "wreck/other"), spawn, client.ErrForbidden)
	expect("a member", dialWithMaps(t, cluster, "c", "player", "wreck/party"), spawn, nil)
	expect("a spectator of all", dialWithMaps(t, cluster, "d", "spectator", "wreck/*"), view, nil)
	expect("a developer", testcluster.Dial(t, cluster.URL(), client.Options{User: "e"}), spawn, nil)

	testcluster.Do(t, cluster.Dial("ops", client.Server), client.Teleport{ID: avatar, Map: "wreck/party"})
	expect("one who was put there", stranger, spawn, nil)
	expect("one who was put there", stranger, client.View{Follow: avatar}, nil)
}

func TestAnOpenInstanceAdmitsAnyoneAndASpectatorsLookMakesNone(t *testing.T) {
	t.Parallel()
	w := testworld.Load()
	wreck, _ := w.Map("wreck/any")
	wreck.Open = true
	cluster := testcluster.Start(t, testcluster.Config{World: w})
	spectator := dialWithMaps(t, cluster, "ada", "spectator")
	for _, name := range []string{"wreck/seen1", "wreck/seen2", "wreck/played"} {
		testcluster.Do(t, spectator, client.View{Map: name, At: wreck.Placed[0].Type.Metres(wreck.Placed[0].At)})
		if err := spectator.WaitSynced(testcluster.Context(t)); err != nil {
			t.Fatal(err)
		}
	}
	testcluster.Do(t, dialWithMaps(t, cluster, "bo", "player"), client.Spawn{Type: "Sailor", Map: "wreck/played"})
	testcluster.Eventually(t, "the spectator sees what is placed in an instance that a player has made", func() bool {
		_, seen := spectator.Named("wreck/played", wreck.Placed[0].Name)
		return seen
	})

	js, _ := jetstream.New(cluster.Relay().NATS())
	var stored []string
	for name := range js.StreamNames(t.Context()).Name() {
		stream, err := js.Stream(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(">"))
		if err != nil {
			t.Fatal(err)
		}
		for subject := range info.State.Subjects {
			stored = append(stored, subject)
		}
	}
	// Whoever looks at a map activates the map's own grain, which leaves an empty record. Entities are in groups.
	has := func(instance string) bool {
		return slices.ContainsFunc(stored, func(subject string) bool {
			return strings.Contains(subject, instance) && !strings.HasSuffix(subject, ":map")
		})
	}
	if has("seen") || !has("played") {
		t.Errorf("the store has %v", stored)
	}
}
