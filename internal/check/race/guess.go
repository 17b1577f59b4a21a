package race

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/ir"
)

// A cell is a register, or a place in memory that is given by a register or a variable, and an offset.
type cell struct {
	reg      int
	variable *ir.Var
	offset   int64
}

func cellsOf(o *ir.Operand) (cells []cell) {
	offset := o.Offset
	if o.Kind == ir.AddressOp {
		o = &o.Elems[0]
	}
	switch o.Kind {
	case ir.RegOp, ir.VarOp:
		return []cell{{o.Reg, o.Var, offset}}
	case ir.VectorOp:
		for i := range o.Elems {
			cells = append(cells, cellsOf(&o.Elems[i])...)
		}
	}
	return cells
}

// A part is what a cell gives to a compare-and-swap.
type part uint8

const (
	swapped  part = 1 << iota // its address
	compared                  // the value that it expects
)

// swaps has, for each function, the cells that are copied to a compare-and-swap in it or in one that it calls.
// Under -G, atomicCAS is itself two calls deep.
type swaps map[*ir.Func]map[cell]part

// guesses reports whether in, a plain load of f's, fetches a first guess for a compare-and-swap: it reads the address
// that is swapped, or the value that is compared, or what decides whether to try. NVIDIA's own recipe for new atomics starts
// so, and a stale guess only costs another try.
func (s swaps) guesses(f *ir.Func, in *ir.Inst) bool {
	return in.Op == "ld" &&
		(s.partOf(f, &in.Args[0])&compared != 0 || s.partOf(f, &in.Args[1])&swapped != 0 || len(s[f]) > 0 && steersToSwap(f, in))
}

func (s swaps) partOf(f *ir.Func, o *ir.Operand) part {
	if s[f] == nil {
		s.trace(f)
	}
	var p part
	for _, c := range cellsOf(o) {
		p |= s[f][c]
	}
	return p
}

func (s swaps) trace(f *ir.Func) {
	parts := map[cell]part{}
	if s[f] = parts; f.Body == nil {
		return
	}
	body, err := f.Body()
	if err != nil { // the launch has been refused for it
		return
	}
	grown := true
	mark := func(o *ir.Operand, p part) {
		for _, c := range cellsOf(o) {
			if p&^parts[c] != 0 {
				parts[c], grown = parts[c]|p, true
			}
		}
	}
	for grown {
		grown = false
		for _, in := range slices.Backward(body.Insts) {
			switch {
			case in.Op == "atom" && slices.Contains(in.Mods, "cas"):
				mark(&in.Args[1], swapped)
				mark(&in.Args[2], compared)
			case in.Op == "mov", (in.Op == "ld" || in.Op == "st") && slices.Contains(in.Mods, "param"):
				mark(&in.Args[1], s.partOf(f, &in.Args[0]))
			case in.Op == "call":
				at := slices.IndexFunc(in.Args, func(o ir.Operand) bool { return o.Kind == ir.FuncOp })
				if at < 0 || at+1 == len(in.Args) {
					continue
				}
				callee, passed := in.Args[at].Func, in.Args[at+1].Elems
				for i := range min(len(passed), len(callee.Params)) {
					mark(&passed[i], s.partOf(callee, &ir.Operand{Kind: ir.VarOp, Var: callee.Params[i]}))
				}
			}
		}
	}
}

// steersToSwap reports whether what a load brings in decides a guard on the way to a compare-and-swap that comes later in the
// text, and before the next block barrier. Hash tables such as cuCollections' look for a free slot so.
func steersToSwap(f *ir.Func, load *ir.Inst) bool {
	body, err := f.Body()
	if err != nil {
		return false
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
	var passed, steered bool
	for i := range body.Insts {
		in := &body.Insts[i]
		if !passed {
			passed = in == load
			continue
		}
		steered = steered || in.Guard != nil && reads(*in.Guard)
		switch {
		case steered && in.Op == "atom" && slices.Contains(in.Mods, "cas"):
			return true
		case in.Op == "barrier", in.Op == "bar" && !slices.Contains(in.Mods, "warp"):
			return false
		case len(in.Args) > 1 && slices.ContainsFunc(in.Args[1:], reads):
			write(in)
		}
	}
	return false
}
