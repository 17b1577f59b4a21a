package contract

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/isa/softfloat"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// This file says what each instruction is to the pass that contracts: a product, a copy, a constant, or something else.

// A floatFormat is what a product and a sum must agree on.
type floatFormat struct {
	ir.Type
	ftz bool
}

// formatOf returns the format of an instruction whose result and sources are all of one floating-point type.
func formatOf(in *lower.Inst) (floatFormat, bool) {
	if in.Form == nil || len(in.Form.Dst) != 1 {
		return floatFormat{}, false
	}
	t := in.Form.Dst[0]
	uniform := isa.Format(t) != nil && !slices.ContainsFunc(in.Form.Src, func(src ir.Type) bool { return src != t })
	return floatFormat{t, hasModifier(in, "ftz")}, uniform
}

func (f floatFormat) flush() string {
	if f.ftz {
		return ".ftz"
	}
	return ""
}

func (f floatFormat) isPacked() bool {
	return f.Type == ir.F16x2 || f.Type == ir.BF16x2 || f.Type == ir.F32x2
}

// everyElement repeats a scalar's bits in each element of a packed type.
func (f floatFormat) everyElement(bits uint64) uint64 {
	if f.isPacked() {
		return bits | bits<<(4*f.Size())
	}
	return bits
}

func (f floatFormat) signs() uint64 { return f.everyElement(isa.Format(f.Type).Sign) }
func (f floatFormat) ones() uint64  { return f.everyElement(isa.Format(f.Type).One) }

// hasHalves reports whether the elements have 16 bits. ptxas simplifies less of their arithmetic.
func (f floatFormat) hasHalves() bool { return f.Type != ir.F32 && f.Type != ir.F64 }

func namesRounding(in *lower.Inst) bool { return hasModifier(in, "rn", "rz", "rm", "rp") }

// mayBeProduct reports whether an instruction ends in a multiplication that names no rounding.
func mayBeProduct(in *lower.Inst) bool {
	format, ok := formatOf(in)
	if !ok || namesRounding(in) {
		return false
	}
	switch in.Mnemonic() {
	case "mul":
		return !hasModifier(in, "sat")
	case "div":
		return true
	case "rcp":
		return format.Type == ir.F32
	}
	return false
}

// isSum reports whether an instruction is an addition or a subtraction that names no rounding.
func isSum(in *lower.Inst) bool {
	_, ok := formatOf(in)
	return ok && (in.Mnemonic() == "add" || in.Mnemonic() == "sub") && !namesRounding(in)
}

func (n *node) isSumOf(format floatFormat) bool {
	if n.inst == nil || !isSum(n.inst) {
		return false
	}
	own, _ := formatOf(n.inst)
	return own == format
}

// interpret adds an instruction's node, and works out what it leaves in its results.
func (c *contraction) interpret(in *lower.Inst) {
	if c.loops == nil { // or else this has been done, and what holds in only one copy of a body must change nothing
		c.foldApproximation(in)
		c.cancelReciprocals(in)
		c.cancelDoubling(in)
	}
	n := c.addNode(&node{inst: in, sources: make([]*value, len(in.Src))})
	for i, o := range in.Src {
		n.sources[i] = c.valueOf(o)
	}
	result := copied(n)
	n.copies = result != nil
	if !n.copies {
		result = c.computed(n)
	}
	n.result = result
	result.each(func(v *value) {
		if v.product != nil && result.halves[0] == nil {
			n.carries = v.product
		}
	})
	if isSum(in) {
		c.noteOverwrites(n)
	}

	var guard *value
	_, n.guarded = c.guardOf(in)
	if n.guarded {
		guard = c.valueOf(in.Guard)
		n.sources = append(n.sources, guard)
	}
	for i, dst := range in.Dst {
		if i > 0 {
			result = &value{def: result.def, banked: result.banked}
		}
		if old := c.valueOf(dst); n.guarded && old != result {
			n.choice = c.addNode(&node{sources: []*value{result, old, guard}, chosen: n})
			c.assign(dst, &value{def: n.choice})
		} else {
			c.assign(dst, result)
		}
	}
}

