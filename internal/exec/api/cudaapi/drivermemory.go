package cudaapi

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/arrays"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// The values of CUmemorytype beyond those that cudaMemoryType has too.
const (
	memoryArray   = 3
	memoryUnified = 4
)

// A driverEnd is one end of a CUDA_MEMCPY3D or a CUDA_MEMCPY3D_PEER.
type driverEnd struct {
	x, y, z, _              uint64 // x is in bytes
	kind                    uint32
	onHost, onDevice, array uint64
	_, pitch, rows          uint64
}

func (e driverEnd) place(c *api.Call, extent cuda.Extent) (cuda.Place, error) {
	p := cuda.Place{Addr: e.onDevice, Side: cuda.DeviceSide, Pitch: e.pitch, Rows: e.rows}
	switch e.kind {
	case memoryHost:
		p.Addr = e.onHost
		p.Side = cuda.HostSide
	case memoryDevice:
	case memoryArray:
		if e.array == 0 {
			return p, errcode.InvalidValue
		}
		a, err := api.Handle[arrays.Array](e.array).Get(c)
		if err != nil {
			return p, err
		}
		return inArray(c, a, e.x, e.y, e.z)(extent)
	case memoryUnified:
		p.Side = cuda.EitherSide
	default:
		return p, c.Misuse(errcode.InvalidValue, "%d is no CUmemorytype", e.kind)
	}
	return within(c, p, e.x, e.y, e.z, extent)
}

// DriverCopy3D is CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
type DriverCopy3D struct {
	src, dst driverEnd
	extent   cuda.Extent
}

// Work returns the work that the parameters describe.
func (p DriverCopy3D) Work(c *api.Call) (*cuda.Copy, error) {
	if p.extent.Empty() {
		return &cuda.Copy{}, nil
	}
	dst, err := p.dst.place(c, p.extent)
	if err != nil {
		return nil, err
	}
	src, err := p.src.place(c, p.extent)
	return &cuda.Copy{Dst: dst, Src: src, Extent: p.extent, Tag: p}, err
}

// driverCopy2D is CUDA_MEMCPY2D.
type driverCopy2D struct {
	ends [2]struct {
		x, y                           uint64
		kind                           uint32
		onHost, onDevice, array, pitch uint64
	}
	width, height uint64
}

// Work returns the work that the parameters describe.
func (p driverCopy2D) Work(c *api.Call) (*cuda.Copy, error) {
	var ends [2]driverEnd
	for i, e := range p.ends {
		ends[i] = driverEnd{x: e.x, y: e.y, kind: e.kind, onHost: e.onHost, onDevice: e.onDevice, array: e.array, pitch: e.pitch}
	}
	return DriverCopy3D{ends[0], ends[1], cuda.Extent{Width: p.width, Height: p.height, Depth: 1}}.Work(c)
}

// ElementMemset is the work of setting rows of elements of 1, 2 or 4 bytes. It is also CUDA_MEMSET_NODE_PARAMS
// and cudaMemsetParams.
type ElementMemset struct {
	dst, pitch    uint64
	value, size   uint32
	width, height uint64
}

// Work returns the work that the parameters describe.
func (m ElementMemset) Work(c *api.Call) (*cuda.Memset, error) {
	overflow, width := bits.Mul64(m.width, uint64(m.size))
	if m.size != 1 && m.size != 2 && m.size != 4 || overflow != 0 {
		return nil, c.Misuse(errcode.InvalidValue, "a row cannot have %d elements of %d bytes", m.width, m.size)
	}
	if m.height > 1 && m.pitch%uint64(m.size) != 0 {
		return nil, c.Misuse(errcode.InvalidValue, "a pitch of %d is no multiple of the elements' %d bytes", m.pitch, m.size)
	}
	return &cuda.Memset{
		Tag: m, Dst: cuda.Place{Addr: m.dst, Pitch: m.pitch}, Extent: cuda.Extent{Width: width, Height: m.height, Depth: 1},
		Pattern: binary.LittleEndian.AppendUint32(nil, m.value)[:m.size],
	}, nil
}

func (m ElementMemset) submit(c *api.Call, q queue) error {
	work, err := m.Work(c)
	if err != nil {
		return err
	}
	return q.fill(c, work.Dst, work.Extent, work.Pattern...)
}

func init() {
	define("cuMemAlloc_v2", func(c *api.Call, context api.Current, addr api.Out[uint64], size uint64) error {
		if size == 0 {
			return errcode.InvalidValue
		}
		return addr.OrZero(allocate(c, context, alloctable.Device, size, 0))
	})
	define("cuMemAllocPitch_v2", func(c *api.Call, context api.Current, addr, pitch api.Out[uint64], width, height uint64, element uint32) error {
		if width == 0 || height == 0 || !slices.Contains([]uint32{4, 8, 16}, element) {
			return errcode.InvalidValue
		}
		base, distance, err := allocRows(c, context, width, height)
		return cmp.Or(addr.From(base, err), pitch.From(distance, err))
	})
	define("cuMemGetAddressRange_v2", func(c *api.Call, _ api.Current, base, size api.Ptr[uint64], addr uint64) error {
		info, ok := c.Host.Pointer(addr)
		if !ok {
			return errcode.NotFound
		}
		base.Store(c, info.Region.Base)
		size.Store(c, info.Region.Size)
		return nil
	})

	for names, kind := range map[string]CopyKind{
		"cuMemcpy cuMemcpyAsync":               copyDefault,
		"cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2": hostToDevice,
		"cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2": deviceToHost,
		"cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2": deviceToDevice,
	} {
		define(names, func(c *api.Call, dst, src, size uint64, q queue) error {
			return q.submitCopy(c)(LinearCopy(c, dst, src, size, kind))
		})
	}
	define("cuMemcpyPeer cuMemcpyPeerAsync", func(c *api.Call, dst uint64, _ *cuda.Context, src uint64, _ *cuda.Context, size uint64, q queue) error {
		return q.submitPeerCopy(c)(LinearCopy(c, dst, src, size, deviceToDevice))
	})
	define("cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2 cuMemcpy2DAsync_v2", func(c *api.Call, p api.In[driverCopy2D], q queue) error {
		return q.submitCopy(c)(p.Value.Work(c))
	})
	define("cuMemcpy3D_v2 cuMemcpy3DAsync_v2", func(c *api.Call, p api.In[DriverCopy3D], q queue) error {
		return q.submitCopy(c)(p.Value.Work(c))
	})
	define("cuMemcpy3DPeer cuMemcpy3DPeerAsync", func(c *api.Call, p api.In[DriverCopy3D], q queue) error {
		return q.submitPeerCopy(c)(p.Value.Work(c))
	})
	for name, size := range map[string]uint32{"8": 1, "16": 2, "32": 4} {
		define("cuMemsetD"+name+"_v2 cuMemsetD"+name+"Async", func(c *api.Call, dst uint64, value uint32, count uint64, q queue) error {
			return ElementMemset{dst: dst, value: value, size: size, width: count, height: 1}.submit(c, q)
		})
		define("cuMemsetD2D"+name+"_v2 cuMemsetD2D"+name+"Async", func(c *api.Call, dst, pitch uint64, value uint32, width, height uint64, q queue) error {
			return ElementMemset{dst: dst, pitch: pitch, value: value, size: size, width: width, height: height}.submit(c, q)
		})
	}
}
