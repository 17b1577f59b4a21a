package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ptxemu/ptxemu/internal/atomicfile"
	"github.com/ptxemu/ptxemu/internal/report"
)

// outputFlags say where a report goes.
type outputFlags struct {
	json       string
	printLimit int
	sourceDirs []string
}

func (f *outputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.json, "json", "", "write the report as JSON to `FILE` (- is standard output)")
	flags.IntVar(&f.printLimit, "print-limit", 100, "print at most `N` findings; 0 prints all")
	flags.StringArrayVar(&f.sourceDirs, "source-dir", nil, "also look for source files in `DIR`")
}

// emit prints rep and writes its files. It returns nil only if rep is clean and all were written.
func (f *outputFlags) emit(cmd *cobra.Command, rep *report.Report) error {
	stderr := cmd.ErrOrStderr()
	err := errors.Join(
		rep.WriteText(stderr, report.Style{Color: colorful(stderr), Limit: f.printLimit}),
		writeFile(cmd, f.json, rep.WriteJSON),
	)
	if err == nil && rep.Status() != report.StatusClean {
		return exitStatus(rep.Status())
	}
	return err
}

// writeFile writes the file that an output flag names, if it names one.
func writeFile(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	switch path {
	case "":
		return nil
	case "-":
		return write(cmd.OutOrStdout())
	}
	return atomicfile.Write(path, write)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

func colorful(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }
