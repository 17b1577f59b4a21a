package api

import (
	"errors"
	"fmt"
	"os"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// hostAccess explains why host code cannot touch an address, if it is near memory of CUDA's.
func (c *Call) hostAccess(addr uint64) *finding.Finding {
	r := c.System.Space.Nearest(addr)
	if r == nil || addr < memory.Lowest || addr >= memory.Highest {
		return nil
	}
	o := r.Object()
	kind, message, note := finding.DevicePointer, "host code dereferences a pointer to %s",
		"only kernels can use device memory: copy it with cudaMemcpy, or allocate it with cudaMallocManaged"
	switch {
	case r.Kind != alloctable.Managed && r.Kind != alloctable.Pinned:
	case r.Freed():
		kind, message, note = finding.UseAfterFree, "host code uses %s after it was freed", ""
	case !r.Holds(addr, 1):
		kind, message, note = finding.OutOfBounds, "host code goes outside %s", ""
	default:
		kind, message, note = finding.ForeignContext, "host code uses %s, which belongs to another process", ""
	}
	// A signal gives neither the size of an access nor, portably, its direction.
	f := o.Finding(kind, finding.Access{Operation: "access", Address: addr, Size: 1}, fmt.Sprintf(message, o.Title()))
	f.Access = nil
	if note != "" {
		f.Notes = []string{note}
	}
	return f
}

func (c *Call) segmentationFault(addr uint64, inFree bool) {
	f := c.hostAccess(addr)
	if f == nil {
		return
	}
	if inFree {
		o := c.System.Space.Nearest(addr).Object()
		f = o.About(finding.InvalidFree, "free or delete is given "+o.Title())
		f.Notes = []string{"what CUDA allocates goes back through cudaFree, or cudaFreeHost if it is pinned"}
	}
	c.Host.Blame(c.Site, f)
}

// badArgument refuses a call that is given a pointer to host memory which it cannot read or write.
func (c *Call) badArgument(cause error, operation string, addr uint64, size int) error {
	if errors.Is(cause, os.ErrProcessDone) {
		return errcode.Unloading
	}
	if f := c.hostAccess(addr); f != nil {
		return c.Refuse(errcode.InvalidValue, f)
	}
	if addr == 0 {
		return c.Misuse(errcode.InvalidValue, "a pointer argument is null")
	}
	return c.Misuse(errcode.InvalidValue, "cannot %s %s at %#x, where an argument points", operation, memory.Bytes(uint64(size)), addr)
}
