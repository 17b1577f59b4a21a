package cudaapi

import (
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/cuda/limits"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// The limits that concern contexts shared with a graphics API. They come after those of package limits.
const (
	limitGraphicsEnabled = limits.Shared + 1 + iota
	lastLimit
)

const maxL2FetchGranularity = 128

func getLimit(_ *api.Call, context api.Current, value api.Out[uint64], id uint32) error {
	switch limit := limits.ID(id); {
	case limit > lastLimit:
		return errcode.InvalidValue
	case limit == limitGraphicsEnabled:
		return value.From(0, context.Err())
	default:
		return value.From(context.Limit(limit))
	}
}

func setLimit(c *api.Call, context api.Current, id uint32, value uint64) error {
	limit := limits.ID(id)
	switch {
	case limit > lastLimit, limit == limits.L2FetchGranularity && value > maxL2FetchGranularity:
		return errcode.InvalidValue
	case limit == limits.Shared, limit == limitGraphicsEnabled:
		return errcode.NotPermitted
	case limit == limits.PersistingL2:
		if value > limits.MaxPersistingL2(c.Host.Card()) {
			return errcode.InvalidValue
		}
	}
	return context.SetLimit(limit, limits.Adjust(limit, value))
}

func init() {
	define("cudaDeviceGetLimit cudaThreadGetLimit cuCtxGetLimit", getLimit)
	define("cudaDeviceSetLimit cudaThreadSetLimit cuCtxSetLimit", setLimit)
}
