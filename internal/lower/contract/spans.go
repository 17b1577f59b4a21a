package contract

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
)

// This file says which instructions ptxas has left by the time it contracts, and which of its basic blocks each is in.

// A place is where ptxas has an instruction. Its basic blocks are not ours, so they are called spans here.
type place struct {
	span         int // at first
	hoistedSpan  int // once it has moved what does not change out of loops
	hoistedBlock int // ours, once it has
}

// A span is one of ptxas's basic blocks.
type span struct {
	dominator int // the immediate one
	inLoop    bool
	empty     bool
	fenced    bool // it ends in a fence, which does not split a basic block until after phis are made
}

// A loop is the basic blocks from its header to its last.
type loop struct {
	header, last int
	preheader    int  // the span that its invariants go to
	calls        bool // so nothing is moved out of it
}

// markNeeded is aggressive dead code elimination. It marks the nodes that an effect depends on, by data or by control,
// and replaces each other branch with an edge to where its paths meet.
func (g *valueGraph) markNeeded() {
	joins, previous := flow.Joins(g.next), flow.Reverse(g.next)
	controllers := flow.Controllers(g.next, joins)

	var work []*node
	need := func(n *node) {
		if n != nil && !n.needed {
			n.needed = true
			work = append(work, n)
		}
	}
	for block, nodes := range g.nodes {
		for _, n := range nodes {
			if n.hasEffect() || n == g.branchOf(block) && joins[block] == len(joins) {
				need(n)
			}
		}
	}
	controlled := make([]bool, len(g.nodes))
	var needControl func(block int)
	needControl = func(block int) {
		if !controlled[block] {
			controlled[block] = true
			for _, controller := range controllers[block] {
				need(g.branchOf(controller))
				needControl(controller)
			}
		}
	}
	for len(work) > 0 {
		n := work[len(work)-1]
		work = work[:len(work)-1]
		for _, source := range n.sources {
			source.each(func(v *value) { need(v.def) })
		}
		needControl(n.block)
		if n.phi {
			for _, from := range previous[n.block] {
				needControl(from)
			}
		}
	}

	for block := range g.next {
		if branch := g.branchOf(block); branch != nil && !branch.needed {
			g.next[block] = joins[block : block+1]
		}
	}
}

// branchOf returns the branch that ends a basic block, if one does.
func (g *valueGraph) branchOf(block int) *node {
	if nodes := g.nodes[block]; len(nodes) > 0 {
		if n := nodes[len(nodes)-1]; n.inst != nil && n.inst.Op == lower.OpBranch {
			return n
		}
	}
	return nil
}

// place gives each node its place.
func (g *valueGraph) place() {
	previous := flow.Reverse(g.next)
	g.spans = make([]span, 1)
	lastSpans := make([]int, len(g.nodes)) // by basic block; zero for one that has been eliminated
	var loops []loop                       // outermost first
	addSpan := func(dominator int) int {
		g.spans = append(g.spans, span{dominator: dominator, inLoop: len(loops) > 0})
		return len(g.spans) - 1
	}
	for block, nodes := range g.nodes {
		from := slices.Compact(slices.DeleteFunc(slices.Clone(previous[block]), func(b int) bool { return lastSpans[b] == 0 }))
		if block > 0 && len(from) == 0 {
			continue
		}
		loops = slices.DeleteFunc(loops, func(l loop) bool { return l.last < block })
		current := 0
		for _, b := range slices.Backward(from) {
			current = g.commonDominator(current, lastSpans[b])
		}
		if len(from) != 1 || slices.Min(g.next[from[0]]) != slices.Max(g.next[from[0]]) {
			current = addSpan(current)
			g.spans[current].empty = true
		}
		if last := lastOfLoop(block, previous); last >= 0 && len(loops) < flow.MaxNesting {
			calls := slices.ContainsFunc(g.nodes[block:last+1], func(nodes []*node) bool { return slices.ContainsFunc(nodes, (*node).calls) })
			loops = append(loops, loop{block, last, current, calls})
			current = addSpan(current)
		}
		for _, n := range nodes {
			if n.inst != nil && (n.needed || n.copies) {
				g.spans[current].empty = false
			}
			if n.needed && n.startsSpan() {
				g.spans[current].fenced = !n.guarded && n.inst.Op == lower.OpFence
				current = addSpan(current)
				g.spans[current].empty = true
			}
			n.place = place{current, current, block}
			if at := slices.IndexFunc(loops, n.isInvariant); at >= 0 {
				n.hoistedSpan, n.hoistedBlock = loops[at].preheader, loops[at].header-1
			}
		}
		lastSpans[block] = current
	}
}

// commonDominator returns the last span that dominates two others. The first may be zero, for none.
func (g *valueGraph) commonDominator(a, b int) int {
	for a != 0 && a != b {
		a, b = min(a, b), g.spans[max(a, b)].dominator
	}
	return b
}

// isInvariant reports whether ptxas moves the node out of a loop.
func (n *node) isInvariant(l loop) bool {
	invariant := !l.calls && n.inst != nil && (n.inst.Form != nil || n.inst.Op.Has(lower.ReadsState))
	for _, source := range n.sources {
		source.each(func(v *value) { invariant = invariant && (v.def == nil || v.def.hoistedBlock < l.header) })
	}
	return invariant
}

// hasEffect reports whether ptxas keeps the node even if nothing reads its results.
func (n *node) hasEffect() bool {
	in := n.inst
	if in == nil || in.Op == lower.OpBranch || in.Op.Has(lower.ReadsState) || in.Op == lower.OpLoad && in.Site.Mode.Order == lower.Weak {
		return false
	}
	return in.Form == nil || n.calls()
}

// calls reports whether the node is a call, or an instruction that ptxas has a subroutine for.
func (n *node) calls() bool {
	in := n.inst
	if in == nil || in.Form == nil {
		return in != nil && in.Source.Op == "call"
	}
	switch in.Mnemonic() {
	case "div", "rem":
		if isa.Format(in.Form.Dst[0]) == nil {
			return in.Form.Dst[0].Size() == 8
		}
		return !isApproximate(in)
	case "rcp", "sqrt":
		return !isApproximate(in) && !n.sources[0].constant
	case "rsqrt":
		return hasModifier(in, "f64") && !hasModifier(in, "ftz")
	}
	return false
}

// startsSpan reports whether ptxas has made several basic blocks of the node by the time it contracts.
func (n *node) startsSpan() bool {
	in := n.inst
	if in == nil {
		return false
	}
	if n.calls() || n.guarded && branchesOnGuard(in) {
		return true
	}
	switch in.Mnemonic() {
	case "pmevent":
		return true
	case "membar", "fence":
		return !hasModifier(in, "proxy", "mbarrier_init")
	case "div", "rem":
		return !hasModifier(in, "u32", "approx", "full") && !n.sources[0].constant
	}
	return false
}

// branchesOnGuard reports whether ptxas makes a branch of an instruction's guard. On arithmetic it makes a select.
func branchesOnGuard(in *lower.Inst) bool {
	if in.Form != nil {
		return in.Form.CarryOut || in.Source.Op == "ld" || in.Source.Op == "st"
	}
	return in.Op != lower.OpBranch && in.Op != lower.OpSpecial && in.Op != lower.OpLocalAddress && in.Op != lower.OpIsSpace
}
