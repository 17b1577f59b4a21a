package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/check/triage"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/limits"
	"github.com/ptxemu/ptxemu/internal/engine/devheap"
	"github.com/ptxemu/ptxemu/internal/isa/texture"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Context owns memory, modules and streams on one device, and takes the sticky error of a launch that faults.
type Context struct {
	ID     uint64
	Device *Device

	// CacheConfig is its cudaFuncCache, which changes only what the occupancy calculator says.
	CacheConfig atomic.Uint32

	sys       *System
	process   *Process
	life      context.Context
	mem       *memory.Context
	legacy    *Stream
	room      *op // while submitters wait: a marker that finishes when pending has fallen to half its limit
	pending   int // unfinished ops
	unseen    findingList
	unchecked []string // see TakeUnchecked
	primary   bool
	retains   int // of a primary context

	contextState
}

// contextState is what a reset clears.
type contextState struct {
	// fault stops the context's work. It becomes sticky, and fails every call, once the host has waited
	// for that work: a GPU would be no quicker, and the outcome does not depend on timing.
	fault, sticky error
	faultHidden   bool // no finding tells of the fault: it was suppressed, or its launch was not selected

	faultFinding    *finding.Finding // that tells of the fault, if one does
	failedLaterTest bool             // NoteFailedCall has said so

	destroyed  bool
	leakExempt bool // its leaks have been reported already

	streams     []*Stream // besides the legacy one
	streamsMade int
	perThread   map[uint64]*Stream

	// These finish with the work of the streams that have been destroyed.
	retiredBlocking, retiredNonBlocking *op

	barrier *op  // what all later work follows: a blocking copy between devices, or WaitEvent
	active  bool // of a primary context: it has been retained, and not reset since

	modules map[*Module]struct{}
	peers   map[*Context]struct{}
	limits  limits.Table
	flags   uint32
	heap    *devheap.Heap
	objects *texture.Table
}

func newContextState() contextState {
	return contextState{
		perThread: map[uint64]*Stream{},
		modules:   map[*Module]struct{}{},
		peers:     map[*Context]struct{}{},
		limits:    limits.Defaults(),
		objects:   &texture.Table{},
	}
}

// NewContext returns a context on the device that shares nothing with any other.
func (p *Process) NewContext(d *Device) *Context {
	defer p.lock()()
	return p.newContext(d)
}

func (p *Process) newContext(d *Device) *Context {
	s := p.sys
	c := &Context{
		ID: s.newID(), Device: d, sys: s, process: p, life: p.life,
		mem: s.Space.NewContext(p.allocs.Owner.Process), contextState: newContextState(),
	}
	c.mem.HostMemory = p.hooks.Describe
	c.legacy = &Stream{ID: s.newID(), ctx: c, name: "the default stream"}
	p.contexts = append(p.contexts, c)
	p.allocs.AddContext(c.mem, d)
	return c
}

// Primary returns the device's primary context, which is the same one throughout the process's life.
func (p *Process) Primary(d *Device) *Context {
	defer p.lock()()
	if p.primaries[d] == nil {
		p.primaries[d] = p.newContext(d)
		p.primaries[d].primary = true
	}
	return p.primaries[d]
}

// Process returns the context's process.
func (c *Context) Process() *Process { return c.process }

// Memory returns the context as the address space knows it.
func (c *Context) Memory() *memory.Context { return c.mem }

func (c *Context) lock() (unlock func()) {
	c.sys.mu.Lock()
	return c.sys.mu.Unlock
}

// Retain counts one more user of a primary context.
func (c *Context) Retain() {
	defer c.lock()()
	c.retains++
	c.active = true
}

// Release undoes Retain, and resets the context when its last user has gone.
func (c *Context) Release(call Call) error {
	defer c.lock()()
	if c.retains == 0 {
		return errcode.Errorf(errcode.InvalidContext, "the primary context is not retained")
	}
	c.retains--
	if c.retains == 0 {
		c.reset(call)
	}
	return nil
}

// Primary reports whether the context is its device's primary one.
func (c *Context) Primary() bool { return c.primary }

