package cuda

import (
	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/mempool"
	"github.com/ptxemu/ptxemu/internal/cuda/vmm"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Request describes memory to allocate.
type Request struct {
	// Kind is Device, Managed or Pinned, or Host for a stand-in for ordinary host memory.
	Kind  alloctable.Kind
	Size  uint64 // may be zero, which gives an address that no access is allowed at
	Name  string // for reports; may be empty
	Flags uint32 // the program's, which it may ask for again
	Kept  bool   // it is meant to outlive the work, and so is no leak
}

// Alloc allocates memory. Device memory holds poison; managed and pinned memory start as zeros, except under the
// init check with Hooks.SeesAccesses.
func (c *Context) Alloc(call Call, request Request) (*memory.Region, error) {
	defer c.lock()()
	if c.sticky != nil {
		return nil, c.sticky
	}
	r := &memory.Region{Size: request.Size, Owner: c.mem, Kind: request.Kind, Name: request.Name, Allocated: call.Trace}
	a := &allocs.Allocation{Region: r, Context: c, Device: c.Device, Flags: request.Flags, By: call.By, LeakExempt: request.Kept || call.ByFramework}
	if err := c.process.allocs.Add(a); err != nil {
		return nil, err
	}
	return r, nil
}

// View is allocs.Table.View.
func (c *Context) View(r *memory.Region, offset, size uint64, name string) (*memory.Region, error) {
	defer c.lock()()
	return c.process.allocs.View(r, offset, size, name)
}

// Register is allocs.Table.Register.
func (c *Context) Register(call Call, addr, size uint64, flags uint32) error {
	defer c.lock()()
	if c.sticky != nil {
		return c.sticky
	}
	return c.process.allocs.Register(c, c.Device, call.Trace, addr, size, flags)
}

// Advise is allocs.Table.Advise.
func (c *Context) Advise(call Call, addr, size uint64, use func(*allocs.Advice)) error {
	defer c.lock()()
	if c.sticky != nil {
		return c.sticky
	}
	return c.blameIfBug(call, c.process.allocs.Advise(addr, size, use))
}

// PointerInfo says what an address points into.
type PointerInfo struct {
	Region  *memory.Region
	Context *Context // nil for a virtual memory mapping
	Device  *Device
	ID      uint64 // of the allocation, never reused
	Flags   uint32
	Pool    *mempool.Pool // nil unless it came from one

	SyncMemops bool // see SetSyncMemops
}

// Pointer describes the process's live allocation or variable that holds addr, if there is one.
func (p *Process) Pointer(addr uint64) (PointerInfo, bool) {
	defer p.lock()()
	r := p.allocs.Find(addr)
	if r == nil {
		if g := p.sys.graphAlloc(addr); g != nil && g.allocated { // by a run that has been submitted
			return PointerInfo{Region: g.region(), Device: g.Device, ID: g.Addr, Pool: p.pools.ForGraphs(g.Device)}, true
		}
		return PointerInfo{}, false
	}
	if a := allocs.Of(r); a != nil {
		pool, _ := a.Pool.(*mempool.Pool)
		return PointerInfo{Region: r, Context: contextOf(a), Device: a.Device, ID: a.ID, Flags: a.Flags, Pool: pool, SyncMemops: a.SyncMemops}, true
	}
	for _, c := range p.contexts {
		if c.mem == r.Owner {
			return PointerInfo{Region: r, Context: c, Device: c.Device, ID: r.Base}, true
		}
	}
	return PointerInfo{}, false
}

// contextOf returns the context that an allocation was made in, or nil.
func contextOf(a *allocs.Allocation) *Context {
	c, _ := a.Context.(*Context)
	return c
}

// Pageable reports whether addr is host memory that CUDA knows nothing of.
func (p *Process) Pageable(addr uint64) bool {
	defer p.lock()()
	return p.allocs.Pageable(addr)
}

// Virtual returns the process's virtual memory, for one call to use.
func (p *Process) Virtual(call Call) vmm.Call {
	refuse := func(code errcode.Code, f *finding.Finding) error { return p.refuse(call, code, f) }
	return vmm.Call{Process: p.virtual, Trace: call.Trace, ByFramework: call.ByFramework, Refuse: refuse}
}
