package cuda

import (
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/hostend"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// The terms of package hostend in which a front end describes the program's own memory.
type (
	// A HostChecker knows the objects in it, as one call sees them.
	HostChecker = hostend.Checker
	// A HostObject is one of those.
	HostObject = hostend.Object
)

// checkHostEnds checks the ends of the copy that are in the program's own memory.
func (cp *Copy) checkHostEnds(c *Context, call Call, dst, src memcopy.Endpoint) (err error) {
	if dst.Host != nil && cp.Dst.Memory == nil {
		cp.hostDst, err = c.checkHostEnd(call, access("write", cp.Dst.Addr, cp.Dst.Span(cp.Extent)))
	}
	if err == nil && src.Host != nil && cp.Src.Memory == nil {
		cp.hostSrc, err = c.checkHostEnd(call, access("read", cp.Src.Addr, cp.Src.Span(cp.Extent)))
	}
	return err
}

func (c *Context) checkHostEnd(call Call, a finding.Access) (*hostend.End, error) {
	e, f := hostend.Check(call.Host, c.process.hooks.Memory, a, call.inGraph)
	switch {
	case f != nil && e == nil:
		c.process.blame(call, f)
		return nil, errcode.InvalidValue.Because(f)
	case f != nil:
		c.reportAndContinue(call, f)
	}
	return e, nil
}

// hostEnds returns the ends of a copy, of which any may be nil. Other work has none.
func hostEnds(w Work) []*hostend.End {
	if cp, ok := w.(*Copy); ok {
		return []*hostend.End{cp.hostDst, cp.hostSrc}
	}
	return nil
}

// keepHostObjects is called for work that is put in a graph.
func (c *Context) keepHostObjects(call Call, w Work) {
	for _, e := range hostEnds(w) {
		e.Keep()
	}
	if cp, ok := w.(*Copy); ok && !cp.Empty() && c.process.watch != nil && call.Host != nil {
		cp.pageableDst, cp.pageableSrc = c.pageable(call, cp.Dst, cp.Extent), c.pageable(call, cp.Src, cp.Extent)
	}
}

// pageable returns an end of a copy, or zero unless it is pageable memory that can be watched.
func (c *Context) pageable(call Call, p Place, e Extent) hostend.Pageable {
	if p.Memory == nil && c.process.allocs.Find(p.Addr) == nil {
		if known, onStack := call.Host.Locate(p.Addr); known {
			return hostend.Pageable{Addr: p.Addr, Size: p.Span(e), OnStack: onStack}
		}
	}
	return hostend.Pageable{}
}

// recheckHostObjects reports the copies of a graph that is being launched whose host memory has gone, and has that of the
// others watched.
func (g *Graph) recheckHostObjects(c *Context, launch Call) {
	for _, n := range g.shape.Nodes() {
		if n.disabled {
			continue
		}
		if child, ok := n.work.(*Graph); ok {
			child.recheckHostObjects(c, launch)
		}
		for _, e := range hostEnds(n.work) {
			if f := e.Recheck(launch.Host, n.call.Trace); f != nil {
				c.reportAndContinue(launch, f)
			}
		}
		if cp, ok := n.work.(*Copy); ok {
			c.process.watch.watchPageable(cp.pageableDst, cp.hostDst)
			c.process.watch.watchPageable(cp.pageableSrc, cp.hostSrc)
		}
	}
}
