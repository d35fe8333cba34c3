package host_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/host"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

// asGame makes the test binary a game's server.
const asGame = "HOST_TEST_AS_GAME"

func TestMain(m *testing.M) {
	if os.Getenv(asGame) != "" {
		host.Main(host.Config{World: testworld.FS()})
	}
	m.Run()
}

func config(t *testing.T) host.Config {
	return host.Config{World: testworld.FS(), Log: testcluster.Log(t)}
}

func start(t *testing.T, options host.Options) *host.Host {
	t.Helper()
	h, err := host.Start(testcluster.Context(t), config(t), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

func dial(t *testing.T, h *host.Host, user string, role client.Role) *client.Client {
	t.Helper()
	c, err := h.Dial(testcluster.Context(t), client.Options{User: user, Role: role})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func play(t *testing.T, c *client.Client) client.ID {
	t.Helper()
	id := testcluster.Do(t, c, client.Spawn{Type: "Sailor", Map: "coast"}).ID
	testcluster.Do(t, c, client.View{Follow: id})
	sees(t, c, id)
	return id
}

func sees(t *testing.T, c *client.Client, id client.ID) {
	t.Helper()
	testcluster.Eventually(t, "the entity is seen", func() bool { _, seen := c.Entity(id); return seen })
}

func openSockets(t *testing.T) map[string]bool {
	files, _ := filepath.Glob("/proc/self/fd/*")
	if files == nil {
		t.Skip("sockets are counted through /proc")
	}
	sockets := map[string]bool{}
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, "socket:") {
			sockets[target] = true
		}
	}
	return sockets
}

func TestAStandaloneHostOpensNoSocket(t *testing.T) {
	before := openSockets(t)
	play(t, dial(t, start(t, host.Options{}), "ada", "player"))
	for socket := range openSockets(t) {
		if !before[socket] {
			t.Errorf("it opened %s", socket)
		}
	}
}

func TestAListenHostsPlayerMeetsRemoteOnesWhoNeedTokens(t *testing.T) {
	t.Parallel()
	h := start(t, host.Options{Access: host.Access{Listen: "127.0.0.1:0", TokenSecret: testcluster.TokenSecret}})
	local := dial(t, h, "ada", "player")
	remote := testcluster.Dial(t, h.URL(), client.Options{Token: testcluster.Token(t, "bob", "player")})
	ada, bob := play(t, local), play(t, remote)
	sees(t, local, bob)
	sees(t, remote, ada)
	if _, err := client.Dial(testcluster.Context(t), h.URL(), client.Options{User: "eve"}); err == nil {
		t.Error("a remote client logged in without a token")
	}
}

func TestAWorldOnDiskOutlivesItsHost(t *testing.T) {
	t.Parallel()
	options := host.Options{DataDir: t.TempDir()}
	first := start(t, options)
	ops := dial(t, first, "ops", "server")
	id := testcluster.Do(t, ops, client.Spawn{Type: "Barrel", Map: "caves"}).ID
	ops.Close()
	if err := first.Shutdown(testcluster.Context(t)); err != nil {
		t.Fatal(err)
	}
	viewer := dial(t, start(t, options), "ada", "spectator")
	testcluster.Do(t, viewer, client.View{Map: "caves"})
	sees(t, viewer, id)
}

func TestAShardAndAGatewayMakeACluster(t *testing.T) {
	t.Parallel()
	cluster := host.Cluster{NATS: testcluster.StartProcesses(t, ".").NATS[0].URL, Secret: testcluster.ClusterSecret}
	shard, err := host.StartShard(testcluster.Context(t), config(t), cluster, host.Peering{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(shard.Close)
	gateway, err := host.StartGateway(testcluster.Context(t), config(t), cluster, host.Access{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(gateway.Close)
	play(t, dial(t, gateway, "ada", "player"))
}

func TestAHostAndItsAdminAddressSayWhetherItServes(t *testing.T) {
	t.Parallel()
	settings := config(t)
	settings.Admin = "127.0.0.1:0"
	h, err := host.Start(testcluster.Context(t), settings, host.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	response, err := http.Get(h.AdminURL() + "/readyz")
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK || h.Ready() != nil {
		t.Errorf("a host that serves says %s and %v", response.Status, h.Ready())
	}
	if h.Close(); h.Ready() == nil {
		t.Error("a closed host is ready")
	}
}

// It is not parallel, since the start of Proto.Actor's remoting races with that of another shard in the process.
func TestAHostThatCannotStartSaysWhy(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	nowhere := host.Cluster{NATS: "nats://" + testcluster.FreeAddresses(t, 1)[0], Secret: testcluster.ClusterSecret}
	for cause, start := range map[string]func() (*host.Host, error){
		"Config.World": func() (*host.Host, error) { return host.Start(ctx, host.Config{}, host.Options{}) },
		"world.yaml":   func() (*host.Host, error) { return host.Start(ctx, host.Config{World: fstest.MapFS{}}, host.Options{}) },
		"NATS":         func() (*host.Host, error) { return host.StartShard(ctx, config(t), nowhere, host.Peering{}) },
		"tokens": func() (*host.Host, error) {
			return host.Start(ctx, config(t), host.Options{Access: host.Access{Listen: "127.0.0.1:0"}})
		},
	} {
		if _, err := start(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error that names %s", err, cause)
		}
	}
}

func TestAGamesOwnBinaryServesItsWorld(t *testing.T) {
	t.Parallel()
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dev := testcluster.Run(t, []string{asGame + "=1"}, binary, "dev", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	play(t, testcluster.Dial(t, dev.Ready()["url"], client.Options{User: "ada"}))
}

func TestAGameLinksOnlyTheCommandsThatItHas(t *testing.T) {
	t.Parallel()
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	var linked []string
	for path := range strings.FieldsSeq(string(listed)) {
		if name, isTool := strings.CutPrefix(path, "github.com/ambit-net/ambit/internal/cmd/"); isTool {
			linked = append(linked, name)
		}
	}
	slices.Sort(linked)
	if want := []string{"bots", "cli", "connect", "worldfiles"}; !slices.Equal(linked, want) {
		t.Errorf("of internal/cmd, a game links %v; want %v", linked, want)
	}
}
