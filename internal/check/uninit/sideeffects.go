package uninit

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// pure reports whether an instruction touches nothing but registers.
func pure(in *lower.Inst) bool { return in.Form != nil || in.Op.Has(lower.ReadsState) }

// A write is a store through a pointer whose root is known.
type write struct {
	pointer
	size uint64
}

// sideEffects is what some code may do besides setting registers and branching.
type sideEffects struct {
	writes  []write
	loads   bool // from anything but local memory and the module's variables
	polls   bool // with a load that may wait for another thread
	loops   bool
	unknown bool // anything else
}

func (e *sideEffects) addWrite(w write) {
	switch {
	case w.root != localRoot && w.root != paramRoot:
		e.unknown = true
	case !slices.Contains(e.writes, w):
		e.writes = append(e.writes, w)
	}
}

// A functionSummary is what is known of a function's code.
type functionSummary struct {
	pointers functionPointers
	call     *sideEffects // of a call of it, in which its own locals do not count; nil until needed
}

// summaries holds those of the functions met so far.
type summaries map[*lower.Function]*functionSummary

func (all summaries) of(f *lower.Function) *functionSummary {
	if all[f] == nil {
		all[f] = &functionSummary{pointers: pointersOf(f)}
	}
	return all[f]
}

// effectsOf returns the side effects of f's instructions from first up to end.
func (all summaries) effectsOf(f *lower.Function, first, end int) (e sideEffects) {
	pointers := all.of(f).pointers
	for pc := first; pc < end && !e.unknown; pc++ {
		switch in := f.Insts[pc]; {
		case pure(in), in.Op == lower.OpUnset, in.Op == lower.OpEscape, in.Op == lower.OpNop, in.Op == lower.OpIsSpace, in.Op == lower.OpReturn:
		case in.Op == lower.OpBranch:
			e.loops = e.loops || in.Targets[0] <= pc
		case in.Op == lower.OpLoad:
			root := pointers.of(in.Site.Base).root
			e.loads = e.loads || in.Site.Space != ir.Local && root != localRoot && root != tableRoot
			e.polls = e.polls || in.Site.Mode.Order != lower.Weak
		case in.Op == lower.OpStore && (in.Site.Space == ir.Local || in.Site.Space == ir.Generic):
			e.addWrite(write{pointers.of(in.Site.Base).plus(in.Site.Offset), in.Site.Size})
		case in.Callee() != nil:
			e.addCall(all.effectsOfCall(in.Callee()), pointers, slices.Concat(in.Attr.(*lower.Call).Args...))
		default:
			e.unknown = true
		}
	}
	return e
}

// addCall adds the side effects of a call with the given argument cells.
func (e *sideEffects) addCall(callee *sideEffects, pointers functionPointers, args []*lower.Operand) {
	e.loads, e.polls = e.loads || callee.loads, e.polls || callee.polls
	e.loops, e.unknown = e.loops || callee.loops, e.unknown || callee.unknown
	for _, w := range callee.writes {
		target := pointers.of(args[w.index]).plus(w.offset)
		if w.varies {
			target = target.anywhere()
		}
		e.addWrite(write{target, w.size})
	}
}

func (all summaries) effectsOfCall(f *lower.Function) *sideEffects {
	summary := all.of(f)
	if summary.call == nil {
		summary.call = &sideEffects{unknown: true} // which is what a recursive call finds
		e := all.effectsOf(f, 0, len(f.Insts))
		e.writes = slices.DeleteFunc(e.writes, func(w write) bool { return w.root == localRoot })
		summary.call = &e
	}
	return summary.call
}
