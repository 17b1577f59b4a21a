package exec_test

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/report/finding"
	"github.com/ptxemu/ptxemu/internal/testing/testenv"
)

// runTorch checks Python with the given arguments, as if PyTorch's conda environment were active.
func runTorch(t testing.TB, args ...string) outcome {
	t.Helper()
	python := testenv.Tool(t, "TORCH_PYTHON", "torch_python")
	bin := filepath.Dir(python)
	env := []string{"CONDA_PREFIX=" + filepath.Dir(bin), "PATH=" + bin + ":" + os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1"}
	return runWith(t, env, slices.Concat([]string{"--check", "all", "--devices", "2", python}, args)...)
}

// Each script's first line says whether it is clean. One with a bug marks its line, and has a correction.
func TestPyTorchScripts(t *testing.T) {
	t.Parallel()
	scripts, _ := filepath.Glob("../../testdata/python/t*.py")
	if len(scripts) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(script)
			if err != nil {
				t.Fatal(err)
			}
			if kind := regexp.MustCompile(`^# expect: (.*)`).FindSubmatch(text)[1]; string(kind) != "clean" {
				o := runTorch(t, script).expect(t, 1)
				marked := func(at finding.Location) bool { return strings.HasSuffix(o.Sources[at.File].Lines[at.Line], "# BUG") }
				if !slices.ContainsFunc(o.only(t, finding.Kind(kind)).Locations, marked) {
					t.Errorf("the report does not name the bug's line:\n%s", o.stderr)
				}
			}
			if o := runTorch(t, script, "fixed").expect(t, 0); !strings.HasSuffix(o.stdout, "ok\n") {
				t.Errorf("the correct program did not finish:\n%s", o.stdout)
			}
		})
	}
}

// Triton's own cache key leaves the file out, and the cache outlives a checkout.
func TestTritonKernelInACopiedFile(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../testdata/python/triton_missing_mask.py")
	if err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(t.TempDir(), "moved.py")
	if err := os.WriteFile(script, text, 0o600); err != nil {
		t.Fatal(err)
	}
	runTorch(t, "../../testdata/python/triton_missing_mask.py").expect(t, 1)
	runTorch(t, script).expect(t, 1, "moved.py:19 in add")
}

func TestPyTorchOperators(t *testing.T) {
	t.Parallel()
	o := runTorch(t, "-m", "pytest", "-p", "no:cacheprovider", "testdata/pytorch/test_operators.py").expect(t, 0)
	if len(o.Warnings) > 0 {
		t.Errorf("there are warnings:\n%s", o.stderr)
	}
}

func TestPytestPlugin(t *testing.T) {
	t.Parallel()
	overrun := []string{"error[out-of-bounds]", "source's buffer", "tl.load(source + i)", "allocated at test_bugs.py:", "# launched"}
	want := map[string][]string{ // what each failure says
		"test_bug_overrun[False]":              overrun,
		"test_bug_overrun[True]":               overrun,
		"test_bug_in_backward":                 {"error[out-of-bounds]", "in backward", "# differentiated"},
		"test_bug_unwritten":                   {"error[uninitialized]: aten::sum", "bytes 0..3"},
		"test_bug_other_triangle":              {"error[uninitialized]: aten::linalg_solve_triangular"},
		"test_bug_missing_wait":                {"error[race]: aten::sum", "aten::fill_"},
		"test_bug_graph_input_freed":           {"error[use-after-free]: aten::sum"},
		"test_bug_operator_without_cpu_kernel": {"aten::batch_norm_stats", "is not supported"},
		"test_bug_sparse_kernel":               {"PyTorch's own kernel", "is not supported"},
		"test_bug_sparse_result":               {"aten::_to_sparse_csr", "is not supported"},
		"test_bug_profiler":                    {"torch.profiler", "is not supported"},
		"test_bug_after_a_refusal":             {"error[uninitialized]: aten::exp"},
		"test_after_a_fault":                   nil,
		"test_small_tile_in_place":             nil,
		"test_each_candidate_runs_once":        nil,
	}
	for _, workers := range []string{"0", "2"} {
		file := filepath.Join(t.TempDir(), "junit.xml")
		o := runTorch(t, "-m", "pytest", "-p", "no:cacheprovider", "-n", workers, "--junitxml", file, "testdata/pytorch/test_bugs.py")
		o.expect(t, 2, "test_bugs.py::test_bug_missing_wait")
		var results struct {
			Tests []struct {
				Name    string `xml:"name,attr"`
				Failure string `xml:"failure"`
			} `xml:"testsuite>testcase"`
		}
		text, err := os.ReadFile(file)
		if err != nil || xml.Unmarshal(text, &results) != nil || len(results.Tests) != len(want) {
			t.Fatalf("with %s workers, the results are not those of %d tests: %v\n%s", workers, len(want), err, o.stdout)
		}
		for _, test := range results.Tests {
			missing := slices.ContainsFunc(want[test.Name], func(text string) bool { return !strings.Contains(test.Failure, text) })
			if missing || want[test.Name] == nil && test.Failure != "" {
				t.Errorf("with %s workers, %s should fail with %q, but has:\n%s", workers, test.Name, want[test.Name], test.Failure)
			}
		}
	}
}

// BenchmarkPyTorch reports how long the first tensor takes once torch is imported, and then each x + 1 of 16 elements.
func BenchmarkPyTorch(b *testing.B) {
	const batch = 2000
	o := runTorch(b, "testdata/pytorch/timings.py", strconv.Itoa(b.N*batch)).expect(b, 0)
	var first, each float64
	if _, err := fmt.Sscan(o.stdout, &first, &each); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(first, "s/first-tensor")
	b.ReportMetric(each*1e9, "ns/op")
}
