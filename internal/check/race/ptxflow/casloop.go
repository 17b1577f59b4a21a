package ptxflow

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// An operandCell is a register, or a place in memory that is given by a register or a variable, and an offset.
type operandCell struct {
	reg      int
	variable *ir.Var
	offset   int64
}

func operandCells(o *ir.Operand) (cells []operandCell) {
	offset := o.Offset
	if o.Kind == ir.AddressOp {
		o = &o.Elems[0]
	}
	switch o.Kind {
	case ir.RegOp, ir.VarOp:
		return []operandCell{{o.Reg, o.Var, offset}}
	case ir.VectorOp:
		for i := range o.Elems {
			cells = append(cells, operandCells(&o.Elems[i])...)
		}
	}
	return cells
}

// A swapRole is what an operandCell gives to a compare-and-swap.
type swapRole struct {
	swappedAt int  // its address: the number, from 1, of the last instruction that swaps it or calls a function to
	compared  bool // the value that it expects
}

func (p swapRole) and(q swapRole) swapRole {
	return swapRole{max(p.swappedAt, q.swappedAt), p.compared || q.compared}
}

// SwapOperands has, for each function, the operandCells that are copied to a compare-and-swap in it or in one that it calls.
// Under -G, atomicCAS is itself two calls deep.
type SwapOperands map[*ir.Func]map[operandCell]swapRole

// IsFirstGuess reports whether in, a plain load in f's body, fetches a first guess for a compare-and-swap: it reads an address
// that is yet to be swapped, or the value that is compared.
func (s SwapOperands) IsFirstGuess(f *ir.Func, body *ir.Body, in *ir.Inst) bool {
	if in.Op != "ld" {
		return false
	}
	swappedAt := s.roleOf(f, &in.Args[1]).swappedAt
	return s.roleOf(f, &in.Args[0]).compared || swappedAt > 0 && swappedAt > IndexOf(body, in)
}

func (s SwapOperands) roleOf(f *ir.Func, o *ir.Operand) swapRole {
	if s[f] == nil {
		s.trace(f)
	}
	var p swapRole
	for _, c := range operandCells(o) {
		p = p.and(s[f][c])
	}
	return p
}

func (s SwapOperands) trace(f *ir.Func) {
	roles := map[operandCell]swapRole{}
	s[f] = roles
	if f.Body == nil {
		return
	}
	body, err := f.Body()
	if err != nil { // the launch has been refused for it
		return
	}
	grown := true
	mark := func(o *ir.Operand, p swapRole) {
		for _, c := range operandCells(o) {
			if both := p.and(roles[c]); both != roles[c] {
				roles[c] = both
				grown = true
			}
		}
	}
	for grown {
		grown = false
		for index, in := range slices.Backward(body.Insts) {
			switch {
			case in.Op == "atom" && slices.Contains(in.Mods, "cas"):
				mark(&in.Args[1], swapRole{swappedAt: index + 1})
				mark(&in.Args[2], swapRole{compared: true})
			case in.Op == "mov", (in.Op == "ld" || in.Op == "st") && slices.Contains(in.Mods, "param"):
				mark(&in.Args[1], s.roleOf(f, &in.Args[0]))
			case in.Op == "call":
				callee, passed := calleeOf(&in)
				if callee == nil {
					continue
				}
				for i := range min(len(passed), len(callee.Params)) {
					p := s.roleOf(callee, &ir.Operand{Kind: ir.VarOp, Var: callee.Params[i]})
					if p.swappedAt > 0 {
						p.swappedAt = index + 1
					}
					mark(&passed[i], p)
				}
			}
		}
	}
}

// BranchesToSwap reports whether a guard tests what a load brings in, and a compare-and-swap that may be in the load's state space
// follows that in the text, before the next block barrier.
func BranchesToSwap(body *ir.Body, load *ir.Inst) bool {
	apart := func(a, b *ir.Inst) bool {
		return slices.Contains(a.Mods, "shared") && slices.Contains(b.Mods, "global")
	}
	derived := map[int]bool{}
	var reads func(o ir.Operand) bool
	reads = func(o ir.Operand) bool {
		return o.Kind == ir.RegOp && derived[o.Reg] || slices.ContainsFunc(o.Elems, reads)
	}
	write := func(in *ir.Inst) {
		for _, o := range append([]ir.Operand{in.Args[0]}, in.Args[0].Elems...) {
			if o.Kind == ir.RegOp && in.Args[0].Kind != ir.AddressOp {
				derived[o.Reg] = true
			}
		}
	}
	write(load)
	branched := false
	for i := IndexOf(body, load) + 1; i < len(body.Insts); i++ {
		in := &body.Insts[i]
		branched = branched || in.Guard != nil && reads(*in.Guard)
		switch {
		case branched && in.Op == "atom" && slices.Contains(in.Mods, "cas") && !apart(in, load) && !apart(load, in):
			return true
		case IsBlockBarrier(in):
			return false
		case len(in.Args) > 1 && slices.ContainsFunc(in.Args[1:], reads):
			write(in)
		}
	}
	return false
}
