package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/demo"
	"github.com/ambit-net/ambit/internal/cmd/replay"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func TestADemoWhoseMeadowIsStoredFlatOpensWholeAndLoopsOnceImported(t *testing.T) {
	t.Parallel()
	flatFolder, ownFolder, data, env := t.TempDir(), t.TempDir(), t.TempDir(), append(testcluster.Secrets(), anyPorts...)
	flat, _ := demo.Flatten(demo.World())
	succeed(t, os.CopyFS(flatFolder, flat))
	succeed(t, os.CopyFS(ownFolder, demo.World()))
	dev := ambit(t, env, "dev", flatFolder, "--data", data)
	far := client.Point{-1000, 500, 0}
	id := testcluster.Do(t, operatorOf(t, dev), client.Spawn{Type: "Lantern", Map: "meadow", At: far}).ID
	stop(t, dev)

	wantLantern := func(at, periods client.Point, args ...string) {
		t.Helper()
		dev := ambit(t, env, append([]string{"dev", "--bots", "0"}, args...)...)
		ops := operatorOf(t, dev)
		if got := testcluster.Do(t, ops, client.Get{ID: id}).Entities[0].MapAt(); got != at || ops.Coordinates().Loop("meadow") != periods {
			t.Errorf("%v: the lantern is at %v, and the periods are %v", args, got, ops.Coordinates().Loop("meadow"))
		}
		stop(t, dev)
	}
	wantLantern(far, client.Point{}, ownFolder, "--data", data)

	fresh := t.TempDir()
	output(t, output(t, "", "export", "--data", data), "import", ownFolder, "--data", fresh)
	wantLantern(client.Point{152, 116, 0}, client.Point{192, 192, 0}, "--data", fresh)

	// Settings that someone has edited are that person's, and are not overruled.
	settings := ownFolder + "/world.yaml"
	succeed(t, os.WriteFile(settings, []byte(strings.ReplaceAll(string(must(os.ReadFile(settings))), "192", "256")), 0o600))
	edited := ambit(t, env, "dev", ownFolder, "--data", data)
	if code := edited.Wait(); code == 0 || !strings.Contains(edited.Stderr.String(), "loop") {
		t.Errorf("it exited with %d:\n%s", code, &edited.Stderr)
	}

	// This comes last, since the built-in demo has rules, and the store is then refused to a folder alone.
	wantLantern(far, client.Point{}, "--data", data)
}

func TestReplayLaysARecordingAcrossTheCornerOfALoopingMap(t *testing.T) {
	t.Parallel()
	rows := "t,id,x,y\n"
	for step := range 21 {
		rows += fmt.Sprintf("%v,ann,%v,500\n%[1]v,bob,300,%[3]v\n", float64(step)/20, 290+step, 490+step)
	}
	var report replay.Report
	succeed(t, json.Unmarshal([]byte(output(t, "", "replay", inFile(t, []byte(rows)), "--loop", "--json")), &report))
	if report.SeamCrossings != 2 || report.Samples != 42 {
		t.Errorf("%+v", report)
	}
}
