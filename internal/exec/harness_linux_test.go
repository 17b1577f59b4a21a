package exec_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ptxemu/ptxemu/internal/finding"
	"github.com/ptxemu/ptxemu/internal/report"
	"github.com/ptxemu/ptxemu/internal/testenv"
)

// The tests run the real command on real CUDA programs. $NVCC, or else nvcc on the PATH, builds them.
// $NVCC12 names the compiler of CUDA 12, for the tests that need that version.

var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "exec-test-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

var once sync.Map // of func() error, by the file that it makes

// produce runs a command that makes the file given last, once for all tests and not at all if the file exists.
func produce(t testing.TB, command ...string) string {
	t.Helper()
	file := command[len(command)-1]
	build, _ := once.LoadOrStore(file, sync.OnceValue(func() error {
		if _, err := os.Stat(file); err == nil {
			return nil
		}
		partial := fmt.Sprint(file, ".", os.Getpid())
		if said, err := exec.Command(command[0], slices.Concat(command[1:len(command)-1], []string{partial})...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", command, err, said)
		}
		return os.Rename(partial, file)
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return file
}

func ptxemu(t testing.TB) string {
	t.Helper()
	return produce(t, "go", "build", "-C", "../../cmd/ptxemu", "-o", filepath.Join(scratch, "ptxemu"))
}

func nvcc(t testing.TB) string   { t.Helper(); return testenv.Tool(t, "NVCC", "nvcc") }
func nvcc12(t testing.TB) string { t.Helper(); return testenv.Tool(t, "NVCC12", "nvcc-12") }

// inToolkit returns a folder of the compiler's toolkit, such as "include".
func inToolkit(t testing.TB, compiler, folder string) string {
	t.Helper()
	compiler, err := filepath.EvalSymlinks(compiler)
	found, _ := filepath.Glob(filepath.Join(filepath.Dir(compiler), "../targets/*", folder))
	if err != nil || len(found) == 0 {
		t.Fatalf("%s has no %s: %v", compiler, folder, err)
	}
	return found[0]
}

// compile builds a program. It is kept between runs, under the hash of the command and the files that it names.
func compile(t testing.TB, compiler string, args ...string) string {
	t.Helper()
	here, _ := os.Getwd() // the debug information names it
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, here, compiler, args)
	for _, arg := range args {
		if text, err := os.ReadFile(arg); err == nil {
			hash.Write(text)
		}
	}
	cache, err := os.UserCacheDir()
	if cache = filepath.Join(cache, "ptxemu-test"); err != nil || os.MkdirAll(cache, 0o700) != nil {
		cache = scratch
	}
	return produce(t, slices.Concat([]string{compiler}, args, []string{"-o", filepath.Join(cache, fmt.Sprintf("%x", hash.Sum(nil)[:8]))})...)
}

// cudaProgram builds a program as the manual tells users to.
func cudaProgram(t testing.TB, compiler string, args ...string) string {
	t.Helper()
	usual := []string{"-std=c++17", "-arch=sm_90", "-g", "-lineinfo", "-cudart", "shared", "-L" + inToolkit(t, compiler, "lib/stubs")}
	return compile(t, compiler, append(usual, args...)...)
}

// An outcome is what came of `ptxemu exec`.
type outcome struct {
	report.Report
	status         int
	stdout, stderr string
}

// run runs `ptxemu exec` with the given arguments.
func run(t testing.TB, args ...string) outcome {
	t.Helper()
	return runWith(t, nil, args...)
}

// runWith is run with more variables in the environment.
func runWith(t testing.TB, env []string, args ...string) outcome {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.json")
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(ptxemu(t), append([]string{"exec", "--json", file, "--timeout", "2m"}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(os.Environ(), env...)
	failed := cmd.Run()
	o := outcome{status: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
	text, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(text, &o.Report) != nil {
		t.Fatalf("no report: %v, %v\n%s", failed, err, o.stderr)
	}
	return o
}

// expect insists on an exit status, and on pieces of the text on standard error.
func (o outcome) expect(t testing.TB, status int, said ...string) outcome {
	t.Helper()
	if o.status != status {
		t.Fatalf("exit status %d, want %d\n%s%s", o.status, status, o.stdout, o.stderr)
	}
	for _, text := range said {
		if !strings.Contains(o.stderr, text) {
			t.Errorf("the report does not say %q:\n%s", text, o.stderr)
		}
	}
	return o
}

// only returns the one finding, which must be of the given kind.
func (o outcome) only(t testing.TB, kind finding.Kind) *finding.Finding {
	t.Helper()
	if len(o.Findings) != 1 || o.Findings[0].Kind != kind {
		t.Fatalf("want one %s finding:\n%s", kind, o.stderr)
	}
	return o.Findings[0]
}
