package contract

import (
	"cmp"
	"slices"

	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
)

// This file follows values from register to register, which puts a function in SSA form for the pass that contracts.

// A value is what a register holds. Two registers with the same one are copies.
type value struct {
	def  *node // nil if no instruction need run for it
	copy *node // that made it from another value by negating, packing or unpacking

	product *product
	negated bool
	flush   *node // the instruction with .ftz that passed the product on, if any
	merged  bool  // a phi reads it

	constant bool
	bits     uint64
	banked   bool // it is in constant memory at a fixed address, as a kernel's parameters are

	whole  *value // the value that this is a part of
	part   lower.Part
	halves [2]*value // that it was packed from
}

// each visits the value, and those that it was cut or packed from.
func (v *value) each(visit func(*value)) {
	if v == nil {
		return
	}
	visit(v)
	for _, inner := range [...]*value{v.whole, v.halves[0], v.halves[1]} {
		inner.each(visit)
	}
}

// writer returns the node that first put the value in a register, if one must run for it.
func (v *value) writer() *node { return cmp.Or(v.copy, v.def) }

// keep notes that the register of the value's product is read.
func (v *value) keep() {
	if v.product != nil {
		v.product.read = true
	}
}

// A node is an instruction, or a choice between values: a phi, or the select that a guard makes.
type node struct {
	inst    *lower.Inst // nil for a choice
	sources []*value    // the instruction's, and then its guard
	block   int
	index   int // in its basic block
	body    body

	result  *value
	carries *product // that it computes, or only passes on
	fusion  fusion

	choice, chosen *node // a guarded instruction's select, and that select's instruction

	register int // a phi's

	phi     bool
	guarded bool // by something other than a constant
	copies  bool // ptxas sees through it
	needed  bool
	place
}

// A valueGraph has the nodes of a function, and while it is built knows what each register holds.
type valueGraph struct {
	blocks [][]*lower.Inst
	nodes  [][]*node // by basic block
	order  []*node   // all of them
	next   [][]int   // the edges that can be taken

	spans []span // from 1

	usage   []lower.Usage
	live    []flow.Bits    // registers, by ID
	once    []*value       // by ID, for the registers that are written once, before any read
	current map[int]*value // for the others; nil for one that nothing has written
	block   int
	body    body
}

func (g *valueGraph) writtenOnce(id int) bool {
	return id >= len(g.usage) || g.usage[id].Writes == 1 && !g.live[0].Has(id)
}

func (g *valueGraph) valueOf(o *lower.Operand) *value {
	if o.ID < 0 {
		bits, known := o.Constant()
		return &value{constant: known, bits: bits}
	}
	v := g.current[o.ID]
	if g.writtenOnce(o.ID) {
		v = g.once[o.ID]
	}
	if v == nil {
		return &value{}
	}
	return v
}

// assign gives a register a value. One that the pass has added must be assigned once.
func (g *valueGraph) assign(o *lower.Operand, v *value) {
	if !g.writtenOnce(o.ID) {
		g.current[o.ID] = v
		return
	}
	for len(g.once) <= o.ID {
		g.once = append(g.once, nil)
	}
	g.once[o.ID] = v
}

func (g *valueGraph) addNode(n *node) *node {
	n.block, n.index, n.body = g.block, len(g.nodes[g.block]), g.body
	g.order = append(g.order, n)
	g.nodes[g.block] = append(g.nodes[g.block], n)
	return n
}

// guardOf reports whether an instruction can run, and whether it can be skipped.
func (g *valueGraph) guardOf(in *lower.Inst) (runs, skipped bool) {
	if in.Guard == nil {
		return true, false
	}
	guard := g.valueOf(in.Guard)
	holds := (guard.bits != 0) != in.Negated
	return !guard.constant || holds, !guard.constant || !holds
}

