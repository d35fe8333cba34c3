// Ambit runs, checks and inspects replicated game worlds. See ambit --help.
package main

import (
	"os"

	"github.com/ambit-net/ambit/internal/cli"
	"github.com/ambit-net/ambit/internal/demo"
)

func main() {
	os.Exit(cli.Ambit(demo.World()))
}
