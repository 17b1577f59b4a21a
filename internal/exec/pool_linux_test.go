package exec_test

import (
	"testing"

	"github.com/ptxemu/ptxemu/internal/report/finding"
	"github.com/ptxemu/ptxemu/internal/testing/testenv"
)

// $NVTX_INCLUDE is the folder that holds nvtx3/nvToolsExtMem.h.
func TestAnnotatedPool(t *testing.T) {
	t.Parallel()
	program := cudaProgram(t, nvcc(t), "-I"+testenv.Folder(t, "NVTX_INCLUDE"), "testdata/pool.cu")
	if o := run(t, program, "correct").expect(t, 0); o.stdout != "7 1999 cudaSuccess\n" {
		t.Errorf("the correct program printed %q", o.stdout)
	}
	run(t, "--check", "init", program, "refilled").expect(t, 0)
	_ = run(t, "--check", "init", program, "stale").expect(t, 1, "value from y", "bytes 124..127").only(t, finding.Uninitialized)
	for _, test := range []struct {
		use   string
		kind  finding.Kind
		count int
		said  []string
	}{
		{"overrun", finding.OutOfBounds, 24, []string{
			"4-byte write just past the end of x", "x is 4000 bytes of pool memory (argument 1), allocated at pool.cu:24", "pool.cu:126",
		}},
		{"neighbour", finding.OutOfBounds, 24, []string{"just past the end of x"}},
		{"gather", finding.UseAfterFree, 1, []string{"read of z after it was freed", "checked 2 launches"}},
		{"underrun", finding.OutOfBounds, 1, []string{"just before the start of y"}},
		{"shrunk", finding.OutOfBounds, 1, []string{"x is 3996 bytes"}},
		{"nested", finding.OutOfBounds, 1, []string{"just past the end of z"}},
		{"untouched", finding.OutOfBounds, 32, []string{"write of arena, none of which has been handed out"}},
		{"copy", finding.OutOfBounds, 1, []string{"4004-byte read runs 4 bytes past the end of x"}},
		{"freed", finding.UseAfterFree, 1000, []string{"write of x after it was freed", "freed at pool.cu:40"}},
		{"reset", finding.UseAfterFree, 1, []string{"cudaMemset", "write of x after it was freed"}},
		{"twice", finding.InvalidFree, 1, []string{"x was freed already"}},
		{"overlap", finding.APIMisuse, 1, []string{"overlaps x, which is still in use"}},
	} {
		t.Run(test.use, func(t *testing.T) {
			if f := run(t, program, test.use).expect(t, 1, test.said...).only(t, test.kind); f.Count != test.count {
				t.Errorf("it counts %d, want %d", f.Count, test.count)
			}
		})
	}
}
