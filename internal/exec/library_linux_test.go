package exec_test

import (
	"bytes"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/shim"
	"github.com/ptxemu/ptxemu/internal/testing/testenv"
)

// A library that only this test binary has, added as any other package would add one.
func init() {
	family := api.Register(&api.Family{
		Libraries: []*api.Library{{
			Library:   shim.Library{Soname: "libexample.so.3", SymbolVersion: "libexample.so.3"},
			Functions: "exampleSum waits\nexampleAbsent",
		}},
		Status: func(_ *api.Entry, err error) (uint64, string) {
			if errors.Is(err, errcode.NotSupported) {
				return 15, "EXAMPLE_NOT_SUPPORTED"
			}
			return 0, "EXAMPLE_SUCCESS"
		},
	})
	// More of each kind of argument than there are registers for.
	family.Define("exampleSum", func(_ *api.Call, _ api.Current,
		a1 int32, f1 float32, a2 int64, f2 float64, a3 int32, f3 float32, a4 int64, f4 float64, a5 int32, f5 float32, a6 int64, f6 float64,
		a7 int32, f7 float32, a8 int64, f8 float64, a9 int32, f9 float32, a10 int64, f10 float64, a11 int32, f11 float32, sum api.Out[float64],
	) error {
		integers := int64(a1+a3+a5+a7+a9+a11) + a2 + a4 + a6 + a8 + a10
		return sum.Set(float64(integers) + float64(f1+f3+f5+f7+f9+f11) + f2 + f4 + f6 + f8 + f10)
	})
}

func TestAnotherPackagesLibrary(t *testing.T) {
	t.Parallel()
	program := testenv.Compile(t, testenv.Tool(t, "CC", "cc"), "testdata/example.c", "-ldl")
	var stdout, trace bytes.Buffer
	o, err := exec.Run(t.Context(), exec.Command{Args: []string{program}, Env: os.Environ(), Stdout: &stdout, Stderr: os.Stderr, Trace: &trace})
	if err != nil || stdout.String() != "0 71.5 15 0\n" {
		t.Errorf("the program printed %q: %v", &stdout, err)
	}
	if len(o.Failures) != 1 || !strings.HasPrefix(o.Failures[0], "exampleAbsent is not supported") {
		t.Errorf("the failures are %q", o.Failures)
	}
	const want = `exampleSum(1, 0.5, 2, 0.5, 3, 0.5, 4, 0.5, 5, 0.5, 6, 0.5, 7, 0.5, 8, 0.5, 9, 0.5, 10, 0.5, 11, 0.5, [71.5]) = EXAMPLE_SUCCESS
exampleAbsent() = EXAMPLE_NOT_SUPPORTED
cudaGetLastError() = cudaSuccess
`
	if diff := cmp.Diff(want, regexp.MustCompile(`(?m)^\[\d+:1\] `).ReplaceAllString(trace.String(), "")); diff != "" {
		t.Errorf("the trace differs (-want +got):\n%s", diff)
	}
}
