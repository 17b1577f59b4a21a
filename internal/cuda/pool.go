package cuda

import (
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/mempool"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// Pools returns the process's memory pools.
func (p *Process) Pools() *mempool.Pools { return p.pools }

// allocateFrom maps a region from a pool.
func (c *Context) allocateFrom(pool *mempool.Pool, call Call, r *memory.Region) (*allocs.Allocation, error) {
	r.Allocated = call.Trace
	a := &allocs.Allocation{Region: r, Context: c, Device: c.Device, LeakExempt: call.ByFramework}
	return a, pool.Allocate(a)
}

// Alloc allocates memory in stream order, from the device's current pool if pool is nil, and returns its address.
func (s *Stream) Alloc(call Call, pool *mempool.Pool, size uint64) (uint64, error) {
	c := s.ctx
	defer c.lock()()
	if err := s.checkOrderedAllocation(call); err != nil || size == 0 {
		return 0, err
	}
	if pool == nil {
		pool = c.process.pools.Current(c.Device)
	}
	if s.capture != nil {
		if pool.Device == nil || pool.HandleTypes != 0 {
			return 0, c.misuse(call, errcode.NotSupported, "an allocation cannot be captured from a pool that is the host's or can be shared")
		}
		w, err := c.process.newGraphAlloc(pool.Device, size, pool.Grants())
		if err != nil {
			return 0, err
		}
		return w.Addr, s.submit(call, w)
	}
	a, err := c.allocateFrom(pool, call, &memory.Region{Size: size})
	if err != nil {
		return 0, err
	}
	return a.Region.Base, s.submit(call, &lifeEvent{a, check.Allocate})
}

// checkOrderedAllocation says why the stream cannot allocate or free. Unless it is captured, that is an unsafe call.
func (s *Stream) checkOrderedAllocation(call Call) error {
	if err := s.usable(call); err != nil || s.capture != nil {
		return err
	}
	return s.ctx.process.checkUnsafeCall(call)
}

// Free frees device memory in stream order.
func (s *Stream) Free(call Call, addr uint64) error {
	c := s.ctx
	defer c.lock()()
	if err := s.checkOrderedAllocation(call); err != nil || addr == 0 {
		c.process.allocs.ExemptFromLeaks(addr)
		return err
	}
	if g := c.sys.graphAlloc(addr); g != nil && g.Addr == addr && s.capture == nil {
		if !g.allocated {
			return c.refuse(call, errcode.InvalidValue, notAllocated(g))
		}
		g.allocated = false
	}
	if s.capture != nil || c.sys.graphMemory(addr) {
		return s.submit(call, &GraphFree{addr})
	}
	a, err := c.freeable(call, addr, FreeDevice)
	if err != nil {
		return err
	}
	a.QueueFree(call.Trace)
	return s.submit(call, &lifeEvent{a, check.Free})
}

// A lifeEvent is the point in a stream at which an allocation's life begins or ends.
type lifeEvent struct {
	*allocs.Allocation
	action check.Action
}

func (*lifeEvent) check(*Context, Call) error { return nil }

func (e *lifeEvent) run(o *op) error {
	r := e.Region
	if r.Freed() { // by a reset, or by a free that was not ordered after the allocation
		return nil
	}
	o.touch(check.Touch{Action: e.action, Dst: check.Span{Region: r, Addr: r.Base}, Size: r.Size})
	defer o.ctx.lock()()
	if e.action == check.Free {
		contextOf(e.Allocation).process.allocs.Free(e.Allocation, o.Trace)
	} else {
		e.Allocated = o.Clock
	}
	return nil
}
