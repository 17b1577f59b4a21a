package textures

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/arrays"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/exec/api/cudaapi"
)

// unbackedFlags are those of sparse arrays and of deferred mapping.
const unbackedFlags = 0x40 | 0x80

// A driverArray is CUDA_ARRAY3D_DESCRIPTOR.
type driverArray struct {
	extent cuda.Extent
	format driverFormat
	flags  uint32
}

// A driverArray2D is CUDA_ARRAY_DESCRIPTOR.
type driverArray2D struct {
	width, height uint64
	format        driverFormat
}

func arrayShape(c *api.Call, format formatDesc, extent cuda.Extent, flags uint32) (arrays.Shape, error) {
	if flags&unbackedFlags != 0 {
		return arrays.Shape{}, c.Unsupported("a sparse array, or one whose mapping is deferred,")
	}
	f, err := format.format(c)
	return arrays.Shape{Extent: extent, Format: f, Flags: flags}, err
}

func newArray(c *api.Call, context api.Current, format formatDesc, extent cuda.Extent, flags uint32) (*arrays.Array, error) {
	shape, err := arrayShape(c, format, extent, flags)
	if err != nil {
		return nil, err
	}
	return arrays.New(context.Context, c.Site, shape)
}

func newMipmap(c *api.Call, context api.Current, format formatDesc, extent cuda.Extent, levels, flags uint32) (*arrays.Mipmap, error) {
	shape, err := arrayShape(c, format, extent, flags)
	if err != nil {
		return nil, err
	}
	return arrays.NewMipmap(context.Context, c.Site, shape, levels)
}

func init() {
	define("cudaMallocArray", func(c *api.Call, context api.Current, a api.Out[*arrays.Array], f api.In[channelDesc], width, height uint64, flags uint32) error {
		return a.OrZero(newArray(c, context, f.Value, cuda.Extent{Width: width, Height: height}, flags))
	})
	define("cudaMalloc3DArray", func(c *api.Call, context api.Current, a api.Out[*arrays.Array], f api.In[channelDesc], extent cuda.Extent, flags uint32) error {
		return a.OrZero(newArray(c, context, f.Value, extent, flags))
	})
	define("cuArrayCreate_v2", func(c *api.Call, context api.Current, a api.Out[*arrays.Array], d api.In[driverArray2D]) error {
		return a.OrZero(newArray(c, context, d.Value.format, cuda.Extent{Width: d.Value.width, Height: d.Value.height}, 0))
	})
	define("cuArray3DCreate_v2", func(c *api.Call, context api.Current, a api.Out[*arrays.Array], d api.In[driverArray]) error {
		return a.OrZero(newArray(c, context, d.Value.format, d.Value.extent, d.Value.flags))
	})
	define("cudaMallocMipmappedArray", func(c *api.Call, context api.Current, m api.Out[*arrays.Mipmap], f api.In[channelDesc], extent cuda.Extent, levels, flags uint32) error {
		return m.From(newMipmap(c, context, f.Value, extent, levels, flags))
	})
	define("cuMipmappedArrayCreate", func(c *api.Call, context api.Current, m api.Out[*arrays.Mipmap], d api.In[driverArray], levels uint32) error {
		return m.From(newMipmap(c, context, d.Value.format, d.Value.extent, levels, d.Value.flags))
	})
	define("cudaGetMipmappedArrayLevel cuMipmappedArrayGetLevel", func(c *api.Call, a api.Out[*arrays.Array], m *arrays.Mipmap, level uint32) error {
		if level >= uint32(len(m.Levels)) {
			return errcode.InvalidValue // programs count the levels this way
		}
		return a.Set(m.Levels[level])
	})

	define("cudaFreeArray cuArrayDestroy", freeHandler(arrays.Free, func(*arrays.Array) []*arrays.Array { return nil }))
	define("cudaFreeMipmappedArray cuMipmappedArrayDestroy", freeHandler(arrays.FreeMipmap, func(m *arrays.Mipmap) []*arrays.Array { return m.Levels }))

	// These are only for sparse, deferred and planar arrays, of which none can be made here.
	define(`cudaArrayGetPlane cuArrayGetPlane cudaArrayGetSparseProperties cuArrayGetSparseProperties cudaArrayGetMemoryRequirements
		cuArrayGetMemoryRequirements cudaMipmappedArrayGetSparseProperties cuMipmappedArrayGetSparseProperties
		cudaMipmappedArrayGetMemoryRequirements cuMipmappedArrayGetMemoryRequirements`, func(*api.Call) error {
		return errcode.Errorf(errcode.InvalidValue, "the array is an ordinary one")
	})
	define("cudaGetChannelDesc", func(_ *api.Call, f api.Out[channelDesc], a *arrays.Array) error {
		return f.Set(nameOf(a.Format).runtime)
	})
	define("cudaArrayGetInfo", func(c *api.Call, f api.Ptr[channelDesc], extent api.Ptr[cuda.Extent], flags api.Ptr[uint32], a *arrays.Array) error {
		f.Store(c, nameOf(a.Format).runtime)
		extent.Store(c, a.Extent)
		flags.Store(c, a.Flags)
		return nil
	})
	define("cuArrayGetDescriptor_v2", func(_ *api.Call, d api.Out[driverArray2D], a *arrays.Array) error {
		return d.Set(driverArray2D{a.Width, a.Height, nameOf(a.Format).driver})
	})
	define("cuArray3DGetDescriptor_v2", func(_ *api.Call, d api.Out[driverArray], a *arrays.Array) error {
		return d.Set(driverArray{a.Extent, nameOf(a.Format).driver, a.Flags})
	})
}

// freeHandler returns the handler that frees a T, and makes its handle and those of its parts stale.
func freeHandler[T any](free func(*cuda.Context, cuda.Call, *T) error, parts func(*T) []*arrays.Array) any {
	return func(c *api.Call, context cudaapi.OwnerContext, h api.Handle[T]) error {
		if h == 0 && !c.Entry.Library.ExplicitContext {
			return nil
		}
		object, err := h.Get(c)
		if err := cmp.Or(err, c.Host.CheckUnsafeCall(c.Site)); err != nil {
			return err
		}
		if err := free(context.Context, c.Site, object); err != nil {
			return err
		}
		c.Forget(object)
		for _, part := range parts(object) {
			c.Forget(part)
		}
		return nil
	}
}
