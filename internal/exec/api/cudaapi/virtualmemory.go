package cudaapi

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/device"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/vmm"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// accessFlags are the values of CUmemAccess_flags and cudaMemAccessFlags.
var accessFlags = map[memory.Protection]uint32{memory.NoAccess: 0, memory.ReadOnly: 1, memory.ReadWrite: 3}

func protectionOf(flags uint32) (memory.Protection, bool) {
	for protection, value := range accessFlags {
		if value == flags {
			return protection, true
		}
	}
	return memory.NoAccess, false
}

// An accessDesc is CUmemAccessDesc and cudaMemAccessDesc.
type accessDesc struct {
	location location
	flags    uint32
}

// device returns the device at a location, or nil for the host.
func (l location) device(c *api.Call) (*cuda.Device, error) {
	ordinal, err := l.ordinal(c)
	if err != nil || ordinal == allocs.LocationHost {
		return nil, err
	}
	return c.DeviceAt(int32(ordinal))
}

// accessOf returns what some grants say, the last winning. check returns the device of each, or why it cannot be made.
func accessOf(grants []accessDesc, check func(location, memory.Protection) (*cuda.Device, error)) (device.Access, error) {
	access := device.Access{}
	for _, g := range grants {
		protection, ok := protectionOf(g.flags)
		if !ok {
			return nil, errcode.InvalidValue
		}
		d, err := check(g.location, protection)
		if err != nil {
			return nil, err
		}
		access[d] = protection
	}
	return access, nil
}

// allocationHead starts CUmemAllocationProp, CUmemPoolProps and cudaMemPoolProps.
type allocationHead struct {
	kind     uint32
	forms    uint32 // that it may be shared in
	location location
	windows  uint64 // its security attributes
}

// The values of CUmemAllocationType.
const (
	allocationPinned  = 1
	allocationManaged = 2
)

// device returns the device whose memory is meant, or nil for the host's.
func (h allocationHead) device(c *api.Call) (*cuda.Device, error) {
	switch h.kind {
	case allocationPinned:
		if h.forms&shareWindows != 0 {
			return nil, errcode.InvalidValue
		}
		return h.location.device(c)
	case allocationManaged:
		return nil, c.Unsupported("a pool of managed memory")
	}
	return nil, errcode.InvalidValue
}

// physicalProperties is CUmemAllocationProp.
type physicalProperties struct {
	allocationHead
	compression uint8
	_           uint8  // whether it can be used for RDMA
	_           uint16 // its usage
	reserved    uint32
}

const genericCompression = 1

// AnyContext returns a context for a call that needs none to be current.
func AnyContext(c *api.Call) *cuda.Context {
	if context := c.Current(); context != nil {
		return context
	}
	return c.Host.Primary(c.Devices()[0])
}

func virtual(c *api.Call) vmm.Call { return c.Host.Virtual(c.Site) }

func init() {
	define("cuMemGetAllocationGranularity", func(c *api.Call, result api.Out[uint64], _ api.In[physicalProperties], option uint32) error {
		const recommended = 1
		return result.From(vmm.Granularity, atMost(option, recommended))
	})
	// The driver too is free to ignore the hint.
	define("cuMemAddressReserve", func(c *api.Call, addr api.Out[uint64], size, align, hint, flags uint64) error {
		if flags != 0 || hint%vmm.Granularity != 0 {
			return errcode.InvalidValue
		}
		return addr.From(virtual(c).Reserve(size, align))
	})
	define("cuMemAddressFree", func(c *api.Call, addr, size uint64) error { return virtual(c).Unreserve(addr, size) })
	define("cuMemCreate", func(c *api.Call, result api.Out[*vmm.Physical], size uint64, properties api.In[physicalProperties], flags uint64) error {
		d, err := properties.Value.device(c)
		if err := cmp.Or(err, noFlags(flags)); err != nil {
			return err
		}
		if p := properties.Value; p.windows != 0 || p.compression > genericCompression || p.reserved != 0 {
			return errcode.InvalidValue
		}
		if d == nil {
			return c.Unsupported("mapping the host's memory with cuMemCreate")
		}
		m, err := virtual(c).NewPhysical(d, size)
		if err == nil {
			m.Tag = properties.Value
		}
		return result.From(m, err)
	})
	define("cuMemRelease", func(c *api.Call, m *vmm.Physical) error {
		if m.Release() {
			c.Forget(m)
		}
		return nil
	})
	define("cuMemRetainAllocationHandle", func(c *api.Call, result api.Out[*vmm.Physical], addr uint64) error {
		return result.From(virtual(c).Retain(addr))
	})
	define("cuMemGetAllocationPropertiesFromHandle", func(_ *api.Call, result api.Out[physicalProperties], m *vmm.Physical) error {
		properties, _ := m.Tag.(physicalProperties)
		return result.Set(properties)
	})
	define("cuMemMap", func(c *api.Call, addr, size, offset uint64, m *vmm.Physical, flags uint64) error {
		if err := noFlags(flags); err != nil {
			return err
		}
		return virtual(c).Map(addr, size, m, offset)
	})
	define("cuMemUnmap", func(c *api.Call, addr, size uint64) error {
		return cmp.Or(virtual(c).Unmap(addr, size), AnyContext(c).Err())
	})
	define("cuMemSetAccess", func(c *api.Call, addr, size uint64, list api.Ptr[accessDesc], count uint64) error {
		grants, err := list.LoadAll(c, count)
		if err != nil || count == 0 {
			return cmp.Or[error](err, errcode.InvalidValue)
		}
		access, err := accessOf(grants, func(where location, _ memory.Protection) (*cuda.Device, error) {
			d, err := where.device(c)
			switch {
			case err != nil || where.kind == locationCurrentNode:
				return nil, errcode.InvalidValue
			case d == nil:
				return nil, errcode.NotSupported // the host cannot reach a device's memory
			}
			return d, nil
		})
		for d, protection := range access {
			if err == nil {
				err = virtual(c).SetAccess(addr, size, d, protection)
			}
		}
		return err
	})
	define("cuMemGetAccess", func(c *api.Call, flags api.Out[uint64], where api.In[location], addr uint64) error {
		d, err := where.Value.device(c)
		if err != nil || where.Value.kind == locationCurrentNode {
			return errcode.InvalidDevice
		}
		protection, err := virtual(c).Access(addr, d)
		if info, allocated := c.Host.Pointer(addr); err != nil && allocated && info.Device == d { // it is no mapping
			protection, err = info.Region.Protection(), nil
		}
		return flags.From(uint64(accessFlags[protection]), err)
	})
}
