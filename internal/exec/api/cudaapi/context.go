package cudaapi

import (
	"cmp"
	"math/bits"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// contextAPIVersion is the version of the driver API that every context is made with.
const contextAPIVersion = 3020

// resolveContext takes null for the current context, as most entry points that name one do.
func resolveContext(c *api.Call, n uint64) (*cuda.Context, error) {
	if n == 0 {
		return c.Context()
	}
	return api.LookUp[cuda.Context](c, n)
}

// A namedContext is a parameter for a context that may not be null.
type namedContext struct{ *cuda.Context }

func (p *namedContext) Decode(c *api.Call, n uint64) (err error) {
	if n == 0 {
		return errcode.InvalidValue
	}
	p.Context, err = api.LookUp[cuda.Context](c, n)
	return err
}

// A givenContext is a namedContext for the functions whose error for null is InvalidContext.
type givenContext struct{ namedContext }

func (p *givenContext) Decode(c *api.Call, n uint64) error {
	if n == 0 {
		return errcode.InvalidContext
	}
	return p.namedContext.Decode(c, n)
}

// The flags of a device or context.
const (
	scheduleFlags = 7                   // at most one of these
	deviceMapHost = 8                   // which a primary context always has
	runtimeFlags  = deviceFlags &^ 0x60 // all but those for core dumps
	deviceFlags   = 0xff
)

func checkContextFlags(flags uint32) error {
	if flags > deviceFlags || bits.OnesCount32(flags&scheduleFlags) > 1 {
		return errcode.Errorf(errcode.InvalidValue, "a context cannot have the flags %#x", flags)
	}
	return nil
}

func setContextFlags(context *cuda.Context, flags uint32) error {
	err := checkContextFlags(flags)
	if err == nil {
		context.SetFlags(flags)
	}
	return err
}

func contextFlags(context *cuda.Context) uint32 {
	return context.Flags() | deviceMapHost*api.Bool[uint32](context.Primary())
}

// An idleContext is api.Current for a call that works in a context which is not active, and leaves it so.
type idleContext struct{ api.Current }

func (p *idleContext) Decode(c *api.Call, _ uint64) (err error) {
	p.Context, err = c.IdleContext()
	return err
}

// An addedContext is the parameter that CUDA 13 added in the _v2 of two functions. Bindings that predate it and
// prefer a _v2 wherever there is one, as Numba's own do, pass whatever was in the register. That means the current context.
type addedContext struct{ *cuda.Context }

func (p *addedContext) Decode(c *api.Call, n uint64) (err error) {
	if object, stale := c.ObjectOf(n); object == nil && !stale {
		n = 0
	}
	p.Context, err = resolveContext(c, n)
	return err
}

func createContext(c *api.Call, result api.Out[*cuda.Context], flags uint32, d api.Device) error {
	if err := checkContextFlags(flags); err != nil {
		return err
	}
	context := c.Host.NewContext(d.Device)
	context.SetFlags(flags)
	c.PushContext(context)
	return result.Set(context)
}

// contextParams is CUctxCreateParams.
type contextParams struct {
	_             uint64 // the affinities
	affinityCount int32
	graphics      uint64
}

func init() {
	api.ResolveWith(resolveContext)
	define("cuInit", func(c *api.Call, flags uint32) error {
		if c.Forked {
			_, err := c.Context()
			return err
		}
		return atMost(flags, 0)
	})
	define("cuCtxCreate cuCtxCreate_v2", createContext)
	partitioned := func(c *api.Call, result api.Out[*cuda.Context], _ uint64, affinities int32, flags uint32, d api.Device) error {
		if affinities != 0 {
			return c.Unsupported("a context with part of a device")
		}
		return createContext(c, result, flags, d)
	}
	define("cuCtxCreate_v3", partitioned)
	define("cuCtxCreate_v4", func(c *api.Call, result api.Out[*cuda.Context], at api.Ptr[contextParams], flags uint32, d api.Device) (err error) {
		var params contextParams
		if at != 0 {
			params, err = at.Load(c)
			if err != nil {
				return err
			}
		}
		if params.graphics != 0 {
			return c.Unsupported("a context shared with a graphics API")
		}
		return partitioned(c, result, 0, params.affinityCount, flags, d)
	})
	define("cuCtxDestroy cuCtxDestroy_v2 cuCtxDetach", func(c *api.Call, context namedContext) error {
		if err := context.Destroy(c.Site); err != nil {
			return err
		}
		c.Forget(context.Context)
		if c.Current() == context.Context {
			c.SetCurrent(nil)
		}
		return nil
	})

	define("cuCtxGetCurrent", func(c *api.Call, result api.Out[*cuda.Context]) error { return result.Set(c.Current()) })
	define("cuCtxSetCurrent", func(c *api.Call, h api.Handle[cuda.Context]) error {
		context, err := h.Optional(c)
		if err == nil {
			c.SetCurrent(context)
		}
		return err
	})
	define("cuCtxPushCurrent cuCtxPushCurrent_v2", func(c *api.Call, context namedContext) error {
		c.PushContext(context.Context)
		return nil
	})
	define("cuCtxPopCurrent cuCtxPopCurrent_v2", func(c *api.Call, context idleContext, result api.Ptr[*cuda.Context]) error {
		c.SetCurrent(nil)
		result.Store(c, context.Context)
		return nil
	})

	define("cuCtxGetDevice cudaGetDevice", func(c *api.Call, context idleContext, ordinal api.Out[int32]) error {
		return ordinal.Set(c.OrdinalOf(context.Device))
	})
	define("cuCtxGetDevice_v2", func(c *api.Call, ordinal api.Out[int32], context addedContext) error {
		return ordinal.Set(c.OrdinalOf(context.Device))
	})
	define("cuCtxGetFlags", func(_ *api.Call, context api.Current, flags api.Out[uint32]) error {
		return flags.Set(contextFlags(context.Context))
	})
	define("cuCtxGetId", func(_ *api.Call, context *cuda.Context, id api.Out[uint64]) error { return id.Set(context.ID) })
	define("cuCtxGetApiVersion", func(_ *api.Call, context *cuda.Context, version api.Out[uint32]) error {
		if !context.Active() {
			return errcode.InvalidContext
		}
		return version.Set(contextAPIVersion)
	})
	define("cuCtxSynchronize_v2", func(c *api.Call, context addedContext) error { return context.Synchronize(c.Site) })
	define("cuCtxEnablePeerAccess", func(_ *api.Call, context api.Current, peer givenContext, flags uint32) error {
		if flags != 0 {
			return errcode.InvalidValue
		}
		return context.EnablePeer(peer.Context)
	})
	define("cuCtxDisablePeerAccess", func(_ *api.Call, context api.Current, peer namedContext) error {
		return context.DisablePeer(peer.Context)
	})
	define("cuCtxRecordEvent cudaExecutionCtxRecordEvent", func(c *api.Call, context givenContext, e *cuda.Event) error { return context.RecordEvent(c.Site, e) })
	define("cuCtxWaitEvent cudaExecutionCtxWaitEvent", func(c *api.Call, context givenContext, e *cuda.Event) error { return context.WaitEvent(c.Site, e) })
	// Every context has the whole device, and none is a green one.
	define("cuStreamGetGreenCtx", func(_ *api.Call, _ *cuda.Stream, green api.Out[uint64]) error { return green.Set(0) })
	define("cuCtxGetExecAffinity", func(c *api.Call, _ api.Current, result api.Out[[2]uint32], kind uint32) error {
		return result.From([2]uint32{kind, uint32(c.Host.Card().Multiprocessors)}, atMost(kind, 0))
	})
	define("cuStreamGetCtx", func(_ *api.Call, s *cuda.Stream, result api.Out[*cuda.Context]) error { return result.Set(s.Context()) })
	define("cuStreamGetCtx_v2", func(c *api.Call, s *cuda.Stream, result api.Ptr[*cuda.Context], green api.Ptr[uint64]) error {
		result.Store(c, s.Context())
		green.Store(c, 0)
		return nil
	})
	definePrimaryContexts()
}

func definePrimaryContexts() {
	define("cuDevicePrimaryCtxRetain", func(c *api.Call, result api.Out[*cuda.Context], d api.Device) error {
		context := c.Host.Primary(d.Device)
		context.Retain()
		return result.Set(context)
	})
	define("cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2", func(c *api.Call, d api.Device) error {
		return c.Host.Primary(d.Device).Release(c.Site)
	})
	define("cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2", func(c *api.Call, d api.Device) error {
		c.Host.Primary(d.Device).Reset(c.Site)
		return nil
	})
	define("cuDevicePrimaryCtxSetFlags cuDevicePrimaryCtxSetFlags_v2", func(c *api.Call, d api.Device, flags uint32) error {
		if flags&deviceMapHost != 0 {
			return errcode.InvalidValue
		}
		return setContextFlags(c.Host.Primary(d.Device), flags)
	})
	define("cuDevicePrimaryCtxGetState", func(c *api.Call, d api.Device, flags api.Out[uint32], active api.Out[int32]) error {
		context := c.Host.Primary(d.Device)
		return cmp.Or(flags.Set(context.Flags()&^deviceMapHost), active.Set(api.Bool[int32](context.Active())))
	})
}