// Active reports whether the context can be used. A primary one cannot until it is retained, nor once it is reset.
func (c *Context) Active() bool {
	defer c.lock()()
	return c.active || !c.primary
}

// Activate makes a primary context that has a user active again after a reset.
func (c *Context) Activate() {
	defer c.lock()()
	c.active = true
}

// Reset waits for the context's work, frees all that it holds and clears its sticky error.
// Its modules and streams are of no more use. Memory that the program had not freed is leaked.
func (c *Context) Reset(call Call) {
	defer c.lock()()
	c.reset(call)
}

func (c *Context) reset(call Call) {
	c.drain()
	p := c.process
	if c.sys.options.Checks.Has(check.Leak) && !p.ended {
		p.reclaimed = append(p.reclaimed, c.unfreed(func(a *allocs.Allocation) bool { return a.Region.Owner == c.mem })...)
	}
	for a := range p.allocs.All() {
		if a.Context == c && a.Region.Owner == c.mem {
			p.allocs.Release(a, call.Trace)
		} else if a.Context == c && c.fault != nil {
			a.LeakExempt = true
		}
	}
	for m := range c.modules {
		m.unload()
	}
	for _, r := range c.heapRegions() {
		c.sys.Space.Free(r, call.Trace)
	}
	for _, s := range c.streams {
		s.destroyed = true
		s.abandonCapture()
	}
	for _, other := range p.contexts {
		c.setPeer(other, false)
		other.setPeer(c, false)
	}
	c.contextState = newContextState()
	c.CacheConfig.Store(0)
}

// heapRegions returns what the context's kernels have allocated and not freed.
func (c *Context) heapRegions() []*memory.Region {
	if c.heap == nil {
		return nil
	}
	return slices.DeleteFunc(c.sys.Space.Live(), func(r *memory.Region) bool {
		return r.Owner != c.mem || r.Kind != alloctable.Heap
	})
}

// Destroy resets the context for good. A primary context cannot be destroyed.
func (c *Context) Destroy(call Call) error {
	defer c.lock()()
	if c.destroyed || c.primary {
		return errcode.Errorf(errcode.InvalidContext, "the context is a primary one, or was destroyed already")
	}
	c.destroy(call)
	return nil
}

func (c *Context) destroy(call Call) {
	c.reset(call)
	c.destroyed = true
	c.process.allocs.RemoveContext(c.mem)
	c.sticky = errcode.Errorf(errcode.ContextDestroyed, "the context was destroyed")
	c.process.contexts = slices.DeleteFunc(c.process.contexts, func(other *Context) bool { return other == c })
}

// Err returns the context's sticky error, or nil.
func (c *Context) Err() error {
	defer c.lock()()
	return c.sticky
}

// Synchronize waits for all the work submitted to the context, and returns its sticky error.
func (c *Context) Synchronize(call Call) error {
	defer c.lock()()
	if err := c.checkNoCapture(call); err != nil && c.sticky == nil {
		return err
	}
	c.drain()
	return c.sticky
}

// checkNoCapture refuses a call that concerns all the context's streams, if any is being captured.
func (c *Context) checkNoCapture(call Call) (err error) {
	for _, s := range c.streams {
		if s.capture != nil {
			err = cmp.Or(err, s.capture.invalidate(call, errcode.CaptureUnsupported, "the device is synchronised while %s is being captured", s.name))
		}
	}
	return err
}

func (c *Context) drain() {
	for _, o := range c.allEnds() {
		_ = c.wait(o) // the callers read the sticky error if they care
	}
}

// wait waits for o on the host's behalf, and returns the sticky error.
func (c *Context) wait(o *op) error {
	c.process.await(o)
	c.process.finishLateCallbacks()
	c.process.syncs++
	c.sys.orderAfter(o)
	return c.makeSticky()
}

// poll is wait for a host that only asks.
func (c *Context) poll(o *op) error {
	if o != nil && !o.done && c.fault == nil {
		c.process.progress.NotePoll()
		c.process.watch.releaseCallbacks()
		return errcode.NotReady
	}
	return c.wait(o)
}

