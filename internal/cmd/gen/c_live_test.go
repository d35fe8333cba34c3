//go:build unix

package gen_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/host/node"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// typedC returns the program that client/c/tests/typed.c builds to.
func typedC(t *testing.T) string {
	program := os.Getenv("AMBIT_TYPED_C")
	if program == "" {
		t.Skip("it needs the C toolchain; .ci/c runs it")
	}
	return program
}

func serveWithUDP(t *testing.T, w *world.World) string {
	return testcluster.Start(t, testcluster.Config{World: w, Shards: 2, Gateways: 1, Access: func(a *node.Access) { a.UDP = "127.0.0.1:0" }}).URLs()[0]
}

func TestGeneratedCWritesReadsAndCallsOverTLSThatItChecks(t *testing.T) {
	program := typedC(t)
	gateway := must(url.Parse(serveWithUDP(t, must(world.Load(os.DirFS("../../../client/c/tests/world"))))))
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: gateway.Host}))
	defer proxy.Close()
	secure, authority := strings.Replace(proxy.URL, "https", "wss", 1)+"/ws", writeCertificate(t, proxy.Certificate())

	if output, err := exec.Command(program, "attic", secure, authority).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	for what, args := range map[string][]string{
		"that no known authority has signed": {"attic", secure},
		"for another name":                   {"attic", strings.Replace(secure, "127.0.0.1", "localhost", 1), authority},
	} {
		if output, err := exec.Command(program, args...).CombinedOutput(); err == nil || !strings.Contains(string(output), "ambit_poll") {
			t.Errorf("a certificate %s did not end the login: %v\n%s", what, err, output)
		}
	}

	// OpenSSL takes the system's authorities from SSL_CERT_FILE.
	t.Setenv("SSL_CERT_FILE", authority)
	if output, err := exec.Command(program, "attic", secure, writeStranger(t)).CombinedOutput(); err == nil || !strings.Contains(string(output), "ambit_poll") {
		t.Errorf("a client that was given its own authority trusted the system's too: %v\n%s", err, output)
	}
}

// writeStranger writes an authority that has signed nothing.
func writeStranger(t *testing.T) string {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	return writeCertificate(t, &x509.Certificate{Raw: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
}

func writeCertificate(t *testing.T, certificate *x509.Certificate) string {
	path := filepath.Join(t.TempDir(), "authority.pem")
	must(0, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), 0o600))
	return path
}

func TestGeneratedCPredictsAgainstGoRules(t *testing.T) {
	type stick struct {
		Push float32 `json:"push"`
	}
	type body struct {
		X      float64 `json:"x"`
		Y      float64 `json:"y"`
		Z      float64 `json:"z"`
		Effort float32 `json:"effort"`
	}
	program, rules := typedC(t), &game.Logic{}
	game.Predict(rules, predict.Model[stick, body]{
		Type: "Skater", Field: "body",
		Step: func(b body, in stick, c predict.Context) body {
			push := float64(in.Push)
			return body{b.X + push*c.Field("pace").Float()*c.Dt, b.Y, b.Z, float32(float64(b.Effort) + push*push*c.Dt)}
		},
		Position: func(b body) [3]float64 { return [3]float64{b.X, b.Y, b.Z} },
		Place:    func(b body, at [3]float64) body { return body{at[0], at[1], at[2], b.Effort} },
		Equal:    func(a, b body) bool { return math.Abs(a.X-b.X) < 0.001 },
		Blend:    func(_, b body, _ float64) body { return b },
	})
	w := must(world.Load(os.DirFS("../../../client/conformance/world")))
	must(0, w.SetLogic((*logic.Declarations)(rules)))
	output, err := exec.Command(program, "pond", serveWithUDP(t, w)).CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Error(err)
	}
}

func TestTheCPageLeadsToAMovingPlayer(t *testing.T) {
	typedC(t)
	r := newReader(t)
	r.run(fmt.Sprintf("ln -s %q ambit; mkdir park; cd park", must(filepath.Abs("../../.."))))
	page, _ := withFreeAddresses(t, string(must(os.ReadFile("../../../docs/c-sdk.md"))))
	printed := r.follow(page)
	for _, want := range []string{"ada is here", "ada is at x = 10.0"} {
		if !strings.Contains(printed, want) {
			t.Errorf("the game did not print %q", want)
		}
	}
}
