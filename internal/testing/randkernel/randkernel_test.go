package randkernel_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/job"
	"github.com/ptxemu/ptxemu/internal/job/runner"
	"github.com/ptxemu/ptxemu/internal/testing/emulate"
	"github.com/ptxemu/ptxemu/internal/testing/randkernel"
	"github.com/ptxemu/ptxemu/internal/testing/testenv"
)

var (
	kernels        = flag.Int("kernels", 180, "how many kernels to run on each of the engine's paths")
	allChecksEvery = flag.Int("all-checks-every", 13, "run one in `N` of the recorded kernels with all checks on")
)

// TestMain spends memory to save time: most of the work is parsing, whose garbage is short-lived.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(1 << 30) // idle cores outlive a collection, so each would let the next come later
	m.Run()
}

// forSeeds tries the seeds below n on all cores, and reports the first few that fail.
func forSeeds(t *testing.T, n int, try func(seed int) error) {
	t.Helper()
	errs, workers := make([]error, n), runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for seed := first; seed < n; seed += workers {
				errs[seed] = try(seed)
			}
		})
	}
	group.Wait()
	var failed []int
	for seed, err := range errs {
		if err != nil {
			failed = append(failed, seed)
			if len(failed) <= 5 {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
	}
	if failed != nil {
		t.Errorf("%d of %d failed: %v", len(failed), n, failed[:min(len(failed), 50)])
	}
}

func TestAgreesWithGPU(t *testing.T) {
	replay(t, "testdata/hardware.json", func(seed uint64) *randkernel.Kernel { return randkernel.Generate(seed, randkernel.Options{}) })
}

func TestContractsAsPtxasDoes(t *testing.T) {
	replay(t, "testdata/unrounded.json", randkernel.GenerateUnrounded)
}

// replay holds the kernels of a generator to a recording of them.
func replay(t *testing.T, file string, generate func(seed uint64) *randkernel.Kernel) {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var recording randkernel.Recording
	if err := json.Unmarshal(data, &recording); err != nil || recording.Version != randkernel.RecordingVersion {
		t.Fatalf("recording of version %d: %v", recording.Version, err)
	}
	recorded := make([]*randkernel.Kernel, len(recording.Outputs))
	for seed := range recorded {
		recorded[seed] = generate(uint64(seed))
	}
	if randkernel.Fingerprint(recorded) != recording.Kernels {
		t.Fatal("the generator has changed since the recording was made; see ./record")
	}

	forSeeds(t, len(recorded), func(seed int) error {
		j, err := emulate.JobOf(recorded[seed], 1)
		if err != nil {
			return err
		}
		checks := check.Default
		if seed%*allChecksEvery == 0 { // the kernels are correct, so any finding is a false alarm
			checks = check.All
		}
		got, err := emulate.Run(j, checks, engine.Options{Jobs: 1 + seed%3/2})
		switch {
		case err != nil:
			return err
		case len(got.Findings) > 0:
			return got.Findings[0]
		case randkernel.Digest(got.Buffers["out"]) != recording.Outputs[seed]:
			return fmt.Errorf("the output is %s, and the %s gave %s", randkernel.Digest(got.Buffers["out"]), recording.Card.Name, recording.Outputs[seed])
		}
		return nil
	})
}

func TestPathsAgree(t *testing.T) {
	const firstSeed = 1 << 32 // clear of those recorded
	var kinds sync.Map
	forSeeds(t, *kernels, func(seed int) error {
		k := randkernel.Generate(firstSeed+uint64(seed), randkernel.Options{
			Faults: seed%2 == 1, Fusable: seed%3 == 0, Independent: seed%3 == 1, Heap: seed%9 == 2,
		})
		j, err := emulate.JobOf(k, 1)
		if err != nil {
			return err
		}
		run := func(path engine.Path) (emulate.Result, error) {
			return emulate.Run(j, check.Default, engine.Options{Jobs: 1, Path: path, KeepGoing: seed%4 == 3})
		}
		want, err := run(engine.Plain)
		if err != nil {
			return err
		}
		for _, f := range want.Findings {
			if seed%2 == 0 {
				return f
			}
			kinds.Store(string(f.Kind), true)
		}
		for _, path := range []engine.Path{engine.Portable, engine.Interpreted, engine.Eager} {
			got, err := run(path)
			if err != nil {
				return err
			}
			if diff := emulate.Diff(want, got); diff != "" {
				return fmt.Errorf("path %d differs from the plain one:\n%s", path, diff)
			}
		}
		return nil
	})
	for _, kind := range strings.Fields("out-of-bounds misaligned null-pointer wild-pointer read-only") {
		if _, ok := kinds.Load(kind); !ok {
			t.Errorf("no kernel had a finding of kind %s", kind)
		}
	}
}

func TestMiscompiledKernelsFollowTheManual(t *testing.T) {
	j, err := job.Request{File: "testdata/miscompiled.toml"}.Load()
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := runner.Run(t.Context(), j, runner.Options{})
	defer outcome.Free()
	if err != nil || len(outcome.Findings) > 0 {
		t.Fatal(err, outcome.Findings)
	}
	for _, e := range j.Expects {
		if err := e.Check(outcome.Bytes(e.Buffer)); err != nil {
			t.Error(err)
		}
	}
}

func TestKernelsAssemble(t *testing.T) {
	ptxas := filepath.Join(filepath.Dir(testenv.Tool(t, "NVCC", "nvcc")), "ptxas")
	dir := t.TempDir()
	forSeeds(t, 12, func(seed int) error {
		file := filepath.Join(dir, fmt.Sprint(seed, ".ptx"))
		if err := os.WriteFile(file, []byte(randkernel.Generate(uint64(seed), randkernel.Options{Faults: true, Heap: seed == 0}).PTX), 0o600); err != nil {
			return err
		}
		out, err := exec.Command(ptxas, "-arch", "sm_90", "-o", file+".cubin", file).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
}
