package texture

import "math"

// Positions, levels of detail and weights have this many bits after the point.
const (
	fractionBits = 8
	one          = 1 << fractionBits
)

// A Unit looks texels up in one texture.
type Unit struct {
	*Object

	// Data is the bytes of the texture's Span. If it is nil, Read is asked for each texel that counts
	// towards a result. Read may give nil, which stands for zeros.
	Data []byte
	Read func(addr, size uint64) []byte

	format Format // as the sampler reads it
	size   uint64
	modes  [3]AddressMode
	scaled bool
	linear bool
	srgb   bool
}

// Bind points the unit at a texture.
func (u *Unit) Bind(o *Object) {
	s := o.Sampler
	u.Object, u.format, u.size, u.modes = o, o.Format, o.Format.Size(), s.Address
	u.format.Fraction = o.Format.Fraction || s.AsFloat && o.Format.Narrow()
	u.scaled = s.Normalised || o.Shape == Cube
	u.linear = s.Linear && u.Floats()
	u.srgb = s.SRGB && u.format.Fraction && u.format.Number == Unsigned && u.format.Bits == 8
	for i, mode := range u.modes {
		if mode != Border && !s.Normalised {
			u.modes[i] = Clamp
		}
	}
}

// Floats reports whether the unit's results are floating-point numbers.
func (u *Unit) Floats() bool { return u.format.Number == Float || u.format.Fraction }

// A Lookup is what one thread asks of a texture. What its geometry lacks is zero.
type Lookup struct {
	At     [3]float32
	Offset [3]int32
	Layer  uint32
}

// texel returns the stored channels at a position, which is the border if any coordinate is negative.
func (u *Unit) texel(m *Image, x, y, slice int64) (t Texel) {
	var data []byte
	switch addr := m.Row(y, slice) + uint64(x)*u.size; {
	case x|y|slice < 0:
		return u.border()
	case u.Data != nil:
		data = u.Data[addr-u.Levels[0].Addr:]
	default:
		if data = u.Read(addr, u.size); data == nil {
			return t
		}
	}
	for i := range int(u.format.Channels) {
		t[i] = u.format.channel(data, i)
	}
	return t
}

// border returns the border colour as if it were stored.
func (u *Unit) border() (t Texel) {
	for i, x := range u.Sampler.Border[:u.format.Channels] {
		if t[i] = math.Float32bits(x); !u.Floats() {
			t[i] &= 1<<u.format.Bits - 1
		}
	}
	var data [16]byte
	u.format.Pack(data[:], t)
	for i := range int(u.format.Channels) {
		t[i] = u.format.channel(data[:], i)
	}
	return t
}

// widen turns stored channels into a result.
func (u *Unit) widen(t Texel) Texel {
	for i, v := range t[:u.format.Channels] {
		if u.encoded(i) {
			t[i] = math.Float32bits(fromSRGB(v))
		} else {
			t[i] = u.format.widen(v)
		}
	}
	return t
}

// encoded reports whether a channel holds sRGB. Alpha never does.
func (u *Unit) encoded(channel int) bool { return u.srgb && channel < 3 }

// position returns a coordinate in texels, in fixed point: that of the first of two texels and the
// weight of the second if it is to be blended, and otherwise a whole number.
func (u *Unit) position(at float32, size int64, blended bool) int64 {
	x := finite(at)
	if u.scaled {
		x = math.Floor(x*normalisedSteps) / normalisedSteps * float64(size)
	}
	if blended {
		return int64(math.Floor(float64(x*one)+0.5)) - one/2
	}
	return int64(math.Floor(x)) << fractionBits
}

// normalisedSteps is how finely a normalised coordinate is resolved.
const normalisedSteps = 1 << 21

// apply returns the texel that index i stands for among size, or -1 for the border.
func (mode AddressMode) apply(i, size int64) int64 {
	if uint64(i) < uint64(size) {
		return i
	}
	switch mode {
	case Clamp:
		return min(max(i, 0), size-1)
	case Wrap:
		return (i%size + size) % size
	case Mirror:
		i = (i%(2*size) + 2*size) % (2 * size)
		return min(i, 2*size-1-i)
	}
	return -1
}

// A pair is two neighbouring texels along one axis, and the weight of the second.
type pair struct {
	index  [2]int64
	weight int64
}

func (u *Unit) pair(l *Lookup, axis int, size int64, blended bool) pair {
	p, mode := u.position(l.At[axis], size, blended)+int64(l.Offset[axis])*one, u.modes[axis]
	if mode == Clamp && u.Shape == Volume {
		p = min(max(p, 0), (size-1)*one)
	}
	i := p >> fractionBits
	return pair{[2]int64{mode.apply(i, size), mode.apply(i+1, size)}, p & (one - 1)}
}

