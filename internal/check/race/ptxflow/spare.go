package ptxflow

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

func isGuardedWrite(in *ir.Inst) bool {
	return in.Guard != nil && (in.Op == "st" || in.Op == "atom" || in.Op == "red")
}

// uses is all that can come of a load's value.
type uses struct {
	guards   []*ir.Operand // of the stores and atomics that it may reach
	laneBits int           // shuffles may pass it to the lanes that differ in these bits
}

// usesOf follows a load's value, on any path. It fails if that reaches anything but predicated stores and atomics.
func (d *dataflow) usesOf(load *ir.Inst) (u uses, ok bool) {
	var todo []int // instructions that the value feeds, or whose running it decides
	seen := map[int]bool{}
	reach := func(insts []int) {
		for _, i := range insts {
			if !seen[i] {
				seen[i] = true
				todo = append(todo, i)
			}
		}
	}
	reachReaders := func(in *ir.Inst) {
		for _, reg := range resultsOf(in) {
			reach(d.readers[reg])
		}
	}
	for reachReaders(load); len(todo) > 0; todo = todo[1:] {
		switch in := &d.insts[todo[0]]; {
		case isPure(in):
			reachReaders(in)
		case in.Op == "shfl":
			reachReaders(in)
			if offset := &in.Args[2]; HasMod(in, "bfly") && offset.Kind == ir.IntOp {
				u.laneBits |= int(offset.Bits % lanes.Warp)
			} else {
				u.laneBits = lanes.Warp - 1
			}
		case in.Op == "bra" || in.Op == "ret": // libdevice's functions branch on their arguments
			if in.Guard != nil {
				reach(d.regionOf(todo[0]))
			}
		case !isGuardedWrite(in):
			return u, false
		case !slices.ContainsFunc(u.guards, func(g *ir.Operand) bool { return g.Reg == in.Guard.Reg && g.Negated == in.Guard.Negated }):
			u.guards = append(u.guards, in.Guard)
		}
	}
	return u, len(u.guards) > 0
}

// maxWriters is the most instructions that may write a register whose value is to be known.
const maxWriters = 4

// registerIn is valueIn for a register. All that write it must agree.
func (d *dataflow) registerIn(reg int, t uint64, depth int) (value uint64, known bool) {
	writers := d.writers[reg]
	if depth == 0 || len(writers) > maxWriters {
		return 0, false
	}
	for n, i := range writers {
		result, ok := d.resultIn(&d.insts[i], t, depth-1)
		if !ok || n > 0 && result != value {
			return 0, false
		}
		value = result
	}
	return value, len(writers) > 0
}

// maxGuardDepth is how many instructions back a predicate is evaluated.
const maxGuardDepth = 8

// valueIn returns an operand's value in thread t of a one-dimensional block, if that index and constants decide it.
// Only values that mean the same in every integer type are known. A predicate is 0 or 1.
func (d *dataflow) valueIn(o *ir.Operand, t uint64, depth int) (value uint64, known bool) {
	const limit = 1 << 15
	switch {
	case o.Kind == ir.IntOp:
		value, known = o.Bits, true
	case o.Kind == ir.SpecialOp:
		value, known = t, o.Name == "%tid.x"
	case o.Kind == ir.RegOp && o.Offset == 0:
		value, known = d.registerIn(o.Reg, t, depth)
	}
	if o.Negated {
		value ^= 1
	}
	return value, known && value < limit
}

func (d *dataflow) resultIn(in *ir.Inst, t uint64, depth int) (value uint64, known bool) {
	const maxShift = 16
	switch {
	case in.Guard != nil || in.Args[0].Kind != ir.RegOp:
		return 0, false
	case in.Op == "mov":
		return d.valueIn(&in.Args[1], t, depth)
	case in.Op == "bfe" && HasMod(in, "u32") && in.Args[2].Kind == ir.IntOp && in.Args[3].Kind == ir.IntOp:
		word, known := d.valueIn(&in.Args[1], t, depth)
		return word >> uint8(in.Args[2].Bits) & (1<<uint8(in.Args[3].Bits) - 1), known
	case len(in.Args) != 3 || !slices.Contains([]string{"and", "or", "shl", "shr", "setp"}, in.Op):
		return 0, false
	}
	a, knowsA := d.valueIn(&in.Args[1], t, depth)
	b, knowsB := d.valueIn(&in.Args[2], t, depth)
	known = knowsA && knowsB
	switch in.Op {
	case "and":
		return a & b, known || knowsA && a == 0 || knowsB && b == 0
	case "or":
		return a | b, known
	case "shl":
		return a << b, known && b < maxShift
	case "shr":
		return a >> b, known
	}
	holds, compares := map[string]bool{"eq": a == b, "ne": a != b, "lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b}[in.Mods[0]]
	if holds {
		value = 1
	}
	return value, known && compares
}

func (d *dataflow) spareThreads(load *ir.Inst, block engine.Dim3) *lanes.Set {
	u, ok := d.usesOf(load)
	if !ok || block.Count() != block[0] {
		return nil
	}
	mayUse := make([]bool, block[0]) // by the lowest of the threads that shuffles connect
	for t := range block[0] {
		mayUse[t&^u.laneBits] = mayUse[t&^u.laneBits] || slices.ContainsFunc(u.guards, func(guard *ir.Operand) bool {
			value, known := d.valueIn(guard, uint64(t), maxGuardDepth)
			return !known || value != 0
		})
	}
	var spare lanes.Set
	for t := range lanes.Max / block[0] * block[0] { // blocks may be fused
		if !mayUse[t%block[0]&^u.laneBits] {
			spare.Add(t)
		}
	}
	if spare.Count == 0 {
		return nil
	}
	return &spare
}

// A spareKey is a load, and the shape of the blocks that run it.
type spareKey struct {
	load  *ir.Inst
	block engine.Dim3
}

// SpareThreads returns the threads of a block in which nothing can come of a load's value, or nil if there are none.
func (c *Cache) SpareThreads(body *ir.Body, load *ir.Inst, block engine.Dim3) *lanes.Set {
	d, key := c.dataflowOf(body), spareKey{load, block}
	spare, known := d.spares[key]
	if !known && d.hasGuardedWrites {
		spare = d.spareThreads(load, block)
		d.spares[key] = spare
	}
	return spare
}
