package admin_test

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestWhoMayUseAnAdminAddress(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{})
	page := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	open := map[string]int{"/healthz": 200, "/readyz": 503, "/metrics": 200}
	for name, c := range map[string]struct {
		listen, token, presented, host string
		private                        int
		dev                            bool
	}{
		"loopback":                  {listen: "127.0.0.1:0", private: 403},
		"loopback, dev":             {listen: "127.0.0.1:0", dev: true, private: 200},
		"exposed, dev":              {listen: ":0", dev: true, private: 403},
		"loopback, a foreign page":  {listen: "127.0.0.1:0", host: "other.example", private: 403},
		"loopback, a token not met": {listen: "127.0.0.1:0", token: "right", private: 401},
		"exposed, no token set":     {listen: ":0", private: 403},
		"exposed, a wrong token":    {listen: ":0", token: "right", presented: "wrong", private: 401},
		"exposed, the right token":  {listen: ":0", token: "right", presented: "right", host: "node.example", private: 200},
	} {
		server, err := admin.Start(admin.Config{
			Listen: c.listen, Token: c.token, Dev: c.dev, Relay: cluster.Relay(), Metrics: page, Inspector: page,
			Ready: func() error { return errors.New("not yet") }, Log: slog.Default(),
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{"/healthz", "/readyz", "/metrics", "/status", "/debug/pprof/", "/"} {
			want, public := open[path]
			if !public || c.host == "other.example" {
				want = c.private
			}
			if name == "loopback" && path == "/status" {
				want = 200
			}
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL()+path, nil)
			request.Host = c.host
			request.Header.Set("Authorization", "Bearer "+c.presented)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			if response.Body.Close(); response.StatusCode != want {
				t.Errorf("%s: %s gave %d, want %d", name, path, response.StatusCode, want)
			}
		}
		server.Close()
	}
}

func TestAnyAdminAddressSpeaksForTheWholeCluster(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Config{Shards: 2, Gateways: 2})
	asker := admin.Client{Address: cluster.AdminURL()}
	ops := cluster.Dial("ops", "server")
	near := testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: "caves"}).ID
	far := testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: "caves", At: client.Point{900, 0, 0}}).ID
	viewer := testcluster.Dial(t, cluster.URLs()[1], client.Options{User: "ada", Role: "spectator"})
	testcluster.Do(t, viewer, client.View{Map: "caves"})
	testcluster.Eventually(t, "the barrel is seen", func() bool { _, seen := viewer.Entity(near); return seen })

	testcluster.Eventually(t, "status shows two of each node, a client at each gateway and both barrels", func() bool {
		s, err := asker.Status(t.Context())
		return err == nil && len(s.Shards) == 2 && len(s.Gateways) == 2 &&
			s.Gateways[0].Clients == 1 && s.Gateways[1].Clients == 1 && s.Shards[0].Entities+s.Shards[1].Entities >= 2
	})
	for id, seen := range map[client.ID]bool{near: true, far: false} {
		if got, err := asker.Explain(t.Context(), "ada", id.String()); err != nil || got.Seen != seen || got.Reason == "" {
			t.Errorf("got %+v, %v; want seen to be %v, with a reason", got, err, seen)
		}
	}
	if _, err := asker.Explain(t.Context(), "nobody", near.String()); err == nil || !strings.Contains(err.Error(), "connected") {
		t.Errorf("for a user who is not there: %v", err)
	}
}
