// Package contract fuses products with sums where ptxas does, so that results are the GPU's.
//
// PTX lets ptxas contract a product and a sum that name no rounding into an fma, which rounds once.
// docs/internals/numerics.md has the rule, and how it was found.
package contract

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/lower"
)

// A product is a multiplication that may be contracted with the sums that use it.
type product struct {
	*node
	format  floatFormat
	factors [2]*value

	// mobile says that fusing it anywhere keeps no more registers alive, as when a factor is a constant or a parameter.
	mobile bool

	uses    int   // once dead code is gone
	apart   bool  // one of those is not beside it
	flush   *node // the instruction with .ftz that every use goes through, if there is one
	rounded bool  // something else needs it, so that no more sums are contracted with it
	read    bool  // its register is, even after contraction

	clobbered bool // a phi or a select has taken the place of a factor by the time of some sum

	registers *factorPair
}

// A sum is an addition or a subtraction, of which at least one term is a product.
type sum struct {
	*node
	terms [2]*product // nil once it is settled
}

// A contraction is the pass over one function.
type contraction struct {
	*lower.Editor
	valueGraph

	sums     []*sum
	products []*product
	loops    []*countedLoop // that are unrolled

	factors     map[*lower.Inst]*factorPair
	bodyIndices map[*countedLoop]*lower.Operand
	divisors    map[*node]*lower.Operand      // copies of the sources of reciprocals
	before      map[*lower.Inst][]*lower.Inst // new instructions
}

// Pass fuses a function's products with its sums, and makes those of ptxas's simplifications that change a result.
type Pass struct{}

// Rewrite implements [lower.Pass].
func (Pass) Rewrite(e *lower.Editor) {
	options := e.Source().Options
	isAffected := func(in *lower.Inst) bool { return mayBeProduct(in) || isApproximate(in) }
	if options.Unoptimised || !slices.ContainsFunc(slices.Concat(e.Blocks()...), isAffected) {
		return
	}
	c := newContraction(e, nil)
	if !options.NoFMA && slices.ContainsFunc(c.order, func(n *node) bool { return n.inst != nil && isSum(n.inst) }) {
		if loops := c.unrolledLoops(); loops != nil {
			c.rewrite()
			c = newContraction(e, loops)
		}
		c = c.rematerialise()
		c.countUses()
		c.leaveDoublings()
		c.fuseSums(fusesFirst)
		c.fuseSums(fusesSecond)
		c.fuseSums(fusesAfterHoisting)
		c.emitFusions()
	}
	c.rewrite()
}

func newContraction(e *lower.Editor, loops []*countedLoop) *contraction {
	c := &contraction{
		Editor: e, loops: loops, factors: map[*lower.Inst]*factorPair{}, divisors: map[*node]*lower.Operand{},
		bodyIndices: map[*countedLoop]*lower.Operand{}, before: map[*lower.Inst][]*lower.Inst{},
	}
	unrolled := unroll(e.Blocks(), e.Successors(), loops)
	c.build(unrolled, e.Usages(unrolled.blocks), c.interpret)
	c.markNeeded()
	c.place()
	return c
}

// fusesFirst is the rule of ptxas's first round, for scalar products with one use. If that only flushes it, then the
// round goes on to all the sums that read the flushed value.
func fusesFirst(p *product, _ *sum) bool {
	if p.flush != nil && p.isBeside(p.flush) {
		return true
	}
	return p.uses == 1 && !p.apart && !p.rounded && !p.format.isPacked()
}

func fusesSecond(p *product, _ *sum) bool { return !p.apart && !p.rounded }

func fusesAfterHoisting(p *product, s *sum) bool {
	return p.uses == 1 && !p.rounded && !p.clobbered && p.hoistedSpan == s.hoistedSpan && !p.format.hasHalves() && p.inst.Mnemonic() == "mul"
}

// isBeside reports whether a product is near enough to a node to be fused with it.
func (p *product) isBeside(n *node) bool {
	pinned := p.format.isPacked() && p.clobbered
	return p.mobile && !pinned || p.span == n.span
}

// countUses finds the sums, and the products that something else needs rounded.
func (c *contraction) countUses() {
	for _, n := range c.order {
		if !n.needed || n.copies {
			continue
		}
		terms := termsOf(n)
		if terms != [2]*product{} {
			c.sums = append(c.sums, &sum{n, terms})
		}
		for i, source := range n.sources {
			source.each(func(v *value) {
				if v.product != nil {
					v.product.use(v, n, i < len(terms) && terms[i] != nil)
				}
			})
		}
	}
}

func (p *product) use(v *value, by *node, asTerm bool) {
	if p.uses == 0 {
		p.flush = v.flush
	} else if p.flush != v.flush {
		p.flush = nil
	}
	p.uses++
	p.rounded = p.rounded || !asTerm
	p.apart = p.apart || !p.isBeside(by)
}

// termsOf returns the products that a node could be contracted with.
func termsOf(n *node) (terms [2]*product) {
	if n.inst == nil || !isSum(n.inst) {
		return terms
	}
	for i, v := range n.sources[:2] {
		subtracted := i == 1 && n.inst.Mnemonic() == "sub"
		hidden := v.flush != nil && (subtracted || v.merged && v.flush.span != n.span)
		if v.product == nil || !n.isSumOf(v.product.format) || hidden {
			continue
		}
		if _, ok := n.tripsSince(v.product); ok {
			terms[i] = v.product
		}
	}
	if terms[0] == terms[1] {
		return [2]*product{}
	}
	return terms
}

// leaveDoublings settles the sums that the first round would fuse, but that add two equal products.
func (c *contraction) leaveDoublings() {
	same := func(a, b *value) bool { return a == b || a.constant && b.constant && a.bits == b.bits }
	for _, s := range c.sums {
		p, q := s.terms[0], s.terms[1]
		if p == nil || q == nil || p.inst.Form != q.inst.Form || !fusesFirst(p, s) && !fusesFirst(q, s) {
			continue
		}
		equal := same(p.factors[0], q.factors[0]) && same(p.factors[1], q.factors[1])
		commuted := same(p.factors[0], q.factors[1]) && same(p.factors[1], q.factors[0]) && p.inst.Mnemonic() == "mul"
		if (equal || commuted) && s.inst.Mnemonic() == "add" && s.sources[0].negated == s.sources[1].negated {
			p.rounded, q.rounded = true, true
			s.terms = [2]*product{}
		}
	}
}

// fuseSums takes the sums in order, and fuses each with a product that qualifies. Of two, it takes the one with fewer
// uses, or else its first term. The other is then needed rounded.
func (c *contraction) fuseSums(qualifies func(*product, *sum) bool) {
	directUses := func(p *product) int {
		if p.flush != nil {
			return 1
		}
		return p.uses
	}
	for _, s := range c.sums {
		chosen := -1
		for term, p := range s.terms {
			if p != nil && qualifies(p, s) && (chosen < 0 || directUses(p) < directUses(s.terms[chosen])) {
				chosen = term
			}
		}
		if chosen < 0 {
			continue
		}
		if other := s.terms[1-chosen]; other != nil {
			other.rounded = true
		}
		c.fuse(s, chosen)
	}
}
