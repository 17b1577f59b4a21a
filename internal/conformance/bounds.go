package conformance

import (
	"math"
	"math/bits"
	"strings"

	"github.com/ptxemu/ptxemu/internal/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/softfloat"
)

// tolerance returns the test of whether a result of an approximate form is near enough to the GPU's.
//
// The manual bounds the GPU's distance from the true result. Ours may be that far from the GPU's, and
// one rounding more. NaNs, and whatever is computed from a zero, an infinity or a NaN, must be equal.
func tolerance(form *isa.Form) func(src []uint64, got, recorded uint64) bool {
	t := form.Dst[0]
	f := isa.Format(t)
	opcode, _, _ := strings.Cut(form.Name, ".")
	ftz := strings.Contains(form.Name, ".ftz")
	near := func(src []uint64, got, recorded uint64) bool {
		for _, x := range src {
			if f.Abs(x) == 0 || f.Abs(x) >= f.Inf {
				return got == recorded
			}
		}
		if got == recorded || f.IsNaN(got) || f.IsNaN(recorded) {
			return got == recorded
		}
		unit := f.Value(min(f.Abs(got), f.Max)) - f.Value(max(min(f.Abs(got), f.Max), 1)-1)
		if t == ir.F64 && ftz {
			unit *= 1 << 32 // only the upper word is computed
		}
		// A result next to either end of the range may fall off it.
		value := func(x uint64) float64 {
			abs := f.Value(min(f.Abs(x), f.Max))
			if ftz {
				abs = max(abs, f.Value(f.MinNormal))
			}
			return math.Copysign(abs, f.Value(x))
		}
		unit = max(unit, f.Value(1))
		return math.Abs(value(got)-value(recorded)) <= bound(opcode, f, f.Value(src[0]), math.Abs(value(got)), unit)+unit
	}
	if bits.Len64(f.Sign) == 8*t.Size() {
		return near
	}
	return func(src []uint64, got, recorded uint64) bool {
		return near([]uint64{src[0] & 0xffff}, got&0xffff, recorded&0xffff) && near([]uint64{src[0] >> 16}, got>>16, recorded>>16)
	}
}

// bound is the manual's limit on the absolute error of a result of the given size, computed from x.
func bound(opcode string, f *softfloat.Format, x, size, ulp float64) float64 {
	switch {
	case f == softfloat.F64:
		return ulp // the manual states none
	case f == softfloat.F16 && opcode == "tanh":
		return math.Exp2(-10.987)
	case f == softfloat.F16:
		return math.Exp2(-9.9) * size
	case f == softfloat.BF16 && opcode == "tanh":
		return 0x1p-8
	case f == softfloat.BF16:
		return 0x1p-7 * size
	}
	switch opcode {
	case "rcp":
		return ulp
	case "div", "ex2":
		return 2 * ulp
	case "sqrt":
		return 0x1p-23 * size
	case "rsqrt":
		return math.Exp2(-22.9) * size
	case "tanh":
		return 0x1p-11 * size
	case "lg2":
		return 0x1p-22 * max(size, 1)
	}
	switch { // sin and cos
	case math.Abs(x) <= 2*math.Pi:
		return math.Exp2(-20.5)
	case math.Abs(x) <= 100*math.Pi:
		return math.Exp2(-14.7)
	}
	return 2
}
