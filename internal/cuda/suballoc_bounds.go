package cuda

import (
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/cuda/suballoc"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// Heaps returns the way for a call to describe the process's own allocators.
func (p *Process) Heaps(call Call) suballoc.Annotator {
	return suballoc.Annotator{
		Heaps: &p.heaps, Lock: &p.sys.mu, Trace: call.Trace, Freed: p.subAllocationFreed,
		Report: func(f *finding.Finding) { p.blame(call, f) },
	}
}

// staleRanges holds the sub-allocations that have been freed, until the work before that has finished with their contents.
type staleRanges struct {
	submitted, finished uint64 // of the process's ops
	waiting             []staleRange
}

type staleRange struct {
	*memory.SubAllocation
	after uint64 // how many ops had been submitted
}

func (p *Process) subAllocationFreed(sub *memory.SubAllocation) {
	if p.sys.options.Checks.Has(check.Init) {
		p.stale.waiting = append(p.stale.waiting, staleRange{sub, p.stale.submitted})
	}
}

// forgetStale makes undefined the sub-allocations that were freed before o was submitted, as it starts. One that earlier
// work may still be using is left as it is.
func (p *Process) forgetStale(o *op) {
	stale := &p.stale
	for ; len(stale.waiting) > 0 && stale.waiting[0].after <= o.number; stale.waiting = stale.waiting[1:] {
		if r := stale.waiting[0]; r.after == stale.finished {
			p.sys.defined.Forget(r.Base, r.Size)
		}
	}
}

// bounds returns the sub-allocations' bounds for work that is submitted now, and was perhaps captured earlier.
func (p *Process) bounds(captured *memory.Layout) *memory.Bounds {
	submitted := p.heaps.Layout()
	if submitted == nil {
		return nil
	}
	return memory.NewBounds(submitted, captured, func() *memory.Layout {
		defer p.lock()()
		return p.heaps.Layout()
	})
}

// checkSubAllocation checks that each row of a copy or memset stays in its sub-allocation, if it is in a heap of CUDA's memory.
func (o *op) checkSubAllocation(at memcopy.Endpoint, p Place, e Extent, operation string) error {
	if o.bounds == nil || at.Region == nil || o.bounds.Whole(p.Addr, p.Span(e)) {
		return nil
	}
	return memcopy.Rows(p, p, e, func(addr, _, n uint64) error {
		if f := o.bounds.Check(access(operation, addr, n), nil); f != nil {
			return o.ctx.refuse(o.call(), errcode.InvalidValue, f)
		}
		return nil
	})
}
