package cudaapi

import (
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// The runtime's execution contexts. Green contexts are not supported, so each is a device's primary context.
func init() {
	define("cudaDeviceGetExecutionCtx", func(c *api.Call, result api.Out[*cuda.Context], d api.Device) error {
		return result.Set(c.Primary(d.Device))
	})
	define("cudaExecutionCtxDestroy", func(c *api.Call, _ namedContext) error {
		return c.Misuse(errcode.InvalidValue, "a device's own execution context cannot be destroyed")
	})
	define("cudaExecutionCtxGetDevice", func(c *api.Call, ordinal api.Out[int32], context namedContext) error {
		return ordinal.Set(c.OrdinalOf(context.Device))
	})
	define("cudaExecutionCtxGetId", func(_ *api.Call, context namedContext, id api.Out[uint64]) error { return id.Set(context.ID) })
	define("cudaExecutionCtxStreamCreate", func(c *api.Call, result api.Out[*cuda.Stream], context namedContext, flags uint32, priority int32) error {
		return createStream(c, api.Current(context), result, flags, priority)
	})
	define("cudaExecutionCtxSynchronize", func(c *api.Call, context namedContext) error { return context.Synchronize(c.Site) })
}
