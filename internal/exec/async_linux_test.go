package exec_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

func TestTensorCopiesAndMapsAreTheGPUs(t *testing.T) {
	t.Parallel()
	recorded, err := txtar.ParseFile("testdata/tensor.txtar")
	if err != nil {
		t.Fatal(err)
	}
	program := cudaProgram(t, nvcc(t), "testdata/tensor.cu", "-lcuda")
	for _, scenario := range recorded.Files {
		// The program prints a line for each case, and stops at a fault.
		want, got := string(scenario.Data), ""
		for len(got) < len(want) {
			more := run(t, program, scenario.Name, strconv.Itoa(strings.Count(got, "\n"))).expect(t, 1).stdout
			if got += more; more == "" {
				break
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-GPU +ptxemu):\n%s", scenario.Name, diff)
		}
	}
}

// The toolkit's headers use mbarriers differently for Ampere and for Hopper.
func TestTheToolkitsBarriersAndPipelinesAreClean(t *testing.T) {
	t.Parallel()
	for _, arch := range []string{"-arch=compute_80", "-arch=compute_90"} {
		program := cudaProgram(t, nvcc(t), "testdata/barriers.cu", arch)
		run(t, "--check", "all", program).expect(t, 0)
		run(t, "--check", "all", "--schedule", "random", "--seed", "3", program).expect(t, 0)
	}
}
