package textures

import (
	"cmp"

	"github.com/ptxemu/ptxemu/internal/cuda/arrays"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/isa/texture"
)

// A driverSampler is CUDA_TEXTURE_DESC.
type driverSampler struct {
	address                  [3]texture.AddressMode
	filter, flags            uint32
	anisotropy, levelFilter  uint32
	bias, minLevel, maxLevel float32
	border                   [4]float32
	_                        [12]int32
}

// The flags of a driverSampler.
const (
	readAsInteger = 0x01
	normalised    = 0x02
	srgb          = 0x10
	fullTrilinear = 0x20
	seamless      = 0x40
)

// A runtimeSampler is cudaTextureDesc.
type runtimeSampler struct {
	address                  [3]texture.AddressMode
	filter, asFloat, srgb    uint32
	border                   [4]float32
	normalised               uint32
	anisotropy, levelFilter  uint32
	bias, minLevel, maxLevel float32
	fullTrilinear, seamless  uint32
}

// A samplerDesc is either API's description of a sampler.
type samplerDesc interface {
	// describe returns the driver's description, if the sampler suits the layout.
	describe(c *api.Call, l *texture.Layout) (driverSampler, error)
}

func (s driverSampler) describe(*api.Call, *texture.Layout) (driverSampler, error) { return s, nil }

func (s runtimeSampler) describe(c *api.Call, l *texture.Layout) (d driverSampler, err error) {
	f := l.Format
	floats := f.Number == texture.Float || f.Normalised || s.asFloat != 0 && f.Narrow()
	switch {
	case s.filter != 0 && !floats && l.Shape != texture.Buffer:
		return d, c.Misuse(errcode.InvalidFilter, "linear filtering needs floating-point results, and the texture gives integers")
	case s.asFloat != 0 && !f.Narrow():
		return d, c.Misuse(errcode.InvalidNorm, "cudaReadModeNormalizedFloat is only for integers of 8 or 16 bits")
	}
	d = driverSampler{
		address: s.address, filter: s.filter, anisotropy: s.anisotropy, levelFilter: s.levelFilter,
		bias: s.bias, minLevel: s.minLevel, maxLevel: s.maxLevel, border: s.border,
	}
	d.flags = readAsInteger*api.Bool[uint32](s.asFloat == 0) | normalised*min(s.normalised, 1) | srgb*min(s.srgb, 1) |
		fullTrilinear*min(s.fullTrilinear, 1) | seamless*min(s.seamless, 1)
	return d, nil
}

func (s driverSampler) forRuntime(f texture.Format) runtimeSampler {
	has := func(bit uint32) uint32 { return min(s.flags&bit, 1) }
	return runtimeSampler{
		address: s.address, filter: s.filter, asFloat: api.Bool[uint32](s.flags&readAsInteger == 0 && f.Narrow()),
		srgb: has(srgb), border: s.border, normalised: has(normalised), anisotropy: s.anisotropy, levelFilter: s.levelFilter,
		bias: s.bias, minLevel: s.minLevel, maxLevel: s.maxLevel, fullTrilinear: has(fullTrilinear), seamless: has(seamless),
	}
}

func (s driverSampler) sampler(c *api.Call, l *texture.Layout) (*texture.Sampler, error) {
	if l.Shape != texture.Volume && s.address[2] > texture.Border { // the driver does not look at it
		s.address[2] = 0
	}
	switch {
	case max(s.address[0], s.address[1], s.address[2]) > texture.Border || max(s.filter, s.levelFilter) > 1:
		return nil, c.Misuse(errcode.InvalidValue, "the texture's descriptor has an address mode or a filter mode that does not exist")
	case s.flags >= seamless<<1:
		return nil, c.Misuse(errcode.InvalidValue, "a texture cannot have the flags %#x", s.flags)
	case s.flags&seamless != 0 && s.filter != 0 && l.Shape == texture.Cube:
		return nil, c.Unsupported("seamless filtering of a cubemap")
	}
	return &texture.Sampler{
		Address: s.address, Border: s.border, Linear: s.filter != 0, LinearLevels: s.levelFilter != 0,
		Normalised: s.flags&normalised != 0, AsFloat: s.flags&readAsInteger == 0, SRGB: s.flags&srgb != 0,
		Bias: s.bias, MinLevel: s.minLevel, MaxLevel: s.maxLevel, Anisotropy: s.anisotropy,
	}, nil
}

// A description is the Tag of an object: what it was made from, for the program to ask for again.
type description struct {
	resource resource[driverFormat]
	sampler  driverSampler
	view     *view
}

