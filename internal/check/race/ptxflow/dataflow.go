package ptxflow

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// A Cache keeps what has been worked out about functions. The zero Cache is ready.
type Cache struct{ dataflows map[*ir.Body]*dataflow }

// maxDataflows is how many functions a Cache keeps.
const maxDataflows = 256

func (c *Cache) dataflowOf(body *ir.Body) *dataflow {
	d := c.dataflows[body]
	if d == nil {
		if c.dataflows == nil || len(c.dataflows) == maxDataflows {
			c.dataflows = map[*ir.Body]*dataflow{}
		}
		d = newDataflow(body)
		c.dataflows[body] = d
	}
	return d
}

// A dataflow says where each register of a function is written and read.
type dataflow struct {
	insts            []ir.Inst
	writers, readers [][]int       // by register, indexes in insts
	regions          map[int][]int // by branch, what controlledBy has said
	hasGuardedWrites bool
	spares           map[spareKey]*lanes.Set
	branchTargets    []bool               // by instruction; nil until needed
	objects          map[*ir.Var][]object // by their starts; likewise
}

func newDataflow(body *ir.Body) *dataflow {
	d := &dataflow{insts: body.Insts, writers: make([][]int, len(body.Regs)), readers: make([][]int, len(body.Regs))}
	d.regions = map[int][]int{}
	d.spares = map[spareKey]*lanes.Set{}
	for i := range body.Insts {
		in := &body.Insts[i]
		d.hasGuardedWrites = d.hasGuardedWrites || isGuardedWrite(in)
		results, operands := resultsOf(in), in.Args
		for _, reg := range results {
			d.writers[reg] = append(d.writers[reg], i)
		}
		if len(results) > 0 && (isPure(in) || in.Op == "shfl") { // others, such as bar and wgmma, may read their first operand
			operands = operands[1:]
		}
		if in.Guard != nil {
			operands = append(slices.Clip(operands), *in.Guard)
		}
		for _, reg := range registersOf(&ir.Operand{Kind: ir.VectorOp, Elems: operands}) {
			d.readers[reg] = append(d.readers[reg], i)
		}
	}
	return d
}

var pureOps = []string{
	"abs", "add", "and", "bfe", "bfi", "bfind", "brev", "clz", "copysign", "cos", "cvt", "cvta", "div", "ex2", "fma", "ld", "lg2",
	"lop3", "mad", "max", "min", "mov", "mul", "neg", "not", "or", "popc", "prmt", "rcp", "rem", "rsqrt", "selp", "set", "setp",
	"shf", "shl", "shr", "sin", "sqrt", "sub", "tanh", "testp", "xor",
}

// isPure reports whether an instruction only sets its thread's result registers.
func isPure(in *ir.Inst) bool { return slices.Contains(pureOps, in.Op) && !HasMod(in, "cc") }

// readersOf returns the instructions that read the results of instruction i.
func (d *dataflow) readersOf(i int) (readers []int) {
	for _, reg := range resultsOf(&d.insts[i]) {
		readers = append(readers, d.readers[reg]...)
	}
	return readers
}

// closure returns some instructions, and all that next leads to from them.
func closure(from []int, next func(int) []int) (all []int) {
	seen := map[int]bool{}
	for todo := slices.Clone(from); len(todo) > 0; todo = todo[1:] {
		if i := todo[0]; !seen[i] {
			seen[i] = true
			all = append(all, i)
			todo = append(todo, next(i)...)
		}
	}
	return all
}

func (d *dataflow) regionOf(branch int) []int {
	if d.regions[branch] == nil {
		d.regions[branch] = controlledBy(d.insts, branch)
	}
	return d.regions[branch]
}

// IsStraight reports whether every thread that runs the instruction at to has just run all those from an earlier one on.
func (c *Cache) IsStraight(body *ir.Body, from, to int) bool {
	d := c.dataflowOf(body)
	if d.branchTargets == nil {
		d.branchTargets = make([]bool, len(d.insts)+1)
		for i := range d.insts {
			if d.insts[i].Op == "bra" {
				d.branchTargets[d.insts[i].Args[0].Target] = true
			}
		}
	}
	parts := func(in ir.Inst) bool { return in.Guard != nil || in.Op == "bra" || in.Op == "brx" || in.Op == "call" }
	return !slices.Contains(d.branchTargets[from+1:to+1], true) && !slices.ContainsFunc(d.insts[from:to+1], parts)
}
