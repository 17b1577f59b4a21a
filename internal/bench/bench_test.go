package bench

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/syntax"
)

const dir = "../../testdata/bench/"

// A harness runs one program, and times its launches alone, as the twins do.
type harness struct {
	testing.TB
	options engine.Options
	repeats int
	state   uint64
	context *memory.Context
	kernel  *engine.Kernel
	elapsed time.Duration
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (h *harness) buffer(data any) uint64 {
	bytes := must(binary.Append(nil, binary.LittleEndian, data))
	r := &memory.Region{Size: uint64(len(bytes)), Owner: h.context, Kind: alloctable.Device}
	if err := h.context.Space.Map(r); err != nil {
		h.Fatal(err)
	}
	copy(r.Bytes(r.Base, r.Size), bytes)
	return r.Base
}

func (h *harness) launch(grid, block dim, args ...uint64) {
	l := engine.Launch{Kernel: h.kernel, Grid: grid, Block: block, Options: h.options, Params: make([]byte, h.kernel.ParamBytes+8)}
	for i, p := range h.kernel.Params {
		binary.LittleEndian.PutUint64(l.Params[p.Offset:], args[i])
	}
	start := time.Now()
	result, err := l.Run(h.Context())
	if h.elapsed += time.Since(start); err != nil || len(result.Findings) > 0 {
		h.Fatal(err, result.Findings)
	}
}

// emulate runs p, requires the checksum that a GPU gave, and returns the seconds that its launches took.
func emulate(tb testing.TB, p program, repeats int, options engine.Options) float64 {
	h := &harness{TB: tb, options: options, repeats: repeats, state: 1, context: memory.NewSpace().NewContext(0)}
	h.kernel = must(must(engine.Load(must(syntax.Parse(p.name, must(os.ReadFile(dir+p.name+".ptx")))), h.context, nil)).Kernel(p.name))
	r, sum := h.context.Space.Find(p.run(h)), fnv.New64a()
	sum.Write(r.Bytes(r.Base, r.Size))
	line := fmt.Sprintf("\n%s %d %016x", p.name, repeats, sum.Sum64())
	if !strings.Contains(string(must(os.ReadFile(dir+"checksums.txt"))), line) {
		tb.Fatalf("%q is not among the recorded checksums", line)
	}
	for _, r := range h.context.Space.Live() {
		h.context.Space.Free(r, nil)
	}
	return h.elapsed.Seconds()
}

func TestChecksums(t *testing.T) {
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			emulate(t, p, 2, engine.Options{})
			emulate(t, p, 1, engine.Options{Path: engine.Portable, Jobs: 3})
			emulate(t, p, 1, engine.Options{Random: true, Seed: 1})
		})
	}
}

// twin builds p's native twin, and returns a function that runs it and gives its seconds.
func twin(b *testing.B, p program) func() float64 {
	binary := filepath.Join(b.TempDir(), p.name)
	if out, err := exec.Command("gcc", "-O2", "-mfma", "-ffp-contract=off", dir+p.name+".c", "-o", binary, "-lm").CombinedOutput(); err != nil {
		b.Fatalf("the twins need gcc on x86-64: %v\n%s", err, out)
	}
	return func() (seconds float64) {
		_, text, _ := strings.Cut(string(must(exec.Command(binary).Output())), "seconds=")
		must(fmt.Sscan(text, &seconds))
		return seconds
	}
}

// BenchmarkKernels reports each kernel's thread-instructions a second on one core, and its time over its
// twin's. Each figure is from the best of the runs, which other load on the machine disturbs least.
func BenchmarkKernels(b *testing.B) {
	for _, way := range []struct {
		name string
		path engine.Path
	}{{"fastest", engine.Fastest}, {"portable", engine.Portable}} {
		b.Run(way.name, func(b *testing.B) {
			var rates, ratios []float64
			report := func(b *testing.B, rate, ratio float64) {
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(rate, "Ginst/s")
				b.ReportMetric(rate*ratio, "twin-Ginst/s")
				b.ReportMetric(ratio, "x-native")
			}
			for _, p := range programs {
				b.Run(p.name, func(b *testing.B) {
					native, ours, theirs := twin(b, p), math.Inf(1), math.Inf(1)
					for b.Loop() {
						ours = min(ours, emulate(b, p, p.repeats, engine.Options{Jobs: 1, Path: way.path}))
						theirs = min(theirs, native())
					}
					rates, ratios = append(rates, p.instructions/ours/1e9), append(ratios, ours/theirs)
					report(b, p.instructions/ours/1e9, ours/theirs)
				})
			}
			b.Run("geomean", func(b *testing.B) { report(b, geomean(rates), geomean(ratios)) })
		})
	}
}

func geomean(values []float64) float64 {
	var sum float64
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}
