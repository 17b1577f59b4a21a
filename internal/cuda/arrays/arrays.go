// Package arrays lays out the memory behind textures and surfaces: CUDA arrays, mipmaps, and linear or pitched memory.
package arrays

import (
	"fmt"
	"math/bits"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/isa/texture"
	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// The flags of an array.
const (
	Layered      = 1
	Surface      = 2
	Cubemap      = 4
	Gather       = 8
	VideoSurface = 0x100
)

// A Shape describes an array as a program does: in texels, with zero for a dimension that it lacks.
type Shape struct {
	cuda.Extent
	Format texture.Format
	Flags  uint32
}

// An Array is a CUDA array. Its texels are device memory, row after row, at an address that the program is not told.
type Array struct {
	Shape
	image  texture.Image
	region *memory.Region
	level  bool // of a mipmap
}

// A Mipmap is arrays of which each is half the size of the last, in one allocation.
type Mipmap struct{ Levels []*Array }

// The most texels along a side of most kinds of array, and the most layers.
const side, layers = 1 << 15, 2048

// family returns the shape of the textures over such an array, and whether a GPU can have one.
func (s Shape) family() (shape texture.Shape, possible bool) {
	within := func(width, height, depth uint64) bool {
		return s.Width > 0 && s.Width <= width && s.Height <= height && s.Depth <= depth
	}
	switch layered := s.Flags&Layered != 0; {
	case s.Flags&^(Layered|Surface|Cubemap|Gather|VideoSurface) != 0:
		return texture.Plane, false
	case s.Flags&Gather != 0:
		return texture.Plane, s.Flags&(Layered|Cubemap) == 0 && s.Height > 0 && within(side, side, 0)
	case s.Flags&Cubemap != 0:
		faces := s.Depth == texture.Faces || layered && s.Depth > 0 && s.Depth%texture.Faces == 0
		return texture.Cube, faces && s.Width == s.Height && within(side, side, layers)
	case layered && s.Height == 0:
		return texture.Lines, s.Depth > 0 && within(side, 0, layers)
	case layered:
		return texture.Plane, s.Depth > 0 && within(side, side, layers)
	case s.Depth > 0:
		return texture.Volume, s.Height > 0 && (within(side/2, side/2, side/2) || within(side/4, side/4, side))
	case s.Flags&Surface != 0 && s.Height == 0:
		return texture.Plane, within(side, 0, 0)
	}
	return texture.Plane, within(4*side, 2*side, 0)
}

// New allocates an array, which holds poison.
func New(c *cuda.Context, call cuda.Call, shape Shape) (*Array, error) {
	m, err := NewMipmap(c, call, shape, 1)
	if err != nil {
		return nil, err
	}
	m.Levels[0].level = false
	return m.Levels[0], nil
}

// NewMipmap allocates as many of the levels as the shape allows, and at least one.
func NewMipmap(c *cuda.Context, call cuda.Call, shape Shape, levels uint32) (*Mipmap, error) {
	family, possible := shape.family()
	if !possible || levels > 1 && max(shape.Width, shape.Height) > side {
		return nil, misuse(c, call, "an array with flags %#x cannot be %d x %d x %d", shape.Flags, shape.Width, shape.Height, shape.Depth)
	}
	halving := []*uint64{&shape.Width, &shape.Height}
	longest := max(shape.Width, shape.Height)
	if family == texture.Volume {
		halving = append(halving, &shape.Depth)
		longest = max(longest, shape.Depth)
	}
	m, size := &Mipmap{}, uint64(0)
	for range min(max(levels, 1), uint32(bits.Len64(longest))) {
		image := texture.Image{
			Addr: memory.RoundUp(size, memory.Alignment), Pitch: shape.Width * shape.Format.Size(),
			Width: int64(shape.Width), Height: int64(max(shape.Height, 1)), Slices: int64(max(shape.Depth, 1)),
		}
		m.Levels = append(m.Levels, &Array{Shape: shape, image: image, level: true})
		size = image.Row(0, image.Slices)
		for _, n := range halving {
			*n = max(*n/2, min(*n, 1))
		}
	}
	r, err := c.Alloc(call, cuda.Request{Kind: alloctable.Device, Size: size, Name: "the CUDA array"})
	if err != nil {
		return nil, err
	}
	for _, a := range m.Levels {
		a.region = r
		a.image.Addr += r.Base
	}
	return m, nil
}

// Free waits for the work that might use an array, and frees it.
func Free(c *cuda.Context, call cuda.Call, a *Array) error {
	if a.level {
		return refuse(c, call, a.region.Object().About(finding.InvalidFree, "a level of a mipmapped array cannot be freed by itself"))
	}
	return c.Free(call, a.region.Base, cuda.FreeDevice)
}

// FreeMipmap is Free for all the levels.
func FreeMipmap(c *cuda.Context, call cuda.Call, m *Mipmap) error {
	return c.Free(call, m.Levels[0].region.Base, cuda.FreeDevice)
}

// Place returns the end of a copy of e that starts at byte x of row y of slice z.
func Place(c *cuda.Context, call cuda.Call, a *Array, x, y, z uint64, e cuda.Extent) (cuda.Place, error) {
	m := &a.image
	inside := fits(x, e.Width, m.Pitch) && fits(y, e.Height, uint64(m.Height)) && fits(z, e.Depth, uint64(m.Slices))
	if !inside && !e.Empty() {
		return cuda.Place{}, outside(c, call, a, fmt.Sprintf("%d bytes x %d x %d from (%d, %d, %d)", e.Width, e.Height, e.Depth, x, y, z))
	}
	return cuda.Place{Addr: m.Row(int64(y), int64(z)) + x, Side: cuda.DeviceSide, Pitch: m.Pitch, Rows: uint64(m.Height)}, nil
}

// Run is Place for size bytes that run on from the end of each row into the next.
func Run(c *cuda.Context, call cuda.Call, a *Array, x, y, size uint64) (cuda.Place, error) {
	m := &a.image
	if size > 0 && (x >= m.Pitch || y >= uint64(m.Height) || !fits(y*m.Pitch+x, size, uint64(m.Height)*m.Pitch)) {
		return cuda.Place{}, outside(c, call, a, fmt.Sprintf("%s from (%d, %d)", memory.Bytes(size), x, y))
	}
	return cuda.Place{Addr: m.Row(int64(y), 0) + x, Side: cuda.DeviceSide}, nil
}

// refuse fails a call with a finding.
func refuse(c *cuda.Context, call cuda.Call, f *finding.Finding) error {
	c.Process().BlameFailedCall(call, f)
	return &errcode.Error{Code: errcode.InvalidValue, Cause: f}
}

func misuse(c *cuda.Context, call cuda.Call, format string, args ...any) error {
	return refuse(c, call, &finding.Finding{Kind: finding.APIMisuse, Message: fmt.Sprintf(format, args...)})
}

func fits(start, n, size uint64) bool { return start <= size && n <= size-start }

func outside(c *cuda.Context, call cuda.Call, a *Array, what string) error {
	m := &a.image
	return refuse(c, call, a.region.Object().About(finding.OutOfBounds,
		fmt.Sprintf("a copy of %s goes outside an array of %d bytes x %d x %d", what, m.Pitch, m.Height, m.Slices)))
}

// Layout returns where the array's texels are, for a texture or a surface.
func (a *Array) Layout() texture.Layout {
	family, _ := a.family()
	return texture.Layout{Shape: family, Layered: a.Flags&Layered != 0, Format: a.Format, Levels: []texture.Image{a.image}}
}

// Layout returns where the texels of all the levels are.
func (m *Mipmap) Layout() texture.Layout {
	l := m.Levels[0].Layout()
	for _, a := range m.Levels[1:] {
		l.Levels = append(l.Levels, a.image)
	}
	return l
}
