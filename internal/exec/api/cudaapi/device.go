package cudaapi

import (
	"fmt"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/device"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// driverVersion is the version of CUDA that the stand-in driver says it is.
const driverVersion = 13000

var runtimeVersions = map[int]int32{12: 12090, 13: 13000}

func formatBusID(domain, bus, slot int) string {
	return fmt.Sprintf("%04X:%02X:%02X.0", domain, bus, slot)
}

func busID(d device.View) string {
	attribute := func(name string) int {
		value, _ := d.Attribute(arch.AttributeID(name)) // AttributeID has found it
		return value
	}
	return formatBusID(attribute("PCI_DOMAIN_ID"), attribute("PCI_BUS_ID"), attribute("PCI_DEVICE_ID"))
}

func deviceByBusID(c *api.Call, ordinal api.Out[int32], id string) error {
	var domain, bus, slot int
	if n, _ := fmt.Sscanf(id, "%x:%x:%x", &domain, &bus, &slot); n == 2 { // the domain is left out
		domain, bus, slot = 0, domain, bus
	} else if n < 2 {
		return errcode.InvalidValue
	}
	for _, d := range c.Devices() {
		if busID(c.Host.View(d)) == formatBusID(domain, bus, slot) {
			return ordinal.Set(c.OrdinalOf(d))
		}
	}
	return errcode.InvalidDevice
}

func init() {
	define("cudaDriverGetVersion cuDriverGetVersion", func(_ *api.Call, version api.Out[int32]) error { return version.Set(driverVersion) })
	define("cudaRuntimeGetVersion", func(c *api.Call, version api.Out[int32]) error {
		return version.Set(runtimeVersions[runtimeMajor(c.Entry)])
	})
	define("cudaGetDeviceCount cuDeviceGetCount", func(c *api.Call, count api.Out[int32]) error { return count.Set(int32(len(c.Devices()))) })
	define("cudaGetDeviceProperties cudaGetDeviceProperties_v2", func(c *api.Call, result api.Out[byte], d api.Device) error {
		return result.Set(deviceProperties(d.View, runtimeMajor(c.Entry))...)
	})
	define("cudaDeviceGetAttribute cuDeviceGetAttribute", func(_ *api.Call, value api.Out[int32], attribute int32, d api.Device) error {
		return value.From(toCInt(d.Attribute(int(attribute))))
	})
	define("cudaDeviceGetPCIBusId cuDeviceGetPCIBusId", func(_ *api.Call, id api.Out[byte], size int32, d api.Device) error {
		text := busID(d.View)
		if err := api.StoreString(id, size, text); err != nil || int(size) > len(text) {
			return err
		}
		return errcode.Errorf(errcode.InvalidValue, "the identifier has been cut short")
	})
	define("cudaDeviceGetByPCIBusId cuDeviceGetByPCIBusId", deviceByBusID)
	define("cudaChooseDevice", func(_ *api.Call, ordinal api.Out[int32], _ api.In[byte]) error { return ordinal.Set(0) }) // all are alike

	define("cudaSetDevice", func(c *api.Call, d api.Device) error {
		c.SetCurrent(c.Primary(d.Device))
		return nil
	})
	define("cudaSetValidDevices", func(c *api.Call, list api.Ptr[int32], count uint32) error {
		ordinals, err := list.LoadAll(c, uint64(count))
		if err != nil {
			return err
		}
		for i, ordinal := range ordinals {
			d, err := c.DeviceAt(ordinal)
			if err != nil {
				return err
			}
			if i == 0 {
				c.DefaultDevice = d
			}
		}
		return nil
	})
	define("cudaInitDevice", func(c *api.Call, d api.Device, flags, flagsAreValid uint32) error {
		context := c.Primary(d.Device)
		if flagsAreValid != 0 {
			return setContextFlags(context, flags)
		}
		return nil
	})
	define("cudaDeviceSynchronize cudaThreadSynchronize cuCtxSynchronize", func(c *api.Call, context api.Current) error {
		return context.Synchronize(c.Site)
	})
	define("cudaDeviceReset cudaThreadExit", func(c *api.Call, context idleContext) error {
		if context.Primary() { // under a context of the program's own, it frees nothing
			context.Reset(c.Site)
		}
		return nil
	})
	// These do nothing: there is no profiler, no L2 cache and no RDMA device.
	define("cudaProfilerStart cudaProfilerStop cuProfilerStart cuProfilerStop "+inBoth("CtxResetPersistingL2Cache"),
		func(_ *api.Call, context api.Current) error { return context.Err() })
	define("cudaDeviceFlushGPUDirectRDMAWrites cuFlushGPUDirectRDMAWrites", func(_ *api.Call, context api.Current, target, scope uint32) error {
		const toOwner, toAllDevices = 100, 200
		if target != 0 || scope != toOwner && scope != toAllDevices {
			return errcode.InvalidValue
		}
		return context.Err()
	})
	// The device and the host have the same format of double.
	define("cudaSetDoubleForDevice cudaSetDoubleForHost", func(*api.Call) error { return nil })
	defineSettings()
	definePeers()
}

// defineSettings defines the preferences of the current context.
func defineSettings() {
	define("cudaDeviceGetStreamPriorityRange cuCtxGetStreamPriorityRange", func(c *api.Call, _ api.Current, least, greatest api.Ptr[int32]) error {
		least.Store(c, cuda.LeastPriority)
		greatest.Store(c, cuda.GreatestPriority)
		return nil
	})
	define("cudaGetDeviceFlags", func(c *api.Call, context idleContext, flags api.Out[uint32]) error {
		if c.Current() != nil && !context.Active() { // it has just been reset
			return flags.Set(0)
		}
		return flags.Set(context.Flags()&runtimeFlags | deviceMapHost)
	})
	define("cudaSetDeviceFlags cuCtxSetFlags", func(_ *api.Call, context api.Current, flags uint32) error {
		return setContextFlags(context.Context, flags)
	})
	define("cudaDeviceGetCacheConfig cudaThreadGetCacheConfig cuCtxGetCacheConfig", func(_ *api.Call, context api.Current, config api.Out[uint32]) error {
		return config.Set(context.CacheConfig.Load())
	})
	define("cudaDeviceSetCacheConfig cudaThreadSetCacheConfig cuCtxSetCacheConfig", func(_ *api.Call, context api.Current, config uint32) error {
		return setCacheConfig(&context.CacheConfig, config)
	})
	// Banks have been four bytes wide, whatever is asked for, since Maxwell.
	const fourByteBanks = 1
	define("cudaDeviceGetSharedMemConfig cuCtxGetSharedMemConfig", func(_ *api.Call, _ api.Current, config api.Out[uint32]) error {
		return config.Set(fourByteBanks)
	})
	define("cudaDeviceSetSharedMemConfig cuCtxSetSharedMemConfig", func(_ *api.Call, _ api.Current, config uint32) error {
		return atMost(config, lastBankConfig)
	})
}

// definePeers defines peer access, which every two devices have, atomics and arrays included.
func definePeers() {
	define("cudaDeviceCanAccessPeer cuDeviceCanAccessPeer", func(_ *api.Call, can api.Out[int32], d, peer api.Device) error {
		if d == peer {
			return can.Set(0)
		}
		return can.Set(1)
	})
	define("cudaDeviceEnablePeerAccess", func(c *api.Call, context api.Current, peer api.Device, flags uint32) error {
		if flags != 0 {
			return errcode.InvalidValue
		}
		return context.EnablePeer(c.Primary(peer.Device))
	})
	define("cudaDeviceDisablePeerAccess", func(c *api.Call, context api.Current, peer api.Device) error {
		return context.DisablePeer(c.Primary(peer.Device))
	})
	define("cudaDeviceGetP2PAttribute cuDeviceGetP2PAttribute", func(_ *api.Call, value api.Out[int32], attribute uint32, d, peer api.Device) error {
		const performanceRank, access, nativeAtomics, arrayAccess, onlyPartialAtomics = 1, 2, 3, 4, 5
		switch {
		case d == peer:
			return errcode.InvalidDevice
		case attribute == access, attribute == nativeAtomics, attribute == arrayAccess:
			return value.Set(1)
		case attribute == performanceRank, attribute == onlyPartialAtomics:
			return value.Set(0)
		}
		return errcode.InvalidValue
	})
}
