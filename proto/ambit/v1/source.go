// Package ambitv1 holds the options with which a world's .proto files describe replication.
package ambitv1

import _ "embed"

// Source is the text of ambit/v1/options.proto, which every world imports.
//
//go:embed options.proto
var Source string
