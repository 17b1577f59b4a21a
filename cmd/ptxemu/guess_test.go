package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var suggestion = regexp.MustCompile(`(?m)^ +ptxemu (run .*)$`)

// With no launch file beside it, no module yields a finding, however buggy. Where the guess suited the
// kernel, the command that is printed runs clean.
func TestGuessedLaunches(t *testing.T) {
	for _, pattern := range []string{"testdata/ptx/*.ptx", "testdata/kernels/*/kernel.ptx"} {
		forEach(t, pattern, func(t *testing.T, path string) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "k.ptx"), []byte(readText(t, path)), 0o666); err != nil {
				t.Fatal(err)
			}
			status, text := ptxemu(dir, "run", "k.ptx", "--check", "all")
			if status != 0 || !strings.Contains(text, "no verdict") || !suggestion.MatchString(text) {
				t.Fatalf("exit status %d:\n%s", status, text)
			}
			for _, note := range strings.Split(text, "note: ")[1:] {
				if strings.Contains(note, "stopped") {
					continue
				}
				args := strings.Fields(strings.ReplaceAll(suggestion.FindStringSubmatch(note)[1], "'", ""))
				if status, text := ptxemu(dir, args...); status != 0 {
					t.Errorf("%s\ngave exit status %d:\n%s", note, status, text)
				}
			}
		})
	}
}
