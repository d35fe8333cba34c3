//go:build godot

// The Go side of the addon's tests. Each runs a script of the folder test against a real gateway. .ci/godot prepares the project.
package godot

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

type script struct {
	*testcluster.Process
	t *testing.T
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, arguments ...string) script {
	flags := []string{"--headless", "--path", must(os.Getwd()), "--script", "res://test/run.gd", "--"}
	return script{testcluster.Run(t, nil, "godot", append(flags, arguments...)...), t}
}

// await returns the rest of the line that starts with a text.
func (s script) await(start string) (rest string) {
	s.t.Helper()
	testcluster.Eventually(s.t, "the script prints "+start, func() (whole bool) {
		s.checkErrors()
		_, rest, _ = strings.Cut(s.Stdout.String(), "\n"+start)
		rest, _, whole = strings.Cut(rest, "\n")
		return whole
	})
	return rest
}

func (s script) checkErrors() {
	s.t.Helper()
	if logged := s.Stderr.String(); strings.Contains(logged, "ERROR") || strings.Contains(logged, "WARNING") {
		s.t.Fatalf("Godot logged a fault, having printed:\n%s", &s.Stdout)
	}
}

// finish also fails for a leak, which Godot reports as it exits.
func (s script) finish() {
	s.t.Helper()
	s.await("finished")
	if code := s.Wait(); code != 0 {
		s.t.Errorf("Godot exited with %d", code)
	}
	s.checkErrors()
}

func TestNoScriptHasAWarning(t *testing.T) {
	t.Parallel()
	run(t, "scripts").finish()
}

func TestASocketLosesNothingOnAFullLinkAndFindsANamedHost(t *testing.T) {
	t.Parallel()
	run(t, "sockets").finish()
}

func TestTheSampleJoinsTheDemoBesideAnotherPlayer(t *testing.T) {
	t.Parallel()
	demo := must(filepath.Abs("../../internal/cmd/demo/world"))
	url := testcluster.Run(t, nil, testcluster.Ambit(t), "dev", demo, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0").Ready()["url"]
	heron, heard := testcluster.Dial(t, url, client.Options{User: "heron"}), make(chan client.Called, 4)
	heron.Listen(client.Listener{Call: func(call client.Called) { heard <- call }})
	me := testcluster.Do(t, heron, client.Spawn{Type: "Player", Map: "meadow", At: client.Point{5, 2, 0}, Fields: client.Fields{"label": "Heron"}}).ID
	testcluster.Do(t, heron, client.View{Follow: me})

	s := run(t, "sample", url)
	var x, y float64
	must(fmt.Sscan(s.await("stands at "), &x, &y))
	testcluster.Eventually(t, "the sample speaks", func() bool { return len(heard) > 0 })
	call := <-heard
	if string(call.Args) != `{"text":"hello from Godot"}` {
		t.Errorf("the sample said %s", call.Args)
	}
	testcluster.Eventually(t, "the sample's player has walked south", func() bool {
		e, _ := heron.Entity(call.ID)
		offset := math.Hypot(math.Remainder(e.At()[0]-x, 192), math.Remainder(e.At()[1]-y, 192))
		return offset < 0.02 && e.Field("yaw").Float() == 270 && e.Field("label").String() == "Godot"
	})
	testcluster.Do(t, heron, client.Set{ID: me, At: &client.Point{6, 2, 0}})
	testcluster.Do(t, heron, client.Call{ID: me, Method: "Say", Args: map[string]string{"text": "hello"}})
	s.await("was greeted")
	testcluster.Do(t, heron, client.Destroy{ID: me})
	s.finish()
}

type stick struct {
	Push float32 `json:"push"`
}

type body struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Z      float64 `json:"z"`
	Effort float32 `json:"effort"`
}

