package contract

import (
	"math"
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// This file does with the approximate instructions what ptxas does: it folds those of constants, cancels reciprocals,
// and splits a division into the product that it ends in.

func isApproximate(in *lower.Inst) bool { return in.Form != nil && in.Form.Approximate }

// scalesDivisor reports whether an approximate division or reciprocal first brings its divisor into range.
func scalesDivisor(in *lower.Inst) bool { return !hasModifier(in, "ftz") || hasModifier(in, "full") }

// isBareReciprocal reports whether an instruction gives the special function unit's reciprocal, with no factor.
func isBareReciprocal(in *lower.Inst, dividend *value) bool {
	isOne := dividend.constant && dividend.bits == float32Bits(1)
	return isApproximate(in) && !scalesDivisor(in) && (in.Mnemonic() == "rcp" || isOne)
}

func float32Bits(x float32) uint64 { return uint64(math.Float32bits(x)) }

// The special function unit takes the reciprocal of a magnitude between these. Others are scaled first.
const (
	leastDivisor, smallDivisorScale = 0x1p-126, 0x1p24
	mostDivisor, largeDivisorScale  = 0x1p126, 0.25
)

// foldedFunctions are those that ptxas works out for a constant. It rounds them correctly, as the hardware does not.
var foldedFunctions = map[string]func(float64) float64{
	"sin": math.Sin, "cos": math.Cos, "ex2": math.Exp2, "lg2": math.Log2, "sqrt": math.Sqrt,
	"rsqrt": func(x float64) float64 { return 1 / math.Sqrt(x) },
	"rcp":   reciprocal, "div": reciprocal,
}

func reciprocal(x float64) float64 { return 1 / x }

// foldApproximation turns an approximate function of a constant, or a division by one, into a multiplication.
// What needs scaling is left as it is.
func (c *contraction) foldApproximation(in *lower.Inst) {
	if !isApproximate(in) || in.Form.Dst[0] != ir.F32 {
		return
	}
	if hasModifier(in, "full") && hasModifier(in, "ftz") && in.Src[1].ID >= 0 { // only a literal is folded there
		return
	}
	function, argument := foldedFunctions[in.Mnemonic()], c.valueOf(in.Src[len(in.Src)-1])
	if function == nil || !argument.constant {
		return
	}
	x := float64(math.Float32frombits(uint32(argument.bits)))
	y := function(x)
	inRange := func(x float64) bool { return leastDivisor <= math.Abs(x) && math.Abs(x) <= mostDivisor }
	if !inRange(x) || !inRange(y) {
		return
	}
	factor := lower.Constant(float32Bits(1), ir.F32)
	if in.Mnemonic() == "div" {
		factor = in.Src[0]
	}
	format, _ := formatOf(in)
	in.Form = c.Form("mul" + format.flush() + ".f32")
	in.Src = []*lower.Operand{factor, lower.Constant(float32Bits(float32(y)), ir.F32)}
}

// cancelReciprocals takes the unscaled reciprocal of another to be that one's source, which the hardware's need not be.
func (c *contraction) cancelReciprocals(in *lower.Inst) {
	isUnscaled := func(in *lower.Inst, names ...string) bool {
		return in != nil && isApproximate(in) && in.Form.Dst[0] == ir.F32 && slices.Contains(names, in.Mnemonic()) && !scalesDivisor(in)
	}
	if !isUnscaled(in, "rcp", "div") {
		return
	}
	inner := c.valueOf(in.Src[len(in.Src)-1]).def
	if inner == nil || !isUnscaled(inner.inst, "rcp") {
		return
	}
	if c.divisors[inner] == nil {
		kept := c.Temporary(ir.F32)
		c.emitBefore(inner.inst, func() { c.EmitMove(kept, inner.inst.Src[0]) })
		c.assign(kept, inner.sources[0])
		c.divisors[inner] = kept
	}
	source := new(*c.divisors[inner])
	if in.Mnemonic() == "div" {
		in.Form, in.Src = c.Form("mul.ftz.f32"), []*lower.Operand{in.Src[0], source}
	} else {
		in.Form, in.Src = lower.MoveForm(ir.F32), []*lower.Operand{source}
	}
}

// quotientFactors emits all of an approximate division but the multiplication that ends it, and returns its factors.
func (c *contraction) quotientFactors(in *lower.Inst, format floatFormat) [2]*lower.Operand {
	number := func(x float32) *lower.Operand { return lower.Constant(float32Bits(x), ir.F32) }
	a, b := number(1), in.Src[len(in.Src)-1]
	if in.Mnemonic() == "div" {
		a = in.Src[0]
	}
	if !scalesDivisor(in) {
		kept := c.Temporary(ir.F32)
		c.EmitMove(kept, a)
		return [2]*lower.Operand{kept, c.Compute("rcp.approx.ftz.f32", b)}
	}
	scale, size := number(1), c.Compute("abs.f32", b)
	if in.Mnemonic() == "rcp" || hasModifier(in, "full") {
		scale = c.Compute("selp.f32", number(largeDivisorScale), scale, c.Compute("setp.gt.f32", size, number(mostDivisor)))
	}
	if !format.ftz {
		scale = c.Compute("selp.f32", number(smallDivisorScale), scale, c.Compute("setp.lt.f32", size, number(leastDivisor)))
	}
	multiply := "mul" + format.flush() + ".f32"
	return [2]*lower.Operand{c.Compute(multiply, a, scale), c.Compute("rcp.approx.ftz.f32", c.Compute(multiply, b, scale))}
}
