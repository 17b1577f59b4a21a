package main

import (
	"path/filepath"
	"strings"
	"testing"
)

// forEach runs test, in parallel, for each of the repository's files that match pattern.
func forEach(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	t.Helper()
	paths, err := filepath.Glob(inRepository(t, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s (%v)", pattern, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			test(t, path)
		})
	}
}

// wantClean runs a launch file, which holds the outputs to expect, under every check.
func wantClean(t *testing.T, path string) {
	t.Helper()
	if status, text := ptxemu("", "run", path, "--check", "all"); status != 0 || !strings.HasPrefix(text, "ptxemu: clean;") {
		t.Errorf("exit status %d:\n%s", status, text)
	}
}

// Each bug has a launch file, NAME.toml, its report, NAME.want, and a corrected launch, NAME.fixed.toml.
func TestBugsAndTheirCures(t *testing.T) {
	forEach(t, "testdata/ptx/*.fixed.toml", func(t *testing.T, fixed string) {
		wantClean(t, fixed)
		stem := strings.TrimSuffix(fixed, ".fixed.toml")
		status, text := ptxemu(filepath.Dir(stem), "run", filepath.Base(stem)+".toml", "--jobs", "1")
		if status != 1 || strings.Count(text, "error[") != 1 {
			t.Errorf("want one finding, got exit status %d:\n%s", status, text)
		}
		golden(t, stem+".want", text)
	})
}

func TestOtherCompilersKernels(t *testing.T) { forEach(t, "testdata/kernels/*/kernel.toml", wantClean) }
