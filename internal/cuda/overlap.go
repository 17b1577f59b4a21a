package cuda

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/check"
)

// Work that depends on a kernel never starts early here. This file tells the race check where a GPU may start it early.

// EdgeData says how a kernel node depends on another. The zero value waits for its end.
type EdgeData struct {
	Port         check.Port
	Programmatic bool // griddepcontrol.wait waits for the earlier kernel
}

// atPort returns what stands for o among the dependencies of work that may start once o has reached a port. That runs after o,
// but follows only what had ended by then. It is o itself, unless that is a launch.
func (c *Context) atPort(o *op, edge EdgeData) *op {
	if o == nil || !o.launch || edge.Port == check.AtEnd || !c.sys.options.Checks.Has(check.Race) {
		return o
	}
	host := c.sys.queue.host
	port := &op{ctx: c, followsOnly: func() check.Clock {
		if o.Reached == nil { // it never ran
			return host.Join(o.Clock)
		}
		return host.Join(o.Reached[edge.Port])
	}}
	if edge.Programmatic {
		port.overlapped = o
	}
	return c.sys.enqueue(port, []*op{o})
}

// noteOverlap tells a launch of the kernels that its dependencies let it overlap, and has other work pass them on.
// It returns all that the op must wait for.
func (o *op) noteOverlap(after []*op) []*op {
	var kernels []*op
	for _, earlier := range after {
		if earlier != nil && earlier.overlapped != nil && !slices.Contains(kernels, earlier.overlapped) {
			kernels = append(kernels, earlier.overlapped)
		}
	}
	switch c := o.ctx; {
	case kernels == nil:
	case o.launch:
		start := c.sys.enqueue(&op{ctx: c}, after)
		o.Early = &start.Operation
		return append(kernels, start)
	case len(kernels) == 1:
		o.overlapped = kernels[0]
	default:
		o.overlapped = c.sys.enqueue(&op{ctx: c}, kernels)
	}
	return after
}

// endsFor returns what work waits for at the stream's end.
func (s *Stream) endsFor(w Work) []*op {
	ends := s.ends()
	if l, ok := w.(*Launch); ok && l.Programmatic {
		triggered := s.ctx.atPort(s.last, EdgeData{Port: check.AtTrigger, Programmatic: true})
		for i, o := range ends {
			if o == s.last {
				ends[i] = triggered
			}
		}
	}
	return ends
}

// SetEdgeData says how the node depends on each of those that it was added after.
func (n *Node) SetEdgeData(data []EdgeData) {
	defer n.Graph.lock()()
	n.Graph.shape.SetData(n, data...)
}

// capturedEdge returns the data of an edge to captured work. Those from kernels to a programmatic launch are programmatic.
func capturedEdge(e Edge, to Work) EdgeData {
	_, fromKernel := e.From.work.(*Launch)
	if l, ok := to.(*Launch); ok && l.Programmatic && fromKernel {
		return EdgeData{Port: check.AtTrigger, Programmatic: true}
	}
	return e.Data
}
