package cuda

import (
	"slices"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/hostend"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Copy copies bytes between any two kinds of memory, in any contexts of one process.
type Copy struct {
	Dst, Src Place
	Extent

	// Blocking makes Submit wait as cudaMemcpy does: see waits.go.
	// Without it, Submit is done with pageable memory by the time it returns, as cudaMemcpyAsync is.
	Blocking bool

	// SourceAtCall makes Submit be done with any source that the host can write, and not only with a pageable one.
	SourceAtCall bool

	// SourceInOrder makes even a pageable source be read after the stream's earlier work.
	SourceInOrder bool

	Tag any // for whoever submitted it

	hostDst, hostSrc *hostend.End // set by check
}

// Write copies data to addr through the default stream, and waits.
func (c *Context) Write(call Call, addr uint64, data []byte) error {
	return c.legacy.Submit(call, &Copy{
		Dst: Place{Addr: addr}, Src: Place{Memory: Bytes(data)}, Extent: Linear(uint64(len(data))), Blocking: true,
	})
}

// Read fills data from addr through the default stream.
func (c *Context) Read(call Call, data []byte, addr uint64) error {
	return c.legacy.Submit(call, &Copy{
		Dst: Place{Memory: Bytes(data)}, Src: Place{Addr: addr}, Extent: Linear(uint64(len(data))), Blocking: true,
	})
}

func (cp *Copy) resolve(c *Context, call Call, running bool) (dst, src memcopy.Endpoint, err error) {
	dst, err = c.resolve(call, cp.Dst, cp.Extent, "write", running)
	if err == nil {
		src, err = c.resolve(call, cp.Src, cp.Extent, "read", running)
	}
	return cp.hostDst.Guard(dst), cp.hostSrc.Guard(src), err
}

func (cp *Copy) check(c *Context, call Call) error {
	if cp.Empty() {
		return nil
	}
	dst, src, err := cp.resolve(c, call, false)
	if err != nil {
		return err
	}
	// With one address space a GPU accepts these, so they are reported and the copy is made.
	n := cp.Dst.Span(cp.Extent)
	switch distance := max(cp.Dst.Addr, cp.Src.Addr) - min(cp.Dst.Addr, cp.Src.Addr); {
	case cp.Dst.Side == HostSide && deviceOnly(dst.Region):
		c.wrongSide(call, "destination", dst.Region)
	case cp.Src.Side == HostSide && deviceOnly(src.Region):
		c.wrongSide(call, "source", src.Region)
	case dst.Region != nil && dst.Region == src.Region && cp.Extent == Linear(n) && 0 < distance && distance < n:
		f := dst.Region.Object().About(finding.APIMisuse, "the source and the destination overlap by "+memory.Bytes(n-distance))
		f.Notes = []string{"a GPU copies in no particular order; go through a second buffer"}
		c.reportAndContinue(call, f)
	}
	return cp.checkHostEnds(c, call, dst, src)
}

func deviceOnly(r *memory.Region) bool {
	return r != nil && !r.HostVisible() && r.Kind != alloctable.Host
}

func (c *Context) wrongSide(call Call, role string, r *memory.Region) {
	f := r.Object().About(finding.APIMisuse, "the "+role+" should be host memory, but is "+r.Object().Title())
	f.Notes = []string{"check the direction of the copy, or let cudaMemcpyDefault work it out"}
	c.reportAndContinue(call, f)
}

// reportAndContinue reports a finding about a call that goes ahead all the same.
func (c *Context) reportAndContinue(call Call, f *finding.Finding) {
	c.process.blame(call, f)
	c.keep(f)
}

func (cp *Copy) run(o *op) error {
	if cp.Empty() {
		return nil
	}
	c, call := o.ctx, o.call()
	defer c.lock()()
	dst, src, err := cp.resolve(c, call, true)
	if err == nil {
		err = o.checkSubAllocation(dst, cp.Dst, cp.Extent, "write")
	}
	if err == nil {
		err = o.checkSubAllocation(src, cp.Src, cp.Extent, "read")
	}
	if err != nil {
		return err
	}
	c.sys.unlocked(func() {
		err = memcopy.Rows(cp.Dst, cp.Src, cp.Extent, func(to, from, n uint64) error { return memcopy.Move(o.touch, check.Touch{}, dst, src, to, from, n) })
	})
	return c.explain(call, err)
}

// A Memset fills memory with a pattern.
type Memset struct {
	Dst     Place  // its Side is ignored
	Extent         // Width is in bytes
	Pattern []byte // one element

	// Blocking makes Submit wait as cudaMemset does: if the host can see the memory.
	Blocking bool

	Tag any // for whoever submitted it

	polled bool // it writes a flag that the host or another stream may be polling
}

func (m *Memset) resolve(c *Context, call Call, running bool) (memcopy.Endpoint, error) {
	dst := m.Dst
	dst.Side = DeviceSide
	return c.resolve(call, dst, m.Extent, "write", running)
}

func (m *Memset) check(c *Context, call Call) error {
	if m.Empty() {
		return nil
	}
	dst, err := m.resolve(c, call, false)
	size := uint64(len(m.Pattern))
	if err == nil && dst.Region != nil && slices.Contains([]uint64{2, 4, 8}, size) && m.Dst.Addr%size != 0 {
		return c.refuse(call, errcode.InvalidValue, dst.Region.Object().Misaligned(access("write", m.Dst.Addr, size), size))
	}
	return err
}

func (m *Memset) run(o *op) error {
	if m.Empty() {
		return nil
	}
	c, call := o.ctx, o.call()
	defer c.lock()()
	dst, err := m.resolve(c, call, true)
	if err == nil {
		err = o.checkSubAllocation(dst, m.Dst, m.Extent, "write")
	}
	if err != nil {
		return err
	}
	if m.polled && (dst.Host != nil || dst.Region.HostVisible()) {
		c.sys.orderAfter(o) // the host's own loads are not seen
	}
	c.sys.unlocked(func() {
		err = memcopy.Rows(m.Dst, m.Dst, m.Extent, func(to, _, n uint64) error { return memcopy.Fill(o.touch, dst, to, n, m.Pattern) })
	})
	return c.explain(call, err)
}
