package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestDevReloadsASavedWorldOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	dir := worldDir(t)
	dev := ambit(t, anyPorts, "dev", dir, "--bots", "2")
	viewer := ambit(t, nil, "connect", dev.Ready()["url"], "--user", "ada", "--role", "spectator")
	fmt.Fprintln(viewer.Stdin, `{"op":"view","map":"coast","at":[500,500,5]}`)
	viewer.Await(&viewer.Stdout, "Dark rum")

	save := func(row string) {
		if err := os.WriteFile(filepath.Join(dir, "coast.csv"), []byte("name,type,x,y,z,mark\n"+row), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("oil,Barel,501,501,5,Lamp oil")
	dev.Await(&dev.Stderr, "coast.csv:2")
	save("oil,Barrel,501,501,5,Lamp oil")
	dev.Await(&dev.Stderr, "clients stayed connected")
	viewer.Await(&viewer.Stdout, "Lamp oil")
}
