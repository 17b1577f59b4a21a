package api

import (
	"github.com/ptxemu/ptxemu/internal/host"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// poolProperties is CUmemPoolProps and cudaMemPoolProps.
type poolProperties struct {
	allocationHead
	limit uint64
	_     [7]uint64
}

func (c *call) defaultPool(d *host.Device) *host.Pool {
	pool, _, _ := c.host.Pools(d)
	return pool
}

func (c *call) currentPool(d *host.Device) *host.Pool {
	_, pool, _ := c.host.Pools(d)
	return pool
}

func (c *call) setPool(d *host.Device, pool *host.Pool) error {
	if pool.Device != d {
		return host.InvalidValue
	}
	c.host.SetPool(pool)
	return nil
}

// Pool attributes below the release threshold are ints, and the rest have 64 bits.
func getPoolAttribute(c *call, pool *host.Pool, attribute int32, result uint64) error {
	value, err := pool.Attribute(host.PoolAttribute(attribute))
	switch {
	case err != nil:
		return err
	case host.PoolAttribute(attribute) < host.PoolReleaseThreshold:
		return c.storeNumber(result, uint32(value))
	}
	return c.storeNumber(result, value)
}

func setPoolAttribute(c *call, pool *host.Pool, attribute int32, at uint64) error {
	raw := make([]byte, 8)
	size := len(raw)
	if host.PoolAttribute(attribute) < host.PoolReleaseThreshold {
		size = 4
	}
	if err := c.read(at, raw[:size]); err != nil {
		return err
	}
	return pool.SetAttribute(host.PoolAttribute(attribute), word(raw))
}

func init() {
	define("cudaMallocAsync cuMemAllocAsync", func(c *call, addr out[uint64], size uint64, s *host.Stream) error {
		return addr.from(s.Alloc(c.site, nil, size))
	})
	define("cudaMallocFromPoolAsync cuMemAllocFromPoolAsync", func(c *call, addr out[uint64], size uint64, pool *host.Pool, s *host.Stream) error {
		return addr.from(s.Alloc(c.site, pool, size))
	})
	define("cudaFreeAsync cuMemFreeAsync", func(c *call, addr uint64, s *host.Stream) error { return s.Free(c.site, addr) })

	define("cudaMemPoolCreate cuMemPoolCreate", func(c *call, result out[*host.Pool], properties in[poolProperties]) error {
		d, err := properties.value.device(c)
		return result.from(c.host.NewPool(d, properties.value.limit), err)
	})
	define("cudaMemPoolDestroy cuMemPoolDestroy", func(c *call, pool *host.Pool) error {
		err := c.host.DestroyPool(pool)
		if err == nil {
			c.forget(pool)
		}
		return err
	})
	define("cudaMemPoolGetAttribute cuMemPoolGetAttribute", getPoolAttribute)
	define("cudaMemPoolSetAttribute cuMemPoolSetAttribute", setPoolAttribute)
	// Pools keep nothing in reserve.
	define("cudaMemPoolTrimTo cuMemPoolTrimTo", func(*call, *host.Pool) error { return nil })
	define("cudaDeviceGraphMemTrim cuDeviceGraphMemTrim", func(*call, device) error { return nil })
	define("cudaMemPoolSetAccess cuMemPoolSetAccess", func(c *call, pool *host.Pool, grants ptr[accessGrant], count uint64) error {
		return c.eachGrant(grants, count, func(d *host.Device, protection memory.Protection) error {
			pool.SetAccess(d, protection)
			return nil
		})
	})
	define("cudaMemPoolGetAccess cuMemPoolGetAccess", func(c *call, flags out[uint32], pool *host.Pool, where in[location]) error {
		d, err := where.value.device(c)
		return flags.from(accessFlags[pool.Access(d)], err)
	})
	defineDevicePools()
}

// defineDevicePools defines the choice of a device's pool, or in CUDA 13 of any location's.
func defineDevicePools() {
	for which, find := range map[string]func(*call, *host.Device) *host.Pool{"Default": (*call).defaultPool, "": (*call).currentPool} {
		define(inBoth("DeviceGet"+which+"MemPool"), func(c *call, result out[*host.Pool], d device) error { return result.set(find(c, d.Device)) })
		define(inBoth("MemGet"+which+"MemPool"), func(c *call, result out[*host.Pool], where in[location], kind uint32) error {
			d, err := allocationHead{kind: kind, location: where.value}.device(c)
			return result.from(find(c, d), err)
		})
	}
	define(inBoth("DeviceSetMemPool"), func(c *call, d device, pool *host.Pool) error { return c.setPool(d.Device, pool) })
	define(inBoth("MemSetMemPool"), func(c *call, where in[location], kind uint32, pool *host.Pool) error {
		d, err := allocationHead{kind: kind, location: where.value}.device(c)
		if err != nil {
			return err
		}
		return c.setPool(d, pool)
	})

	// The attributes of graphs' memory are those of a pool, in another order.
	attributes := []host.PoolAttribute{host.PoolUsed, host.PoolUsedHigh, host.PoolReserved, host.PoolReservedHigh}
	for verb, use := range map[string]func(*call, *host.Pool, int32, uint64) error{"Get": getPoolAttribute, "Set": setPoolAttribute} {
		define(inBoth("Device"+verb+"GraphMemAttribute"), func(c *call, d device, attribute uint32, value uint64) error {
			if attribute >= uint32(len(attributes)) {
				return host.InvalidValue
			}
			_, _, pool := c.host.Pools(d.Device)
			return use(c, pool, int32(attributes[attribute]), value)
		})
	}
}

// inBoth returns the names of a function that the runtime and the driver spell alike but for the prefix.
func inBoth(name string) string { return "cuda" + name + " cu" + name }
