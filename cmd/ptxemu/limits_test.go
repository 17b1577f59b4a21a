package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestFilesPastTheirLimitAreRefusedUnread(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sparse files")
	}
	cases := inRepository(t, "testdata/compare")
	for name, c := range map[string]struct {
		mebibytes int64
		command   string
	}{
		"kernel.ptx":     {512, "info FILE"},
		"launch.toml":    {4, "run FILE"},
		"suppress.toml":  {4, "run clean.toml --suppressions FILE"},
		"report.json":    {256, "report FILE"},
		"values.npy":     {16 << 10, "run cases.ptx --kernel terminate_text --block 1 --arg device:FILE --arg 0"},
		"recording.json": {16 << 10, "compare clean.toml --replay FILE"},
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, c.mebibytes<<20+1)); err != nil {
			t.Fatal(err)
		}
		status, output := ptxemu(cases, strings.Fields(strings.Replace(c.command, "FILE", path, 1))...)
		if want := fmt.Sprintf("%s is larger than %d MiB, the limit", name, c.mebibytes); status != 2 || !strings.Contains(output, want) {
			t.Errorf("%s: exit status %d:\n%s", c.command, status, output)
		}
	}
}
