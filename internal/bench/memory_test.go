package bench

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/host"
)

// peakMegabytes returns how far the process's resident memory rises while work runs.
func peakMegabytes(b *testing.B, work func()) float64 {
	highest := func() (kilobytes float64) {
		_, text, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
		must(fmt.Sscan(text, &kilobytes))
		return kilobytes
	}
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Fatalf("measuring memory needs Linux: %v", err)
	}
	before := highest()
	work()
	return (highest() - before) * 1024 / 1e6
}

// BenchmarkMemory reports the memory that saxpy takes over the device memory that it touches, at two sizes.
func BenchmarkMemory(b *testing.B) {
	for _, checks := range []check.Set{check.Default, check.All} {
		for _, n := range []int{10e6, 100e6} {
			b.Run(fmt.Sprintf("%s/%dMB", strings.Join(checks.Names(), ","), 8*n/1e6), func(b *testing.B) {
				var peak float64
				for b.Loop() {
					peak = peakMegabytes(b, func() {
						h := start(b, must(os.ReadFile(dir+"saxpy.ptx")), "saxpy", host.Options{Checks: checks})
						defer h.close()
						x, y, chunk := h.allocate(4*n), h.allocate(4*n), make([]byte, 1e6)
						for at := uint64(0); at < uint64(4*n); at += uint64(len(chunk)) {
							h.check(errors.Join(h.context.Write(host.Call{}, x+at, chunk), h.context.Write(host.Call{}, y+at, chunk)))
						}
						for range 2 {
							h.launch(dim{(n + 255) / 256, 1, 1}, dim{256, 1, 1}, uint64(n), f32(0.7), x, y)
						}
					})
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(peak/(8*float64(n)/1e6), "x-device-memory")
			})
		}
	}
}
