package cuda

import (
	"errors"
	"os"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// The terms of package memcopy in which work is described.
type (
	// A Side is where a program says that one end of a copy lies.
	Side = memcopy.Side
	// A Place is one end of a copy, or the target of a memset.
	Place = memcopy.Place
	// An Extent is layers of rows of bytes.
	Extent = memcopy.Extent
	// Memory is host memory, addressed by offset.
	Memory = memcopy.Memory
	// Bytes is a slice as Memory.
	Bytes = memcopy.Bytes
)

// The sides.
const (
	EitherSide = memcopy.EitherSide
	HostSide   = memcopy.HostSide
	DeviceSide = memcopy.DeviceSide
)

// Linear returns the extent of n contiguous bytes.
func Linear(n uint64) Extent { return memcopy.Linear(n) }

// resolve checks that the host may have e at p read or written. Before the work runs, a graph's own
// allocations do not exist yet: for those it then returns an empty endpoint.
func (c *Context) resolve(call Call, p Place, e Extent, operation string, running bool) (memcopy.Endpoint, error) {
	if err := p.Check(e); err != nil {
		return memcopy.Endpoint{}, c.misuse(call, errcode.InvalidValue, "%v", err)
	}
	if p.Memory != nil {
		return memcopy.Endpoint{Host: p.Memory}, nil
	}
	a := access(operation, p.Addr, p.Span(e))
	if !running && c.process.allocs.Find(p.Addr) == nil && c.sys.graphMemory(p.Addr) {
		return memcopy.Endpoint{}, c.sys.graphAlloc(p.Addr).checkBounds(c, call, a)
	}
	at, f := c.process.allocs.Resolve(c, p.Side, a)
	if f != nil {
		return at, c.refuse(call, errcode.InvalidValue, f)
	}
	return at, nil
}

func access(operation string, addr, size uint64) finding.Access {
	return finding.Access{Operation: operation, Address: addr, Size: size}
}

// touch tells the observers what o is about to do. It is called without the lock.
func (o *op) touch(t check.Touch) {
	s := o.ctx.sys
	if o.muted {
		return
	}
	for _, observer := range o.ctx.process.observers {
		found := observer.Touching(&o.Operation, t)
		for _, f := range found {
			if o.operand != nil {
				f.Details = append(f.Details, o.operand.String())
			}
		}
		if findings := s.log.AddAll(metBy(o.by, found...)); len(findings) > 0 {
			s.mu.Lock()
			o.ctx.keep(findings...)
			o.ctx.process.noteFindings(findings...)
			s.mu.Unlock()
		}
	}
}

// explain turns an error of package memcopy into a finding, unless the program has gone.
func (c *Context) explain(call Call, err error) error {
	u, ok := errors.AsType[*memcopy.Unmapped](err)
	if !ok {
		return err
	}
	if errors.Is(u.Cause, os.ErrProcessDone) || c.process.ended {
		return nil
	}
	return c.refuse(call, errcode.InvalidValue, c.process.allocs.Explain(c, u))
}
