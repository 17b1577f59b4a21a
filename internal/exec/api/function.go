package api

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/host"
)

// funcAttributes is cudaFuncAttributes, as far as CUDA 12.0 has it.
type funcAttributes struct {
	shared, constant, local uint64
	rest                    [13]int32
}

func attributesOf(f *host.Function) (all funcAttributes) {
	value := func(a host.FunctionAttribute) int {
		n, _ := f.Attribute(a) // each of these exists
		return n
	}
	all.shared, all.constant, all.local = uint64(value(host.FuncSharedBytes)), uint64(value(host.FuncConstBytes)), uint64(value(host.FuncLocalBytes))
	for i, a := range [len(all.rest)]host.FunctionAttribute{
		host.FuncMaxThreads, host.FuncRegisters, host.FuncPTXVersion, host.FuncBinaryVersion, host.FuncCacheModeCA,
		host.FuncMaxDynamicShared, host.FuncSharedCarveout, host.FuncClusterRequired,
		host.FuncClusterWidth, host.FuncClusterHeight, host.FuncClusterDepth, host.FuncClusterPolicy, host.FuncNonPortableCluster,
	} {
		all.rest[i] = int32(value(a))
	}
	return all
}

// narrow turns a result of package host into a C int.
func narrow(n int, err error) (int32, error) { return int32(n), err }

// functionOn returns a kernel as loaded on a device.
func (k *kernel) functionOn(c *call, d device) (*host.Function, error) {
	context := c.current()
	if context == nil || context.Device != d.Device {
		context = c.host.Primary(d.Device)
	}
	m, err := k.library.moduleIn(c, context)
	if err != nil {
		return nil, err
	}
	return m.Function(k.name)
}

func setKernelAttribute(c *call, k *kernel, attribute, value int32, d device) error {
	f, err := k.functionOn(c, d)
	if err != nil {
		return err
	}
	return f.SetAttribute(host.FunctionAttribute(attribute), int(value))
}

// The highest values of a preference for cache or shared memory, and for the width of shared memory's banks.
const (
	lastCacheConfig = 3
	lastBankConfig  = 2
)

func atMost(value, limit uint32) error {
	if value > limit {
		return host.InvalidValue
	}
	return nil
}

func init() {
	define("cudaFuncGetAttributes", func(_ *call, result out[funcAttributes], f *host.Function) error { return result.set(attributesOf(f)) })
	define("cuFuncGetAttribute", func(_ *call, value out[int32], attribute int32, f *host.Function) error {
		return value.from(narrow(f.Attribute(host.FunctionAttribute(attribute))))
	})
	define("cuKernelGetAttribute", func(c *call, value out[int32], attribute int32, k *kernel, d device) error {
		f, err := k.functionOn(c, d)
		if err != nil {
			return err
		}
		return value.from(narrow(f.Attribute(host.FunctionAttribute(attribute))))
	})
	define("cudaFuncSetAttribute cuFuncSetAttribute", func(_ *call, f *host.Function, attribute, value int32) error {
		return f.SetAttribute(host.FunctionAttribute(attribute), int(value))
	})
	define("cudaKernelSetAttributeForDevice", setKernelAttribute)
	define("cuKernelSetAttribute", func(c *call, attribute, value int32, k *kernel, d device) error {
		return setKernelAttribute(c, k, attribute, value, d)
	})
	define("cudaFuncSetCacheConfig cuFuncSetCacheConfig", func(_ *call, _ *host.Function, config uint32) error {
		return atMost(config, lastCacheConfig)
	})
	define("cuKernelSetCacheConfig", func(_ *call, _ *kernel, config uint32, _ device) error { return atMost(config, lastCacheConfig) })
	define("cudaFuncSetSharedMemConfig cuFuncSetSharedMemConfig", func(_ *call, _ *host.Function, config uint32) error {
		return atMost(config, lastBankConfig)
	})
	define("cudaFuncGetName cuFuncGetName", func(c *call, name out[uint64], f *host.Function) error { return name.from(c.cString(f.Func.Name)) })
	define("cudaFuncGetParamInfo cuFuncGetParamInfo cuKernelGetParamInfo", func(c *call, f *host.Function, i uint64, offset, size ptr[uint64]) error {
		if i >= uint64(len(f.Params)) {
			return host.InvalidValue
		}
		offset.store(c, uint64(f.Params[i].Offset))
		size.store(c, uint64(f.Params[i].Size))
		return nil
	})
	define("cuFuncGetModule", func(_ *call, result out[*host.Module], f *host.Function) error { return result.set(f.Module) })
	// A function that has a handle is loaded.
	define("cuFuncLoad", func(*call, *host.Function) error { return nil })
	define("cuFuncIsLoaded", func(_ *call, loaded out[uint32], _ *host.Function) error { return loaded.set(1) })
	defineOccupancy()
}

// defineOccupancy defines the occupancy calculator. Its flags, where they follow, concern a cache that is not emulated.
func defineOccupancy() {
	define(`cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
		cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags`,
		func(_ *call, blocks out[int32], f *host.Function, threads int32, shared uint64) error {
			return blocks.from(narrow(f.ActiveBlocks(int(threads), shared)))
		})
	define("cudaOccupancyAvailableDynamicSMemPerBlock cuOccupancyAvailableDynamicSMemPerBlock",
		func(_ *call, shared out[uint64], f *host.Function, blocks, threads int32) error {
			n, err := f.SpareShared(int(blocks), int(threads))
			return shared.from(uint64(n), err)
		})
	define("cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags",
		func(c *call, grid, block out[int32], f *host.Function, sharedFor, shared uint64, limit int32) (err error) {
			blocks, threads := f.BestBlock(int(limit), func(threads int) uint64 {
				if sharedFor != 0 && err == nil {
					shared, err = c.invoke(sharedFor, uint64(threads))
				}
				return shared
			})
			return cmp.Or(err, grid.set(int32(blocks)), block.set(int32(threads)))
		})
	define("cudaOccupancyMaxPotentialClusterSize cuOccupancyMaxPotentialClusterSize",
		func(_ *call, size out[int32], f *host.Function, _ in[launchConfig]) error {
			return size.set(int32(cmp.Or(requiredCluster(f), f.MaxClusterSize())))
		})
	define("cudaOccupancyMaxActiveClusters cuOccupancyMaxActiveClusters",
		func(c *call, clusters out[int32], f *host.Function, config in[launchConfig]) error {
			l, _, err := config.value.launch(c, f)
			if err != nil {
				return err
			}
			size := cmp.Or(l.Cluster.Count(), requiredCluster(f))
			if size <= 0 || size > f.MaxClusterSize() {
				return host.InvalidClusterSize
			}
			blocks, err := f.ActiveBlocks(l.Block.Count(), uint64(l.Shared))
			return clusters.from(int32(blocks*engine.Multiprocessors/size), err)
		})
}

// requiredCluster returns how many blocks each of a kernel's clusters must have, or zero.
func requiredCluster(f *host.Function) int {
	size := 1
	for a := host.FuncClusterWidth; a <= host.FuncClusterDepth; a++ {
		n, _ := f.Attribute(a) // each of these exists
		size *= n
	}
	return size
}
