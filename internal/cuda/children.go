package cuda

import (
	"context"
	"fmt"
	"slices"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/devrt"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/limits"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A parent is a launch whose kernel may call the device runtime, for which it is the devrt.Host.
// Its methods are called by the running op, without the lock.
type parent struct {
	op     *op
	end    *op // follows the kernel and all that it submits
	module *Module
	from   *devrt.Work // nil for a launch by the host

	children []*op // but for tail launches
}

// adopt prepares an op that has just been queued for its parent and its children, and returns the op that ends it.
func (o *op) adopt(call Call, w Work) *op {
	var from *devrt.Work
	if child := call.child; child != nil {
		from = child.work
		o.Submission = from.Submission
		o.FromDevice = true
		if from.Launch != nil {
			o.Arguments = from.Launch.Buffer
		}
		o.muted = child.parent.op.muted
		o.followsOnly = func() check.Clock {
			return child.clock()
		}
	}
	end := o
	if l, ok := w.(*Launch); ok && l.Function.CallsRuntime {
		end = o.ctx.sys.enqueue(&op{ctx: o.ctx}, []*op{o})
		run := *l
		run.parent = &parent{op: o, end: end, module: l.Function.Module, from: from}
		o.work = &run
	}
	if from != nil && !from.Tail {
		call.child.parent.children = append(call.child.parent.children, o, end)
	}
	return end
}

// A child is work that a kernel has submitted.
type child struct {
	parent *parent
	work   *devrt.Work
	after  []*op
}

// clock returns what has ended before the work starts. Unless it is a tail launch, its parent has not.
func (c *child) clock() check.Clock {
	kernel := c.parent.op
	clock := slices.Clone(kernel.Clock)
	if !c.work.Tail {
		clock[kernel.Stamp.Chain] = kernel.Stamp.Tick - 1
	}
	for _, earlier := range c.after {
		clock = clock.Join(earlier.Clock)
	}
	c.work.After = nil
	sys := kernel.ctx.sys
	clock, exact := sys.queue.chains.Limit(clock)
	if !exact && sys.options.Checks.Has(check.Race) {
		sys.log.AddUnchecked(fmt.Sprintf("kernels launched more than %d grids that nothing orders, and the race check missed some pairs of them", check.MaxChains))
	}
	return clock
}

// run runs the launch, with the device runtime unless p is nil.
func (p *parent) run(life context.Context, launch *engine.Launch) (engine.Result, error) {
	if p == nil {
		return launch.Run(life)
	}
	grid := devrt.NewGrid(p, p.from, p.op.Trace)
	launch.DeviceRuntime = grid
	result, err := launch.Run(life)
	ends := opsOf(grid.End())
	defer p.op.ctx.lock()()
	p.end.follow(ends)
	p.hastenChildren()
	return result, err
}

// hastenChildren has the children run next, so that work runs depth first, in the order of the source. Tail launches wait
// their turn, since a chain of them may go on until another stream ends it.
func (p *parent) hastenChildren() {
	hastened := map[*op]bool{}
	for _, o := range p.children {
		if o.resume == nil {
			o.order = 0
			hastened[o] = true
		}
	}
	p.children = nil
	q := &p.op.ctx.sys.queue
	var first []*op
	q.ready = slices.DeleteFunc(q.ready, func(o *op) bool {
		if hastened[o] {
			first = append(first, o)
		}
		return hastened[o]
	})
	q.ready = slices.Insert(q.ready, 0, first...)
}

func opsOf(completions []devrt.Completion) (ops []*op) {
	for _, done := range completions {
		ops = append(ops, done.(*op))
	}
	return ops
}

func (p *parent) Kernel(name string) (devrt.Kernel, error) {
	f, err := p.module.Function(name)
	if err != nil {
		return devrt.Kernel{}, err
	}
	return devrt.Kernel{Kernel: f.Kernel, Attributes: f.Attributes}, nil
}

func (p *parent) launch(l *devrt.Launch) *Launch {
	f := &Function{Kernel: l.Kernel.Kernel, Attributes: l.Kernel.Attributes, Module: p.module}
	return &Launch{Function: f, Grid: l.Grid, Block: l.Block, Shared: l.Shared, Params: l.Params}
}

func (p *parent) work(w *devrt.Work) Work {
	if w.Launch != nil {
		return p.launch(w.Launch)
	}
	cp := w.Copy
	place := func(at devrt.Place) Place {
		return Place{Addr: at.Addr, Side: DeviceSide, Pitch: at.Pitch, Rows: at.Rows}
	}
	extent := Extent{Width: cp.Width, Height: cp.Height, Depth: cp.Depth}
	if cp.Fills {
		return &Memset{Dst: place(cp.Dst), Extent: extent, Pattern: []byte{cp.Value}}
	}
	return &Copy{Dst: place(cp.Dst), Src: place(cp.Src), Extent: extent}
}

func (p *parent) call(w *devrt.Work) Call { return Call{Name: w.Call, Trace: w.Trace, By: p.op.by} }

func (p *parent) Validate(l *devrt.Launch) error {
	defer p.op.ctx.lock()()
	return p.launch(l).validate()
}

func (p *parent) Check(w *devrt.Work) errcode.Code {
	c, work := p.op.ctx, p.work(w)
	defer c.lock()()
	err := work.check(c, p.call(w))
	c.sys.blameRefusal(work, err)
	return CodeOf(err)
}

func (p *parent) Submit(w *devrt.Work) devrt.Completion {
	c, call := p.op.ctx, p.call(w)
	defer c.lock()()
	call.child = &child{parent: p, work: w, after: opsOf(w.After)}
	after := call.child.after
	if w.Tail {
		after = append(slices.Clip(after), p.op)
	}
	return (&Stream{ctx: c, name: w.Stream}).schedule(c, call, p.work(w), nil, after)
}

func (p *parent) Lose(l *devrt.Launch, cause *finding.Finding) {
	defer p.op.ctx.lock()()
	p.op.ctx.sys.blameRefusal(p.launch(l), cause)
}

func (p *parent) Limit(limit uint32) (uint64, errcode.Code) {
	if limits.ID(limit) > limits.PersistingL2 {
		return 0, errcode.InvalidValue
	}
	value, err := p.op.ctx.Limit(limits.ID(limit))
	return value, CodeOf(err)
}

func (p *parent) Settings() devrt.Settings {
	c := p.op.ctx
	defer c.lock()()
	return devrt.Settings{
		Device: c.Device.Ordinal, Devices: len(c.sys.devices), CacheConfig: c.CacheConfig.Load(),
		PendingLaunches: c.limits[limits.PendingLaunches], ReportsErrors: c.sys.options.APIErrors != ReportNoAPIErrors,
	}
}

// ErrorText puts the text in device memory, where it stays until the module is unloaded.
func (p *parent) ErrorText(s errcode.Code, name bool) uint64 {
	text, m := s.Error(), p.module
	if name {
		text = s.RuntimeName()
	}
	if text == "" {
		text = errcode.Unrecognized
	}
	defer m.ctx.lock()()
	if r := m.errorTexts[text]; r != nil {
		return r.Base
	}
	backing := memory.Wrap(memory.Aligned(len(text)+1), nil)
	copy(backing.Bytes(0, backing.Size()), text)
	backing.Defined = true
	r := &memory.Region{Size: backing.Size(), Owner: m.ctx.mem, Kind: alloctable.Global, Name: "an error's text", Backing: backing}
	r.Protect(memory.ReadOnly)
	if m.ctx.sys.Space.Map(r) != nil {
		return 0
	}
	m.errorTexts[text] = r
	return r.Base
}
