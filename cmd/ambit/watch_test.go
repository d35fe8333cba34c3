package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/gateway/inspect"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func savePlaced(t *testing.T, dir, rows string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "coast.csv"), []byte("name,type,x,y,z,mark\n"+rows), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestDevSaysWhichEditsOfPlacedRowsChangeNoEntity(t *testing.T) {
	t.Parallel()
	dir := worldDir(t)
	savePlaced(t, dir, "oil,Barrel,1,1,5,Oil\nrum,Barrel,2,2,5,Rum\ntar,Barrel,3,3,5,Tar\nale,Barrel,4,4,5,Ale\n")
	dev := ambit(t, anyPorts, "dev", dir)
	dev.Ready()
	savePlaced(t, dir, "oil,Barrel,9,1,5,Oil\nrum,Barrel,2,2,5,Gin\nale,Barrel,4,4,5,Ale\nnew,Barrel,5,5,5,New\n")
	dev.Await(&dev.Stderr, `do NOT follow these edits:
  "oil" on coast: changed its position
  "rum" on coast: changed mark
  "tar" on coast: removed
to place all rows afresh`)
}

func TestWatchNeedsTheAdminTokenAndFollowsAnEntityThroughAHandOverAndAMigration(t *testing.T) {
	t.Parallel()
	dir := worldDir(t)
	savePlaced(t, dir, "oil,Barrel,1,1,5,Oil\n")
	dev := ambit(t, anyPorts, "dev", dir, "--shards", "2", "--admin-token", testcluster.AdminToken)
	ready := dev.Ready()
	server := ambit(t, nil, "connect", ready["url"], "--user", "ops", "--role", "server")
	fmt.Fprintln(server.Stdin, `{"op":"view","map":"coast","at":[1,1,5]}`)
	server.Await(&server.Stdout, "Oil")

	for args, want := range map[string]string{"oil --admin-token=": "admin token is missing", "water": `no entity has "water"`} {
		refused := ambit(t, nil, append([]string{"watch", "--admin", ready["admin"], "--admin-token", testcluster.AdminToken}, strings.Fields(args)...)...)
		if code := refused.Wait(); code != 1 || !strings.Contains(refused.Stderr.String(), want) {
			t.Errorf("watch %s exited with %d: %s", args, code, refused.Stderr.String())
		}
	}

	plain := ambit(t, nil, "watch", "oil", "--admin", ready["admin"], "--admin-token", testcluster.AdminToken)
	asJSON := ambit(t, nil, "watch", "oil", "--admin", ready["admin"], "--admin-token", testcluster.AdminToken, "--json")
	plain.Await(&plain.Stdout, `"mark":"Oil"`)
	asJSON.Await(&asJSON.Stdout, "}\n")
	var state inspect.Line
	if err := json.NewDecoder(strings.NewReader(asJSON.Stdout.String())).Decode(&state); err != nil || state.Kind != "state" {
		t.Fatalf("the first line is %+v: %v", state, err)
	}
	give := func(op, rest string) { fmt.Fprintf(server.Stdin, `{"op":%q,"id":%q%s}`+"\n", op, state.Entity, rest) }

	give("teleport", `,"at":[900,1,5]`)
	plain.Await(&plain.Stdout, `hand-over "coast:0,0,0" -> "coast:`)
	// A reload migrates every group to new shards.
	savePlaced(t, dir, "oil,Barrel,1,1,5,Oil\nrum,Barrel,2,2,5,Rum\n")
	dev.Await(&dev.Stderr, "reloaded")
	give("set", `,"fields":{"mark":"Gin"}`)
	give("destroy", "")
	for _, watcher := range []*testcluster.Process{plain, asJSON} {
		if code, out := watcher.Wait(), watcher.Stdout.String(); code != 0 || strings.Contains(out, "gap") {
			t.Errorf("the watch exited with %d:\n%s%s", code, out, watcher.Stderr.String())
		}
	}
	plain.Await(&plain.Stdout, `change    mark "Oil" -> "Gin" (user ops)`)
	asJSON.Await(&asJSON.Stdout, `"kind":"change","name":"mark","from":"Oil","to":"Gin","user":"ops"`)
}
