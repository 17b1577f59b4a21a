package cuda

import (
	"cmp"
	"slices"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/memcopy"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// What a copy or a free waits for, by the section "API synchronization behavior" of CUDA's reference and the pages of the calls.
// A wait that CUDA does not promise orders nothing, even where it is made here.

// maxStaged is the most pageable memory that is set aside so that its copy need not be waited for.
const maxStaged = 64 << 10

// The cures for races with calls that seem to wait.
const (
	uploadAdvice = "a blocking copy from pageable memory may return before the bytes reach the device, and only blocking streams wait " +
		"for the default one; call cudaStreamSynchronize(0) after it, or copy in the stream that uses the bytes"
	freeAdvice = "cudaFree of memory from cudaMallocAsync waits for nothing; wait for the work that uses it first, or free it with cudaFreeAsync"
)

// SyncMemops is the flag of a context, in both APIs, that makes every blocking copy and memset wait.
const SyncMemops = 0x80

func (s *Stream) submitCopy(call Call, cp *Copy) error {
	if cp.Empty() {
		return nil
	}
	c := s.ctx
	dst, src, err := cp.resolve(c, call, false)
	if err != nil {
		return err
	}
	if devices := cp.serialises(c, dst, src); devices != nil {
		defer s.serialise(devices)()
	}
	upload := cp.Blocking && src.Pageable() && !dst.HostVisible() && cp.Src.Memory == nil
	switch {
	case alwaysWaits(dst, src), cp.Blocking && (c.syncsMemops(dst.Region) || c.syncsMemops(src.Region)):
		return s.complete(call, cp)
	case upload: // it waits for the stream, but only until the bytes are in a staging buffer
		before := s.ends()
		call.advice = uploadAdvice
		err := s.completeUnordered(call, cp)
		for _, o := range before {
			c.sys.orderAfter(o)
		}
		return err
	case cp.Blocking && (dst.HostVisible() || src.HostVisible()):
		return s.complete(call, cp)
	case src.Pageable() && !cp.canBeStaged():
		return s.completeUnordered(call, cp)
	case src.Pageable(), cp.SourceAtCall && src.HostVisible():
		if cp, err = cp.staged(src); err != nil {
			return c.explain(call, err)
		}
	}
	s.append(call, cp)
	return nil
}

// alwaysWaits reports whether even an asynchronous call waits for a copy.
func alwaysWaits(dst, src memcopy.Endpoint) bool {
	return dst.Pageable() || dst.OnHost() && src.OnHost()
}

func (cp *Copy) canBeStaged() bool {
	return !cp.SourceInOrder && cp.Width*cp.Height*cp.Depth <= maxStaged
}

// staged returns the copy with the bytes that its source has now.
func (cp *Copy) staged(src memcopy.Endpoint) (_ *Copy, err error) {
	staged := *cp
	staged.hostSrc = nil
	staged.Src, err = memcopy.Stage(src, cp.Src, cp.Extent)
	return &staged, err
}

func (s *Stream) submitMemset(call Call, m *Memset) error {
	if r := s.ctx.process.allocs.Find(m.Dst.Addr); m.Blocking && (r.HostVisible() || s.ctx.syncsMemops(r)) {
		return s.complete(call, m)
	}
	s.append(call, m)
	return nil
}

// appendAndTry is append for a copy or a memset that the caller will wait for. If that can run at once it does so here, which
// saves starting a goroutine and waking two threads.
func (s *Stream) appendAndTry(call Call, w Work) *op {
	sys, q := s.ctx.sys, &s.ctx.sys.queue
	if q.working() || len(q.ready) > 0 {
		return s.append(call, w)
	}
	q.busy = true // so that it is not dispatched
	o := s.append(call, w)
	q.busy = false
	for len(q.ready) > 0 && (q.ready[0] == o || o.done && q.ready[0].ctx == nil) && !q.working() { // and the notes of its findings
		sys.takeTurn(sys.take())
	}
	sys.dispatch()
	return o
}

// complete appends work and waits for it.
func (s *Stream) complete(call Call, w Work) error {
	o := s.appendAndTry(call, w)
	err := s.ctx.wait(o)
	return cmp.Or(err, o.err)
}

// completeUnordered is complete for work that a GPU's host would not wait for.
func (s *Stream) completeUnordered(call Call, w Work) error {
	o := s.appendAndTry(call, w)
	s.ctx.process.await(o)
	return cmp.Or(s.ctx.makeSticky(), o.err)
}

// syncsMemops reports whether the program has asked that blocking calls on r, which may be nil, always wait.
func (c *Context) syncsMemops(r *memory.Region) bool {
	a := allocs.Of(r)
	return c.flags&SyncMemops != 0 || a != nil && a.SyncMemops
}

// SetSyncMemops says whether blocking copies and memsets on the allocation that holds addr always wait.
func (p *Process) SetSyncMemops(addr uint64, always bool) {
	defer p.lock()()
	if a := p.allocs.At(addr); a != nil {
		a.SyncMemops = always
	}
}

// serialises returns the devices with all of whose work the copy is ordered, if it is a blocking one between two.
func (cp *Copy) serialises(c *Context, dst, src memcopy.Endpoint) []*Device {
	to, from := allocs.Of(dst.Region), allocs.Of(src.Region)
	if !cp.Blocking || to == nil || from == nil || to.Device == from.Device || dst.HostVisible() || src.HostVisible() {
		return nil
	}
	return []*Device{c.Device, to.Device, from.Device}
}

// serialise makes the stream wait for all the work of some devices, and returns what makes their later work wait for the stream.
func (s *Stream) serialise(devices []*Device) (end func()) {
	c := s.ctx
	contexts := slices.DeleteFunc(slices.Clone(c.process.contexts), func(other *Context) bool { return !slices.Contains(devices, other.Device) })
	var ends []*op
	for _, other := range contexts {
		ends = append(ends, other.allEnds()...)
	}
	s.last = c.sys.enqueue(&op{ctx: c}, ends)
	return func() {
		for _, other := range contexts {
			other.barrier = s.last
		}
	}
}

// allEnds returns the ops that end all the work submitted to the context. Some may be nil.
func (c *Context) allEnds() []*op {
	ends := []*op{c.legacy.last, c.retiredBlocking, c.retiredNonBlocking, c.barrier}
	for _, s := range c.streams {
		ends = append(ends, s.last)
	}
	return ends
}

// freeStreamOrdered frees addr and reports true, if it starts a live stream-ordered allocation. That waits for nothing. The bytes
// last until the work submitted so far has run, but to the checkers the free follows only the allocation and the host's waits.
func (c *Context) freeStreamOrdered(call Call, addr uint64) bool {
	var ends []*op
	for _, other := range c.process.contexts {
		ends = append(ends, other.allEnds()...)
	}
	if c.sys.graphMemory(addr) { // which exists only once its graph has run
		for _, o := range ends {
			c.process.await(o)
		}
	}
	a := c.process.allocs.At(addr)
	if a == nil || a.Origin != allocs.FromPool || a.Region.Base != addr || a.FreeQueued {
		return false
	}
	a.QueueFree(call.Trace)
	a.LeakExempt = true // a fault may keep the free from running
	waited := c.sys.queue.host
	o := &op{
		Operation: check.Operation{Name: call.Name, Trace: call.Trace, Device: c.Device.Ordinal, Advice: freeAdvice},
		ctx:       c, by: call.By, muted: c.process.muted, work: &lifeEvent{a, check.Free},
		followsOnly: func() check.Clock { return waited.Join(a.Allocated) },
	}
	c.retiredNonBlocking = c.sys.enqueue(&op{ctx: c}, []*op{c.retiredNonBlocking, c.sys.enqueue(o, ends)})
	return true
}
