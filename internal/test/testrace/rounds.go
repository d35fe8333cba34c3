// Package testrace lets tests spend the race detector's time where there is concurrency to judge.
package testrace

// Rounds returns n, or a tenth of it under the race detector, which makes code some ten times slower.
// It is only for a seeded loop that runs on one goroutine.
func Rounds(n int) int {
	if Enabled {
		return (n + 9) / 10
	}
	return n
}
