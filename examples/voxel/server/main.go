// The sandbox's dedicated servers. Try: go run ./examples/voxel/server dev
package main

import (
	"github.com/ambit-net/ambit/examples/voxel"
	"github.com/ambit-net/ambit/host"
)

func main() {
	host.Main(voxel.Config())
}
