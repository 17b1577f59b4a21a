package cudaapi

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// deviceAttributes returns the values of the named attributes.
func deviceAttributes(d api.Device, names ...string) (values []int32) {
	for _, name := range names {
		value, _ := d.Attribute(arch.AttributeID(name))
		values = append(values, int32(value))
	}
	return values
}

func init() {
	define("cuDeviceGet", func(c *api.Call, result api.Out[int32], d api.Device) error { return result.Set(c.OrdinalOf(d.Device)) })
	define("cuDeviceGetName", func(_ *api.Call, name api.Out[byte], size int32, d api.Device) error {
		return api.StoreString(name, size, d.Card().Product)
	})
	define("cuDeviceGetUuid cuDeviceGetUuid_v2", func(_ *api.Call, uuid api.Out[[16]byte], d api.Device) error { return uuid.Set(d.UUID()) })
	define("cuDeviceTotalMem_v2", func(_ *api.Call, size api.Out[uint64], d api.Device) error {
		_, total := d.Memory()
		return size.Set(total)
	})
	define("cuDeviceComputeCapability", func(_ *api.Call, major, minor api.Out[int32], d api.Device) error {
		return cmp.Or(major.Set(deviceAttributes(d, "COMPUTE_CAPABILITY_MAJOR")...), minor.Set(deviceAttributes(d, "COMPUTE_CAPABILITY_MINOR")...))
	})
	// CUdevprop is an int for each of these attributes.
	define("cuDeviceGetProperties", func(_ *api.Call, result api.Out[int32], d api.Device) error {
		return result.Set(deviceAttributes(d, "MAX_THREADS_PER_BLOCK", "MAX_BLOCK_DIM_X", "MAX_BLOCK_DIM_Y", "MAX_BLOCK_DIM_Z",
			"MAX_GRID_DIM_X", "MAX_GRID_DIM_Y", "MAX_GRID_DIM_Z", "MAX_SHARED_MEMORY_PER_BLOCK", "TOTAL_CONSTANT_MEMORY",
			"WARP_SIZE", "MAX_PITCH", "MAX_REGISTERS_PER_BLOCK", "CLOCK_RATE", "TEXTURE_ALIGNMENT")...)
	})
	define("cuDeviceGetExecAffinitySupport", func(_ *api.Call, supported api.Out[int32], _ uint32, _ api.Device) error { return supported.Set(0) })
	// Only Windows has one, and programs ask in order to find out.
	define("cuDeviceGetLuid", func(*api.Call) error { return errcode.NotSupported })
}
