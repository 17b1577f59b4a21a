package contract

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ptxemu/ptxemu/internal/lower"
)

// Before it contracts, ptxas rematerialises: it computes a value nearer its uses if they are all far away, and with it
// the operands that are not live there. The copy of a product then has only the uses that went with it, and the original
// has lost those. Here a copy stays beside its original, where its sources are, and is only given another span.

const (
	// The limits on an expression: its cost, with one more for each further read of a part, and its nodes, free ones too.
	maxExpressionCost  = 9
	maxExpressionNodes = 40
)

// An expression is what is computed again for one value.
type expression struct {
	nodes      []*node // each after those that it reads
	lastUse    *node   // of the value
	cost, size int
}

// A rematerialisation is that step for one function.
type rematerialisation struct {
	*contraction
	ranges   map[*node]liveRange
	position map[*node]int // in instructions from the function's start
	hasPhis  bool          // ptxas then takes no operand to be live
	distance []int         // by span, how many of those that dominate it count, itself included

	targets map[*lower.Inst]int  // the span that each moved or copied instruction goes to
	rounded map[*lower.Inst]bool // the products that keep the uses of their copies
}

// rematerialise returns the contraction to go on with, which is a new one if the function has changed.
func (c *contraction) rematerialise() *contraction {
	const leastSpans = 3 // the value's, the target and a use's
	if len(c.spans[1:]) < leastSpans {
		return c
	}
	r := rematerialisation{
		contraction: c, ranges: map[*node]liveRange{}, position: map[*node]int{},
		targets: map[*lower.Inst]int{}, rounded: map[*lower.Inst]bool{},
	}
	r.measureDistances()
	r.findUses()
	nodes, roots := map[int][]*node{}, map[int][]*node{} // by target, since expressions that go to one share their copies
	for _, n := range c.order {
		target := r.targetOf(n)
		if target == 0 {
			continue
		}
		e := expression{lastUse: lastOf(r.ranges[n].uses).by}
		if r.expand(&e, n) && slices.ContainsFunc(e.nodes[:len(e.nodes)-1], (*node).mayBeProduct) {
			nodes[target] = append(nodes[target], e.nodes...)
			roots[target] = append(roots[target], n)
		}
	}
	if len(roots) == 0 {
		return c
	}
	for _, target := range slices.Sorted(maps.Keys(nodes)) {
		slices.SortFunc(nodes[target], compareNodes)
		r.separate(slices.Compact(nodes[target]), roots[target], target)
	}
	return r.rebuild()
}

// rebuild puts the copies in the function, and returns its contraction, with a new span for each target.
func (r *rematerialisation) rebuild() *contraction {
	r.rewrite()
	c := newContraction(r.Editor, r.loops)
	for _, n := range c.order {
		if target := r.targets[n.inst]; target != 0 {
			n.span = len(c.spans) + target
			n.hoistedSpan = n.span
		}
	}
	for _, p := range c.products {
		p.rounded = r.rounded[p.inst]
	}
	return c
}

func compareNodes(a, b *node) int { return cmp.Or(a.block-b.block, a.index-b.index) }

// measureDistances counts the spans that can be a target: those that are outside loops, and not empty.
func (r *rematerialisation) measureDistances() {
	r.distance = make([]int, len(r.spans))
	for i, s := range r.spans {
		r.distance[i] = r.distance[s.dominator]
		if !s.inLoop && !s.empty {
			r.distance[i]++
		}
	}
}

// targetOf returns the span that a node could move to, or zero. That is the last which strictly dominates all its uses.
func (r *rematerialisation) targetOf(n *node) (target int) {
	live := r.ranges[n]
	if len(live.uses) == 0 || live.merged || n.choice != nil || !n.isRepeatable() || n.body.loop != nil {
		return 0
	}
	for _, u := range slices.Backward(live.uses) {
		before := r.spans[u.span].dominator
		if r.distance[before] <= r.distance[n.span] {
			return 0
		}
		target = r.commonDominator(target, before)
	}
	if r.distance[target] <= r.distance[n.span] {
		return 0
	}
	for r.distance[r.spans[target].dominator] == r.distance[target] {
		target = r.spans[target].dominator
	}
	return target
}

