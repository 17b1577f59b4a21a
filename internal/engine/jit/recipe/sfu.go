package recipe

import (
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/isa/sfu"
)

// These are the vector versions of package sfu's functions, and of the approximate forms that package isa builds on them.

// Segments holds the coefficients that the recipes look up.
var Segments = sfu.Tables()

// The tables in Segments.
const (
	reciprocals = iota
	reciprocalRoots
	roots
	powers
	logarithms
	sines
)

const (
	signBit  = 1 << 31
	infinity = 0xFF << 23
	quietNaN = signBit - 1
	fraction = 1<<23 - 1
	point    = 40 // bits after the point in an interpolated value

	reciprocalBias = 0xFCE
	rootBias       = -1
	exp2Bias       = 0x1F88
	log2Bias       = 0xD14
)

func approximations() {
	for name, f := range map[string]struct{ unit, scaled func(vector) vector }{
		"rcp": {reciprocal, func(a vector) vector {
			scale := divisorScale(a, true, true)
			return Canonical(do(x86.VMULPS, scale, reciprocal(do(x86.VMULPS, scale, a))))
		}},
		"sqrt":  {root, rescaled(root, x86.VMULPS, 0x1p-12)},
		"rsqrt": {reciprocalRoot, rescaled(reciprocalRoot, x86.VMULPS, 0x1p12)},
		"lg2":   {log2, rescaled(log2, x86.VSUBPS, 24)},
		"ex2": {exp2, func(a vector) vector {
			tiny := do(x86.VCMPPS, a, splatFloat(-126), x86.Imm(floatTests["lt"]))
			power := exp2(where(tiny, do(x86.VMULPS, a, splatFloat(0.5)), a))
			return where(tiny, square(do(x86.VPAND, power, tiny)), power)
		}},
	} {
		defineUnit(name+".approx.ftz.f32", f.unit)
		defineLong(name+".approx.f32", "w=w", unary(f.scaled))
	}
	defineUnit("sin.approx{,.ftz}.f32", func(a vector) vector { return sine(a, 0, signBit) })
	defineUnit("cos.approx{,.ftz}.f32", func(a vector) vector { return sine(a, 1, 0) })
	for form, scales := range map[string][2]bool{
		"approx": {true, false}, "approx.ftz": {false, false}, "full": {true, true}, "full.ftz": {false, true},
	} {
		defineLong("div."+form+".f32", "w=ww", lanewise(func(a, b, _ vector) vector {
			scale := divisorScale(b, scales[0], scales[1])
			return Canonical(do(x86.VMULPS, do(x86.VMULPS, a, scale), reciprocal(do(x86.VMULPS, b, scale))))
		}))
	}
	defineLong("rcp.approx.ftz.f64", "d=d", func(a, _, _ Row) Row {
		return unary(func(x vector) vector { return do(x86.VPSLLQ, x, x86.Imm(32)) })(Widen(x86.VPMOVZXDQ, reciprocalOfUpper(Halves(a, 1))), a, a)
	})
}

// defineUnit is for what the unit does by itself. That flushes subnormal values with no Control, which is slow to change.
func defineUnit(forms string, f func(vector) vector) {
	recipes = append(recipes, &Recipe{Shape: "w=w", Compute: unary(f), Long: true, Names: Expand(forms)})
}

func square(a vector) vector    { return do(x86.VMULPS, a, a) }
func magnitude(a vector) vector { return and(a, signBit-1) }

// subnormal is true of zeros too.
func subnormal(a vector) vector { return do(x86.VPCMPGTD, splat32(1<<23), magnitude(a)) }

func is(a vector, bits uint32) vector { return do(x86.VPCMPEQD, a, splat32(bits)) }

func exponent(a vector) vector { return do(x86.VPSUBD, shr(magnitude(a), 23), splat32(127)) }

func negated(a vector) vector { return do(x86.VPSUBD, splat32(0), a) }

