package contract

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
)

// This file recognises counted loops.

// A countedLoop is an innermost loop that adds a constant to a counter, and ends by comparing that with a bound.
// If its test is in the middle, ptxas rotates it: what comes before runs once, and a trip then goes from test to test.
type countedLoop struct {
	header, end int // its first and last basic blocks
	latch       int // the one that ends in the test's branch
	resume      int // the first of those after it, or end+1 if there is no more to do there
	exit        int // the one that follows the loop, or one past the last if the thread exits

	top     *lower.Inst   // the first instruction of a trip that others can go before
	entries []*lower.Inst // the same, last on each way into the loop

	counter      *lower.Operand // at the top
	step, test   *lower.Inst
	tested       int // which of the test's sources the counter is
	exitsIfHolds bool

	// ptxas makes so many copies of the body in a straight line, and then a loop of so many, if any.
	peeled, factor int
	// If the number of trips is not known, a group of two and a single trip follow, for what is left.
	unknown bool
}

func (l *countedLoop) isRotated() bool { return l.resume <= l.end }

// first returns the index of the first whole copy of the body. Rotation makes a part of one before it.
func (l *countedLoop) first() int {
	if l.isRotated() {
		return 1
	}
	return 0
}

// bodies returns how many copies of the loop's body ptxas makes.
func (l *countedLoop) bodies() int {
	if l.unknown {
		return l.first() + 2*unrollFactor - 1
	}
	return l.first() + l.peeled + l.factor
}

// unrolledLoops returns the loops that ptxas unrolls, in order.
func (c *contraction) unrolledLoops() (loops []*countedLoop) {
	next := c.Successors()
	previous := flow.Reverse(next)
	for header := range c.blocks {
		last := lastOfLoop(header, previous)
		if last < 0 || !isInnermost(header, last, next) || hasSideEntry(header, last, previous) {
			continue
		}
		l := &countedLoop{header: header, end: last}
		if c.findLatch(l) && c.findEntries(l, previous) && c.plan(l) {
			loops = append(loops, l)
		}
	}
	return loops
}

// isInnermost reports whether only a loop's last basic block has an edge back.
func isInnermost(header, last int, next [][]int) bool {
	for block := header; block < last; block++ {
		if len(next[block]) > 0 && slices.Min(next[block]) <= block {
			return false
		}
	}
	return true
}

// findLatch finds the last branch that leaves a loop, and reports whether every trip comes to it.
func (c *contraction) findLatch(l *countedLoop) bool {
	isJump := func(block int) bool {
		in := c.blocks[block][0]
		return in.Op == lower.OpBranch && in.Guard == nil
	}
	for l.latch = l.end; l.latch >= l.header; l.latch-- {
		if len(c.nodes[l.latch]) == 0 {
			continue
		}
		branch, next := lastOf(c.nodes[l.latch]), c.next[l.latch]
		if branch.guarded && branch.inst.Op == lower.OpExit { // which was a branch to the kernel's end
			next = []int{len(c.blocks), next[0]}
		}
		if !branch.guarded || branch.inst.Op == lower.OpIndexedBranch || len(next) != 2 {
			continue
		}
		taken, other := next[0], next[1]
		if other < l.end && isJump(other) && len(c.next[other]) == 1 && c.next[other][0] > l.end {
			other = c.next[other][0]
		}
		if max(taken, other) <= l.end {
			continue
		}
		l.exit, l.resume, l.exitsIfHolds = max(taken, other), min(taken, other), (taken > other) != branch.inst.Negated
		if l.resume == l.header || l.resume == l.end && isJump(l.end) {
			l.resume = l.end + 1
		} else if l.resume <= l.latch || l.resume > l.end || len(c.next[l.end]) != 1 {
			return false
		}
		passes := func(next []int) bool {
			return slices.ContainsFunc(next, func(to int) bool { return l.latch < to && to <= l.end })
		}
		return !slices.ContainsFunc(c.next[l.header:l.latch], passes)
	}
	return false
}

