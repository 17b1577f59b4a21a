package devrt

import (
	"encoding/binary"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	driver "github.com/ptxemu/ptxemu/internal/engine/ops/call"
)

// storeValue writes a number through a pointer.
func storeValue[T int32 | uint32 | uint64](c call, addr uint64, value T) errcode.Code {
	data, _ := binary.Append(nil, binary.LittleEndian, value) // its size is fixed
	return c.store(addr, data, uint64(len(data)))
}

func deviceAttribute(c call, args []uint64) errcode.Code {
	value, ok := c.Launch.Kernel.Model().Attribute(int(int32(args[1])))
	switch {
	case uint32(args[2]) >= uint32(c.settings.Devices):
		return errcode.InvalidDevice
	case !ok:
		return errcode.InvalidValue
	}
	return storeValue(c, args[0], int32(value))
}

func functionAttributes(c call, args []uint64) errcode.Code {
	k, status := c.kernelAt(args[1])
	if status != errcode.Success {
		return status
	}
	const align = 8
	data, _ := binary.Append(nil, binary.LittleEndian, k.ForRuntime()) // its size is fixed
	return c.store(args[0], data, align)
}

func activeBlocks(c call, args []uint64) errcode.Code {
	k, status := c.kernelAt(args[1])
	if status != errcode.Success {
		return status
	}
	blocks, err := k.ActiveBlocks(int(int32(args[2])), args[3])
	if err != nil {
		return errcode.InvalidValue
	}
	return storeValue(c, args[0], int32(blocks))
}

// allocate takes memory from the heap that malloc uses. A failure leaves the result as it was.
func allocate(c call, args []uint64) errcode.Code {
	if args[1] == 0 {
		return errcode.InvalidValue
	}
	addr := c.Launch.Heap.Allocate(args[1], c.place())
	if addr == 0 {
		return errcode.OutOfMemory
	}
	return storeValue(c, args[0], addr)
}

// fourByteBanks is cudaSharedMemBankSizeFourByte.
const fourByteBanks uint32 = 1

func init() {
	defineValue("cudaPeekAtLastError", 0, func(c call, _ []uint64) uint64 { return uint64(c.lastErrors[c.Thread(c.thread)]) })
	defineValue("cudaGetLastError", 0, func(c call, _ []uint64) uint64 {
		last := c.lastErrors[c.Thread(c.thread)]
		delete(c.lastErrors, c.Thread(c.thread))
		return uint64(last)
	})
	defineValue("cudaGetErrorName", 1, func(c call, args []uint64) uint64 { return c.host.ErrorText(errcode.Code(int32(args[0])), true) })
	defineValue("cudaGetErrorString", 1, func(c call, args []uint64) uint64 { return c.host.ErrorText(errcode.Code(int32(args[0])), false) })

	define("cudaGetDevice", 1, func(c call, args []uint64) errcode.Code { return storeValue(c, args[0], int32(c.settings.Device)) })
	define("cudaGetDeviceCount", 1, func(c call, args []uint64) errcode.Code { return storeValue(c, args[0], int32(c.settings.Devices)) })
	define("cudaDeviceGetAttribute", 3, deviceAttribute)
	define("cudaDeviceGetCacheConfig", 1, func(c call, args []uint64) errcode.Code { return storeValue(c, args[0], c.settings.CacheConfig) })
	define("cudaDeviceGetSharedMemConfig", 1, func(c call, args []uint64) errcode.Code { return storeValue(c, args[0], fourByteBanks) })
	defineValue("cudaDeviceGetLimit", 2, func(c call, args []uint64) uint64 { // on a GPU, its failure is not the last error
		value, status := c.host.Limit(uint32(args[1]))
		if status == errcode.Success {
			status = storeValue(c, args[0], value)
		}
		return uint64(status)
	})

	define("cudaFuncGetAttributes", 2, functionAttributes)
	define("cudaOccupancyMaxActiveBlocksPerMultiprocessor", 4, activeBlocks)
	define("cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", 5, activeBlocks)

	define("cudaMalloc", 2, allocate)
	define("cudaFree", 1, func(c call, args []uint64) errcode.Code {
		if !driver.Free(c.Dispatch, c.thread, args[0], c.place()) {
			return errcode.InvalidValue
		}
		return errcode.Success
	})
}
