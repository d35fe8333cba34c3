//go:build !race

package testrace

const divisor = 1
