package hostrace

import (
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A launch observes one run of a kernel.
type launch struct {
	engine.NopObserver
	checker *Checker
	op      *operation
	polled  atomic.Bool // see Checker.Polled
}

// Launching implements [check.Observer].
func (c *Checker) Launching(op *check.Operation, run *engine.Launch) func(*engine.Result) {
	l := &launch{checker: c, op: newOperation(op)}
	l.op.kernel = run.Kernel.Func.Name
	l.op.running = true
	run.Observers = append(run.Observers, l)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[op] = l
	return func(*engine.Result) {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.running, op)
		l.op.running = false
		l.op.sources = nil
		c.reviewPages(l.op)
	}
}

// Polled reports whether a running launch has polled global memory in vain since it was last asked.
func (c *Checker) Polled(op *check.Operation) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.running[op]
	return l != nil && l.polled.Swap(false)
}

func (*launch) AllowsFusing(engine.Fusion) bool { return true }

func (l *launch) Start(b *engine.Block) { b.Observe(l, engine.AccessEvents|engine.SyncEvents) }

func (l *launch) Access(b *engine.Block, a *engine.Access) {
	if a.Region == nil || a.Threads.Count == 0 {
		return
	}
	key := sourceKey{region: a.Region, writes: a.Kind != lower.Read, strength: strengthOf(a.Mode)}
	if key.strength != plain && a.Kind != lower.Write && b.Spinning() {
		l.polled.Store(true)
	}
	if !a.Region.HostVisible() {
		return
	}
	c := l.checker
	c.mu.Lock()
	defer c.mu.Unlock()
	key.inst = b.Inst()
	s := l.op.source(key, b)
	s.wide = s.wide || a.Threads.Count > 1 || a.Size > maxSignal

	base := a.Region.Base - a.Region.Offset + a.Base
	var start, end uint64 // of the current run of adjacent bytes
	for t := range a.Threads.All() {
		addr := base + uint64(a.Offsets[t])
		if addr < start || addr > end {
			c.record(s, start, end-start)
			start, end = addr, addr
		}
		end = max(end, addr+a.Size)
	}
	c.record(s, start, end-start)
	if s.writes {
		c.noteWrite(s, a.Mode)
	}
}

func (l *launch) Sync(_ *engine.Block, s *engine.Sync) {
	if s.Kind == engine.Fence && s.Mode.Scope == lower.SystemScope && s.Mode.Order >= lower.Release {
		l.checker.mu.Lock()
		defer l.checker.mu.Unlock()
		l.op.fence()
	}
}
