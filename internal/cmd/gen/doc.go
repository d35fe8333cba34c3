// Package gen writes code for a game: typed access to its world, and the files that it starts from.
// It knows nothing of nodes.
package gen
