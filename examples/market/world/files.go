// Package world is the market's map and types, and the typed code for them.
package world

import "embed"

//go:generate go run github.com/ambit-net/ambit/cmd/ambit gen . --go .

// Files is the world as a host loads it.
//
//go:embed world.yaml *.proto *.csv
var Files embed.FS
