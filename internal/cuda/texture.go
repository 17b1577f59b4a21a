package cuda

import (
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/isa/texture"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// CheckSource checks a call that names addr as memory to read size bytes of, which must be in an allocation.
// A graph's allocation counts, though it exists only while the graph runs. As on a GPU, only null fails the call.
func (c *Context) CheckSource(call Call, addr, size uint64) error {
	defer c.lock()()
	if c.process.allocs.Find(addr) != nil || c.sys.graphMemory(addr) {
		return nil
	}
	f := c.mem.Diagnose(access("read", addr, size), nil)
	if addr == 0 {
		return c.refuse(call, errcode.InvalidValue, f)
	}
	c.reportAndContinue(call, f)
	return nil
}

// AddObject makes a texture or a surface known to the context's kernels, and returns its handle.
func (c *Context) AddObject(call Call, o *texture.Object) (uint64, error) {
	defer c.lock()()
	if c.sticky != nil {
		return 0, c.sticky
	}
	handle := c.sys.newID()
	o.Created = call.Trace
	c.objects.Add(handle, o)
	return handle, nil
}

// Object returns the live surface, or else texture, with a handle.
func (c *Context) Object(call Call, handle uint64, surface bool) (*texture.Object, error) {
	defer c.lock()()
	o, f := c.objects.Use(handle, surface)
	if f != nil {
		return nil, c.refuse(call, errcode.InvalidValue, f)
	}
	return o, nil
}

// DestroyObject ends the life of a surface, or else a texture, once the work submitted so far has run.
// Destroying null does nothing.
func (c *Context) DestroyObject(call Call, handle uint64, surface bool) error {
	defer c.lock()()
	if handle == 0 {
		return c.sticky
	}
	for _, o := range c.allEnds() { // a GPU does not wait, so this orders nothing
		c.process.await(o)
	}
	if c.makeSticky() != nil {
		return c.sticky
	}
	if _, f := c.objects.Use(handle, surface); f != nil {
		f.Kind = finding.InvalidFree
		c.reportAndContinue(call, f) // a GPU does not notice
		return nil
	}
	c.objects.Destroy(handle, call.Trace)
	return nil
}
