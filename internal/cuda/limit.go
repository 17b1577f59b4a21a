package cuda

import (
	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/limits"
)

// Limit returns a limit's value.
func (c *Context) Limit(l limits.ID) (uint64, error) {
	defer c.lock()()
	value, ok := c.limits.Get(l, c.process.Card)
	if !ok {
		return 0, errcode.UnsupportedLimit
	}
	return value, c.sticky
}

// SetLimit sets a limit for the launches submitted from now on.
func (c *Context) SetLimit(l limits.ID, value uint64) error {
	defer c.lock()()
	old, ok := c.limits[l]
	switch {
	case !ok:
		return errcode.UnsupportedLimit
	case l == limits.Stack && value > arch.MaxLocalBytes:
		return errcode.Errorf(errcode.InvalidValue, "a thread's stack can be at most %d bytes", arch.MaxLocalBytes)
	case l == limits.Heap && !c.process.cards.Fits(value):
		return errcode.Errorf(errcode.OutOfMemory, "the heap cannot be larger than the device's memory")
	}
	for m := range c.modules {
		for _, f := range m.functions {
			if f.started && limits.FixedBy(l, m.IR, f.Func) {
				return errcode.Errorf(errcode.InvalidValue, "the limit cannot be set once %s, which uses it, has been launched", f.title())
			}
		}
	}
	c.drain()
	if l == limits.Heap && value != old {
		if len(c.heapRegions()) > 0 {
			return errcode.Errorf(errcode.InvalidValue, "the heap cannot be resized while kernels hold memory from it")
		}
		c.heap = nil
	}
	c.limits.Set(l, value)
	return c.sticky
}

// Flags returns what SetFlags last set, or zero.
func (c *Context) Flags() uint32 {
	defer c.lock()()
	return c.flags
}

// SetFlags sets the context's flags. Only SyncMemops changes a result.
func (c *Context) SetFlags(flags uint32) {
	defer c.lock()()
	c.flags = flags
}
