//go:build unix

package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestANodeWithUnsafeSettingsDoesNotStart(t *testing.T) {
	t.Parallel()
	short := strings.Repeat("x", 31)
	for _, c := range []struct{ role, setting, flags, cause string }{
		{"gateway", "AMBIT_TOKEN_SECRET=" + short, "", "AMBIT_TOKEN_SECRET has 31 bytes"},
		{"gateway", "AMBIT_CLUSTER_SECRET=" + short, "", "AMBIT_CLUSTER_SECRET has 31 bytes"},
		{"shard", "AMBIT_CLUSTER_SECRET=" + short, "", "AMBIT_CLUSTER_SECRET has 31 bytes"},
		{"shard", "AMBIT_ADMIN_TOKEN=" + short, "", "AMBIT_ADMIN_TOKEN has 31 bytes"},
		{"gateway", "AMBIT_JWKS=https://127.0.0.1:1/keys", "", "--issuer"},
		{"gateway", "AMBIT_JWKS=http://login.invalid/keys", "--issuer login", "--jwks-plain-http"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			t.Parallel()
			env := append(testcluster.Secrets(), c.setting, "AMBIT_NATS=nats://"+testcluster.FreeAddresses(t, 1)[0])
			node := ambit(t, append(env, anyPorts...), append([]string{c.role, worldDir(t)}, strings.Fields(c.flags)...)...)
			node.Await(&node.Stderr, c.cause)
			if code := node.Wait(); code != 2 || strings.Contains(node.Stderr.String(), short) {
				t.Errorf("it exited with %d, and printed %s", code, &node.Stderr)
			}
		})
	}
}

func TestAGatewayJudgesATokensAudienceAndAllowsForItsIssuersClock(t *testing.T) {
	t.Parallel()
	url := ambit(t, append(testcluster.Secrets(), anyPorts...), "dev", worldDir(t)).Ready()["url"]
	logIn := func(claim string, value any) error {
		claims := jwt.MapClaims{"sub": "ops", "role": "server", "exp": time.Now().Add(time.Hour).Unix(), claim: value}
		signed, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(testcluster.TokenSecret))
		c, err := client.Dial(testcluster.Context(t), url, client.Options{Token: signed})
		if err == nil {
			c.Close()
		}
		return err
	}
	if err := logIn("aud", "billing"); err == nil || !strings.Contains(err.Error(), "--audience") {
		t.Errorf("a token for another service: %v", err)
	}
	if err := logIn("nbf", time.Now().Add(55*time.Second).Unix()); err != nil {
		t.Errorf("a token from a clock that is 55 s ahead: %v", err)
	}
	if err := logIn("nbf", time.Now().Add(3*time.Minute).Unix()); err == nil || !strings.Contains(err.Error(), "nbf") {
		t.Errorf("a token for three minutes from now: %v", err)
	}
	if err := logIn("exp", time.Now().Add(-2*time.Second).Unix()); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("a token that has just expired: %v", err)
	}
}

func TestAProductionNodeShowsALocalUserNothingPrivate(t *testing.T) {
	t.Parallel()
	cluster := testcluster.StartProcesses(t, worldDir(t))
	for _, node := range []*testcluster.Process{cluster.Shard(), cluster.Gateway()} {
		for path, want := range map[string]int{
			"/status": 200, "/metrics": 200, "/": 403, "/inspect": 403, "/explain?user=a&entity=b": 403, "/debug/pprof/heap": 403,
		} {
			response, err := http.Get(node.Ready()["admin"] + path)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			if response.StatusCode != want {
				t.Errorf("%s gave %d, want %d", path, response.StatusCode, want)
			}
		}
	}
}