func createTexture[F formatDesc, S samplerDesc](c *api.Call, context api.Current, result api.Out[uint64], r api.In[resource[F]], s api.In[S], viewAt api.Ptr[view]) error {
	l, err := r.Value.layout(c, context)
	if err != nil {
		return err
	}
	d := &description{resource: withFormat(r.Value, nameOf(l.Format).driver)}
	if viewAt != 0 {
		v, err := viewAt.Load(c)
		if err != nil {
			return err
		}
		d.view = &v
		if err := d.view.apply(c, &l); err != nil {
			return err
		}
	}
	d.sampler, err = s.Value.describe(c, &l)
	if err != nil {
		return err
	}
	sampler, err := d.sampler.sampler(c, &l)
	if err != nil {
		return err
	}
	return result.From(context.AddObject(c.Site, &texture.Object{Layout: l, Sampler: sampler, Tag: d}))
}

func createSurface[F formatDesc](c *api.Call, context api.Current, result api.Out[uint64], r api.In[resource[F]]) error {
	if r.Value.kind != arrayResource {
		return c.Misuse(errcode.InvalidValue, "a surface's resource must be a CUDA array")
	}
	l, err := r.Value.layout(c, context)
	if err != nil {
		return err
	}
	return result.From(context.AddObject(c.Site, &texture.Object{Layout: l, Tag: &description{resource: withFormat(r.Value, driverFormat{})}}))
}

// objectQuery returns the handler of a query about a surface, or else a texture.
func objectQuery[T any](surface bool, answer func(*api.Call, api.Out[T], *description, texture.Format) error) any {
	return func(c *api.Call, context api.Current, result api.Out[T], handle uint64) error {
		o, err := context.Object(c.Site, handle, surface)
		if err != nil {
			return err
		}
		return answer(c, result, o.Tag.(*description), o.Format)
	}
}

func maxBufferWidth(c *api.Call, width api.Out[uint64], desc formatDesc, d api.Device) error {
	f, err := desc.format(c)
	if err != nil {
		return err
	}
	return width.Set(arrays.MaxBufferWidth(d.Card(), f))
}

func init() {
	define("cudaDeviceGetTexture1DLinearMaxWidth", func(c *api.Call, width api.Out[uint64], f api.In[channelDesc], d api.Device) error {
		return maxBufferWidth(c, width, f.Value, d)
	})
	define("cuDeviceGetTexture1DLinearMaxWidth", func(c *api.Call, width api.Out[uint64], code, channels uint32, d api.Device) error {
		return maxBufferWidth(c, width, driverFormat{code, channels}, d)
	})
	define("cudaCreateTextureObject", createTexture[channelDesc, runtimeSampler])
	define("cuTexObjectCreate", createTexture[driverFormat, driverSampler])
	define("cudaCreateSurfaceObject", createSurface[channelDesc])
	define("cuSurfObjectCreate", createSurface[driverFormat])

	for surface, names := range map[bool][2]string{false: {"TextureObject", "cuTexObject"}, true: {"SurfaceObject", "cuSurfObject"}} {
		define("cudaDestroy"+names[0]+" "+names[1]+"Destroy", func(c *api.Call, context api.Current, handle uint64) error {
			return context.DestroyObject(c.Site, handle, surface)
		})
		define("cudaGet"+names[0]+"ResourceDesc", objectQuery(surface, func(c *api.Call, to api.Out[resource[channelDesc]], d *description, f texture.Format) error {
			return storePadded(c, to, withFormat(d.resource, nameOf(f).runtime), paddedResource)
		}))
		define(names[1]+"GetResourceDesc", objectQuery(surface, func(c *api.Call, to api.Out[resource[driverFormat]], d *description, _ texture.Format) error {
			return storePadded(c, to, d.resource, paddedResource)
		}))
	}
	define("cudaGetTextureObjectTextureDesc", objectQuery(false, func(_ *api.Call, to api.Out[runtimeSampler], d *description, f texture.Format) error {
		return to.Set(d.sampler.forRuntime(f))
	}))
	define("cuTexObjectGetTextureDesc", objectQuery(false, func(_ *api.Call, to api.Out[driverSampler], d *description, _ texture.Format) error {
		return to.Set(d.sampler)
	}))
	define("cudaGetTextureObjectResourceViewDesc cuTexObjectGetResourceViewDesc", objectQuery(false, func(c *api.Call, to api.Out[view], d *description, _ texture.Format) error {
		return storePadded(c, to, *cmp.Or(d.view, &view{}), paddedView)
	}))
}