func startTrial(t *testing.T) (url string, ops *client.Client) {
	rules := &game.Logic{}
	game.Predict(rules, predict.Model[stick, body]{
		Type: "Skater", Field: "body",
		Step: func(b body, in stick, c predict.Context) body {
			push := float64(in.Push)
			return body{b.X + float64(push*c.Field("pace").Float()*c.Dt), b.Y, b.Z, float32(float64(b.Effort) + float64(push*push*c.Dt))}
		},
		Position: func(b body) [3]float64 { return [3]float64{b.X, b.Y, b.Z} },
		Place:    func(b body, at [3]float64) body { return body{at[0], at[1], at[2], b.Effort} },
		Equal:    func(a, b body) bool { return a == b },
		Blend:    func(_, b body, _ float64) body { return b },
	})
	rules.Handle("Node", "Echo", func(_ game.Context, _ game.Entity, call game.Call) (any, error) {
		var args json.RawMessage
		err := call.Args(&args)
		return args, err
	})
	w := must(world.Load(os.DirFS("test/world")))
	if err := w.SetLogic((*logic.Declarations)(rules)); err != nil {
		t.Fatal(err)
	}
	cluster := testcluster.Start(t, testcluster.Config{World: w})
	return cluster.URLs()[0], cluster.Dial("ops", client.Server)
}

const everything = `{"real":-1.5e30,"single":0.25,"small":-2147483648,"large":"18446744073709551615","zigzag":"-9223372036854775808",
	"fixed":4294967295,"signed_fixed":-2,"wide":"-3","true":true,"text":"⚓","data":"AP8=","key":"KEY_BENT","numbers":[-1,0,7],
	"floats":[0.5,-2],"sticks":{"-4":{"push":2}},"inner":{"small":1},"zero":0,"friend":{"name":"gate"},"when":"1970-01-01T00:00:01Z",
	"stick":{"push":1},"keys":["KEY_NONE","KEY_BENT"]}`

func TestGeneratedClassesCarryEveryKindOfValue(t *testing.T) {
	t.Parallel()
	url, ops := startTrial(t)
	s := run(t, "values", url)
	id := must(client.ParseID(s.await("has written ")))
	written := client.Fields{"load": json.RawMessage(everything), "name": "før", "signal": uint64(math.MaxUint64), "score": 0, "key": "KEY_BENT"}
	testcluster.Do(t, ops, client.Set{ID: id, If: written, Fields: client.Fields{"gifts": []string{"net"}}})
	if at := testcluster.Do(t, ops, client.Get{ID: id}).Entities[0].At(); at != (client.Point{1, -3, 2}) {
		t.Errorf("Godot's (1, 2, 3) is %v on the map", at)
	}
	testcluster.Do(t, ops, client.Call{ID: id, Method: "Free"})
	testcluster.Do(t, ops, client.Call{ID: id, Method: "Deliver", Args: json.RawMessage(everything)})
	s.finish()
}

func TestAnOlderGameReadsFloatsThatHaveBecomeDoubles(t *testing.T) {
	t.Parallel()
	url, _ := startTrial(t)
	run(t, "widened", url).finish()
}

func TestAGameIsPredictedAndDrawnOnALoopingMap(t *testing.T) {
	t.Parallel()
	url, ops := startTrial(t)
	crate := testcluster.Do(t, ops, client.Spawn{Type: "Crate", Map: "yard", Name: "crate", At: client.Point{5, 12, 1}}).ID
	s := run(t, "drawing", url)
	s.await("awaits stock")
	testcluster.Do(t, ops, client.Set{ID: crate, Fields: client.Fields{"stock": 1}})
	s.finish()
}

func TestASessionLastsThroughASteerAndALostGatewayUntilAKick(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(exec.Command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "1",
		"-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", cert).Output())
	cluster, addresses := testcluster.StartProcesses(t, "test/world"), testcluster.FreeAddresses(t, 2)
	cluster.Shard()
	urlOf := func(address string) string {
		return "wss://" + strings.Replace(address, "127.0.0.1", "localhost", 1) + "/ws"
	}
	gateway := func(address string) *testcluster.Process {
		return cluster.Gateway("--listen", address, "--udp", address, "--public-url", urlOf(address), "--tls-cert", cert, "--tls-key", key)
	}
	second, first := gateway(addresses[1]), gateway(addresses[0])
	ops := testcluster.Dial(t, cluster.Gateway().Ready()["url"], client.Options{Token: testcluster.Token(t, "ops", client.Server)})

	s := run(t, "session", urlOf(addresses[0]), cert, testcluster.Token(t, "ann", client.Player))
	s.await("is on datagrams")
	first.Signal(syscall.SIGTERM)
	s.await("was steered")
	first.Wait()
	gateway(addresses[0])
	second.Kill()
	s.await("has resumed")
	testcluster.Do(t, ops, client.Kick{User: "ann"})
	s.finish()
}