// build calls visit for each instruction that can run, in order. It must add its node and assign its results.
func (g *valueGraph) build(f layout, usages []lower.Usage, visit func(*lower.Inst)) {
	blocks, all := f.blocks, f.next
	g.blocks = blocks
	previous := flow.Reverse(all)
	uses, defs := make([][]int, len(usages)), make([][]int, len(usages))
	for id, u := range usages {
		uses[id], defs[id] = u.Uses, u.Defs
	}
	g.usage, g.live, g.once = usages, flow.Live(all, uses, defs), make([]*value, len(usages))
	g.nodes, g.next = make([][]*node, len(blocks)), make([][]int, len(blocks))
	phis, entering := make([]map[int]*node, len(blocks)), make([][]map[int]*value, len(blocks))
	var open []int // the last basic blocks of the loops that the current one is in
	for block, insts := range blocks {
		last := lastOfLoop(block, previous)
		open = slices.DeleteFunc(open, func(end int) bool { return end < block })
		irreducible := last >= 0 && (len(open) == flow.MaxNesting || hasSideEntry(block, last, previous))
		if last >= 0 && len(open) < flow.MaxNesting {
			open = append(open, last)
		}
		if block > 0 && entering[block] == nil && !irreducible {
			continue
		}
		g.block, g.body = block, f.bodies[block]
		phis[block] = g.merge(entering[block], last, irreducible)
		entering[block] = nil
		for _, in := range insts {
			if runs, _ := g.guardOf(in); runs {
				visit(in)
			}
		}
		g.next[block] = g.edgesTaken(lastOf(insts), all[block])
		for _, next := range g.next[block] {
			if next > block {
				entering[next] = append(entering[next], g.current)
				continue
			}
			for id, phi := range phis[next] {
				phi.sources = append(phi.sources, g.current[id])
			}
		}
	}
}

// edgesTaken returns those of a basic block's edges that a constant guard does not rule out.
func (g *valueGraph) edgesTaken(last *lower.Inst, edges []int) []int {
	if last.Op != lower.OpBranch {
		return edges
	}
	switch runs, skipped := g.guardOf(last); {
	case !runs:
		return edges[len(edges)-1:]
	case !skipped:
		return edges[:len(last.Targets)]
	}
	return edges
}

// lastOfLoop returns the last basic block of the loop that has the given header, or -1 if there is none.
func lastOfLoop(header int, previous [][]int) int {
	if from := previous[header]; len(from) > 0 && slices.Max(from) >= header {
		return slices.Max(from)
	}
	return -1
}

// hasSideEntry reports whether a loop can be entered other than by its header.
func hasSideEntry(header, last int, previous [][]int) bool {
	for block := header + 1; block <= last; block++ {
		if slices.ContainsFunc(previous[block], func(from int) bool { return from < header || from > last }) {
			return true
		}
	}
	return false
}

func lastOf[T any](list []T) T { return list[len(list)-1] }

func isWrittenIn(u *lower.Usage, first, last int) bool {
	at, _ := slices.BinarySearch(u.Defs, first)
	return at < len(u.Defs) && u.Defs[at] <= last
}

// merge works out the values on entry to the current basic block from those on its forward edges, and returns its phis.
// If it is the header of a loop, that ends with the block last.
func (g *valueGraph) merge(entering []map[int]*value, last int, irreducible bool) map[int]*node {
	g.current = map[int]*value{}
	var merged []int
	for _, values := range entering {
		for id, v := range values {
			switch known := g.current[id]; {
			case !g.live[g.block].Has(id):
			case known == nil:
				g.current[id] = v
			case known != v:
				merged = append(merged, id)
			}
		}
	}
	if g.block == 0 || last >= 0 {
		for id := range g.live[g.block].All() {
			u := &g.usage[id]
			if isWrittenIn(u, g.block, last) || irreducible || g.block == 0 && u.Passed {
				merged = append(merged, id)
			}
		}
	}
	phis := map[int]*node{}
	for _, id := range merged {
		if phis[id] != nil || g.writtenOnce(id) {
			continue
		}
		phi := g.addNode(&node{phi: true, register: id})
		for _, values := range entering {
			phi.sources = append(phi.sources, values[id])
			values[id].each(func(v *value) { v.merged = true })
		}
		phis[id], g.current[id] = phi, &value{def: phi}
	}
	return phis
}

func hasModifier(in *lower.Inst, mods ...string) bool {
	return slices.ContainsFunc(in.Source.Mods, func(mod string) bool { return slices.Contains(mods, mod) })
}
