package cudaapi

import (
	"errors"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/mempool"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// poolProperties is CUmemPoolProps and cudaMemPoolProps.
type poolProperties struct {
	allocationHead
	limit    uint64
	_        uint16 // its usage, a hint
	reserved [54]byte
}

func defaultPool(c *api.Call, d *cuda.Device) *mempool.Pool {
	pool, _, _ := c.Host.Pools().Of(d)
	return pool
}

func currentPool(c *api.Call, d *cuda.Device) *mempool.Pool {
	_, pool, _ := c.Host.Pools().Of(d)
	return pool
}

func setPool(d *cuda.Device, pool *mempool.Pool) error {
	if pool.Device != d {
		return errcode.InvalidValue
	}
	return pool.MakeCurrent()
}

// Pool attributes below the release threshold are ints, and the rest have 64 bits.
func getPoolAttribute(c *api.Call, pool *mempool.Pool, attribute int32, result uint64) error {
	value, err := pool.Attribute(mempool.Attribute(attribute))
	switch {
	case err != nil:
		return err
	case mempool.Attribute(attribute) < mempool.ReleaseThreshold:
		return StoreNumber(c, result, uint32(value))
	}
	return StoreNumber(c, result, value)
}

func setPoolAttribute(c *api.Call, pool *mempool.Pool, attribute int32, at uint64) error {
	raw := make([]byte, 8)
	size := len(raw)
	if mempool.Attribute(attribute) < mempool.ReleaseThreshold {
		size = 4
	}
	if err := c.Read(at, raw[:size]); err != nil {
		return err
	}
	return pool.SetAttribute(mempool.Attribute(attribute), api.Word(raw))
}

func init() {
	define("cudaMallocAsync cuMemAllocAsync", func(c *api.Call, addr api.Out[uint64], size uint64, s *cuda.Stream) error {
		return addr.OrZero(s.Alloc(c.Site, nil, size))
	})
	define("cudaMallocFromPoolAsync cuMemAllocFromPoolAsync", func(c *api.Call, addr api.Out[uint64], size uint64, pool *mempool.Pool, s *cuda.Stream) error {
		return addr.OrZero(s.Alloc(c.Site, pool, size))
	})
	define("cudaFreeAsync cuMemFreeAsync", func(c *api.Call, addr uint64, s *cuda.Stream) error { return s.Free(c.Site, addr) })

	define("cudaMemPoolCreate cuMemPoolCreate", func(c *api.Call, result api.Out[*mempool.Pool], properties api.In[poolProperties]) error {
		p := properties.Value
		d, err := p.device(c)
		switch {
		case errors.Is(err, errcode.NotSupported):
			return err
		case err != nil || p.location.kind == locationCurrentNode || p.forms&^(shareFile|shareFabric) != 0 || p.reserved != [len(p.reserved)]byte{}:
			return errcode.InvalidValue
		case p.location.kind == locationHost && p.forms != 0:
			return errcode.Errorf(errcode.InvalidValue, "a pool of the host's can be shared only if it names a NUMA node")
		}
		pool := c.Host.Pools().New(d, p.limit)
		pool.HandleTypes = p.forms
		return result.Set(pool)
	})
	define("cudaMemPoolDestroy cuMemPoolDestroy", func(c *api.Call, pool *mempool.Pool) error {
		err := pool.Destroy()
		if err == nil {
			c.Forget(pool)
		}
		return err
	})
	define("cudaMemPoolGetAttribute cuMemPoolGetAttribute", getPoolAttribute)
	define("cudaMemPoolSetAttribute cuMemPoolSetAttribute", setPoolAttribute)
	define("cudaMemPoolTrimTo cuMemPoolTrimTo", func(_ *api.Call, pool *mempool.Pool, keep uint64) error {
		pool.Trim(keep)
		return nil
	})
	define("cudaDeviceGraphMemTrim cuDeviceGraphMemTrim", func(c *api.Call, d api.Device) error {
		_, _, pool := c.Host.Pools().Of(d.Device)
		pool.Trim(0)
		return nil
	})
	define("cudaMemPoolSetAccess cuMemPoolSetAccess", func(c *api.Call, pool *mempool.Pool, list api.Ptr[accessDesc], count uint64) error {
		grants, err := list.LoadAll(c, count)
		if err != nil {
			return err
		}
		access, err := accessOf(grants, func(where location, protection memory.Protection) (*cuda.Device, error) {
			if where.kind != locationDevice || protection == memory.ReadOnly {
				return nil, errcode.NotSupported
			}
			d, err := where.device(c)
			if err == nil && d == pool.Device && protection == memory.NoAccess {
				err = errcode.Errorf(errcode.InvalidDevice, "a pool's own device cannot lose access to it")
			}
			return d, err
		})
		for d, protection := range access {
			pool.SetAccess(d, protection)
		}
		return err
	})
	define("cudaMemPoolGetAccess cuMemPoolGetAccess", func(c *api.Call, flags api.Out[uint32], pool *mempool.Pool, where api.In[location]) error {
		d, err := where.Value.device(c)
		if err != nil || where.Value.kind == locationCurrentNode {
			return errcode.InvalidValue
		}
		return flags.Set(accessFlags[pool.Access(d)])
	})
	defineDevicePools()
}

// poolLocation returns the device whose pools are meant, or nil for the host.
func poolLocation(c *api.Call, where location, kind uint32) (*cuda.Device, error) {
	d, err := allocationHead{kind: kind, location: where}.device(c)
	switch {
	case errors.Is(err, errcode.InvalidDevice):
		return nil, errcode.InvalidValue
	case err == nil && where.kind == locationCurrentNode:
		return nil, errcode.NotSupported
	}
	return d, err
}

// defineDevicePools defines the choice of a device's pool, or in CUDA 13 of any location's.
func defineDevicePools() {
	for which, find := range map[string]func(*api.Call, *cuda.Device) *mempool.Pool{"Default": defaultPool, "": currentPool} {
		define(inBoth("DeviceGet"+which+"MemPool"), func(c *api.Call, result api.Out[*mempool.Pool], ordinal int32) error {
			d, err := c.DeviceAt(ordinal)
			if err != nil && which == "" {
				return errcode.InvalidValue
			}
			return result.From(find(c, d), err)
		})
		define(inBoth("MemGet"+which+"MemPool"), func(c *api.Call, result api.Out[*mempool.Pool], where api.In[location], kind uint32) error {
			d, err := poolLocation(c, where.Value, kind)
			return result.From(find(c, d), err)
		})
	}
	define(inBoth("DeviceSetMemPool"), func(c *api.Call, ordinal int32, pool *mempool.Pool) error {
		d, err := c.DeviceAt(ordinal)
		if err != nil {
			return errcode.InvalidValue
		}
		return setPool(d, pool)
	})
	define(inBoth("MemSetMemPool"), func(c *api.Call, where api.In[location], kind uint32, pool *mempool.Pool) error {
		d, err := poolLocation(c, where.Value, kind)
		if err != nil {
			return err
		}
		return setPool(d, pool)
	})

	// The attributes of graphs' memory are those of a pool, but what is reserved counts as used.
	attributes := []mempool.Attribute{mempool.Reserved, mempool.ReservedHigh, mempool.Reserved, mempool.ReservedHigh}
	for verb, use := range map[string]func(*api.Call, *mempool.Pool, int32, uint64) error{"Get": getPoolAttribute, "Set": setPoolAttribute} {
		define(inBoth("Device"+verb+"GraphMemAttribute"), func(c *api.Call, d api.Device, attribute uint32, value uint64) error {
			if attribute >= uint32(len(attributes)) {
				return errcode.InvalidValue
			}
			_, _, pool := c.Host.Pools().Of(d.Device)
			return use(c, pool, int32(attributes[attribute]), value)
		})
	}
}
