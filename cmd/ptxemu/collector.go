package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets the heap grow by a percentage between collections, unless the user has chosen one. A small heap may
// grow by more, or it would be collected at every megabyte or two, each time on a core that the kernel could use.
func paceCollector(percent int) {
	const headroom, defaultPercent = 3 << 19, 100
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	wanted := min(100*headroom/max(live[0].Value.Uint64(), 1), defaultPercent)
	debug.SetGCPercent(max(int(wanted), percent))
	if percent < defaultPercent {
		runtime.AddCleanup(new(*byte), paceCollector, percent) // after the next collection
	}
}
