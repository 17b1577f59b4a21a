package isa

import (
	"math"

	"github.com/ptxemu/ptxemu/internal/softfloat"
)

// The approximate forms among the floating-point instructions. The GPU interpolates these from tables that
// NVIDIA does not publish. Here they are the nearest value to the true result, which is within every bound
// in the manual, and special cases are the GPU's.
func init() {
	define("div.approx{.ftz}.f32 d, a, b", divideByReciprocal)
	define("div.full{.ftz}.f32 d, a, b", arithmetic)
	define("rcp.approx{.ftz}.f32 d, a", arithmetic)
	define("rcp.approx.ftz.f64 d, a", upperWord(func(x float64) float64 { return 1 / x }))
	define("sqrt.approx{.ftz}.f32 d, a", arithmetic)
	define("rsqrt.approx{.ftz}.f32 d, a", function(rsqrt))
	define("rsqrt.approx.f64 d, a", always(func(a, _, _ uint64) uint64 { return bits64(rsqrt(f64(a)), a, 0, 0) }))
	define("rsqrt.approx.ftz.f64 d, a", upperWord(rsqrt))
	define("sin.approx{.ftz}.f32 d, a", function(math.Sin))
	define("cos.approx{.ftz}.f32 d, a", function(math.Cos))
	define("lg2.approx{.ftz}.f32 d, a", function(log2))
	define("ex2.approx{.ftz}.f32 d, a", function(exp2))
	define("ex2.approx.HALF d, a", packed(function(exp2)))
	define("ex2.approx.ftz.BRAIN d, a", packed(function(exp2)))
	define("tanh.approx.f32|HALF|BRAIN d, a", packed(function(math.Tanh)))
}

func rsqrt(x float64) float64 { return 1 / math.Sqrt(x) }

func log2(x float64) float64 { return math.Log(x) * math.Log2E }

// exp2 is 2^x to 11 digits wherever float32 has a finite value for it, at a fraction of math.Exp2's cost.
func exp2(x float64) float64 {
	if x != x {
		return x
	}
	const limit, shifter = 200, 0x1.8p52
	if math.Abs(x) > limit {
		x = math.Copysign(limit, x)
	}
	whole := x + shifter // rounds, and leaves the integer in the low bits
	y := float64((x - (whole - shifter)) * math.Ln2)
	// The Taylor series of e^y, in pairs of terms. The conversions keep every host from fusing.
	y2 := float64(y * y)
	y4 := float64(y2 * y2)
	sum := func(p, q, power float64) float64 { return p + float64(q*power) }
	low := sum(1+y, sum(1./2, 1./6, y), y2)
	middle := sum(sum(1./24, 1./120, y), sum(1./720, 1./5040, y), y2)
	high := sum(1./40320, 1./362880, y)
	return sum(low, sum(middle, high, y4), y4) * math.Float64frombits((math.Float64bits(whole)+1023)<<52)
}

// function makes an instruction of a real function. Like nearestHalf it must not be inlined, since the
// compiler inlines nothing into the copy that it then makes of a closure.
//
//go:noinline
func function(of func(float64) float64) func(*spec) eval {
	return func(s *spec) eval {
		f := floatOf(s, s.to())
		if f.Format == softfloat.F32 {
			return func(a, _, _ uint64) uint64 { return f.flush(bits32(float32(of(float64(f32(f.flush(a))))))) }
		}
		return func(a, _, _ uint64) uint64 { return f.write(of(f.read(a))) }
	}
}

// divideByReciprocal is a * (1/b), where the reciprocal of a divisor above 2^126 is zero.
func divideByReciprocal(s *spec) eval {
	f, divide := floatOf(s, s.to()), arithmetic(s)
	return func(a, b, _ uint64) uint64 {
		if f32(f.Abs(b)) > 0x1p126 {
			b = b&f.Sign | f.Inf
		}
		return divide(a, b, 0)
	}
}

// upperWord makes a function that reads and writes only the upper 32 bits of an f64.
func upperWord(of func(float64) float64) func(*spec) eval {
	const lower = math.MaxUint32
	return always(func(a, _, _ uint64) uint64 {
		f := softfloat.F64
		d := f.Round(of(f64(f.Flush(a&^lower))), softfloat.NearestEven)
		return f.Flush(d) &^ lower
	})
}
