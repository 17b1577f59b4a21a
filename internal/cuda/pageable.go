package cuda

import (
	"maps"
	"slices"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/hostend"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A copy is done with pageable memory when its call returns, unless it is a graph's. So from a graph's launch until the host has
// waited for it, each such end has a region, of kind Host and in no address space, by which the host's accesses to it are checked.

// A Pageable is such a region.
type Pageable struct {
	*memory.Region
	OnStack bool
}

// maxTimesWatched is how many regions the same bytes are given. Each costs a millisecond or two, many times a small graph's launch.
const maxTimesWatched = 32

// watchPageable gives a region to an end of a copy whose graph is being launched. w may be nil.
func (w *hostWatch) watchPageable(end hostend.Pageable, checked *hostend.End) {
	if w == nil || end.Size == 0 || checked.Confined() || w.pageable[end] != nil || w.timesWatched[end] == maxTimesWatched {
		return
	}
	w.timesWatched[end]++
	r := &memory.Region{Base: end.Addr, Size: end.Size, Kind: alloctable.Host}
	w.pageable[end] = r
	w.newPageable = append(w.newPageable, Pageable{r, end.OnStack})
	w.hasPageable.Store(true)
}

// touchPageable returns what tells the observers of the parts of a copy, and the watch of its pageable ends too.
func (cp *Copy) touchPageable(o *op) func(check.Touch) {
	w := watchOf(o)
	if w == nil || o.muted || len(w.pageable) == 0 {
		return o.touch
	}
	dst, src := w.pageable[cp.pageableDst], w.pageable[cp.pageableSrc]
	writes, reads := dst != nil && !cp.hostDst.Confined(), src != nil && !cp.hostSrc.Confined()
	return func(t check.Touch) {
		o.touch(t)
		if reads && t.Src.Region == nil {
			w.checker.Transfer(&o.Operation, src, t.Src.Addr, t.Size, false)
		}
		if writes && t.Dst.Region == nil {
			w.checker.Transfer(&o.Operation, dst, t.Dst.Addr, t.Size, true)
		}
	}
}

// NewPageable returns the regions that have been made since it was last called. HostRaces must not be nil.
func (p *Process) NewPageable() (regions []Pageable) {
	if w := p.watch; w.hasPageable.Load() {
		defer p.lock()()
		regions, w.newPageable = w.newPageable, nil
	}
	return regions
}

// EndPageable ends the regions that the host has waited for. Their pages must be open again by then. HostRaces must not be nil.
func (p *Process) EndPageable() {
	w := p.watch
	if !w.hasPageable.Load() {
		return
	}
	defer p.lock()()
	if p.hasPendingWork() || len(w.newPageable) > 0 {
		return
	}
	maps.DeleteFunc(w.pageable, func(_ hostend.Pageable, r *memory.Region) bool {
		unused := !w.checker.Remembers(r)
		if unused {
			r.End()
		}
		return unused
	})
	w.hasPageable.Store(len(w.pageable) > 0)
}

func (p *Process) hasPendingWork() bool {
	return slices.ContainsFunc(p.contexts, func(c *Context) bool { return c.pending > 0 })
}
