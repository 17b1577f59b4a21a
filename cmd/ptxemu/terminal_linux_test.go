package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// onTerminal starts ptxemu with its standard error on a new terminal, and returns what that shows.
func onTerminal(t *testing.T, noColor string, args ...string) (*exec.Cmd, *bufio.Reader) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { must(screen.Close()) })
	must(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	cmd := exec.CommandContext(t.Context(), "ptxemu", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "TERM=xterm", "NO_COLOR="+noColor), terminal
	must(cmd.Start())
	must(terminal.Close())
	return cmd, bufio.NewReader(screen)
}

// finish returns the rest of what a command shows, and its exit status.
func finish(cmd *exec.Cmd, screen io.Reader) (string, int) {
	text, _ := io.ReadAll(screen) // a terminal whose program has gone reads as an error
	return string(text), statusOf(cmd.Wait())
}

func TestColorOnATerminal(t *testing.T) {
	for noColor, want := range map[string]bool{"": true, "1": false} {
		text, status := finish(onTerminal(t, noColor, "run", inRepository(t, "testdata/ptx/saxpy_overrun.ptx")))
		if status != 1 || strings.Contains(text, "\x1b[") != want {
			t.Errorf("with NO_COLOR=%q, exit status %d:\n%q", noColor, status, text)
		}
	}
}

func TestLongLaunchShowsProgressUntilInterrupted(t *testing.T) {
	t.Parallel()
	report := filepath.Join(t.TempDir(), "r.json")
	cmd, screen := onTerminal(t, "1", "run", inRepository(t, "testdata/ptx/saxpy_overrun.ptx"), "--kernel", "saxpy_fixed",
		"--grid", "1000000,65535", "--block", "32", "--arg", "0", "--arg", "1", "--arg", "null", "--arg", "null",
		"--jobs", "1", "--json", report, "--timeout", "1m")
	if bar, err := screen.ReadString(')'); err != nil || !strings.Contains(bar, "saxpy_fixed") || !strings.Contains(bar, "/65535000000") {
		t.Fatalf("the terminal shows %q (%v)", bar, err)
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	text, status := finish(cmd, screen)
	if status != 2 || !strings.Contains(text, "of 65535000000 blocks done") || !strings.Contains(readText(t, report), "interrupt") {
		t.Errorf("exit status %d:\n%s", status, text)
	}
}
