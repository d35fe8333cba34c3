// The market's servers, with its world built in. Try: go run ./examples/market dev
package main

import (
	"github.com/ambit-net/ambit/examples/market/rules"
	"github.com/ambit-net/ambit/examples/market/world"
	"github.com/ambit-net/ambit/host"
)

func main() {
	host.Main(host.Config{World: world.Files, Logic: rules.New()})
}