// makeSticky lets the host see the context's fault, if it has one.
func (c *Context) makeSticky() error {
	if c.sticky == nil {
		c.sticky = c.fault
	}
	return c.sticky
}

// skip records that the context's fault keeps some work from running.
func (c *Context) skip(work any) {
	switch work.(type) {
	case *Launch, *Task, *GraphExec, *Module:
		c.noteSkipped("later kernels did not run")
	case *Copy, *Memset:
		c.noteSkipped("later copies and memsets were not made")
	}
}

// noteSkipped records a consequence of the context's fault. If no finding tells of the fault, the run is incomplete.
func (c *Context) noteSkipped(what string) {
	s := c.sys
	switch {
	case c.faultHidden:
		s.log.AddUnchecked(fmt.Sprintf("%s, because a fault that is suppressed or excluded stopped their context (%s)",
			what, CodeOf(c.fault).RuntimeName()))
	case c.fault != nil && !slices.Contains(s.skipped, what+c.keepGoingHint()):
		s.skipped = append(s.skipped, what+c.keepGoingHint())
	}
}

// fail stops the context because the emulator could not do its work.
func (c *Context) fail(err error) {
	if c.fault != nil {
		return
	}
	code := CodeOf(err)
	if code == errcode.Unknown {
		code = errcode.LaunchTimeout
	}
	c.fault = code.Because(err)
	c.process.noteFailure(err)
	s := c.sys
	if errors.Is(err, errEnded) {
		return
	}
	if s.failure == nil {
		s.failure = err
	}
	if s.options.OnFailure != nil {
		s.options.OnFailure(err)
	}
}

// A findingList holds copies of findings, with repeats merged.
type findingList struct {
	list   []*finding.Finding
	merged triage.List
}

func (l *findingList) add(f *finding.Finding) {
	l.merged.Add(f)
	l.list = l.merged.Findings
}

// TakeFindings returns the findings that the context's work has made since they were last taken.
// Those that a call returns as its error are not among them.
func (c *Context) TakeFindings() []*finding.Finding {
	defer c.lock()()
	list := c.unseen.list
	c.unseen = findingList{}
	return list
}

// TakeUnchecked returns why some of the context's work since the last call was not fully checked.
func (c *Context) TakeUnchecked() []string {
	defer c.lock()()
	reasons := c.unchecked
	c.unchecked = nil
	return reasons
}

// keep holds logged findings for TakeFindings.
func (c *Context) keep(findings ...*finding.Finding) {
	for _, f := range findings {
		c.unseen.add(f)
	}
}

// refuse fails a call with a finding.
func (c *Context) refuse(call Call, code errcode.Code, f *finding.Finding) error {
	return c.process.refuse(call, code, f)
}

func (c *Context) misuse(call Call, code errcode.Code, format string, args ...any) error {
	return c.refuse(call, code, allocs.Misusef(format, args...))
}

// blameIfBug reports the finding, if there is one, in an error of package allocs.
func (c *Context) blameIfBug(call Call, err error) error {
	if f, bug := errors.AsType[*finding.Finding](err); bug {
		c.process.blameFailedCall(call, f)
	}
	return err
}

// EnablePeer lets c's kernels use other's memory.
func (c *Context) EnablePeer(other *Context) error {
	defer c.lock()()
	if _, open := c.peers[other]; open {
		return errcode.PeerAccessAlreadyEnabled
	}
	if other.Device == c.Device {
		return errcode.PeerAccessUnsupported
	}
	c.setPeer(other, true)
	return c.sticky
}

// DisablePeer undoes EnablePeer, once the work submitted so far has run.
func (c *Context) DisablePeer(other *Context) error {
	defer c.lock()()
	if _, open := c.peers[other]; !open {
		return errcode.PeerAccessNotEnabled
	}
	c.drain()
	c.setPeer(other, false)
	return c.sticky
}

func (c *Context) setPeer(other *Context, open bool) {
	c.mem.SetPeer(other.mem, open)
	if open {
		c.peers[other] = struct{}{}
	} else {
		delete(c.peers, other)
	}
}
