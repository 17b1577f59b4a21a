// Package runner runs a job on the emulator.
package runner

import (
	"context"
	"io"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/finding"
	"github.com/ptxemu/ptxemu/internal/job"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report"
)

// Options say how to run a job.
type Options struct {
	engine.Options
	Checks          []string
	Output, Asserts io.Writer // take printf and failed asserts; either may be nil
}

// An Outcome is what came of a job. It holds the buffers until it is closed.
type Outcome struct {
	Launches   int // those that started; a fault stops the job, as it would on a GPU
	Accesses   uint64
	Findings   []*finding.Finding
	Suppressed int
	Fault      engine.Fault

	regions map[string]*memory.Region
	space   *memory.Space
}

// Bytes returns what the named buffer holds now, or nil if it is freed. They are valid until Close.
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
	rep.Launches += o.Launches
	rep.Accesses += o.Accesses
	rep.Suppressed += o.Suppressed
	rep.Add(o.Findings...)
}

// Close frees the buffers.
func (o *Outcome) Close() {
	for _, r := range o.space.Live() {
		o.space.Free(r, nil)
	}
}

// Run runs the job's launches in order. With an error too, the outcome says what was done and must be closed.
func Run(ctx context.Context, j *job.Job, options Options) (*Outcome, error) {
	o := &Outcome{regions: map[string]*memory.Region{}, space: memory.NewSpace()}
	own, other := o.space.NewContext(0), o.space.NewContext(0)
	module, err := engine.Load(j.Module, own, nil)
	if err != nil {
		return o, err
	}
	addresses := map[string]uint64{}
	for _, b := range j.Buffers {
		r := &memory.Region{Size: b.Size(), Owner: own, Kind: alloctable.Kind(b.Memory), Name: b.Name}
		switch b.Memory {
		case job.Foreign:
			r.Owner, r.Kind = other, alloctable.Device
		case job.Freed:
			r.Kind = alloctable.Device
		}
		if b.Memory == job.Variable {
			r = module.Variable(b.Name)
		} else if err := o.space.Map(r); err != nil {
			return o, err
		}
		b.Initial(r.Bytes(r.Base, r.Size), 0)
		o.regions[b.Name], addresses[b.Name] = r, r.Base
	}
	for _, b := range j.Buffers {
		for _, p := range b.Pointers {
			copy(o.Bytes(b.Name)[p.Offset:], p.Resolve(addresses))
		}
		if b.Memory == job.Freed {
			o.space.Free(o.regions[b.Name], nil)
		}
	}
	for _, l := range j.Launches {
		kernel, err := module.Kernel(l.Kernel)
		if err != nil {
			return o, err
		}
		launch := engine.Launch{
			Kernel: kernel, Grid: l.Grid, Block: l.Block, Cluster: l.Cluster, Shared: l.Shared, Cooperative: l.Cooperative,
			Params: make([]byte, kernel.ParamBytes), Options: options.Options, Output: options.Output, Asserts: options.Asserts,
		}
		for i, arg := range l.Args {
			copy(launch.Params[kernel.Params[i].Offset:], arg.Resolve(addresses))
		}
		if err := launch.Validate(); err != nil {
			return o, err
		}
		result, err := launch.Run(ctx)
		o.Launches++
		o.Accesses += result.Accesses
		o.Suppressed += len(result.Suppressed)
		o.Findings, o.Fault = append(o.Findings, result.Findings...), result.Fault
		if err != nil || o.Fault != engine.NoFault {
			return o, err
		}
	}
	return o, nil
}
