package texture

import (
	"math"

	"github.com/ptxemu/ptxemu/internal/softfloat"
)

// A blend is a weighted sum for each channel, whose weights add up to one in fixed point.
type blend struct {
	sums    [4]float64
	started bool
}

// share splits a weight in two, the second part being the given fraction of it. The parts are whole numbers, so
// the weights of four texels have 8 bits just as those of two do. tie is 1 if a half goes to the second part.
func share(weight, fraction, tie int64) (first, second int64) {
	second = (weight*fraction + one/2 - 1 + tie) >> fractionBits
	return weight - second, second
}

// blendLevel adds the texels round a lookup, which together have the given weight.
func (u *Unit) blendLevel(b *blend, m *Image, l *Lookup, weight int64) {
	x, y, z := u.footprint(m, l, u.linear)
	near, far := share(weight, z.weight, 1)
	for side, weight := range [2]int64{near, far} {
		if weight == 0 {
			continue
		}
		var weights [4]int64
		var texels [4]Texel
		left, right := share(weight, x.weight, 1)
		weights[0], weights[2] = share(left, y.weight, 0)
		weights[1], weights[3] = share(right, y.weight, 1)
		for i, w := range weights {
			if w != 0 {
				texels[i] = u.texel(m, x.index[i%2], y.index[i/2], z.index[side])
			}
		}
		for c := range int(u.format.Channels) {
			if sum := u.weigh(&texels, &weights, c); b.started {
				b.sums[c] += sum
			} else {
				b.sums[c] = sum
			}
		}
		b.started = true
	}
}

// Before they are weighed, floating-point values are aligned with the largest, and cut this many bits below its lowest.
const guardBits = 4

// precision returns how many bits a floating-point channel's significand has.
func (u *Unit) precision() int {
	if u.format.Bits == 32 {
		return 24
	}
	return 11
}

// weigh returns the weighted sum of one channel of four texels. A texel with no weight is zero, and has no effect.
func (u *Unit) weigh(texels *[4]Texel, weights *[4]int64, c int) float64 {
	if u.format.Fraction && !u.encoded(c) {
		var sum int64
		for i, w := range weights {
			sum += w * int64(int32(texels[i][c]))
		}
		return float64(sum)
	}
	const sign, exponent, bias = 1 << 31, 0xff << 23, 127
	var values [4]uint32
	var largest uint32
	for i := range values {
		v := texels[i][c]
		if u.encoded(c) {
			v = math.Float32bits(fromSRGB(v))
		} else if u.format.Bits == 16 {
			v = u.format.widen(v)
		} else if v&exponent == 0 {
			v &= sign
		}
		values[i], largest = v, max(largest, v&exponent)
	}
	lowest := int(largest>>23) - bias + 1 - u.precision() - guardBits
	sum, up := math.Copysign(0, -1), power(-lowest)
	for i, w := range weights {
		if w != 0 {
			sum += float64(math.Trunc(float64(math.Float32frombits(values[i]))*up) * float64(w))
		}
	}
	return sum * power(lowest)
}

func power(n int) float64 { return math.Float64frombits(uint64(1023+n) << 52) }

// finish rounds the sums: fractions to 16 bits, and floating-point values to their own format.
func (u *Unit) finish(b *blend) (t Texel) {
	for c, sum := range b.sums[:u.format.Channels] {
		switch n, f := int64(sum), u.format; {
		case !f.Fraction || u.encoded(c):
			t[c] = u.round(sum / one)
		case f.Number == Unsigned && f.Bits == 8:
			t[c] = fraction((n*0x101+one/2)>>fractionBits, math.MaxUint16)
		case f.Number == Unsigned:
			t[c] = fraction((n+one/2)>>fractionBits, math.MaxUint16)
		case f.Bits == 8:
			t[c] = fraction(n+(n>>4+n>>12+4)>>3, math.MaxInt16)
		default:
			t[c] = fraction((n+one/2)>>fractionBits, math.MaxInt16)
		}
	}
	return t
}

// round returns the nearest value of the channels' precision, ties away from zero, as a float32 that is not subnormal.
func (u *Unit) round(x float64) uint32 {
	switch {
	case math.IsNaN(x):
		return 0x7fffffff
	case math.Abs(x) < 0x1p-126:
		return math.Float32bits(float32(math.Copysign(0, x)))
	case !math.IsInf(x, 0):
		x = math.Float64frombits(math.Float64bits(x) | 1) // so that it is no tie
	}
	if u.format.Bits < 32 {
		x = softfloat.F16.Value(softfloat.F16.Round(x, softfloat.NearestEven))
	}
	return math.Float32bits(float32(x))
}
