package uninit

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A registerTracker follows taints through a block's registers, an instruction at a time.
type registerTracker struct {
	engine.NopObserver
	registerFiles
	memory     *tracker
	propagator propagator
	carried    carriedOperands
	decisions

	undefinedGuard lanes.Set     // the threads in which the last guard was undefined
	definedGuard   lanes.Set     // the active threads but for those
	leaving        *registerFile // during a ret
	implicitSelects
}

// Guard judges an instruction's guard. On a pure instruction it is a select, and on any other a branch.
func (s *registerTracker) Guard(b *engine.Block, in *lower.Inst) {
	s.step++
	if s.branched.Count > 0 && isBranch(in) {
		s.branched.Remove(b.Active)
	}
	if s.undefinedGuard.Count > 0 {
		s.undefinedGuard = lanes.Set{}
	}
	f := s.file(b.Frame())
	if len(s.selects) > 0 {
		s.endSelects(b, f, in)
	}
	if in.Op == lower.OpUnset { // it has the guard of the next instruction, which is judged there
		return
	}
	s.noteRead(b, f, in.Guard)
	switch {
	case in.Op == lower.OpBranch:
		s.branch(b, f, in)
	case !pure(in):
		s.use(b, f, branched, in.Guard)
	default:
		for t, v := range f.tainted(in.Guard, b.Active) {
			s.undefinedGuard.Add(t)
			for _, dst := range in.Dst {
				f.set(dst, t, v.spread(dst.Type.Mask()))
			}
		}
	}
}

// Before gives the instruction's results their taints, while its sources are still there to be read.
// The results of a load start defined, until its access says otherwise.
func (s *registerTracker) Before(b *engine.Block, in *lower.Inst) {
	f, threads := s.file(b.Frame()), b.Active
	if in.Guard == nil {
		s.step++
		if len(s.selects) > 0 {
			s.endSelects(b, f, in)
		}
		if s.memory.stopIfDefined(b, f) {
			return
		}
	}
	if in.Guard != nil && s.undefinedGuard.Count > 0 {
		s.definedGuard = *threads
		threads = &s.definedGuard
		threads.Remove(&s.undefinedGuard)
	}
	s.noteReads(b, f, in)
	switch {
	case in.Op == lower.OpReturn:
		s.leaving = f
	case in.Op.Has(lower.MovesFragments):
		s.use(b, f, addressed, in.ControlOperands...)
	case !f.dirty(in.Src):
		for _, dst := range in.Dst {
			f.clean(dst, threads)
		}
		if in.Op == lower.OpKernelParam {
			s.memory.loadArgument(b, in, threads)
		}
	case in.Form != nil:
		s.propagator.apply(b, in, f, threads)
	default:
		s.checkOperands(b, in, f)
	}
}

// After cleans the registers of a frame that threads have left, since it will serve another call.
func (s *registerTracker) After(b *engine.Block, _ *lower.Inst) {
	if s.leaving != nil {
		for _, r := range s.leaving.used {
			r.Remove(b.Active)
		}
		s.leaving = nil
	}
}

// checkOperands decides which sources an instruction uses, if it is no pure function of them.
func (s *registerTracker) checkOperands(b *engine.Block, in *lower.Inst, f *registerFile) {
	last := in.Src[len(in.Src)-1]
	switch in.Op {
	case lower.OpCall: // Copy passes the arguments and results
		if !slices.ContainsFunc(in.Source.Args, func(o ir.Operand) bool { return o.Kind == ir.FuncOp }) {
			s.use(b, f, branched, last)
		}
		return
	case lower.OpShuffle, lower.OpVote, lower.OpMatch, lower.OpRedux: // Collective writes the results
		s.use(b, f, operand, last)
		return
	case lower.OpLoad:
		s.checkLoadAddress(b, in, f)
		return
	case lower.OpStore:
		s.use(b, f, addressed, in.Src[0])
	case lower.OpAtomic:
		s.use(b, f, addressed, in.Src[0])
		s.checkAtomicOperands(b, in, f)
	case lower.OpSurfaceStore:
		s.use(b, f, addressed, in.Src[:len(in.Src)-len(surfaceData(in))]...)
	case lower.OpIndexedBranch:
		s.use(b, f, branched, in.Src...)
	default:
		if in.Address != nil {
			s.use(b, f, addressed, in.Address.Base)
		}
		s.use(b, f, operand, in.Src...)
	}
	for _, dst := range in.Dst {
		f.clean(dst, b.Active)
	}
}

// checkLoadAddress judges a load. One that is good wherever in its interval the address lies only selects among values.
func (s *registerTracker) checkLoadAddress(b *engine.Block, in *lower.Inst, f *registerFile) {
	var choices []threadTaints
	others := *b.Active
	for t, v := range f.tainted(in.Src[0], b.Active) {
		if v.width != 0 && inBounds(b, t, uint64(v.below), uint64(v.width)) {
			choices = append(choices, threadTaints{thread: t, results: [maxResults]taint{v}})
			one := lanes.One(t)
			others.Remove(&one)
		}
	}
	s.useIn(&others, b, f, addressed, in.Src[0])
	for _, dst := range in.Dst {
		f.clean(dst, b.Active)
		for _, choice := range choices {
			f.set(dst, choice.thread, choice.results[0].spread(dst.Type.Mask()))
		}
	}
}

// use reports each active thread in which an operand is undefined.
func (s *registerTracker) use(b *engine.Block, f *registerFile, why use, operands ...*lower.Operand) {
	s.useIn(b.Active, b, f, why, operands...)
}

// useIn is use for some of the active threads. In an implicit select an operand can change only what will be undefined
// anyway, unless it makes an access fault.
func (s *registerTracker) useIn(threads *lanes.Set, b *engine.Block, f *registerFile, why use, operands ...*lower.Operand) {
	for _, o := range operands {
		var exempt lanes.Set
		for t, v := range f.tainted(o, threads) {
			if s.selecting.Has(t) && (why != addressed || inBounds(b, t, 0, 0)) {
				continue
			}
			v.origin = s.memory.report(b, t, v, why)
			if v.origin == nil {
				exempt.Add(t)
				continue
			}
			f.set(o, t, v)
			if why != combined {
				s.decided(b, t, v.origin)
			}
		}
		if exempt.Count > 0 {
			f.clean(o, &exempt)
		}
	}
}

// Copy passes the taint of an argument or a result.
func (s *registerTracker) Copy(_ *engine.Block, to, from engine.Register, threads *lanes.Set) {
	source, target := s.file(from.Frame), s.file(to.Frame)
	target.clean(to.Operand, threads)
	for t, v := range source.tainted(from.Operand, threads) {
		target.set(to.Operand, t, v.with(v.bits&to.Type.Mask()))
	}
}
