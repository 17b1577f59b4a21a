package cudaapi

import (
	"cmp"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/funcattr"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// toCInt turns a result of package cuda into a C int.
func toCInt(n int, err error) (int32, error) { return int32(n), err }

// The highest values of a preference for cache or shared memory, and for the width of shared memory's banks.
const (
	lastCacheConfig = 3
	lastBankConfig  = 2
)

func atMost(value, limit uint32) error {
	if value > limit {
		return errcode.InvalidValue
	}
	return nil
}

func setCacheConfig(setting *atomic.Uint32, config uint32) error {
	err := atMost(config, lastCacheConfig)
	if err == nil {
		setting.Store(config)
	}
	return err
}

func init() {
	define("cudaFuncGetAttributes", func(_ *api.Call, result api.Out[funcattr.RuntimeAttributes], f *cuda.Function) error {
		return result.Set(f.ForRuntime())
	})
	define("cuFuncGetAttribute", func(_ *api.Call, value api.Out[int32], attribute int32, f loadedFunction) error {
		return value.From(toCInt(f.Attribute(funcattr.ID(attribute))))
	})
	define("cudaFuncSetAttribute@12 cuFuncSetAttribute", func(c *api.Call, f loadedFunction, attribute, value int32) error {
		return setFunctionAttribute(c, f.Function, funcattr.ID(attribute), int(value))
	})
	// CUDA 13 sets the kernel's, which outlasts a reset.
	define("cudaFuncSetAttribute@13", func(c *api.Call, f *cuda.Function, attribute, value int32) error {
		if k := kernelOf(c, f); k != nil {
			return setKernelAttribute(c, k, attribute, value, api.Device{View: c.Host.View(f.Module.Context().Device)})
		}
		return f.SetAttribute(funcattr.ID(attribute), int(value))
	})
	define("cudaFuncSetCacheConfig cuFuncSetCacheConfig", func(_ *api.Call, f *cuda.Function, config uint32) error {
		return setCacheConfig(&f.Cache, config)
	})
	define("cuKernelSetCacheConfig", func(c *api.Call, k *kernel, config uint32, d api.Device) error {
		f, err := k.functionOn(c, d)
		if err != nil {
			return err
		}
		return setCacheConfig(&f.Cache, config)
	})
	define("cudaFuncSetSharedMemConfig cuFuncSetSharedMemConfig", func(_ *api.Call, _ *cuda.Function, config uint32) error {
		return atMost(config, lastBankConfig)
	})
	define("cudaFuncGetName cuFuncGetName", func(c *api.Call, name api.Out[uint64], f *cuda.Function) error {
		return name.From(c.CString(f.Func.Name))
	})
	define("cudaFuncGetParamInfo cuFuncGetParamInfo cuKernelGetParamInfo", func(c *api.Call, f *cuda.Function, i uint64, offset api.Out[uint64], size api.Ptr[uint64]) error {
		if i >= uint64(len(f.Params)) {
			return errcode.InvalidValue
		}
		size.Store(c, uint64(f.Params[i].Size))
		return offset.Set(uint64(f.Params[i].Offset))
	})
	define("cudaFuncGetParamCount cuFuncGetParamCount cuKernelGetParamCount", func(_ *api.Call, f *cuda.Function, count api.Out[uint64]) error {
		return count.Set(uint64(len(f.Params)))
	})
	define("cuFuncGetModule", func(_ *api.Call, result api.Out[*cuda.Module], f *cuda.Function) error { return result.Set(f.Module) })
	// A function that has a handle is loaded.
	define("cuFuncLoad", func(*api.Call, *cuda.Function) error { return nil })
	define("cuFuncIsLoaded", func(_ *api.Call, loaded api.Out[uint32], _ *cuda.Function) error { return loaded.Set(1) })
	defineOccupancy()
}

// cachingOverride is the one flag of the occupancy calculator. It concerns a cache that is not emulated.
const cachingOverride = 1

func activeBlocks(_ *api.Call, blocks api.Out[int32], f *cuda.Function, threads int32, shared uint64, flags uint32) error {
	n, err := f.ActiveBlocks(int(threads), shared)
	return blocks.From(int32(n), cmp.Or(err, atMost(flags, cachingOverride)))
}

func bestBlock(c *api.Call, grid, block api.Out[int32], f *cuda.Function, sharedFor, shared uint64, limit int32, flags uint32) (err error) {
	if limit < 0 || flags > cachingOverride {
		return errcode.InvalidValue
	}
	blocks, threads := f.BestBlock(int(limit), func(threads int) uint64 {
		if sharedFor != 0 && err == nil {
			shared, err = c.Invoke(sharedFor, uint64(threads))
		}
		return shared
	})
	return cmp.Or(err, grid.Set(int32(blocks)), block.Set(int32(threads)))
}

func clusterOccupancy(c *api.Call, f *cuda.Function, config launchConfig) (active, largest int, err error) {
	l, _, err := config.launch(c, f, nil)
	if err != nil {
		return 0, 0, err
	}
	return f.Clusters(l.Grid, l.Block, l.Cluster, uint64(l.Shared))
}

func defineOccupancy() {
	define(inBoth("OccupancyMaxActiveBlocksPerMultiprocessorWithFlags"), activeBlocks)
	define(inBoth("OccupancyMaxActiveBlocksPerMultiprocessor"), func(c *api.Call, blocks api.Out[int32], f *cuda.Function, threads int32, shared uint64) error {
		return activeBlocks(c, blocks, f, threads, shared, 0)
	})
	define(inBoth("OccupancyAvailableDynamicSMemPerBlock"), func(_ *api.Call, shared api.Out[uint64], f *cuda.Function, blocks, threads int32) error {
		n, err := f.SpareShared(int(blocks), int(threads))
		return shared.From(uint64(n), err)
	})
	define("cuOccupancyMaxPotentialBlockSizeWithFlags", bestBlock)
	define("cuOccupancyMaxPotentialBlockSize", func(c *api.Call, grid, block api.Out[int32], f *cuda.Function, sharedFor, shared uint64, limit int32) error {
		return bestBlock(c, grid, block, f, sharedFor, shared, limit, 0)
	})
	define(inBoth("OccupancyMaxPotentialClusterSize"), func(c *api.Call, size api.Out[int32], f *cuda.Function, config api.In[launchConfig]) error {
		_, largest, err := clusterOccupancy(c, f, config.Value)
		return size.From(int32(largest), err)
	})
	define(inBoth("OccupancyMaxActiveClusters"), func(c *api.Call, clusters api.Out[int32], f *cuda.Function, config api.In[launchConfig]) error {
		active, _, err := clusterOccupancy(c, f, config.Value)
		return clusters.From(int32(active), err)
	})
}