// footprint returns the texels round a lookup, along each axis.
func (u *Unit) footprint(m *Image, l *Lookup, blended bool) (x, y, z pair) {
	z.index[0] = min(int64(l.Layer), m.Slices-1)
	switch u.Shape {
	case Volume:
		z = u.pair(l, 2, m.Slices, blended)
	case Cube:
		face, s, t := project(l.At)
		z.index[0] = min(int64(l.Layer), m.Slices/Faces-1)*Faces + face
		l = &Lookup{At: [3]float32{s, t}}
	}
	if u.Shape != Lines {
		y = u.pair(l, 1, m.Height, blended)
	}
	return u.pair(l, 0, m.Width, blended), y, z
}

// project returns the face of a cube that a direction meets, and the normalised coordinates there.
func project(at [3]float32) (face int64, s, t float32) {
	x, y, z := at[0], at[1], at[2]
	abs := func(v float32) float32 { return max(v, -v) }
	var major float32
	switch {
	case abs(z) >= abs(x) && abs(z) >= abs(y):
		face, major, s, t = 4, z, x/z, -y/abs(z)
	case abs(y) >= abs(x):
		face, major, s, t = 2, y, x/abs(y), z/y
	default:
		face, major, s, t = 0, x, -z/x, -y/abs(x)
	}
	if major < 0 {
		face++
	}
	return face, (s + 1) / 2, (t + 1) / 2
}

// Sample looks up floating-point coordinates at a level of detail.
func (u *Unit) Sample(l *Lookup, detail float32) Texel {
	level, next := u.level(detail)
	m := &u.Levels[level]
	if !u.linear && next == 0 {
		x, y, z := u.footprint(m, l, false)
		return u.widen(u.texel(m, x.index[0], y.index[0], z.index[0]))
	}
	var b blend
	u.blendLevel(&b, m, l, one-next)
	if next > 0 {
		u.blendLevel(&b, &u.Levels[level+1], l, next)
	}
	return u.finish(&b)
}

// level returns the level for a detail, and the weight of the one after it.
func (u *Unit) level(detail float32) (level, next int64) {
	if len(u.Levels) == 1 {
		return 0, 0
	}
	s, fixed := u.Sampler, func(x float32) int64 { return int64(finite(x) * one) }
	p := min(max(fixed(detail)+fixed(s.Bias), fixed(s.MinLevel)), fixed(s.MaxLevel))
	p = min(max(p, 0), int64(len(u.Levels)-1)*one)
	if s.LinearLevels && u.Floats() {
		return p >> fractionBits, p & (one - 1)
	}
	return (p + one/2) >> fractionBits, 0
}

// Detail returns the level of detail for a lookup whose coordinates change by dx and dy from one pixel to the next.
func (u *Unit) Detail(l *Lookup, dx, dy [3]float32) float32 {
	m := &u.Levels[0]
	scale := [3]float64{float64(m.Width), float64(m.Height), float64(m.Slices)}
	if u.Shape == Cube {
		side := scale[0] / 2 / max(math.Abs(finite(l.At[0])), math.Abs(finite(l.At[1])), math.Abs(finite(l.At[2])))
		scale = [3]float64{side, side, side}
	}
	// The hardware takes no square roots, and measures the two diagonals as well as the sides.
	length := func(a, b float64) float64 {
		var longest, sum float64
		for i, s := range scale {
			d := math.Abs(float64(a*finite(dx[i])*s) + float64(b*finite(dy[i])*s))
			longest, sum = max(longest, d), sum+d
		}
		return longest + (sum-longest)*11/32
	}
	const diagonal = 11.0 / 16
	return float32(math.Log2(max(length(1, 0), length(0, 1), length(diagonal, diagonal), length(diagonal, -diagonal))))
}

// Fetch looks up integer coordinates, the last of which is the slice. Outside the texture they give zeros.
func (u *Unit) Fetch(at [3]int64, level uint32) Texel {
	if uint64(level) >= uint64(len(u.Levels)) {
		return Texel{}
	}
	m := &u.Levels[level]
	if uint64(at[0]) >= uint64(m.Width) || uint64(at[1]) >= uint64(m.Height) || uint64(at[2]) >= uint64(m.Slices) {
		return Texel{}
	}
	return u.widen(u.texel(m, at[0], at[1], at[2]))
}

// Gather returns one channel of the four texels that blending would use, anticlockwise from the lower left.
func (u *Unit) Gather(l *Lookup, channel int) (t Texel) {
	m := &u.Levels[0]
	x, y, z := u.footprint(m, l, true)
	for i, corner := range [4][2]int{{0, 1}, {1, 1}, {1, 0}, {0, 0}} {
		t[i] = u.widen(u.texel(m, x.index[corner[0]], y.index[corner[1]], z.index[0]))[channel]
	}
	return t
}
