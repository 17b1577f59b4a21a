package bench

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/host"
)

// resident forgets the process's peak of resident memory so far, and returns a function that gives the next, in MB.
func resident(b *testing.B) (peak func() float64) {
	runtime.GC() // a second collection, below, empties the pools
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Fatalf("measuring memory needs Linux: %v", err)
	}
	return func() (kilobytes float64) {
		_, text, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
		must(fmt.Sscan(text, &kilobytes))
		return kilobytes * 1024 / 1e6
	}
}

// peakMegabytes returns how far the process's resident memory rises while work runs.
func peakMegabytes(b *testing.B, work func()) float64 {
	peak := resident(b)
	before := peak()
	work()
	return peak() - before
}

// BenchmarkMemory reports how far each program raises the process's peak memory, over the device memory that it touches.
func BenchmarkMemory(b *testing.B) {
	for name, checks := range map[string]check.Set{"default": check.Default, "all-checks": check.All} {
		for _, p := range programs {
			for _, scale := range []int{1, 10} {
				b.Run(fmt.Sprintf("%s/%s/x%d", name, p.name, scale), func(b *testing.B) {
					var taken, touched float64
					defer debug.SetGCPercent(debug.SetGCPercent(checks.GCPercent()))
					for b.Loop() {
						peak := resident(b)
						before := peak()
						h := start(b, must(os.ReadFile(dir+p.name+".ptx")), p.name, host.Options{Checks: checks})
						h.repeats, h.scale = max(p.repeats/scale/scale, 2), scale
						h.ready = func() { resident(b) } // the inputs were the host's until now
						p.run(h)
						taken, touched = max(taken, peak()-before), 0
						for _, size := range h.sizes {
							touched += float64(size) / 1e6
						}
						h.close()
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(touched, "device-MB")
					b.ReportMetric(taken/touched, "x-device-memory")
				})
			}
		}
	}
}
