// The shooter's servers, with its world and its page built in. Try: go run ./examples/shooter dev
package main

import (
	"embed"
	"io/fs"
	"log"

	"github.com/ambit-net/ambit/examples/shooter/rules"
	"github.com/ambit-net/ambit/examples/shooter/world"
	"github.com/ambit-net/ambit/host"
)

//go:embed page
var files embed.FS

func main() {
	walls, err := rules.ReadWalls(world.Files)
	if err != nil {
		log.Fatal(err)
	}
	page, err := fs.Sub(files, "page")
	if err != nil {
		log.Fatal(err)
	}
	host.Main(host.Config{World: world.Files, Logic: rules.New(walls), Page: page})
}
