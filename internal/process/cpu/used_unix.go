//go:build unix

package cpu

import (
	"syscall"
	"time"
)

// Used returns the time for which the process's threads have run, in the kernel too.
func Used() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
