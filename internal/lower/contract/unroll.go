package contract

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// ptxas unrolls counted loops before it contracts, and so fuses across their trips. This file says which, and how far.
// The limits are fitted to the machine code of loops of each size.

const (
	// A loop whose trips are known, and too many to unroll in full.
	maxPartialCost, partialBudget = 75, 350

	// One whose trips are not known. It may cost more if unrolling would hide the latency of loads.
	unrollFactor                           = 4
	maxUnknownCost, maxUnknownCostWithLoad = 21, 49
	allowancePerSharedLoad                 = 5

	maxUnrolledSize = 1 << 13 // ours, which bounds the work of the pass
)

// plan works out how ptxas unrolls a loop, and reports whether it does.
func (c *contraction) plan(l *countedLoop) bool {
	nodes := slices.Concat(c.nodes[l.header : l.end+1]...)
	if slices.ContainsFunc(nodes, (*node).preventsUnrolling) {
		return false
	}
	start, bound := c.findCounter(l)
	if start == nil {
		return false
	}
	cost, saved := measure(nodes)
	latch := lastOf(c.nodes[l.latch])
	branches := func(n *node) bool {
		return n != latch && n.needed && n.inst != nil && (n.startsSpan() || n.guarded && n.inst.Op == lower.OpBranch)
	}
	if !start.constant || !bound.constant {
		l.unknown, l.factor = true, unrollFactor
		leaves := func(n *node) bool {
			return branches(n) && slices.ContainsFunc(c.next[n.block], func(to int) bool { return to > l.end }) && n == c.branchOf(n.block)
		}
		return cost <= unknownLimit(nodes) && !slices.ContainsFunc(nodes, leaves)
	}

	trips := l.trips(start.bits, bound.bits)
	if trips > 0 && trips <= min(maxFullTrips(max(cost-saved, 1), saved), maxUnrolledSize/len(nodes)) {
		l.peeled = trips
		return true
	}
	if cost > maxPartialCost || slices.ContainsFunc(nodes, branches) {
		return false
	}
	most := partialBudget / max(cost-loopingCost, 1)
	for l.factor = most; l.factor > 1; l.factor-- {
		l.peeled = trips % l.factor
		if l.peeled+l.factor <= most {
			return trips > l.factor && most*len(nodes) <= maxUnrolledSize
		}
	}
	return false
}

// loopingCost is that of the counter's step, its test and the branch.
const loopingCost = 3

// maxFullTrips returns the most trips that ptxas unrolls in full, given what a trip then costs and what that saves.
// The budget grows with the percentage saved.
func maxFullTrips(kept, saved int) int {
	const smallLoop = 18
	percent := 100 * saved / (kept + saved)
	if kept+saved <= smallLoop {
		return (150 + 46*percent) / kept
	}
	return 1 + (132+58*percent-saved)/max(kept+loopingCost-saved, (kept+1)/2)
}

func (n *node) preventsUnrolling() bool {
	return n.inst != nil && (n.inst.Source.NoUnroll || n.needed && (n.calls() || n.inst.Op == lower.OpFence))
}

func (l *countedLoop) testsEquality() bool { return hasModifier(l.test, "eq", "ne") }

// unknownLimit returns the most that a loop may cost, to be unrolled though its trips are not known.
func unknownLimit(nodes []*node) int {
	limit := maxUnknownCost
	for _, n := range nodes {
		switch {
		case !n.needed || n.inst == nil:
		case n.inst.Op == lower.OpLoad && n.inst.Site.Space == ir.Shared:
			limit += allowancePerSharedLoad
		case n.inst.Op == lower.OpLoad && n.inst.Site.Space != ir.Const, n.inst.Op == lower.OpTexture:
			return maxUnknownCostWithLoad
		}
	}
	return limit
}

// measure returns the cost of a loop's body, and how much of it would be constant if the loop were unrolled in full.
func measure(nodes []*node) (cost, saved int) {
	known := map[*node]bool{}
	varies := func(v *value) bool { return v != nil && !v.constant && !known[v.def] }
	for _, n := range nodes {
		own := n.cost()
		cost += own
		switch {
		case n.phi:
			known[n] = n.step() != nil && n.initial().constant
		case n.inst == nil || n.inst.Op == lower.OpSpecial || n.inst.Op.Has(lower.AccessesMemory) || slices.ContainsFunc(n.sources, varies):
		default:
			known[n] = n.inst.Form != nil
			saved += own
		}
	}
	return cost, saved
}