// findEntries finds where the instructions that follow a loop's trips can go. One that waits must stay alone in its block.
func (c *contraction) findEntries(l *countedLoop, previous [][]int) bool {
	for work := []int{l.header}; len(work) > 0; work = work[1:] {
		if work[0] == 0 {
			return false
		}
		for _, from := range previous[work[0]] {
			switch in := lastOf(c.blocks[from]); {
			case from == l.end || slices.Contains(l.entries, in):
			case !in.Op.Waits():
				l.entries = append(l.entries, in)
			case in.Op.Has(lower.Terminates):
				return false
			default:
				work = append(work, from)
			}
		}
	}
	start := l.header
	if l.isRotated() {
		start = l.resume
	}
	for c.blocks[start][0].Op.Waits() && !c.blocks[start][0].Op.Has(lower.Terminates) {
		start++
	}
	l.top = c.blocks[start][0]
	return !l.top.Op.Waits()
}

// findCounter matches a loop's test. It returns the counter's value before the first whole trip, and its bound, or else nil.
func (c *contraction) findCounter(l *countedLoop) (start, bound *value) {
	test := lastOf(c.nodes[l.latch]).sources[0].def
	if !test.isIntegerOperation("setp") || test.block < l.header {
		return nil, nil
	}
	for i, tested := range test.sources {
		phi := tested.def
		if phi.isIntegerOperation("add", "sub") {
			phi = phi.sources[0].def
		}
		step := phi.step()
		if step == nil || phi.block != l.header || tested.def != step && (tested.def != phi || step.block <= l.latch) {
			continue
		}
		if bound := test.inst.Src[1-i]; bound.ID >= 0 && isWrittenIn(&c.usage[bound.ID], l.header, l.end) || step.inst.Src[1].ID >= 0 {
			return nil, nil
		}
		l.counter, l.step, l.test, l.tested, start = new(*test.inst.Src[i]), step.inst, test.inst, i, phi.initial()
		if !l.isRotated() {
			l.counter.ID = phi.register
		} else if tested.def == step {
			start = &value{constant: start.constant, bits: l.step.Form.Eval(start.bits, l.step.Src[1].Value, 0)}
		}
		return start, test.sources[1-i]
	}
	return nil, nil
}

// isIntegerOperation reports whether the node is one of the named instructions, with no guard, on 32 or 64 bits.
func (n *node) isIntegerOperation(mnemonics ...string) bool {
	return n != nil && n.inst != nil && slices.Contains(mnemonics, n.inst.Mnemonic()) && len(n.inst.Dst) == 1 && len(n.sources) == 2 &&
		n.inst.Form.Eval != nil && n.inst.Form.Src[0].Integer() && n.inst.Form.Src[0].Size() >= 4
}

// step returns what adds a constant to the node for the next trip, if it is a phi that counts.
func (n *node) step() *node {
	if n == nil || !n.phi || len(n.sources) == 0 || lastOf(n.sources) == nil {
		return nil
	}
	step := lastOf(n.sources).def
	if !step.isIntegerOperation("add", "sub") || step.sources[0].def != n || !step.sources[1].constant {
		return nil
	}
	return step
}

// initial returns the value with which a loop's phi is entered, or an unknown one if there are several.
func (n *node) initial() *value {
	if len(n.sources) != 2 || n.sources[0] == nil {
		return &value{}
	}
	return n.sources[0]
}

// trips returns how many a loop makes whose counter starts and ends at constants, or zero if it does not simply count.
func (l *countedLoop) trips(start, bound uint64) int {
	t := l.test.Form.Src[0]
	signed := func(x uint64) int64 { return int64(x<<(64-8*t.Size())) >> (64 - 8*t.Size()) }
	step := signed(l.step.Form.Eval(0, l.step.Src[1].Value, 0))
	goesOn := func(trips int64) bool {
		tested := [2]uint64{bound, bound}
		tested[l.tested] = (start + uint64(trips*step)) & t.Mask()
		return (l.test.Form.Eval(tested[0], tested[1], 0) != 0) != l.exitsIfHolds
	}
	if step == 0 || l.isRotated() && !goesOn(0) {
		return 0
	}
	if !goesOn(1) {
		return 1
	}
	for extra := range int64(2) {
		if trips := signed(bound-start)/step + extra; trips > 1 && goesOn(trips-1) && !goesOn(trips) {
			return int(trips)
		}
	}
	return 0
}