// noteOverwrites notes the factors whose registers have changed by the time of a sum.
func (c *contraction) noteOverwrites(sum *node) {
	for _, term := range sum.sources {
		if p := term.product; p != nil {
			for i, o := range p.inst.Src {
				now := c.valueOf(o)
				p.clobbered = p.clobbered || now != p.sources[i] && now.def != nil && now.def.inst == nil
				p.registers.overwritten[i] = p.registers.overwritten[i] || p.block != sum.block || now != p.sources[i]
			}
		}
	}
}

// cancelDoubling turns a sum such as x - 2 * x into x times 1 or -1.
func (c *contraction) cancelDoubling(in *lower.Inst) {
	format, _ := formatOf(in)
	if !isSum(in) || format.isPacked() || hasModifier(in, "sat") {
		return
	}
	for i, o := range in.Src {
		x, twice := c.valueOf(o), c.valueOf(in.Src[1-i])
		p := twice.product
		if p == nil || p.format != format || p.inst.Mnemonic() != "mul" || !slices.Contains(p.factors[:], x) {
			continue
		}
		factor := p.factors[1-slices.Index(p.factors[:], x)]
		subtracts := in.Mnemonic() == "sub"
		opposite := (factor.bits&format.signs() != 0) != twice.negated != subtracts
		if !factor.constant || factor.bits&^format.signs() != isa.Format(format.Type).Round(2, softfloat.NearestEven) || !opposite {
			continue
		}
		unit := format.ones() | format.signs()
		if subtracts && i == 1 {
			unit = format.ones()
		}
		in.Form, in.Src = c.Form("mul"+format.flush()+"."+format.String()), []*lower.Operand{o, lower.Constant(unit, format.Type)}
		return
	}
}

// copied returns the result of an instruction that ptxas sees through, and nil for any other.
func copied(n *node) *value {
	in, sources := n.inst, n.sources
	if in.Form == nil || len(in.Dst) != 1 {
		return nil
	}
	switch name := in.Mnemonic(); {
	case name == "mov", name == "selp" && sources[0] == sources[1]:
		return sources[0]
	case name == "selp" && sources[2].constant:
		return sources[1-sources[2].bits]
	case name == "pack":
		return packed(n, sources[0], sources[1])
	case name == "unpack", name == "cvt" && in.Source.Op == "mov":
		return unpacked(n, sources[0])
	}
	format, ok := formatOf(in)
	if !ok || hasModifier(in, "sat") {
		return nil
	}
	same, negates := sameMagnitude(n, format)
	switch {
	case same == nil:
		return nil
	case same.banked:
		return &value{banked: true}
	case same.product == nil || same.product.format.Type != format.Type, same.flush != nil && (negates || format.ftz):
		return nil
	}
	result := *same
	result.copy = n
	result.negated = same.negated != negates
	if format.ftz {
		if !same.product.format.ftz || format.hasHalves() {
			return nil
		}
		result.flush = n
	}
	return &result
}

// sameMagnitude returns the source that an arithmetic instruction leaves as it is, or only negates, if there is one.
func sameMagnitude(n *node, format floatFormat) (_ *value, negates bool) {
	in, a := n.inst, n.sources[0]
	switch in.Mnemonic() {
	case "neg":
		if format.Type != ir.BF16x2 {
			return a, true
		}
	case "cvt":
		if !hasModifier(in, "rni", "rzi", "rmi", "rpi") {
			return a, false
		}
	case "abs":
		if p := a.product; a.banked || p != nil && format.Type == ir.F32 && p.factors[0] == p.factors[1] && p.inst.Mnemonic() == "mul" {
			return a, a.negated
		}
	case "min", "max":
		if len(in.Src) == 2 && a == n.sources[1] && !format.isPacked() && format.Type != ir.BF16 && !hasModifier(in, "abs") {
			return a, false
		}
	case "mul":
		for i, factor := range n.sources[:2] {
			if !factor.constant || format.isPacked() || factor.bits&^format.signs() != format.ones() {
				continue
			}
			negates := factor.bits != format.ones()
			if !namesRounding(in) || hasModifier(in, "rn") && format.Type == ir.F32 && !negates {
				return n.sources[1-i], negates
			}
		}
	}
	return nil, false
}

