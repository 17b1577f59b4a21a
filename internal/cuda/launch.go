package cuda

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/limits"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/devheap"
	"github.com/ptxemu/ptxemu/internal/engine/geometry"
	_ "github.com/ptxemu/ptxemu/internal/engine/ops" // the instructions that the engine does not define itself
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Launch runs a kernel.
type Launch struct {
	Function    *Function
	Grid, Block engine.Dim3
	Cluster     engine.Dim3 // zero: what the kernel requires, or no clusters
	Shared      int         // bytes of dynamic shared memory
	Cooperative bool
	Params      []byte // laid out as Function.Params says

	// Programmatic lets it start once the kernel before it in the stream has triggered its dependents.
	Programmatic bool

	Tag any // for whoever submitted it

	// Done, if set, counts finished blocks as the launch runs.
	Done *atomic.Int64

	parent *parent // in the copy that an op runs, if the kernel may submit work
}

// Validate says why a GPU would refuse the launch. Submitting such a launch is a finding; a front end whose
// user gave the sizes asks first, and treats it as bad input.
func (l *Launch) Validate() error {
	defer l.Function.Module.ctx.lock()()
	return l.validate()
}

func (l *Launch) validate() error {
	f := l.Function
	if f.Module.unloaded {
		return errcode.Errorf(errcode.InvalidHandle, "the module of %s has been unloaded", f.title())
	}
	return f.CheckLaunch(l.describe())
}

// describe returns the launch as the engine takes it, without what its context adds.
func (l *Launch) describe() *engine.Launch {
	cluster := l.Cluster
	if cluster == (engine.Dim3{}) {
		cluster = l.Function.DefaultCluster()
	}
	grid, block := geometry.Implied(l.Function.Func, l.Grid, l.Block)
	return &engine.Launch{
		Kernel: l.Function.Kernel, Grid: grid, Block: block, Cluster: cluster, Shared: l.Shared,
		Cooperative: l.Cooperative, Params: l.Params, Done: l.Done,
	}
}

func (l *Launch) check(c *Context, call Call) error {
	err := l.validate()
	if err == nil && l.Function.Module.ctx != c {
		err = errcode.Errorf(errcode.InvalidHandle, "%s is launched in a stream of another context", l.Function.title())
	}
	if call.forLater && (err == nil || errors.Is(err, errcode.LaunchOutOfResources)) {
		return nil
	}
	return l.admit(c, call, err)
}

// admit refuses the launch if err is not nil, and otherwise gives it the resources that a driver would.
func (l *Launch) admit(c *Context, call Call, err error) error {
	if err == nil {
		l.Function.started = true
		c.limits.GrowStack(uint64(l.Function.LocalBytes))
		return nil
	}
	f := allocs.Misusef("%v", err)
	f.Symbol = l.Function.Func.Name
	f.Notes = []string{"the kernel does not run, and only the call's status or cudaGetLastError says so"}
	return c.refuse(call, CodeOf(err), f)
}

func (l *Launch) run(o *op) error {
	c := o.ctx
	s := c.sys
	launch, err := l.begin(o)
	if err != nil {
		return err
	}
	s.log.AddStandIn(l.Function.Func.StandIn)
	var finishers []func(*engine.Result)
	for _, observer := range c.process.observers {
		if finished := observer.Launching(&o.Operation, launch); finished != nil {
			finishers = append(finishers, finished)
		}
	}
	if o.muted {
		launch.Preview = nil
	}
	if preview := launch.Preview; preview != nil && o.by != nil {
		launch.Preview = func(f *finding.Finding) { preview(metBy(o.by, finding.Clone(f))[0]) }
	}
	life := c.life
	if limit := s.options.Timeout; limit > 0 {
		var cancel func()
		life, cancel = context.WithTimeout(life, limit)
		defer cancel()
	}
	s.background(o, launch)
	result, err := l.parent.run(life, launch)
	s.foreground(o, ending)
	for _, finished := range finishers {
		finished(&result)
	}
	if o.muted {
		result.Findings = nil
	}
	if o.Excluded { // the checkers add theirs after the engine has asked about its own
		result.Suppressed = append(result.Suppressed, result.Findings...)
		result.Findings = nil
	}
	metBy(o.by, result.Findings...)
	findings := s.log.AddLaunch(&result)

	defer c.lock()()
	c.process.launches--
	c.process.allocs.SyncRegistered(c.process.launches > 0)
	c.keep(findings...)
	c.process.noteFindings(findings...)
	for _, reason := range result.Unchecked {
		if !slices.Contains(c.unchecked, reason) {
			c.unchecked = append(c.unchecked, reason)
		}
	}
	switch {
	case err != nil:
		c.fail(err)
	case result.Fault != engine.NoFault && c.fault == nil:
		c.setFault(errcode.Code(result.Fault), findings)
	}
	return nil
}

// begin returns the launch with all that its context adds. It takes the lock.
func (l *Launch) begin(o *op) (*engine.Launch, error) {
	c := o.ctx
	p := c.process
	defer c.lock()()
	if l.Function.Module.unloaded { // only a graph outlives a module that it uses
		return nil, l.check(c, o.call())
	}
	if c.heap == nil {
		c.heap = devheap.New(c.mem, c.limits[limits.Heap])
	}
	launch := l.describe()
	launch.Launched = o.Trace
	launch.Options = c.sys.options.Engine
	launch.StackLimit = int(c.limits[limits.Stack])
	launch.Heap = c.heap
	launch.Resources = c.objects
	launch.Output = p.hooks.Output
	launch.Asserts = p.hooks.Asserts
	launch.Bounds = o.bounds
	if o.Excluded {
		launch.Suppress = func(*finding.Finding) bool { return true }
	}
	launch.SetCondition = c.sys.conditions.Set
	stall := func(proved bool) bool {
		if proved {
			c.sys.foreground(o, provedStuck)
		} else if c.sys.foreground(o, stalling) {
			defer c.sys.background(o, launch)
		}
		o.bounds.Inform()
		more := c.sys.stall(o, proved)
		defer c.lock()()
		p.allocs.SyncRegistered(p.launches > 0)
		return more
	}
	launch.Stalled = func() bool { return stall(false) }
	launch.Stuck = func() bool { return stall(true) }
	p.allocs.SyncRegistered(p.launches > 0)
	p.launches++
	return launch, nil
}

// setFault stops the context with the error that a GPU gives. findings are those of the faulting work that were reported.
func (c *Context) setFault(code errcode.Code, findings []*finding.Finding) {
	i := slices.IndexFunc(findings, func(f *finding.Finding) bool { return !f.Warning })
	c.faultHidden = i < 0 && !c.process.muted
	c.fault = code
	if i >= 0 {
		c.fault = code.Because(findings[i])
		c.faultFinding = findings[i]
	}
}
