package exec_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/report/finding"
	"github.com/ptxemu/ptxemu/internal/testing/testenv"
)

// hostMemoryProgram needs no toolkit: its references to CUDA are weak, and the preloaded libraries satisfy them.
func hostMemoryProgram(t testing.TB, flags string) string {
	t.Helper()
	usual := []string{"-x", "c++", "-w", "-fPIE", "-pie", "testdata/host_memory.c", "-pthread", "-ldl"}
	return testenv.Compile(t, testenv.Tool(t, "CXX", "c++"), append(usual, strings.Fields(flags)...)...)
}

// hostMemorySizes is how many sizes of block the program tries: some for each of the stand-in's tables.
const hostMemorySizes = 13

var hostMemoryBugs = []struct {
	name  string
	kind  finding.Kind
	count int
	said  string
}{
	{"past_each_size", finding.OutOfBounds, hostMemorySizes, "2-byte read runs 1 byte past the end of a 1-byte host heap allocation"},
	{"past_calloc", finding.OutOfBounds, 1, "1000 bytes of host heap memory, allocated at host_memory.c:"},
	{"past_realloc", finding.OutOfBounds, 1, "runs 1 byte past the end of a 1000-byte"},
	{"past_aligned", finding.OutOfBounds, 1, "runs 1 byte past the end of a 1024-byte"},
	{"past_vector", finding.OutOfBounds, 1, "runs 4 bytes past the end of a 256-byte"},
	{"past_size", finding.OutOfBounds, 1, "runs 252 bytes past the end of reserved"},
	{"before_block", finding.OutOfBounds, 1, "starts 2 bytes before the start of a 1000-byte"},
	{"past_rows", finding.OutOfBounds, 1, "cudaMemcpy2D: 112-byte read runs 48 bytes past"},
	{"past_vector_of_cublas", finding.OutOfBounds, 1, "cublasSetVector: 76-byte read runs 36 bytes past"},
	{"narrow_scalar", finding.OutOfBounds, 1, "cublasDscal: 8-byte read runs 4 bytes past"},
	{"write_past_block", finding.OutOfBounds, 1, "cuMemcpyDtoH: 200-byte write runs 100 bytes past"},
	{"freed_each_size", finding.UseAfterFree, hostMemorySizes, "after it was freed"},
	{"freed_in_thread", finding.UseAfterFree, 1, ", freed at host_memory.c:"},
	{"freed_and_replaced", finding.UseAfterFree, 5, "after it was freed"},
	{"freed_after_many_copies", finding.UseAfterFree, 1, "after it was freed"},
	{"shrunk_after_many_copies", finding.OutOfBounds, 1, "runs 500 bytes past the end of a 500-byte"},
	{"past_global", finding.OutOfBounds, 1, "runs 4 bytes past the end of table"},
	{"past_local", finding.OutOfBounds, 1, "8-byte write runs 4 bytes past the end of total"},
	{"past_local_in_lambda", finding.OutOfBounds, 1, "runs 2 bytes past the end of corner"},
	{"past_callers_local", finding.OutOfBounds, 1, "runs 36 bytes past the end of shape"},
	{"past_frame", finding.OutOfBounds, 1, "past the end of the frame of past_frame()"},
	{"returned_local", finding.UseAfterReturn, 1, "in the frame of a function that has returned"},
	{"graph_of_dead_frame", finding.UseAfterReturn, 1, "12-byte write of result after its function has returned"},
	{"graph_of_ended_block", finding.UseAfterReturn, 1, "4-byte read of step after its block has ended"},
	{"graph_of_freed_block", finding.UseAfterFree, 1, "the copy was put in the graph at host_memory.c:"},
	{"registered_freed", finding.APIMisuse, 1, "is freed while it is registered"},
	{"registered_local", finding.APIMisuse, 1, "the frame of register_local() has ended while it is registered"},
	{"registered_moved", finding.APIMisuse, 1, "is moved by realloc while it is registered"},
	{"registered_unmapped", finding.APIMisuse, 1, "is unmapped while it is registered"},
}

// heapLayouts has a check for each: under race, larger blocks get pages of their own.
var heapLayouts = []string{"sync", "race"}

func TestHostMemoryBugs(t *testing.T) {
	t.Parallel()
	program := hostMemoryProgram(t, "-g")
	for _, bug := range hostMemoryBugs {
		t.Run(bug.name, func(t *testing.T) {
			for _, check := range heapLayouts {
				o := run(t, "--check", check, program, bug.name).expect(t, 1, bug.said)
				o.printed(t, "done\n")
				if f := o.only(t, bug.kind); f.Count != bug.count {
					t.Errorf("under %s, seen %d times, want %d", check, f.Count, bug.count)
				}
			}
		})
	}
}

