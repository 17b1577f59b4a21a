package contract

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// This file changes the instructions, once it is known which sums are fused.

// A factorPair is the registers in which fused sums find the factors of one instruction's products.
type factorPair struct {
	inst        *lower.Inst // before which they are set
	format      floatFormat
	used        bool
	overwritten [2]bool // a factor's own register may hold something else by the time of some sum

	setup    []*lower.Inst
	operands [2]*lower.Operand
	negated  *lower.Operand // the first with its sign changed
	previous *factorPair    // those of the trip before
}

// A fusion is how a sum is computed. The zero value leaves it as it is.
type fusion struct {
	factors *factorPair
	term    int
	negated bool
}

// fuse notes that a sum is fused with one of its terms.
func (c *contraction) fuse(s *sum, term int) {
	p := s.terms[term]
	factors := p.registers
	if trips, _ := s.tripsSince(p); trips > 0 {
		if factors.previous == nil {
			factors.previous = &factorPair{inst: p.body.loop.top, format: p.format}
		}
		factors = factors.previous
	}
	p.registers.used = true
	s.fusion = fusion{factors, term, s.sources[term].negated}
	s.terms, s.sources[term] = [2]*product{}, nil
}

// emitFusions turns the fused sums into fmas. One that the copies of a loop's body treat differently is computed each way.
func (c *contraction) emitFusions() {
	for _, p := range c.products {
		if p.registers.used && p.registers.operands[0] == nil {
			c.keepFactors(p.registers)
		}
	}
	var sums []*node
	copies := map[*lower.Inst][]*node{}
	for _, n := range c.order {
		if n.needed && n.inst != nil && isSum(n.inst) {
			if copies[n.inst] == nil {
				sums = append(sums, n)
			}
			copies[n.inst] = append(copies[n.inst], n)
		}
	}
	for _, s := range sums {
		var ways []fusion
		bodies := map[fusion][]int{}
		for _, n := range copies[s.inst] {
			if bodies[n.fusion] == nil {
				ways = append(ways, n.fusion)
			}
			bodies[n.fusion] = append(bodies[n.fusion], n.body.index)
		}
		slices.SortStableFunc(ways, func(a, b fusion) int { return len(bodies[b]) - len(bodies[a]) })
		form, sources := c.fused(s.inst, ways[0])
		for _, way := range ways[1:] {
			c.followTrips(s.body.loop)
			otherForm, otherSources := c.fused(s.inst, way)
			c.emitBefore(s.inst, func() {
				otherwise, result := c.Compute(form.Name, sources...), c.Compute(otherForm.Name, otherSources...)
				form = c.Form("selp." + lower.BitsType(result.Type.Size()).String())
				sources = []*lower.Operand{new(*result), new(*otherwise), new(*c.isInBodies(s.body.loop, bodies[way]))}
			})
		}
		s.inst.Form, s.inst.Src = form, sources
	}
}

// fused returns the instruction that a sum becomes.
func (c *contraction) fused(in *lower.Inst, how fusion) (*isa.Form, []*lower.Operand) {
	f, subtracts := how.factors, in.Mnemonic() == "sub"
	if f == nil {
		return in.Form, in.Src
	}
	first, addend := f.operands[0], in.Src[1-how.term]
	if how.negated != (subtracts && how.term == 1) {
		if f.negated == nil {
			f.setup = append(f.setup, c.Helpers(f.inst, func() { f.negated = c.negate(first, f.format.Type) })...)
		}
		first = f.negated
	}
	if subtracts && how.term == 0 {
		c.emitBefore(in, func() { addend = c.negate(addend, f.format.Type) })
	}
	name := "fma.rn" + f.format.flush()
	if hasModifier(in, "sat") {
		name += ".sat"
	}
	return c.Form(name + "." + f.format.String()), []*lower.Operand{new(*first), new(*f.operands[1]), new(*addend)}
}

// keepFactors finds registers that hold a product's factors until its sums have read them.
func (c *contraction) keepFactors(f *factorPair) {
	copyOf := func(o *lower.Operand, needed bool) *lower.Operand {
		if o.ID < 0 || !needed {
			return o
		}
		kept := c.Temporary(o.Type)
		c.EmitMove(kept, o)
		return kept
	}
	f.setup = c.Helpers(f.inst, func() {
		if f.inst.Mnemonic() != "mul" {
			f.operands = c.quotientFactors(f.inst, f.format)
			return
		}
		for i, o := range f.inst.Src {
			f.operands[i] = copyOf(o, f.overwritten[i])
		}
	})
	if previous := f.previous; previous != nil {
		previous.setup = c.Helpers(previous.inst, func() {
			previous.operands = [2]*lower.Operand{copyOf(f.operands[0], true), copyOf(f.operands[1], true)}
		})
	}
}

func (c *contraction) emitBefore(in *lower.Inst, emit func()) {
	c.before[in] = append(c.before[in], c.Helpers(in, emit)...)
}

func (c *contraction) negate(o *lower.Operand, t ir.Type) *lower.Operand {
	signs := floatFormat{Type: t}.signs()
	switch value, known := o.Constant(); {
	case known:
		return lower.Constant(value^signs, t)
	case t == ir.F32 || t == ir.F64:
		return c.Compute("neg."+t.String(), o)
	}
	return c.Compute("xor."+lower.BitsType(t.Size()).String(), o, lower.Constant(signs, t))
}

// rewrite puts the new instructions in the basic blocks, and takes out the products that nothing needs now.
func (c *contraction) rewrite() {
	for _, p := range c.products {
		c.insertSetup(p.registers)
	}
	for _, p := range c.products {
		c.insertSetup(p.registers.previous) // which goes first, if the product is at the top of its loop
	}
	for _, n := range c.order {
		for _, source := range n.sources {
			if !n.copies {
				source.each((*value).keep)
			}
		}
	}
	stays := map[*lower.Inst]bool{}
	for _, n := range c.order {
		p := n.carries
		stays[n.inst] = stays[n.inst] || p == nil || p.read || !p.registers.used || c.Options().KeepRegisters
	}
	for i, block := range c.Blocks() {
		var insts []*lower.Inst
		for _, in := range block {
			if helpers := c.before[in]; len(helpers) > 0 {
				helpers[0].First, in.First = in.First, false
				insts = append(insts, helpers...)
			}
			switch isKept, runs := stays[in]; {
			case isKept || !runs:
				insts = append(insts, in)
			case in.First || len(insts) == 0: // traces and coverage still meet it
				insts = append(insts, &lower.Inst{Source: in.Source, Op: lower.OpNop, First: in.First})
			}
		}
		c.SetBlock(i, insts)
	}
}

func (c *contraction) insertSetup(f *factorPair) {
	if f != nil && f.setup != nil {
		c.before[f.inst], f.setup = append(f.setup, c.before[f.inst]...), nil
	}
}
