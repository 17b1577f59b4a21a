package cuda

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// Export is allocs.Table.Export.
func (c *Context) Export(addr uint64) (allocs.Handle, error) {
	defer c.lock()()
	h, err := c.process.allocs.Export(addr)
	return h, cmp.Or(err, c.sticky)
}

// Import is allocs.Table.Import.
func (c *Context) Import(call Call, h allocs.Handle, pool allocs.Pool) (*memory.Region, error) {
	defer c.lock()()
	if c.sticky != nil {
		return nil, c.sticky
	}
	r, err := c.process.allocs.Import(c, h, pool)
	return r, c.blameIfBug(call, err)
}

// Export returns the handle of an interprocess event.
func (e *Event) Export() (allocs.Handle, error) {
	defer e.ctx.lock()()
	if !e.Interprocess || e.imported {
		return 0, errcode.Errorf(errcode.InvalidHandle, "the event was not created by this process as an interprocess one")
	}
	if e.export == 0 {
		e.export = allocs.Handle(e.ctx.sys.newID())
		e.ctx.sys.allocs.Exports[e.export] = e
	}
	return e.export, nil
}

// ImportEvent returns an event that shares its records with another process's.
func (c *Context) ImportEvent(call Call, h allocs.Handle) (*Event, error) {
	defer c.lock()()
	source, ok := c.sys.allocs.Exports[h].(*Event)
	switch {
	case !ok:
		return nil, c.misuse(call, errcode.MapFailed, "the handle names no event")
	case source.ctx.process == c.process:
		return nil, allocs.ErrOwnHandle
	}
	return &Event{EventOptions: source.EventOptions, ctx: c, mark: source.mark, imported: true}, c.sticky
}