func TestHostStackBugsInOtherBuilds(t *testing.T) {
	t.Parallel()
	optimised, bare := hostMemoryProgram(t, "-g -O2 -fstack-protector-strong"), hostMemoryProgram(t, "-s")
	run(t, optimised, "past_local").expect(t, 1, "past the end of total")
	run(t, optimised, "past_local_on_the_way_up").expect(t, 1, "past the end of scale")
	run(t, optimised, "past_local_in_a_shared_slot").expect(t, 1, "past the end of few")
	run(t, optimised, "past_callers_local").expect(t, 1, "past the end of shape")
	run(t, optimised, "graph_of_ended_block").expect(t, 1, "read of step after its") // which may end in a tail call
	run(t, bare, "past_callers_local").expect(t, 1, "past the end of a function's frame")
	run(t, bare, "graph_of_dead_frame").expect(t, 1, "after its function has returned")
}

func TestCallsThatTwoBlocksShare(t *testing.T) {
	t.Parallel()
	run(t, hostMemoryProgram(t, "-g -O2"), "right_merged_launches").expect(t, 0).printed(t, "done\n")
}

func TestHostMemoryBugsUnderAddressSanitizer(t *testing.T) {
	t.Parallel()
	program := hostMemoryProgram(t, "-g -fsanitize=address")
	for name, said := range map[string]string{
		"past_calloc":                "1001-byte read of host memory runs 1 byte past the end of an object",
		"before_block":               "starts outside any object",
		"freed_and_replaced":         "is of a block that was freed",
		"past_another_threads_local": "5-byte write of host memory runs 1 byte past",
		"past_literal":               "runs 1 byte past",
		"past_varying":               "runs 1 byte past",
		"ended_block":                "is of a local variable that has ended",
	} {
		runWith(t, []string{"ASAN_OPTIONS=detect_leaks=0"}, program, name).expect(t, 1, said).printed(t, "done\n")
	}
}

func TestRightUsesOfHostMemory(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-g", "-g -O2 -fstack-protector-strong", "-s", "-g -fsanitize=address", "-g -DOWN_ALLOCATOR"} {
		t.Run(flags, func(t *testing.T) {
			env := []string{"ASAN_OPTIONS=detect_leaks=0"}
			for _, check := range heapLayouts {
				runWith(t, env, "--check", check, hostMemoryProgram(t, flags), "right").expect(t, 0).printed(t, "done\n")
			}
		})
	}
}

// BenchmarkAllocations gives the CPU time of programs that do little but allocate, with the stand-in's heap tables
// and without, as a ratio.
func BenchmarkAllocations(b *testing.B) {
	program := testenv.Compile(b, testenv.Tool(b, "CXX", "c++"), "-O2", "testdata/allocations.cpp", "-pthread")
	for _, work := range []string{"pairs", "map", "strings", "threads"} {
		b.Run(work, func(b *testing.B) {
			var checked, native float64
			for b.Loop() {
				checked += seconds(b, run(b, "--require-cuda-init", "no", program, work).expect(b, 0).stdout)
				printed, _ := exec.Command(program, work).Output()
				native += seconds(b, string(printed))
			}
			b.ReportMetric(checked/native, "x-native")
		})
	}
}

// qemu runs the program and the stand-ins at their own addresses, so ptxemu can read them. It hides which mapping is the heap.
func TestHostMemoryOnArm64(t *testing.T) {
	t.Parallel()
	cc, qemu := testenv.Tool(t, "ARM64_CC", "aarch64-linux-gnu-gcc"), testenv.Tool(t, "ARM64_QEMU", "qemu-aarch64")
	program := testenv.Compile(t, cc, "-g", "-w", "testdata/host_memory.c")
	env := []string{"CC=" + cc, "XDG_CACHE_HOME=" + t.TempDir(), "QEMU_LD_PREFIX=/usr/aarch64-linux-gnu"}
	runWith(t, env, qemu, program, "right").expect(t, 0).printed(t, "done\n")
	runWith(t, env, qemu, program, "past_each_size").expect(t, 1, "seen 13 times")
	runWith(t, env, qemu, program, "past_callers_local").expect(t, 1, "runs 36 bytes past the end of shape")
	runWith(t, env, qemu, program, "graph_of_dead_frame").expect(t, 1, "write of result after its function has returned")
}
