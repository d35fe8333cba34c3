package host_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ambit-net/ambit/host"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestAGamesPageIsServedBesideItsSocket(t *testing.T) {
	withPage := config(t)
	withPage.Page = fstest.MapFS{"index.html": {Data: []byte("play")}}
	access := host.Access{Listen: "127.0.0.1:0", Dev: true}
	h, err := host.Start(testcluster.Context(t), withPage, host.Options{Access: access})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	response, err := http.Get("http" + strings.TrimSuffix(strings.TrimPrefix(h.URL(), "ws"), "ws"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "play" || response.Header.Get("Cache-Control") != "no-cache" {
		t.Errorf("got %q with the headers %v", body, response.Header)
	}

	access.Handler = http.NotFoundHandler()
	if _, err := host.Start(testcluster.Context(t), withPage, host.Options{Access: access}); err == nil || !strings.Contains(err.Error(), "Config.Page") {
		t.Errorf("a page and a handler together give %v", err)
	}
}
