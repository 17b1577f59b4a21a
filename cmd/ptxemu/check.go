package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/report"
)

var allChecks = []string{"memory", "sync", "init", "race", "leak"}

// checkFlags are the flags of every command that runs kernels.
type checkFlags struct {
	outputFlags
	checks    []string
	jobs      int
	timeout   time.Duration
	keepGoing bool
	schedule  string
	seed      uint64
}

func (f *checkFlags) register(cmd *cobra.Command) {
	f.outputFlags.register(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.checks, "check", []string{"memory", "sync"}, "`LIST` of checks: memory, sync, init, race, leak, or all")
	flags.IntVar(&f.jobs, "jobs", 0, "use `N` cores (default all); 1 is fully deterministic")
	flags.DurationVar(&f.timeout, "timeout", 0, "give up after `DURATION`, such as 30s, and say where the kernel was")
	flags.BoolVar(&f.keepGoing, "keep-going", false, "drop a bad access and go on, with no sticky error")
	flags.StringVar(&f.schedule, "schedule", "default", "`ORDER` of blocks and warps: default or random")
	flags.Uint64Var(&f.seed, "seed", 1, "`N` chooses the order under --schedule random")
}

// settle checks the flags' values and puts them in their plain form.
func (f *checkFlags) settle() error {
	for _, name := range f.checks {
		if name != "all" && !slices.Contains(allChecks, name) {
			return fmt.Errorf("--check: no check is called %q; there are %s and all", name, strings.Join(allChecks, ", "))
		}
	}
	asked := append(f.checks, "memory")
	f.checks = slices.DeleteFunc(slices.Clone(allChecks), func(name string) bool {
		return !slices.Contains(asked, name) && !slices.Contains(asked, "all")
	})
	switch {
	case f.jobs < 0:
		return errors.New("--jobs cannot be negative")
	case f.timeout < 0:
		return errors.New("--timeout cannot be negative")
	case f.schedule != "default" && f.schedule != "random":
		return fmt.Errorf("--schedule is default or random, not %q", f.schedule)
	}
	return nil
}

// options returns what the flags ask of the engine. It is for use inside run.
func (f *checkFlags) options() engine.Options {
	return engine.Options{
		Jobs: f.jobs, KeepGoing: f.keepGoing, SkipSync: !slices.Contains(f.checks, "sync"),
		Random: f.schedule == "random", Seed: f.seed,
	}
}

// run calls work to fill in a report, which it then prints and writes in every format asked for,
// whatever went wrong. Ctrl-C and --timeout cancel work's context, with a cause that says which it was.
//
// An exitStatus from work is the status of a clean report. Any other error means that the job was not done.
func (f *checkFlags) run(cmd *cobra.Command, work func(context.Context, *report.Report) error) error {
	err := f.settle()
	rep := report.New(f.checks)
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("timed out after %v", f.timeout))
		defer cancel()
	}
	if err == nil {
		err = work(ctx, rep)
	}
	status, own := errors.AsType[exitStatus](err)
	if err != nil && !own {
		rep.Errors = append(rep.Errors, err.Error())
	}
	rep.Quote(f.sourceDirs...)
	if err := f.emit(cmd, rep); err != nil {
		return err
	}
	return status
}
