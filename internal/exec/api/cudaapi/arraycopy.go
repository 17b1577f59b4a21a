package cudaapi

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/arrays"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// A locator finds and checks one end of a copy, once its extent is known.
type locator func(cuda.Extent) (cuda.Place, error)

// inLinearMemory locates the end of a copy in linear memory.
func inLinearMemory(c *api.Call, addr, pitch uint64) locator {
	return func(e cuda.Extent) (cuda.Place, error) {
		if err := checkPitch(c, pitch, 0, e); err != nil {
			return cuda.Place{}, err
		}
		return within(c, cuda.Place{Addr: addr, Pitch: pitch}, 0, 0, 0, e)
	}
}

// inArray locates the end of a copy at byte x of row y of slice z.
func inArray(c *api.Call, a *arrays.Array, x, y, z uint64) locator {
	return func(e cuda.Extent) (cuda.Place, error) {
		context, err := c.Context()
		if err != nil {
			return cuda.Place{}, err
		}
		return arrays.Place(context, c.Site, a, x, y, z, e)
	}
}

// alongArray locates the end of a linear copy in an array, which runs on from row to row.
func alongArray(c *api.Call, context api.Current, a *arrays.Array, x, y uint64) locator {
	return func(e cuda.Extent) (cuda.Place, error) { return arrays.Run(context.Context, c.Site, a, x, y, e.Width) }
}

// newArrayCopy returns the work of a copy whose ends may be arrays.
func (kind CopyKind) newArrayCopy(c *api.Call, to, from locator, extent cuda.Extent) (*cuda.Copy, error) {
	dst, err := to(extent)
	if err != nil {
		return nil, err
	}
	src, err := from(extent)
	if err != nil {
		return nil, err
	}
	cp, err := kind.newCopy(c, dst, src, extent)
	if err == nil && !extent.Empty() && (cmp.Or(dst.Side, cp.Dst.Side) != cp.Dst.Side || cmp.Or(src.Side, cp.Src.Side) != cp.Src.Side) {
		return nil, c.Misuse(errcode.InvalidDirection, "the cudaMemcpyKind says that a CUDA array is on the host")
	}
	return cp, err
}

func init() {
	rows := func(width, height uint64) cuda.Extent { return cuda.Extent{Width: width, Height: height, Depth: 1} }
	define("cudaMemcpy2DToArray cudaMemcpy2DToArrayAsync", func(c *api.Call, dst *arrays.Array, x, y, src, pitch, width, height uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(kind.newArrayCopy(c, inArray(c, dst, x, y, 0), inLinearMemory(c, src, pitch), rows(width, height)))
	})
	define("cudaMemcpy2DFromArray cudaMemcpy2DFromArrayAsync", func(c *api.Call, dst, pitch uint64, src *arrays.Array, x, y, width, height uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(kind.newArrayCopy(c, inLinearMemory(c, dst, pitch), inArray(c, src, x, y, 0), rows(width, height)))
	})
	define("cudaMemcpy2DArrayToArray", func(c *api.Call, dst *arrays.Array, dstX, dstY uint64, src *arrays.Array, x, y, width, height uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(kind.newArrayCopy(c, inArray(c, dst, dstX, dstY, 0), inArray(c, src, x, y, 0), rows(width, height)))
	})

	to := func(c *api.Call, context api.Current, dst *arrays.Array, x, y, src, size uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(kind.newArrayCopy(c, alongArray(c, context, dst, x, y), inLinearMemory(c, src, 0), cuda.Linear(size)))
	}
	from := func(c *api.Call, context api.Current, dst uint64, src *arrays.Array, x, y, size uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(kind.newArrayCopy(c, inLinearMemory(c, dst, 0), alongArray(c, context, src, x, y), cuda.Linear(size)))
	}
	across := func(c *api.Call, context api.Current, dst *arrays.Array, dstX, dstY uint64, src *arrays.Array, x, y, size uint64, kind CopyKind, q queue) error {
		return q.submitCopy(c)(kind.newArrayCopy(c, alongArray(c, context, dst, dstX, dstY), alongArray(c, context, src, x, y), cuda.Linear(size)))
	}
	define("cudaMemcpyToArray cudaMemcpyToArrayAsync", to)
	define("cudaMemcpyFromArray cudaMemcpyFromArrayAsync", from)
	define("cudaMemcpyArrayToArray", across)
	for names, kind := range map[string]CopyKind{"cuMemcpyHtoA_v2 cuMemcpyHtoAAsync_v2": hostToDevice, "cuMemcpyDtoA_v2": deviceToDevice} {
		define(names, func(c *api.Call, dst *arrays.Array, x, src, size uint64, q queue) error {
			return q.submitCopy(c)(kind.newArrayCopy(c, inArray(c, dst, x, 0, 0), inLinearMemory(c, src, 0), cuda.Linear(size)))
		})
	}
	for names, kind := range map[string]CopyKind{"cuMemcpyAtoH_v2 cuMemcpyAtoHAsync_v2": deviceToHost, "cuMemcpyAtoD_v2": deviceToDevice} {
		define(names, func(c *api.Call, dst uint64, src *arrays.Array, x, size uint64, q queue) error {
			return q.submitCopy(c)(kind.newArrayCopy(c, inLinearMemory(c, dst, 0), inArray(c, src, x, 0, 0), cuda.Linear(size)))
		})
	}
	define("cuMemcpyAtoA_v2", func(c *api.Call, dst *arrays.Array, dstX uint64, src *arrays.Array, x, size uint64, q queue) error {
		return q.submitCopy(c)(copyDefault.newArrayCopy(c, inArray(c, dst, dstX, 0, 0), inArray(c, src, x, 0, 0), cuda.Linear(size)))
	})
}
