package cuda

import (
	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
)

// A graphLaunch is the copies that the launch of a graph waits for. The reference is silent on that. On an H100 and an H200 it
// treats each copy in turn as cudaMemcpyAsync would, so it too is done with pageable memory when it returns.
type graphLaunch struct{ ordered, unordered []*op }

func (s *Stream) submitGraph(call Call, x *GraphExec) (err error) {
	var waits graphLaunch
	s.launching = &waits
	s.append(call, x)
	s.launching = nil
	for _, o := range waits.unordered {
		s.ctx.process.await(o)
	}
	for _, o := range waits.ordered {
		err = s.ctx.wait(o)
	}
	return err
}

// scheduleGraphCopy is schedule for a node's copy, during its graph's launch.
func (s *Stream) scheduleGraphCopy(n *Node, cp *Copy, after []*op) *op {
	waits, dst, src := s.launching, n.ctx.hostEnd(cp.Dst), cp.hostSrc.Guard(n.ctx.hostEnd(cp.Src))
	ordered, upload := alwaysWaits(dst, src), src.Pageable()
	if !ordered && upload && cp.canBeStaged() && len(waits.ordered) == 0 { // an ordered copy may yet write the source
		if staged, err := cp.staged(src); err == nil { // or else it fails when it runs
			cp, upload = staged, false
		}
	}
	o := s.schedule(n.ctx, n.call, cp, n.layout, after)
	if ordered {
		waits.ordered = append(waits.ordered, o)
	} else if upload {
		waits.unordered = append(waits.unordered, o)
	}
	return o
}

// hostEnd returns a place's endpoint, unchecked, if it is pageable, registered or pinned memory. Otherwise it returns zero.
func (c *Context) hostEnd(p Place) memcopy.Endpoint {
	switch r := c.process.allocs.Find(p.Addr); {
	case p.Memory != nil:
	case c.process.allocs.Pageable(p.Addr), r != nil && r.Kind == alloctable.Registered:
		return memcopy.Endpoint{Host: c.process.hooks.Memory, Region: r}
	case r != nil && r.Kind == alloctable.Pinned:
		return memcopy.Endpoint{Region: r}
	}
	return memcopy.Endpoint{}
}
