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
func keepHostObjects(w Work) {
	for _, e := range hostEnds(w) {
		e.Keep()
	}
}

// recheckHostObjects reports the copies of a graph that is being launched whose host memory has gone.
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
	}
}