func divisorScale(b vector, small, large bool) vector {
	scale := splatFloat(1)
	if small {
		scale = where(subnormal(b), splatFloat(0x1p24), scale)
	}
	if large {
		scale = where(do(x86.VCMPPS, magnitude(b), splatFloat(0x1p126), x86.Imm(floatTests["gt"])), splatFloat(0.25), scale)
	}
	return scale
}

// rescaled applies the unit to a subnormal value times 2^24, and undoes that in the result.
func rescaled(unit func(vector) vector, undo *x86.Op, by float32) func(vector) vector {
	return func(a vector) vector {
		small := subnormal(a)
		result := unit(where(small, do(x86.VMULPS, a, splatFloat(0x1p24)), a))
		return Canonical(where(small, do(undo, result, splatFloat(by)), result))
	}
}

// interpolate evaluates a table's segments at the low 17 bits of x, and adds bias. It returns the bits of
// the result from the 24th up, and those below.
func interpolate(table int, index, x vector, bias int32) (top, bottom vector) {
	index = do(x86.VPADDD, index, shl(index, 1))
	coefficient := func(i int) vector { return x86.Lookup(&Segments[table][0][i], index) }
	low := do(x86.VPADDD, do(x86.VPMULLD, truncatedSquare(x), coefficient(2)), splat32(uint32(bias)))
	linear := coefficient(1)
	low = do(x86.VPADDD, low, do(x86.VPMULLD, linear, and(x, 0xFF)))
	middle := do(x86.VPADDD, do(x86.VPMULLD, linear, shr(shl(x, 15), 23)), sar(low, 8)) // from the 8th bit up
	constant := coefficient(0)
	bottom = do(x86.VPOR, shl(do(x86.VPADDD, shl(constant, 6), middle), 8), and(low, 0xFF))
	return sar(do(x86.VPADDD, constant, sar(middle, 6)), 10), and(bottom, 1<<24-1)
}

func truncatedSquare(x vector) (sum vector) {
	for i := 10; i <= 16; i++ {
		upward := shl(x, 31-i)
		term := do(x86.VPAND, sar(upward, 31), do(x86.VPSUBD, shr(upward, 49-2*i), splat32(1<<(2*i-19))))
		if sum != nil {
			term = do(x86.VPADDD, sum, term)
		}
		sum = term
	}
	return sum
}

// pack truncates an interpolated value, which is not negative, times 2^scale.
func pack(top, bottom, scale vector) vector {
	high, low := do(x86.VCVTDQ2PS, top), do(x86.VCVTDQ2PS, bottom)
	high = do(x86.VMULPS, high, splatFloat(1<<24))
	sum := do(x86.VADDPS, high, low)
	bits := do(x86.VPADDD, truncated(sum, do(x86.VADDPS, do(x86.VSUBPS, high, sum), low)), shl(do(x86.VPSUBD, scale, splat32(point)), 23))
	return do(x86.VPAND, bits, do(x86.VPCMPGTD, bits, splat32(fraction)))
}

func reciprocal(a vector) vector {
	top, bottom := interpolate(reciprocals, and(shr(a, 16), 127), shl(a, 1), reciprocalBias)
	result := where(subnormal(a), splat32(infinity), pack(top, bottom, negated(exponent(a))))
	return where(isNaN(a), splat32(quietNaN), do(x86.VPOR, result, and(a, signBit)))
}

// reciprocalOfUpper takes and gives the upper words of float64 values.
func reciprocalOfUpper(a vector) vector {
	const longInfinity = 0x7FF << 20
	field := and(a, longInfinity)
	bits := shr(reciprocal(do(x86.VPOR, and(shl(a, 3), fraction), splatFloat(1))), 3)
	bits = do(x86.VPSUBD, do(x86.VPADDD, bits, splat32((2*1023-127)<<20)), field)
	bits = where(is(field, 0), splat32(longInfinity), do(x86.VPAND, bits, do(x86.VPCMPGTD, bits, splat32(1<<20-1))))
	return where(do(x86.VPCMPGTD, magnitude(a), splat32(longInfinity)), splat32(quietNaN), do(x86.VPOR, bits, and(a, signBit)))
}

