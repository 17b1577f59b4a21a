package cudaapi

import (
	"cmp"
	"encoding/binary"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// The values of CUpointer_attribute.
const (
	pointerContext = 1 + iota
	pointerMemoryType
	pointerOnDevice
	pointerOnHost
	_ // tokens for a kernel interface
	pointerSyncMemops
	pointerBufferID
	pointerManaged
	pointerOrdinal
	pointerIPCCapable
	pointerRangeStart
	pointerRangeSize
	pointerMapped
	pointerHandleTypes
	pointerRDMACapable
	pointerAccess
	pointerPool
	pointerMappingSize
	pointerMappingStart
	pointerBlockID
	pointerDecompressCapable
)

// pointerAttribute returns an attribute of an address as a uint32 or a uint64, whichever the program has room for,
// and whether the address has such an attribute. If not, the value is the attribute's default.
func pointerAttribute(c *api.Call, attribute uint32, addr uint64) (value any, known bool) {
	info, known := c.Host.Pointer(addr)
	a := attributesOfPointer(c, addr)
	r := cmp.Or(info.Region, &memory.Region{})
	reserved := virtual(c).Reservation(addr)
	start, size := reserved.Base, reserved.Size
	if size == 0 {
		start, size = r.Base, r.Size
	}
	if info.Pool != nil {
		info.Context = nil
	}
	switch attribute {
	case pointerContext:
		return uint64(api.HandleOf(c, info.Context)), known
	case pointerMemoryType:
		return uint32(min(a.kind, memoryDevice)), known
	case pointerOnDevice:
		return a.onDevice, known
	case pointerOnHost:
		return a.onHost, known && a.onHost != 0
	case pointerSyncMemops:
		return api.Bool[uint32](info.SyncMemops), known
	case pointerMapped:
		return api.Bool[uint32](known), known
	case pointerBufferID, pointerBlockID:
		return info.ID, known
	case pointerManaged:
		return api.Bool[uint32](a.kind == memoryManaged), known
	case pointerOrdinal:
		return uint32(a.device), known
	case pointerIPCCapable:
		return api.Bool[uint32](r.Kind == alloctable.Device && info.Pool == nil && info.Context != nil), known
	case pointerRangeStart:
		return start, known
	case pointerRangeSize:
		return size, known
	case pointerMappingStart:
		return r.Base, known
	case pointerMappingSize:
		return r.Size, known
	case pointerHandleTypes:
		return uint64(0), known
	case pointerRDMACapable, pointerDecompressCapable:
		return uint32(0), known
	case pointerAccess:
		return accessFlags[r.Protection()] * api.Bool[uint32](known), known
	case pointerPool:
		if _, _, graphs := c.Host.Pools().Of(info.Device); info.Pool == graphs {
			return uint64(0), known
		}
		return uint64(api.HandleOf(c, info.Pool)), known
	}
	return nil, false
}

// StoreNumber writes a value of a fixed size to the program's memory.
func StoreNumber(c *api.Call, addr uint64, value any) error {
	data, err := binary.Append(nil, binary.NativeEndian, value)
	if err != nil {
		return errcode.InvalidValue
	}
	c.Write(addr, data)
	return nil
}

func init() {
	define("cuPointerGetAttribute", func(c *api.Call, result uint64, attribute uint32, addr uint64) error {
		value, known := pointerAttribute(c, attribute, addr)
		if !known {
			return errcode.InvalidValue
		}
		return StoreNumber(c, result, value)
	})
	define("cuPointerGetAttributes", func(c *api.Call, count uint32, attributesAt api.Ptr[uint32], resultsAt api.Ptr[uint64], addr uint64) error {
		attributes, attributesErr := attributesAt.LoadAll(c, uint64(count))
		results, resultsErr := resultsAt.LoadAll(c, uint64(count))
		err := cmp.Or(attributesErr, resultsErr)
		if count == 0 {
			return errcode.InvalidValue
		}
		for i := 0; i < len(attributes) && err == nil; i++ {
			value, _ := pointerAttribute(c, attributes[i], addr)
			if value == nil {
				return errcode.InvalidValue
			}
			err = StoreNumber(c, results[i], value)
		}
		return err
	})
	define("cuPointerSetAttribute", func(c *api.Call, always api.In[uint32], attribute uint32, addr uint64) error {
		if _, known := c.Host.Pointer(addr); !known || attribute != pointerSyncMemops {
			return errcode.InvalidValue
		}
		if virtual(c).Reservation(addr).Size > 0 {
			return errcode.NotSupported
		}
		c.Host.SetSyncMemops(addr, always.Value != 0)
		return nil
	})
}
