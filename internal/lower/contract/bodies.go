package contract

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// The pass decides on a function whose loops are unrolled as ptxas has them, but leaves the loops as they are, so that
// checkers and debuggers see the program that was written. An instruction in one has a node for each copy of the body,
// and at run time a register says which copy the current trip would be in.

// A body is one copy of the body of an unrolled loop. The zero value is everything outside such loops.
type body struct {
	loop  *countedLoop
	index int
}

// A layout is a function's basic blocks, with its loops unrolled. The copies of an instruction are all the same one.
type layout struct {
	blocks [][]*lower.Inst
	next   [][]int
	bodies []body
}

func (f *layout) add(insts []*lower.Inst, b body, next ...int) {
	f.blocks, f.next, f.bodies = append(f.blocks, insts), append(f.next, next), append(f.bodies, b)
}

// unroll returns the layout of a function, given its loops to unroll.
func unroll(blocks [][]*lower.Inst, next [][]int, loops []*countedLoop) (f layout) {
	// Until all are laid out, an edge to a basic block of the function itself is the complement of its index.
	moved := make([]int, len(blocks))
	for block := 0; block < len(blocks); block++ {
		moved[block] = len(f.blocks)
		if len(loops) > 0 && loops[0].header == block {
			f.addLoop(blocks, next, loops[0])
			block, loops = loops[0].end, loops[1:]
			continue
		}
		edges := slices.Clone(next[block])
		for i := range edges {
			edges[i] = ^edges[i]
		}
		f.add(blocks[block], body{}, edges...)
	}
	for _, edges := range f.next {
		for i, to := range edges {
			if to < 0 {
				edges[i] = moved[^to]
			}
		}
	}
	return f
}

// addLoop lays out the copies of a loop's body, in groups. Its latch stands for every branch round or back to a group.
func (f *layout) addLoop(blocks [][]*lower.Inst, next [][]int, l *countedLoop) {
	test := blocks[l.latch]
	latch, nop := test[len(test)-1:], []*lower.Inst{{Source: lastOf(test).Source, Op: lower.OpNop}}
	withoutLatch, index := slices.Concat(test[:len(test)-1], nop), 0
	copyBlocks := func(from, until int) {
		shift := len(f.blocks) - from
		for block := from; block < until; block++ {
			edges := slices.Clone(next[block])
			for i, to := range edges {
				switch {
				case to == l.header:
					edges[i] = until + shift
				case to < l.header || to > l.end:
					edges[i] = ^to
				default:
					edges[i] = to + shift
				}
			}
			f.add(blocks[block], body{l, index}, edges...)
		}
	}
	group := func(bodies int, mayBeSkipped, repeats bool) {
		if size := l.end + 1 - l.resume + l.latch + 1 - l.header; mayBeSkipped {
			f.add(latch, body{l, index}, len(f.blocks)+1+bodies*size, len(f.blocks)+1)
		}
		first := len(f.blocks)
		for i := range bodies {
			if index >= l.first() {
				copyBlocks(l.resume, l.end+1)
			}
			copyBlocks(l.header, l.latch)
			if repeats && i == bodies-1 {
				f.add(test, body{l, index}, first, len(f.blocks)+1)
			} else {
				f.add(withoutLatch, body{l, index}, len(f.blocks)+1)
			}
			index++
		}
	}
	group(l.first()+l.peeled, false, false)
	group(l.factor, l.unknown, true)
	if l.unknown {
		group(unrollFactor/2, true, false)
		group(1, true, l.testsEquality())
	}
	if l.exit == len(blocks) {
		f.add(nop, body{})
	} else {
		f.add(nop, body{}, ^l.exit)
	}
}

// tripsSince returns how many trips ago a node's loop computed a product, and whether its factors can still be had.
func (n *node) tripsSince(p *product) (trips int, ok bool) {
	switch l := p.body.loop; l {
	case nil:
		return 0, true
	case n.body.loop:
		trips = n.body.index - p.body.index
		return trips, trips <= 1
	default:
		return 0, p.body.index == l.bodies()-1
	}
}

func word(n int) *lower.Operand { return lower.Constant(uint64(uint32(n)), ir.U32) }

// isInBodies emits a test of whether the current trip of a loop is in one of the given copies of its body, in order.
func (c *contraction) isInBodies(l *countedLoop, indices []int) (in *lower.Operand) {
	const bits = 32
	for len(indices) > 0 {
		first, mask := indices[0], 0
		for ; len(indices) > 0 && indices[0] < first+bits; indices = indices[1:] {
			mask |= 1 << (indices[0] - first)
		}
		shifted := c.Compute("shr.u32", word(mask), c.Compute("sub.u32", c.bodyIndices[l], word(first))) // zero if out of range
		if in != nil {
			shifted = c.Compute("or.b32", in, shifted)
		}
		in = shifted
	}
	return c.Compute("setp.ne.u32", c.Compute("and.b32", in, word(1)), word(0))
}

// followTrips emits what keeps the index of the copy that each trip of a loop is in, unless that has been done.
func (c *contraction) followTrips(l *countedLoop) {
	if c.bodyIndices[l] != nil {
		return
	}
	index := c.Temporary(ir.U32)
	c.bodyIndices[l] = index
	for _, entry := range l.entries {
		c.emitBefore(entry, func() { c.EmitMove(index, word(l.first()-1)) })
	}
	c.emitBefore(l.top, func() {
		next := c.Compute("add.u32", index, word(1))
		first := l.first() + l.peeled
		group, startsGroup := word(first), c.Compute("setp.eq.u32", next, word(first+l.factor))
		if l.unknown {
			startsGroup = c.Compute("or.pred", startsGroup, c.Compute("setp.eq.u32", next, group))
			more := c.moreTrips(l)
			group = c.Compute("selp.b32", group, word(first+unrollFactor), more[unrollFactor-2])
			group = c.Compute("selp.b32", group, word(l.bodies()-1), more[0])
		}
		c.EmitMove(index, c.Compute("selp.b32", group, next, startsGroup))
	})
}

// moreTrips emits tests of whether at least one trip follows the current one, at least two, and so on.
func (c *contraction) moreTrips(l *countedLoop) (more [unrollFactor - 1]*lower.Operand) {
	counter := l.counter
	for i := range more {
		counter = c.Compute(l.step.Form.Name, counter, l.step.Src[1])
		sources := slices.Clone(l.test.Src)
		sources[l.tested] = counter
		more[i] = c.Compute(l.test.Form.Name, sources...)
		if l.exitsIfHolds {
			more[i] = c.Compute("not.pred", more[i])
		}
		if i > 0 {
			more[i] = c.Compute("and.pred", more[i], more[i-1])
		}
	}
	return more
}
