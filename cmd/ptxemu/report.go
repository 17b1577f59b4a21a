package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ptxemu/ptxemu/internal/report"
)

func newReportCommand() *cobra.Command {
	var f outputFlags
	cmd := &cobra.Command{
		Use:   "report JSON...",
		Short: "Merge the JSON reports of several runs, and render them in any format",
		Long: `Merge reports written by --json, and render them in any format. A folder stands for the .json files in it.
The exit status is that of the merged report.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("report takes the files that --json wrote, or folders of them")
			}
			if err := f.settle(); err != nil {
				return err
			}
			rep, err := report.Read(args...)
			if err != nil {
				return err
			}
			return f.emit(cmd, rep, report.StatusClean)
		},
	}
	f.register(cmd)
	return cmd
}