// packed returns the value of a register that is made of two halves.
func packed(n *node, low, high *value) *value {
	in := n.inst
	size := in.Dst[0].Type.Size()
	switch {
	case in.Part != lower.Part{Offset: size / 2, Size: size / 2} || in.Src[0].Type.Size() != size/2:
		return nil
	case low.whole != nil && low.whole == high.whole && low.part == lower.Part{Offset: 0, Size: size / 2} && high.part == in.Part:
		return low.whole
	case low.constant && high.constant:
		return nil
	}
	return &value{copy: n, halves: [2]*value{low, high}, banked: low.banked && (low == high || low.whole != nil && low.whole == high.whole)}
}

// unpacked returns the value of one half of a register.
func unpacked(n *node, whole *value) *value {
	in := n.inst
	size := in.Dst[0].Type.Size()
	switch {
	case 2*size != in.Src[0].Type.Size() || in.Part.Size != 0 && in.Part.Size != size:
		return nil
	case whole.halves[0] != nil:
		return whole.halves[in.Part.Offset/size]
	case whole.product == nil && !whole.banked:
		return nil
	}
	return &value{copy: n, whole: whole, part: lower.Part{Offset: in.Part.Offset, Size: size}, banked: whole.banked}
}

// isFolded reports whether ptxas works an instruction out if its sources are constants. It does no fma, and no
// arithmetic on halves.
func isFolded(in *lower.Inst) bool {
	if format, ok := formatOf(in); ok && in.Mnemonic() != "mov" {
		return !format.hasHalves() && in.Mnemonic() != "fma"
	}
	return in.Form.Dst[0] != ir.BF16 || !in.Form.Src[0].Integer()
}

// computed returns the value of an instruction's first result.
func (c *contraction) computed(n *node) *value {
	in, sources := n.inst, n.sources
	isConstant := in.Form != nil && in.Form.Eval != nil && !slices.ContainsFunc(sources, func(v *value) bool { return !v.constant })
	switch {
	case in.Op == lower.OpKernelParam, in.Op == lower.OpLoad && in.Site.Space == ir.Const && in.Site.Base.ID < 0:
		return &value{banked: true}
	case isConstant && isFolded(in):
		var bits [3]uint64
		for i, v := range sources {
			bits[i] = v.bits
		}
		return &value{constant: true, bits: in.Form.Eval(bits[0], bits[1], bits[2])}
	case !mayBeProduct(in) || isBareReciprocal(in, sources[0]):
		return &value{def: n}
	}
	format, _ := formatOf(in)
	if same, _ := sameMagnitude(n, format); same != nil && !same.constant {
		return &value{def: n}
	}
	a, b := sources[0], sources[len(sources)-1]
	if c.factors[in] == nil {
		c.factors[in] = &factorPair{inst: in, format: format}
	}
	p := &product{node: n, format: format, factors: [2]*value{a, b}, registers: c.factors[in]}
	needsNoRegister := func(v *value) bool { return v.constant || v.banked }
	if in.Mnemonic() == "mul" {
		isSplat := func(v *value) bool { return format.isPacked() && v.halves[0] != nil && v.halves[0] == v.halves[1] }
		p.mobile = needsNoRegister(a) || needsNoRegister(b) || isSplat(a) && isSplat(b)
	} else {
		p.mobile = !scalesDivisor(in) && needsNoRegister(a)
	}
	c.products = append(c.products, p)
	return &value{def: n, product: p}
}
