package node

import (
	"os"
	"runtime/debug"
)

// KeepHeapSmall is for a command that runs a gateway, and has its process to itself. A tick makes little garbage, so
// collecting twice as often costs a few percent of CPU and saves a quarter of its memory. GOGC overrides it.
func KeepHeapSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
