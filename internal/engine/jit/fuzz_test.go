package jit_test

import (
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"runtime/debug"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/job"
	"github.com/ptxemu/ptxemu/internal/testing/emulate"
	"github.com/ptxemu/ptxemu/internal/testing/randkernel"
)

var kernels = flag.Uint64("kernels", 80, "how many seeds the compiler is tried with, when it is not being fuzzed")

// TestMain spends memory to save time. Collections would also take away the cores that hold the compiled code.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(1 << 30) // idle cores outlive a collection, so each would let the next come later
	m.Run()
}

// FuzzCompiler requires the same memory, findings and count of accesses from compiled code as from the interpreter.
func FuzzCompiler(f *testing.F) {
	for seed := range *kernels {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		g.faults = g.chance(25)
		source, j, err := pick(g, racyJob, racyJob, racyJob, racyJob, correctJob)(g)
		if err != nil {
			t.Fatalf("%v in\n%s", err, source)
		}
		checks, keepGoing := pick(g, check.Default, check.Default, check.Default|check.Init, check.All), g.chance(70)
		run := func(path engine.Path) emulate.Result {
			result, err := emulate.Run(j, checks, engine.Options{Jobs: 1, KeepGoing: keepGoing, Path: path})
			if err != nil {
				t.Fatal(err)
			}
			return result
		}
		if diff := emulate.Diff(run(engine.Interpreted), run(engine.Eager)); diff != "" {
			t.Fatalf("%s\nafter\n%s", diff, source)
		}
	})
}

// launches is how often each kernel runs, so that code is used by other launches than the one that compiled it.
const launches = 4

func racyJob(g *generator) (string, *job.Job, error) {
	block := pick(g, [3]int{32, 1, 1}, [3]int{64, 1, 1}, [3]int{96, 1, 1}, [3]int{16, 4, 1}, [3]int{4, 16, 1}, [3]int{50, 1, 1}, [3]int{320, 1, 1})
	grid := [3]int{3 + 400/(block[0]*block[1]), 1, 1}
	random := func() (data []byte) {
		for range memoryBytes / 8 {
			data = binary.LittleEndian.AppendUint64(data, g.Uint64())
		}
		return data
	}
	source := g.kernel(block)
	j, err := emulate.NewJob(source)
	in, out := emulate.AddBuffer(j, "in", random()), emulate.AddBuffer(j, "out", random())
	results := emulate.AddBuffer(j, "results", make([]byte, resultBytes*grid[0]*block[0]*block[1]))
	for range launches {
		n := job.Arg{Bytes: binary.LittleEndian.AppendUint32(nil, pick[uint32](g, 3, 3, 64, 200))}
		j.Launches = append(j.Launches, job.Launch{Kernel: "k", Grid: grid, Block: block, Args: []job.Arg{in, out, results, n}})
		in, out = out, in
	}
	return source, j, err
}

func correctJob(g *generator) (string, *job.Job, error) {
	k := randkernel.Generate(g.Uint64(), randkernel.Options{Faults: g.faults, Fusable: g.chance(30), Independent: g.chance(30), Heap: g.chance(10)})
	j, err := emulate.JobOf(k, launches)
	return k.PTX, j, err
}
