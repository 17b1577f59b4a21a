package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ptxemu/ptxemu/internal/report"
	"github.com/ptxemu/ptxemu/internal/runner"
)

func newRunCommand() *cobra.Command {
	var f jobFlags
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a kernel and check it",
		Long: `Run a kernel and check it. FILE is PTX, a binary that holds PTX, or a launch file.

` + argumentHelp,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.run(cmd, func(ctx context.Context, rep *report.Report) error {
				j, err := f.load(args[0], rep)
				if err != nil {
					return err
				}
				outcome, err := runner.Run(ctx, j, f.runnerOptions(cmd))
				defer outcome.Close()
				outcome.AddTo(rep)
				if err != nil {
					return err
				}
				return f.deliver(cmd, j, outcome.Bytes, rep)
			})
		},
	}
	f.register(cmd)
	return cmd
}

// runnerOptions returns how the flags ask for a job to be run.
func (f *jobFlags) runnerOptions(cmd *cobra.Command) runner.Options {
	return runner.Options{Options: f.options(), Checks: f.checks, Output: cmd.OutOrStdout(), Asserts: cmd.ErrOrStderr()}
}
