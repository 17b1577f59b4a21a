package contract

import (
	"cmp"
	"slices"

	"github.com/ptxemu/ptxemu/internal/lower"
)

// This file works out live ranges, as ptxas has them when it rematerialises.

// longRange is how many instructions a value must live for, within one span, for an expression to read it later.
const longRange = 20

// A use is where a node's result is read.
type use struct {
	by   *node
	span int
	at   int // its position
}

// A liveRange is the uses of a node's result.
type liveRange struct {
	uses   []use // in order
	merged bool  // its register goes into a phi
}

// findUses works out the live ranges. A phi reads each source by a move, at the end of the basic block that writes it.
func (r *rematerialisation) findUses() {
	type assignment struct {
		register int
		*value
	}
	at, ends, moves := 0, make([]int, len(r.spans)), map[assignment]*node{}
	for _, n := range r.order {
		if n.copies {
			moves[assignment{n.inst.Dst[0].ID, n.result}] = n
		}
		at += n.cost()
		if n.needed && n.inst != nil && n.inst.Site != nil {
			at++ // an access counts for more here
		}
		r.position[n], ends[r.homeOf(n)] = at, at
	}
	for _, n := range r.order {
		if !n.needed || n.copies {
			continue
		}
		r.hasPhis = r.hasPhis || n.hasSeveralWriters()
		for _, source := range n.sources {
			source.each(func(v *value) {
				if v.def == nil {
					return
				}
				u, merged := use{cmp.Or(n.choice, n), r.homeOf(n), r.position[n]}, n.merges(v.def)
				writer := moves[assignment{n.register, source}]
				if merged {
					writer = v.def
				}
				if merged || n.phi && writer != nil {
					u.span = r.endOfBlock(writer)
					u.at = ends[u.span]
				}
				live := r.ranges[v.def]
				r.ranges[v.def] = liveRange{append(live.uses, u), live.merged || merged}
			})
		}
	}
}

// isLong reports whether a node's result lives beyond its span, or for many instructions.
func (r *rematerialisation) isLong(n *node) bool {
	live := r.ranges[n]
	return slices.ContainsFunc(live.uses, func(u use) bool {
		if live.merged && u.span > r.endOfBlock(n) {
			return false
		}
		return u.span != n.span || u.at-r.position[n] >= longRange
	})
}

// endOfBlock returns the last span of the basic block that a node is in, before fences split it.
func (r *rematerialisation) endOfBlock(n *node) int {
	last := n.span
	for r.spans[last].fenced {
		last++
	}
	return last
}

// homeOf returns the span that a node runs in. A call or a fence is the end of the one before its own.
func (r *rematerialisation) homeOf(n *node) int {
	if n.needed && !n.guarded && n.startsSpan() {
		return r.spans[n.span].dominator
	}
	return n.span
}

// hasSeveralWriters reports whether the node is a phi, or ptxas expands it into branches that end in one.
func (n *node) hasSeveralWriters() bool {
	if n.chosen != nil {
		return n.chosen.startsSpan()
	}
	return n.phi || n.inst.Form != nil && n.startsSpan()
}

// merges reports whether the node is a phi of the register that another writes.
func (n *node) merges(def *node) bool {
	if !n.phi {
		return n.chosen != nil && n.hasSeveralWriters() && n.sources[1].def == def
	}
	return !def.phi && slices.ContainsFunc(def.operation().Dst, func(o *lower.Operand) bool { return o.ID == n.register })
}
