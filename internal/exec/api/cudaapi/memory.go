package cudaapi

import (
	"cmp"
	"errors"
	"math/bits"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// allocate returns the address of a new allocation, or null for one of no bytes.
func allocate(c *api.Call, context api.Current, kind alloctable.Kind, size uint64, flags uint32) (uint64, error) {
	if size == 0 {
		return 0, nil
	}
	if err := c.Host.CheckUnsafeCall(c.Site); err != nil {
		return 0, err
	}
	r, err := context.Alloc(c.Site, cuda.Request{Kind: kind, Size: size, Flags: flags})
	if err != nil {
		return 0, err
	}
	return r.Base, nil
}

// An OwnerContext is api.Current for a call that frees, which the driver lets a thread with no context make.
type OwnerContext struct{ api.Current }

// Decode finds the current context, or else any.
func (p *OwnerContext) Decode(c *api.Call, n uint64) error {
	err := p.Current.Decode(c, n)
	if errors.Is(err, errcode.InvalidContext) {
		p.Context = AnyContext(c)
		return nil
	}
	return err
}

// allocRows is alloc for pitched device memory.
func allocRows(c *api.Call, context api.Current, width, rows uint64) (addr, pitch uint64, err error) {
	pitch, size, err := allocs.Pitch(width, rows)
	if err == nil {
		addr, err = allocate(c, context, alloctable.Device, size, 0)
	}
	if addr == 0 {
		pitch = 0
	}
	return addr, pitch, err
}

// Flags of host and managed memory.
const (
	hostMapped       = 2 // which all pinned memory is, whether asked or not
	hostFlags        = 7
	registerIO       = 4 // memory of another device
	registerReadOnly = 8
	registerFlags    = 15

	attachGlobal = 1
	attachHost   = 2
	attachSingle = 4
)

// pointerAttributes is cudaPointerAttributes, as far as CUDA 12.0 has it.
type pointerAttributes struct {
	kind, device     int32
	onDevice, onHost uint64
}

// The values of cudaMemoryType.
const (
	memoryUnregistered = iota
	memoryHost
	memoryDevice
	memoryManaged
)

func attributesOfPointer(c *api.Call, addr uint64) pointerAttributes {
	info, ok := c.Host.Pointer(addr)
	if !ok {
		return pointerAttributes{kind: memoryUnregistered, device: allocs.LocationNone, onHost: addr}
	}
	a := pointerAttributes{kind: memoryDevice, device: c.OrdinalOf(info.Device), onDevice: addr}
	switch info.Region.Kind {
	case alloctable.Managed:
		a.kind = memoryManaged
		a.onHost = addr
	case alloctable.Pinned, alloctable.Registered:
		a.kind = memoryHost
		a.onHost = addr
		if info.Pool != nil && info.Pool.Access(info.Device) == memory.NoAccess {
			a.onDevice = 0
		}
	}
	return a
}

func init() {
	define("cudaMalloc", func(c *api.Call, context api.Current, addr api.Out[uint64], size uint64) error {
		return addr.OrZero(allocate(c, context, alloctable.Device, size, 0))
	})
	define("cudaMallocPitch", func(c *api.Call, context api.Current, addr, pitch api.Out[uint64], width, height uint64) error {
		base, distance, err := allocRows(c, context, width, height)
		return cmp.Or(addr.OrZero(base, err), pitch.OrZero(distance, err))
	})
	define("cudaMalloc3D", func(c *api.Call, context api.Current, result api.Out[pitchedPtr], extent cuda.Extent) error {
		overflow, rows := bits.Mul64(extent.Height, extent.Depth)
		if overflow != 0 {
			return errcode.OutOfMemory
		}
		addr, pitch, err := allocRows(c, context, extent.Width, rows)
		return result.From(pitchedPtr{addr: addr, pitch: pitch, width: extent.Width, height: extent.Height}, err)
	})
	define("cudaMallocManaged cuMemAllocManaged", func(c *api.Call, context api.Current, addr api.Out[uint64], size uint64, flags uint32) error {
		if flags != attachGlobal && flags != attachHost {
			return c.Misuse(errcode.InvalidValue, "the flags must attach the memory globally or to the host, and are %d", flags)
		}
		return addr.OrZero(allocate(c, context, alloctable.Managed, size, flags))
	})
	pin := func(c *api.Call, context api.Current, addr api.Out[uint64], size uint64, flags uint32) error {
		if flags > hostFlags {
			return cmp.Or[error](c.Host.CheckUnsafeCall(c.Site), errcode.InvalidValue)
		}
		return addr.OrZero(allocate(c, context, alloctable.Pinned, size, flags))
	}
	define("cudaHostAlloc cuMemHostAlloc", pin)
	define("cudaMallocHost cuMemAllocHost_v2", func(c *api.Call, context api.Current, addr api.Out[uint64], size uint64) error {
		return pin(c, context, addr, size, 0)
	})
	define("cudaHostRegister cuMemHostRegister cuMemHostRegister_v2", func(c *api.Call, context api.Current, addr, size uint64, flags uint32) error {
		if flags > registerFlags {
			return errcode.InvalidValue
		}
		if _, known := c.Host.Pointer(addr); !known && (flags&registerIO != 0 || !c.Program.Allows(addr, size, flags&registerReadOnly == 0)) {
			return errcode.Errorf(errcode.InvalidValue, "some of the %d bytes at %#x are not mapped, or not as the flags say", size, addr)
		}
		if err := context.Register(c.Site, addr, size, flags); err != nil {
			return err
		}
		c.WatchRegistered(addr)
		return nil
	})
	for names, how := range map[string]allocs.Freer{
		"cudaFree cuMemFree_v2":                  cuda.FreeDevice,
		"cudaFreeHost cuMemFreeHost":             cuda.FreePinned,
		"cudaHostUnregister cuMemHostUnregister": cuda.Unregister,
	} {
		define(names, func(c *api.Call, context OwnerContext, addr uint64) error { return context.Free(c.Site, addr, how) })
	}
	// The allocators that stand in for Python frameworks' pools free with this.
	define("ptxemuRelease", func(c *api.Call, addr uint64) error {
		c.Host.Release(c.Site, addr)
		return nil
	})
	define("cudaHostGetDevicePointer cuMemHostGetDevicePointer_v2", func(c *api.Call, _ api.Current, result api.Out[uint64], addr uint64, flags uint32) error {
		if a := attributesOfPointer(c, addr); flags != 0 || a.kind != memoryHost && a.kind != memoryManaged {
			return result.OrZero(0, errcode.InvalidValue)
		}
		return result.Set(addr)
	})
	define("cudaHostGetFlags cuMemHostGetFlags", func(c *api.Call, _ api.Current, flags api.Out[uint32], addr uint64) error {
		info, ok := c.Host.Pointer(addr)
		if !ok || attributesOfPointer(c, addr).kind != memoryHost || info.Pool != nil {
			return errcode.InvalidValue
		}
		return flags.Set(info.Flags&hostFlags | hostMapped)
	})
	define("cudaPointerGetAttributes", func(c *api.Call, _ idleContext, result api.Out[pointerAttributes], addr uint64) error {
		return result.Set(attributesOfPointer(c, addr))
	})
	define("cudaMemGetInfo cuMemGetInfo_v2", func(c *api.Call, context api.Current, free, total api.Ptr[uint64]) error {
		available, all := c.Host.View(context.Device).Memory()
		free.Store(c, available)
		total.Store(c, all)
		return context.Err()
	})
}
