// Ambit runs, checks and inspects replicated game worlds. See ambit --help.
package main

import (
	"os"

	"github.com/ambit-net/ambit/internal/cmd/cli"
	"github.com/ambit-net/ambit/internal/cmd/demo"
)

func main() {
	os.Exit(cli.Ambit(demo.World()))
}
