package interp

import (
	"slices"
	"strings"
	"sync"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/algebra"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/engine/jit"
	"github.com/ptxemu/ptxemu/internal/isa"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// An operation does an instruction's work for the active threads. It is shared by every core, so it keeps no state.
type operation interface{ run(b *core) }

// A function is a lowered function with its operations.
type function struct {
	*lower.Function
	ops        []operation // the general one for each of Insts, without its guard
	steps      []step      // what to run from each of Insts on, if nothing observes each instruction
	invariants []operation
	slots      []lower.Slot // Slots, then the constants that fusing adds
	memos      int
	analysed   func() *jit.Function

	indexes []bool // by ID, whether an address may be computed from a register
}

// A step is the next operation to run from some instruction on, and where to go after it. Steps leave out what is
// the same in every block, and do some pairs of instructions as one.
type step struct {
	op   operation
	next int
}

func compile(fn *lower.Function) *function {
	f := &function{Function: fn, slots: slices.Clip(fn.Slots), indexes: leadToAddresses(fn)}
	f.ops = make([]operation, len(fn.Insts))
	for pc, in := range fn.Insts {
		f.ops[pc] = f.operation(in)
		if in.Invariant {
			f.invariants = append(f.invariants, f.ops[pc])
		}
	}
	f.skipNaNCanonicalisation(len(fn.Usages))
	f.analysed = sync.OnceValue(func() *jit.Function { return jit.Analyse(fn) })
	f.steps = make([]step, len(fn.Insts))
	for pc := range slices.Backward(fn.Insts) {
		f.steps[pc] = f.step(pc)
	}
	return f
}

// leadToAddresses returns, by ID, whether arithmetic alone leads from each register to an address.
func leadToAddresses(fn *lower.Function) []bool {
	leads, sources := make([]bool, len(fn.Usages)), make([][]*lower.Operand, len(fn.Usages))
	var work []*lower.Operand
	for _, in := range fn.Insts {
		if in.Address != nil {
			work = append(work, in.Address.Base)
		} else if in.Op == lower.OpCompute {
			for _, dst := range in.Dst {
				sources[dst.ID] = append(sources[dst.ID], in.Src...)
			}
		}
	}
	for ; len(work) > 0; work = work[1:] {
		if id := work[0].ID; id >= 0 && !leads[id] {
			leads[id] = true
			work = append(work, sources[id]...)
		}
	}
	return leads
}

// operation returns the general operation for an instruction.
func (f *function) operation(in *lower.Inst) operation {
	switch in.Op {
	case lower.OpCompute:
		if in.Form.Eval == nil {
			return generalOp{in}
		}
		return f.newALU(in.Form, in.Dst[0], in.Src...)
	case lower.OpSpecial:
		return &specialOp{d: *in.Dst[0], Special: in.Attr.(lower.Special), mask: in.Dst[0].Type.Mask()}
	case lower.OpKernelParam:
		return newParamOp(in)
	case lower.OpLocalAddress:
		return &localAddressOp{d: *in.Dst[0], index: in.Attr.(lower.LocalAddress).Index}
	case lower.OpLoad:
		return newLoadOp(in)
	case lower.OpStore:
		return newStoreOp(in)
	case lower.OpBranch:
		return &branchOp{in: in, target: in.Targets[0]}
	case lower.OpExit:
		return exitOp{in}
	}
	return &sharedOp{engine.Implement(in)}
}

// step returns what to run from pc on. The later steps are made already.
func (f *function) step(pc int) step {
	in, op := f.Insts[pc], f.ops[pc]
	switch alu, pure := op.(*aluOp); {
	case in.Invariant:
		if pc+1 < len(f.Insts) && !f.Starts[pc+1] {
			return f.steps[pc+1]
		}
		return step{nothing{}, pc + 1} // no step passes the end of a basic block, where other threads may wait
	case in.Guard != nil && !in.Op.Has(lower.OwnGuard):
		return step{&guardedOp{in: in, op: op}, pc + 1}
	case pure:
		if fused := f.fuse(pc); fused != nil {
			return step{fused.specialise(), f.beyondInvariants(pc + 2)}
		}
		return step{alu.specialise(), f.beyondInvariants(pc + 1)}
	case in.Op == lower.OpBarrier:
		return step{specialiseBarrier(in.Attr.(*lower.Barrier), op), pc + 1}
	}
	if general, ok := op.(interface{ specialise() operation }); ok {
		op = general.specialise()
	}
	return step{op, pc + 1}
}

// skipNaNCanonicalisation spares the work of making a NaN canonical where no instruction can tell one NaN from another.
func (f *function) skipNaNCanonicalisation(registers int) {
	seen := make([]bool, registers) // its bits can be seen
	copies := map[int][]int{}       // by destination
	for pc, in := range f.Insts {
		op, pure := f.ops[pc].(*aluOp)
		for _, src := range in.Src {
			switch {
			case src.ID < 0 || pure && jit.BlindToNaNs(in):
			case pure && op.algebra == algebra.Move:
				copies[op.d.ID] = append(copies[op.d.ID], src.ID)
			default:
				seen[src.ID] = true
			}
		}
	}
	var expose func(id int)
	expose = func(id int) {
		sources := copies[id]
		seen[id], copies[id] = true, nil
		for _, src := range sources {
			expose(src)
		}
	}
	for id := range seen {
		if seen[id] {
			expose(id)
		}
	}
	for pc, in := range f.Insts {
		if op, pure := f.ops[pc].(*aluOp); pure && !seen[op.d.ID] {
			op.loose = true
			if kernel := vec.Native.Arithmetic[in.Form.Name+vec.Loose]; kernel != nil {
				op.kernel = kernel
			}
		}
	}
}

// beyondInvariants returns the first instruction from pc on that has to be run, or that starts a basic block. Only a
// pure instruction may go straight there, since others find out from the program counter which they are.
func (f *function) beyondInvariants(pc int) int {
	for f.Insts[pc].Invariant && !f.Starts[pc] {
		pc++
	}
	return pc
}

// fuse returns a mad for the instruction at pc and the next, if they scale an index and add it to a base.
func (f *function) fuse(pc int) *aluOp {
	first, second := f.Insts[pc], f.Insts[pc+1] // a function ends in a jump or an exit
	sum, ok := f.ops[pc+1].(*aluOp)
	scaled := first.Dst[0].ID
	if u := f.Usages[scaled]; !ok || sum.algebra != algebra.Add || second.Guard != nil || u.Own || u.Reads != 1 || u.Last != second {
		return nil
	}
	base, name, index := second.Src[0], first.Form.Name, first.Src[0]
	if base.ID == scaled {
		base = second.Src[1]
	}
	factor := first.Src[len(first.Src)-1]
	shift, fixed := factor.Constant()
	multiplier := func(value uint64) *lower.Operand {
		f.slots = append(f.slots, lower.Slot{Class: index.Class, Value: value})
		return &lower.Operand{Slot: int32(len(f.slots) - 1), Type: index.Type, Class: index.Class, ID: -1, Value: value}
	}
	switch {
	case second.Src[0].ID != scaled && second.Src[1].ID != scaled:
		return nil
	case strings.HasPrefix(name, "mul.wide.") || name == "mul.lo.s32":
		name = "mad" + strings.TrimPrefix(name, "mul")
	case name == "shl.b32" && fixed && shift < 32:
		name = "mad.lo.s32"
		factor = multiplier(1 << shift)
	case name == "cvt.s64.s32" || name == "cvt.u64.u32":
		name = "mad.wide" + name[len("cvt.s64"):]
		factor = multiplier(1)
	default:
		return nil
	}
	return f.newALU(isa.Lookup(name), second.Dst[0], index, factor, base)
}
