package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ptxemu/ptxemu/internal/check"
)

// sanitizerFlags are compute-sanitizer's ways to choose checks, so that its scripts change by one word.
type sanitizerFlags struct{ tool, leakCheck string }

var tools = map[string]check.Set{"memcheck": check.Memory, "racecheck": check.Race, "initcheck": check.Init, "synccheck": check.Sync}

// Flags of compute-sanitizer that take a value, and ask for what ptxemu always does or has no need of.
var needlessFlags = []string{
	"check-api-memory-access", "check-device-heap", "check-warpgroup-mma", "demangle", "destroy-on-device-error",
	"force-synchronization-limit", "language", "launch-timeout", "num-callers-device", "num-callers-host",
	"num-cuda-barriers", "padding", "print-level", "racecheck-detect-level", "racecheck-report", "report-api-errors",
	"require-cuda-init", "show-backtrace", "strip-paths", "target-processes", "track-stream-ordered-races",
}

func (f *sanitizerFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.tool, "tool", "memcheck", "add the check of compute-sanitizer's `TOOL`: memcheck, racecheck, initcheck or synccheck")
	flags.StringVar(&f.leakCheck, "leak-check", "no", "`full` adds the leak check")
	complete(cmd, "tool", oneOf("memcheck", "racecheck", "initcheck", "synccheck"))
	complete(cmd, "leak-check", oneOf("full", "no"))
	for _, name := range needlessFlags {
		flags.String(name, "", "")
		flags.Lookup(name).Hidden = true
	}
}

// checks returns the checks that the flags add.
func (f *sanitizerFlags) checks() (check.Set, error) {
	set, known := tools[f.tool]
	switch {
	case !known:
		return 0, fmt.Errorf("--tool is memcheck, racecheck, initcheck or synccheck, not %q", f.tool)
	case f.leakCheck == "full":
		return set | check.Leak, nil
	case f.leakCheck != "no":
		return 0, fmt.Errorf("--leak-check is full or no, not %q", f.leakCheck)
	}
	return set, nil
}

var logMacro = regexp.MustCompile(`%(p|%|q\{[^}]*\})`)

// expandLogName replaces %p with the process id, %q{NAME} with that environment variable, and %% with %.
func expandLogName(name string) string {
	return logMacro.ReplaceAllStringFunc(name, func(macro string) string {
		switch macro {
		case "%p":
			return strconv.Itoa(os.Getpid())
		case "%%":
			return "%"
		}
		return os.Getenv(macro[len("%q{") : len(macro)-1])
	})
}

// withImpliedCommand puts "exec" before arguments that name no command, but start with a program or one of exec's flags.
func withImpliedCommand(root *cobra.Command, args []string) []string {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	named, _, _ := root.Find(args)
	implied, _, err := root.Find([]string{"exec"})
	if named != root || len(args) == 0 || err != nil {
		return args
	}
	flag, _, _ := strings.Cut(strings.TrimPrefix(args[0], "--"), "=")
	isFlag := args[0] == "--" || strings.HasPrefix(args[0], "--") && implied.Flags().Lookup(flag) != nil
	if _, err := exec.LookPath(args[0]); err == nil || isFlag {
		return append([]string{"exec"}, args...)
	}
	return args
}
