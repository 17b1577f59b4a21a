// Package runner runs a job on the emulator.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/load"
	"github.com/ptxemu/ptxemu/internal/frontend/signature"
	"github.com/ptxemu/ptxemu/internal/job"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// Options say how to run a job.
type Options struct {
	cuda.Options
	Output, Asserts io.Writer // take printf and failed asserts; either may be nil

	// Watch, if set, is called as each launch starts, with a count of its finished blocks that rises
	// as it runs. What it returns is called when the launch has ended.
	Watch func(kernel string, blocks int, done *atomic.Int64) (stop func())
}

// An Outcome is what came of a job. It holds the buffers until Free.
type Outcome struct {
	cuda.Summary
	Fault   engine.Fault // the sticky error that stopped the job, as it would on a GPU
	Skipped int          // launches that the fault kept from running

	process *cuda.Process
	regions map[string]*memory.Region
}

// Bytes returns what the named buffer holds now, or nil if it is freed. They are valid until Free.
func (o *Outcome) Bytes(name string) []byte {
	r := o.regions[name]
	if r == nil || r.Freed() {
		return nil
	}
	return r.Bytes(r.Base, r.Size)
}

// Address returns where the named buffer lies, or lay before it was freed.
func (o *Outcome) Address(name string) uint64 { return o.regions[name].Base }

// AddTo puts the outcome in a report.
func (o *Outcome) AddTo(rep *report.Report) {
	o.Summary.AddTo(rep)
	if o.Skipped == 0 {
		return
	}
	skipped := report.Count(o.Skipped, "later launch", "later launches")
	if o.faultHidden() {
		rep.Errors = append(rep.Errors, fmt.Sprintf("a suppressed fault kept %s from running", skipped))
	} else {
		rep.Skipped = append(rep.Skipped, fmt.Sprintf("the fault kept %s from running; --keep-going runs on", skipped))
	}
}

// faultHidden reports whether the job faulted with no finding to fail it, as after a suppressed deadlock.
func (o *Outcome) faultHidden() bool {
	return o.Fault != engine.NoFault && !slices.ContainsFunc(o.Findings, func(f *finding.Finding) bool { return !f.Warning })
}

// Check puts in a report the expectations that do not hold. After a fault the outputs are
// incomplete, so they are not compared.
func (o *Outcome) Check(expects []job.Expect, rep *report.Report) {
	if o.Fault != engine.NoFault {
		if len(expects) > 0 && o.faultHidden() {
			rep.Errors = append(rep.Errors, "a suppressed fault stopped the job, so its expectations could not be checked")
		} else if len(expects) > 0 {
			rep.Skipped = append(rep.Skipped, "the fault kept the expectations from being checked")
		}
		return
	}
	for _, e := range expects {
		if err := e.Check(o.Bytes(e.Buffer)); err != nil {
			rep.Failures = append(rep.Failures, err.Error())
		}
	}
}

// Free frees the buffers.
func (o *Outcome) Free() { o.process.Abort() }

// Run runs the job's launches in order. With an error too, the outcome says what was done and must be freed.
func Run(ctx context.Context, j *job.Job, options Options) (*Outcome, error) {
	options.Card = cmp.Or(j.Card, options.Card)
	system := cuda.New(ctx, options.Options)
	o := &Outcome{
		process: system.NewProcess(cuda.Hooks{Output: options.Output, Asserts: options.Asserts}),
		regions: map[string]*memory.Region{},
	}
	err := o.run(ctx, j, options)
	o.Summary = system.Summary()
	return o, err
}

func (o *Outcome) run(ctx context.Context, j *job.Job, options Options) error {
	system := o.process.System()
	c := o.process.Primary(system.Devices()[0])
	module, err := c.Load(j.Module)
	if err != nil {
		return cause(err)
	}
	addresses, err := o.place(j.Buffers, module)
	if err != nil {
		return err
	}
	// Bad input in the last launch is refused before the first one runs.
	launches := make([]*cuda.Launch, len(j.Launches))
	for i, l := range j.Launches {
		launches[i], err = load.Until(ctx, j.Module.Name, func() (*cuda.Launch, error) { return prepare(l, module, addresses) })
		if err != nil {
			return cause(err)
		}
	}
	for i, l := range launches {
		err := submit(c, l, options)
		if failure := system.Err(); failure != nil {
			return cause(failure)
		}
		if err != nil {
			o.Fault, o.Skipped = engine.Fault(cuda.CodeOf(err)), len(launches)-i-1
			return nil
		}
	}
	c.ReportLeaks()
	return nil
}

// cause strips CUDA's error code, which means nothing to someone who made no CUDA call.
func cause(err error) error {
	if coded, ok := errors.AsType[*errcode.Error](err); ok && coded.Cause != nil {
		return coded.Cause
	}
	return err
}

func prepare(l job.Launch, module *cuda.Module, addresses map[string]uint64) (*cuda.Launch, error) {
	f, err := module.Function(l.Kernel)
	if err != nil {
		return nil, err
	}
	f.OptIn()
	launch := &cuda.Launch{
		Function: f, Grid: l.Grid, Block: l.Block, Cluster: l.Cluster, Shared: l.Shared, Cooperative: l.Cooperative,
		Params: make([]byte, f.ParamBytes), Done: new(atomic.Int64),
	}
	for i, arg := range l.Args {
		copy(launch.Params[f.Params[i].Offset:], arg.Resolve(addresses))
	}
	return launch, launch.Validate()
}

// submit runs a launch to its end.
func submit(c *cuda.Context, l *cuda.Launch, options Options) error {
	if options.Watch != nil {
		defer options.Watch(signature.Name(l.Function.Func.Name), l.Grid.Count(), l.Done)()
	}
	if err := c.DefaultStream().Submit(cuda.Call{}, l); err != nil {
		return err
	}
	return c.Synchronize(cuda.Call{})
}
