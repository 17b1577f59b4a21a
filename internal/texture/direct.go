package texture

import (
	"math"
	"math/bits"

	"github.com/ptxemu/ptxemu/internal/lanes"
)

// Direct is a quick Sample, in the first slice, for the threads whose lookup is a single texel inside the texture:
// the commonest case by far. xs and ys are the threads' coordinates, and out their results, nil for a channel that
// is not wanted. It returns the threads that it has left alone.
func (u *Unit) Direct(threads *lanes.Set, xs, ys []uint32, out *[4][]uint32) (rest lanes.Set) {
	// These give a lone texel the same value whether or not they blend it.
	exact := !u.linear || u.format.Number != Signed
	if u.Data == nil || len(u.Levels) > 1 || u.srgb || !exact {
		return *threads
	}
	m, f := &u.Levels[0], u.format
	width, height := uint64(m.Width), uint64(m.Height)
	plain, floats := !f.Fraction && (f.Number != Float || f.Bits == 32), u.linear && f.Number == Float
	for w := threads.Lo; w < threads.Hi; w++ {
		var missed uint32
		for word := threads.Words[w]; word != 0; word &= word - 1 {
			t := w*lanes.Warp + bits.TrailingZeros32(word)
			x, y := u.whole(xs[t]), u.whole(ys[t])
			if u.scaled {
				x, y = u.wholeScaled(xs[t], m.Width), u.wholeScaled(ys[t], m.Height)
			}
			if x >= width || y >= height {
				missed |= word & -word
				continue
			}
			data := u.Data[y*m.Pitch+x*u.size:]
			var texel Texel
			usual := true
			for c := range int(f.Channels) {
				v := f.channel(data, c)
				if !plain {
					v = f.widen(v)
				}
				// Blending changes subnormal numbers and NaNs.
				texel[c], usual = v, usual && (!floats || v == 0 || v>>23&0xff-1 < 0xfe)
			}
			if !usual {
				missed |= word & -word
				continue
			}
			for c := range out {
				if out[c] != nil {
					out[c][t] = texel[c]
				}
			}
		}
		rest.AddWord(w, missed)
	}
	return rest
}

// nowhere is outside every texture.
const nowhere = math.MaxUint64

// whole returns the one texel that a coordinate in texels reads, or nowhere if it is negative or there may be two.
func (u *Unit) whole(at uint32) uint64 {
	const limit = 0x4a800000 // 2^22, as a float32; negative numbers and NaNs are above it too
	x := math.Float32frombits(at)
	if i := int32(x); at < limit && (!u.linear || x == float32(i)+0.5) {
		return uint64(i)
	}
	return nowhere
}

// wholeScaled is whole for a normalised coordinate.
func (u *Unit) wholeScaled(at uint32, size int64) uint64 {
	if p := u.position(math.Float32frombits(at), size, u.linear); p&(one-1) == 0 {
		return uint64(p >> fractionBits)
	}
	return nowhere
}
