package cpu

import (
	"time"

	"golang.org/x/sys/windows"
)

// Used returns the time for which the process's threads have run, in the kernel too.
func Used() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) // A process may always ask of itself.
	return span(kernel) + span(user)
}

// span reads a Filetime that is a length of time, in units of 100 ns.
func span(t windows.Filetime) time.Duration {
	return time.Duration(int64(t.HighDateTime)<<32|int64(t.LowDateTime)) * 100
}