// ofPositive completes a function that has no value for negative numbers.
func ofPositive(a, result, ofZero, ofInfinity vector) vector {
	result = where(do(x86.VPOR, a, isNaN(a)), splat32(quietNaN), where(is(a, infinity), ofInfinity, result))
	return where(subnormal(a), ofZero, result)
}

func rootSegment(a vector) vector { return do(x86.VPXOR, and(shr(a, 17), 127), splat32(64)) }

func reciprocalRoot(a vector) vector {
	top, bottom := interpolate(reciprocalRoots, rootSegment(a), a, rootBias)
	exact := is(and(a, 1<<24-1), 1<<23) // a power of four
	result := pack(where(exact, splat32(1<<(point-24)), top), do(x86.VPANDN, exact, bottom), negated(sar(exponent(a), 1)))
	return ofPositive(a, result, do(x86.VPOR, and(a, signBit), splat32(infinity)), splat32(0))
}

func root(a vector) vector {
	top, bottom := interpolate(roots, rootSegment(a), a, rootBias)
	return ofPositive(a, pack(top, bottom, sar(exponent(a), 1)), and(a, signBit), a)
}

func log2(a vector) vector {
	top, bottom := interpolate(logarithms, and(shr(a, 17), 63), a, log2Bias)
	top = do(x86.VPADDD, top, shl(exponent(a), point-24))
	negative := sar(top, 31)
	bottom = do(x86.VPANDN, and(negative, 8), and(do(x86.VPXOR, bottom, negative), 1<<24-8))
	result := do(x86.VPOR, pack(do(x86.VPXOR, top, negative), bottom, splat32(0)), shl(negative, 31))
	return ofPositive(a, do(x86.VPANDN, is(a, 127<<23), result), splat32(signBit|infinity), a)
}

// fixed is |a| with n bits after the point, truncated, modulo 2^32.
func fixed(a vector, n uint32) vector {
	significand, shift := do(x86.VPOR, and(a, fraction), splat32(1<<23)), do(x86.VPADDD, exponent(a), splat32(n-23))
	return do(x86.VPOR, do(x86.VPSLLVD, significand, shift), do(x86.VPSRLVD, significand, negated(shift)))
}

func exp2(a vector) vector {
	x := fixed(a, 23)
	x = where(a, do(x86.VPSUBD, not(x), is(and(x, fraction), 0)), x)
	top, bottom := interpolate(powers, and(shr(x, 17), 63), x, exp2Bias)
	beyond := do(x86.VPCMPGTD, magnitude(a), splat32((127+7)<<23-1))
	result := where(beyond, do(x86.VPANDN, sar(a, 31), splat32(infinity)), pack(top, bottom, sar(x, 23)))
	return where(isNaN(a), splat32(quietNaN), result)
}

// sine is that of |a| radians and some quarter turns more. odd is signBit for an odd function (sin), else 0.
func sine(a vector, quarters, odd uint32) vector {
	const perRadian = 0x1.45f306p-3
	turns := do(x86.VMULPS, a, splatFloat(perRadian))
	turns = truncated(turns, fma(a, splatFloat(perRadian), flipSign(turns)))
	x := do(x86.VPADDD, fixed(turns, 25), splat32(quarters<<23))
	negate := and(do(x86.VPXOR, shl(x, 7), and(a, odd)), signBit)
	x = do(x86.VPXOR, x, sar(shl(x, 8), 31))
	top, bottom := interpolate(sines, and(shr(x, 17), 63), x, 0)
	return where(is(and(a, infinity), infinity), splat32(quietNaN), do(x86.VPOR, negate, pack(top, bottom, splat32(0))))
}
