package exec_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/ptxemu/ptxemu/internal/report/finding"
	"github.com/ptxemu/ptxemu/internal/testing/testenv"
)

// These test how calls of a math library are checked. Package liboracle tests what they compute.

func blasProgram(t testing.TB) string {
	t.Helper()
	return testenv.Compile(t, testenv.Tool(t, "CC", "cc"), "-g", "-O2", "-fPIC", "-fno-optimize-sibling-calls", "testdata/blas.c")
}

func TestCorrectLibraryCalls(t *testing.T) {
	t.Parallel()
	for scenario, want := range map[string]string{
		"exact": "3 4 3 -1 3 -3 6 3 3 5 ", "interleaved": "", "graph": "80", "moved": "72", "sparse-triangle": "1 2 ", "hermitian": "2 ",
	} {
		if o := run(t, "--check", "init,race", blasProgram(t), scenario).expect(t, 0); o.stdout != want || len(o.Findings) > 0 {
			t.Errorf("%s prints %q, want %q\n%s", scenario, o.stdout, want, o.stderr)
		}
	}
}

func TestLibraryFindingsUseTheCallersTerms(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		scenario     string
		kind         finding.Kind
		said, status string
	}{
		{"lda", finding.OutOfBounds, "cublasSgemm reads A as 2 x 2 with lda 3, which takes 20 bytes; it has 16", ""},
		{"member", finding.OutOfBounds, "cublasSgemmBatched writes C[1] as 2 x 2 with ldc 2, which takes 16 bytes; it has 12", ""},
		{"short-lda", finding.APIMisuse, "cublasSgemm: lda is 1, but must be at least 2, as A is stored as 2 x 2", "7"},
		{"destroyed", finding.APIMisuse, "cublasSscal: its handle has been destroyed", "1"},
		{"beta", finding.Uninitialized, "cublasSgemm reads C as 2 x 1 with ldc 2", ""},
		{"diagonal", finding.Uninitialized, "cublasStbmv reads A as a band stored as 2 x 3 with lda 2", ""},
		{"moved-and-used", finding.Uninitialized, "cublasSdot reads x", ""},
		{"sparse-diagonal", finding.Uninitialized, "cusparseSpSV_analysis reads A's csrValues", ""},
		{"imaginary", finding.Uninitialized, "cusolverDnCpotrf reads A", ""},
		{"host", finding.HostPointer, "cublasSscal writes x as 4 elements with incx 1", ""},
		{"device-alpha", finding.DevicePointer, "cublasSscal: host code dereferences", ""},
		{"misaligned", finding.Misaligned, "cublasSscal writes x as 2 elements with incx 1", ""},
		{"freed", finding.UseAfterFree, "cublasSdot reads x as 4 elements with incx 1", ""},
		{"race", finding.Race, "x as 2 elements with incx 2", ""},
	} {
		o := run(t, "--check", "init,race", blasProgram(t), c.scenario).expect(t, 1, c.said, "blas.c:")
		_ = o.only(t, c.kind)
		if !strings.HasPrefix(o.stdout, c.status) {
			t.Errorf("%s returns %s, want %s", c.scenario, o.stdout, c.status)
		}
	}
	if o := run(t, blasProgram(t), "absent").expect(t, 2, "cublasLtLoggerForceDisable is not supported"); o.stdout != "15" {
		t.Errorf("a function that is not emulated returns %s", o.stdout)
	}
}

// The mock is NVIDIA's library when the program is linked with it, and the user's replacement when it is preloaded.
func TestWhichLibraryWins(t *testing.T) {
	t.Parallel()
	cc, dir := testenv.Tool(t, "CC", "cc"), t.TempDir()
	for _, soname := range []string{"libcublas.so.12", "libcublas.so.13"} {
		script := dir + "/" + soname + ".map"
		if err := os.WriteFile(script, []byte(soname+" { global: *; };"), 0o600); err != nil {
			t.Fatal(err)
		}
		mock := testenv.Produce(t, cc, "-shared", "-fPIC", "-DREPLACEMENT", "-Wl,-soname,"+soname, "-Wl,--version-script="+script,
			"testdata/blas.c", "-o", dir+"/"+soname)
		program := testenv.Produce(t, cc, "-fPIC", "testdata/blas.c", "-Wl,--no-as-needed,--disable-new-dtags,-rpath,"+dir, mock, "-o", mock+".program")
		linked := run(t, program, "scal").expect(t, 0)
		preloaded := runWith(t, []string{"LD_PRELOAD=" + mock}, program, "scal").expect(t, 0)
		if linked.stdout != "0" || preloaded.stdout != "42" {
			t.Errorf("with %s in its RPATH the call returns %s, and with it preloaded %s", soname, linked.stdout, preloaded.stdout)
		}
	}
}

// BenchmarkSgemm times a 1024-cubed cublasSgemm with every check, against plain loops from cc -O2 in the same run.
func BenchmarkSgemm(b *testing.B) {
	o := run(b, "--check", "all", blasProgram(b), "time", strconv.Itoa(b.N)).expect(b, 0)
	var library, loops float64
	if _, err := fmt.Sscan(o.stdout, &library, &loops); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(library*1e9/float64(b.N), "ns/op")
	b.ReportMetric(library/loops, "x-C")
}