// expand adds a node to an expression, after the operands that must be computed for it, and reports whether it could.
func (r *rematerialisation) expand(e *expression, n *node) bool {
	if slices.Contains(e.nodes, n) {
		e.cost++
		return e.cost <= maxExpressionCost
	}
	e.size++
	e.cost += n.cost()
	if n.chosen != nil {
		e.cost += n.chosen.cost()
	}
	if format, ok := formatOf(n.operation()); ok && format.isPacked() && !n.copies {
		e.cost++ // for packing its halves again
	}
	if e.cost > maxExpressionCost || e.size > maxExpressionNodes {
		return false
	}
	for _, v := range n.operands() {
		if !r.obtain(e, v, n) {
			return false
		}
	}
	e.nodes = append(e.nodes, n)
	return true
}

// obtain reports whether an expression can have an operand: it is live, can be computed, or has a long range already.
// Outside its own basic block, a register that goes into a phi has several writers too.
func (r *rematerialisation) obtain(e *expression, v *value, reader *node) bool {
	n := v.writer()
	live := r.ranges[n]
	switch {
	case n == nil:
		return true
	case n.hasSeveralWriters(), n.body.loop != nil, live.merged && r.endOfBlock(n) != r.endOfBlock(reader):
		return false
	case n.copies:
		return r.expand(e, n)
	case !r.hasPhis && len(live.uses) > 0 && compareNodes(lastOf(live.uses).by, e.lastUse) >= 0:
		return true
	case n.isRepeatable():
		return r.expand(e, n)
	}
	return r.isLong(n)
}

// separate gives some roots the nodes of their expressions, or copies of those that anything else reads.
func (r *rematerialisation) separate(nodes, roots []*node, target int) {
	own := map[*node]bool{}
	for _, n := range roots {
		own[n] = true
	}
	for _, n := range slices.Backward(nodes) {
		if !n.copies && !slices.ContainsFunc(r.ranges[n].uses, func(u use) bool { return !own[u.by] }) {
			own[n] = true
		}
	}
	copies := map[*node]*lower.Operand{}
	for _, n := range nodes {
		original := n.operation()
		if own[n] {
			r.readCopies(original, n, copies)
			r.targets[original] = target
			continue
		}
		in := new(*original)
		in.Dst, in.Src, in.First = []*lower.Operand{r.Temporary(in.Dst[0].Type)}, slices.Clone(in.Src), false
		r.readCopies(in, n, copies)
		r.before[original] = append(r.before[original], in)
		r.targets[in], copies[n] = target, in.Dst[0]

		format, _ := formatOf(in)
		if format.isPacked() && slices.ContainsFunc(r.ranges[n].uses, func(u use) bool { return own[u.by] && !u.by.isSumOf(format) }) {
			r.rounded[original] = true
		}
	}
}

// readCopies makes an instruction, which is a node's or a copy of it, read the copies of its operands.
func (r *rematerialisation) readCopies(in *lower.Inst, n *node, copies map[*node]*lower.Operand) {
	original, operands := n.operation(), n.operands()
	redirect := func(o *lower.Operand, v *value) *lower.Operand {
		o = new(*o)
		if copied := copies[v.writer()]; copied != nil {
			o.ID = copied.ID
		}
		return o
	}
	for i, o := range in.Src {
		in.Src[i] = redirect(o, operands[i])
	}
	if n.chosen == nil {
		in.Guard, in.Negated = nil, false // any that it had is constant, and holds
		return
	}
	in.Guard = redirect(in.Guard, operands[len(in.Src)])
	if old := redirect(original.Dst[0], lastOf(operands)); old.ID != in.Dst[0].ID {
		r.emitBefore(original, func() { r.EmitMove(in.Dst[0], old) })
	}
}

// operation returns the node's instruction, or the guarded one that it is the select of.
func (n *node) operation() *lower.Inst { return cmp.Or(n.chosen, n).inst }

// operands returns the sources of a node's operation. For a select, the guard and the register's old value follow.
func (n *node) operands() []*value {
	if n.chosen != nil {
		return append(slices.Clone(n.chosen.sources), n.sources[1])
	}
	return n.sources
}

func (n *node) mayBeProduct() bool { return n.inst != nil && mayBeProduct(n.inst) }

// isRepeatable reports whether the node is arithmetic that stays within its span.
func (n *node) isRepeatable() bool {
	in := n.operation()
	return in != nil && in.Form != nil && len(in.Dst) == 1 && !in.Form.CarryIn && !cmp.Or(n.chosen, n).startsSpan()
}
