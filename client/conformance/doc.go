// Package conformance holds every SDK to the same behaviour. The cases are data, in the folders cases and datagram. The
// tests write them from stories, and play them through the Go SDK or through another SDK's player. docs/conformance.md
// has the formats.
package conformance
