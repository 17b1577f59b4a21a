package lower

import (
	"iter"
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// A local variable has the same address in every thread, so a pointer to one cannot say whose it is. The engine adds that
// when the pointer escapes: when it is put where another thread can get it. An OpEscape comes before each instruction by which one may.

// Outgoing returns the 64-bit registers that an instruction may pass to other threads: those that it writes to memory,
// or that it splits for a shuffle.
func (k *Program) Outgoing(in *Inst) iter.Seq[*Operand] {
	return func(yield func(*Operand) bool) {
		var data []*Operand
		switch {
		case (in.Op == OpStore || in.Op == OpAtomic) && in.Site.Space != ir.Local:
			data = in.Src[1:]
		case k.Shuffles && in.Form != nil && in.Mnemonic() == "unpack":
			data = in.Src
		}
		for _, o := range data {
			if o.ID >= 0 && o.Class == WideClass && !o.Type.Float() && !yield(o) {
				return
			}
		}
	}
}

func makesLocalPointer(in ir.Inst) bool {
	return in.Op == "cvta" && slices.Contains(in.Mods, "local") && !slices.Contains(in.Mods, "to")
}

// markEscapes adds the OpEscape instructions.
func (d *Decoder) markEscapes(blocks []basicBlock) {
	pointers := d.localPointers(blocks)
	isPointer := func(o *Operand) bool { return pointers[o.ID] }
	for i := range blocks {
		var insts []*Inst
		for _, in := range blocks[i].insts {
			if slices.ContainsFunc(slices.Collect(d.program.Outgoing(in)), isPointer) {
				insts = append(insts, &Inst{Source: in.Source, Op: OpEscape})
			}
			insts = append(insts, in)
		}
		blocks[i].insts = insts
	}
}

// localPointers returns, by ID, whether each register may hold a pointer to a local variable that has yet to escape.
func (d *Decoder) localPointers(blocks []basicBlock) []bool {
	pointers, derived := make([]bool, len(d.regs)), make([][]*Operand, len(d.regs))
	work := slices.Concat(d.fn.Params...)
	for _, s := range blocks {
		for _, in := range s.insts {
			loads := in.Op == OpLoad && (in.Site.Space == ir.Local || in.Site.Space == ir.Generic)
			switch {
			case loads, in.Op == OpLocalAddress, in.Op == OpAlloca, in.Op == OpCall:
				work = append(work, in.Dst...)
			case in.Form != nil && slices.Contains([]string{"mov", "cvt", "add", "sub", "mad", "and", "or", "selp"}, in.Mnemonic()):
				for _, o := range in.Src {
					if o.ID >= 0 {
						derived[o.ID] = append(derived[o.ID], in.Dst...)
					}
				}
			}
		}
	}
	for ; len(work) > 0; work = work[1:] {
		if o := work[0]; o.Class == WideClass && !pointers[o.ID] {
			pointers[o.ID] = true
			work = append(work, derived[o.ID]...)
		}
	}
	return pointers
}
