package textures

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/arrays"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/isa/texture"
)

// The values of cudaResourceType and CUresourcetype.
const (
	arrayResource = iota
	mipmapResource
	linearResource
	pitchedResource
)

// A formatDesc is either API's description of a format.
type formatDesc interface {
	format(c *api.Call) (texture.Format, error)
}

// A resource is cudaResourceDesc or CUDA_RESOURCE_DESC, less the reserved words at the end of the newer ones.
type resource[F formatDesc] struct {
	kind                 uint32
	target               uint64 // an array, a mipmap or an address
	format               F
	width, height, pitch uint64 // of linear memory, the width is in bytes
}

func (r resource[F]) layout(c *api.Call, context api.Current) (l texture.Layout, err error) {
	switch r.kind {
	case arrayResource:
		a, err := api.Handle[arrays.Array](r.target).Get(c)
		if err != nil {
			return l, err
		}
		return a.Layout(), nil
	case mipmapResource:
		m, err := api.Handle[arrays.Mipmap](r.target).Get(c)
		if err != nil {
			return l, err
		}
		return m.Layout(), nil
	case linearResource, pitchedResource:
		f, err := r.format.format(c)
		if err != nil {
			return l, err
		}
		if r.kind == linearResource {
			return arrays.BufferLayout(context.Context, c.Site, f, r.target, r.width)
		}
		return arrays.PitchedLayout(context.Context, c.Site, f, r.target, r.width, r.height, r.pitch)
	}
	return l, c.Misuse(errcode.InvalidValue, "%d is no resource type", r.kind)
}

// withFormat returns the resource with the other API's description of its format. Only linear and pitched memory have one.
func withFormat[From, To formatDesc](r resource[From], format To) resource[To] {
	if r.kind < linearResource {
		return resource[To]{kind: r.kind, target: r.target}
	}
	return resource[To]{kind: r.kind, target: r.target, format: format, width: r.width, height: r.height, pitch: r.pitch}
}

// A view is cudaResourceViewDesc or CUDA_RESOURCE_VIEW_DESC, less its reserved words.
type view struct {
	format                uint32
	extent                cuda.Extent // which differs from the resource's only if it is compressed
	firstLevel, lastLevel uint32
	firstLayer, lastLayer uint32
}

// apply narrows a layout to the view.
func (v view) apply(c *api.Call, l *texture.Layout) error {
	slicesPerLayer := int64(1)
	if l.Shape == texture.Cube {
		slicesPerLayer = texture.Faces
	}
	const lastFormat = 0x22
	if v.format == 0 || v.format > lastFormat {
		return c.Misuse(errcode.InvalidValue, "a view cannot have the format %d", v.format)
	}
	if int(v.format) > slices.IndexFunc(formatNames, func(n formatName) bool { return n.Normalised }) {
		return c.Unsupported("a block-compressed resource view")
	}
	format, whole := formatNames[v.format-1].Format, l.Levels[0]
	flat := l.Shape == texture.Plane && !l.Layered
	sameExtent := v.extent.Width == uint64(whole.Width) && max(v.extent.Height, 1) == uint64(whole.Height) && (!flat || v.extent.Depth == 0)
	switch {
	case l.Shape != texture.Buffer && !sameExtent:
		return c.Misuse(errcode.InvalidValue, "a view of %d x %d x %d must have the extent of its resource", v.extent.Width, v.extent.Height, v.extent.Depth)
	case !l.Layered && v.lastLayer != 0:
		return c.Misuse(errcode.InvalidValue, "a view has layers, and its resource has none")
	case format.Size() != l.Format.Size():
		return c.Misuse(errcode.InvalidValue, "a view with texels of %d bytes cannot show those of %d", format.Size(), l.Format.Size())
	case v.firstLevel > v.lastLevel || v.lastLevel >= uint32(len(l.Levels)):
		return c.Misuse(errcode.InvalidValue, "a view cannot have levels %d to %d of %d", v.firstLevel, v.lastLevel, len(l.Levels))
	case l.Layered && (v.firstLayer > v.lastLayer || int64(v.lastLayer) >= l.Levels[0].Slices/slicesPerLayer):
		return c.Misuse(errcode.InvalidValue, "a view cannot have layers %d to %d of %d", v.firstLayer, v.lastLayer, l.Levels[0].Slices/slicesPerLayer)
	}
	l.Format = format
	l.Levels = l.Levels[v.firstLevel : v.lastLevel+1]
	for i := 0; i < len(l.Levels) && l.Layered; i++ {
		m := &l.Levels[i]
		m.Addr = m.Row(0, int64(v.firstLayer)*slicesPerLayer)
		m.Slices = int64(v.lastLayer-v.firstLayer+1) * slicesPerLayer
	}
	return nil
}

// storePadded stores a struct, and zeros for the reserved words that follow it in all but the runtime of CUDA 12.
func storePadded[T any](c *api.Call, to api.Out[T], value T, size int) error {
	if c.Entry.Library.Major != 12 {
		c.Write(to.Address(), make([]byte, size))
	}
	return to.Set(value)
}

// The sizes of a resource and of a view with their reserved words.
const paddedResource, paddedView = 144, 112
