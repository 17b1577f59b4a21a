package ptxflow

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// A valueTrace is a taint analysis that finds the role of one instruction's value. It follows that through registers, calls,
// and local and shared variables. It tells calls apart, but not the order of instructions or the fields of a variable.
type valueTrace struct {
	*Cache
	role    Role
	matches bool           // some test does more than rank the value
	source  map[*frame]int // the instruction, and each call that leads to it
	repeats bool           // one of those is in a loop

	todo []taintedUse
	seen map[any]bool
}

// A taint is what a register has of the value.
type taint struct {
	outcome  bool // only the outcome of a test, by a data or a control dependence
	pointers int  // how many must be followed to reach that
}

type taintedUse struct {
	frame *frame
	use
	taint
}

// A trace gives up after so many steps, or at a value behind so many pointers.
const maxTraceSteps, maxPointers = 1 << 14, 3

// traceValue returns the role of the first of some places. The rest are the calls that led there.
func (c *Cache) traceValue(places []Place) Role {
	v := valueTrace{Cache: c, source: map[*frame]int{}, seen: map[any]bool{}}
	var f *frame
	var at int
	for _, p := range slices.Backward(places) {
		f = c.newFrame(f, at, p.Func, p.Body)
		at = IndexOf(p.Body, p.Inst)
		v.source[f], v.repeats = at, v.repeats || f.repeats(at)
	}
	v.repeats = v.repeats || !places[len(places)-1].Func.Kernel
	for v.taintResults(f, at, taint{}); len(v.todo) > 0 && !v.isSettled(places[0].Inst); v.todo = v.todo[1:] {
		if len(v.seen) > maxTraceSteps {
			v.lose(taint{})
			break
		}
		v.follow(v.todo[0])
	}
	v.role.Ranks = v.role.Signal && !v.matches
	return v.role
}

// isSettled reports whether the role is known as far as it matters: of a load that it spins, and of an atomic that it is used.
func (v *valueTrace) isSettled(source *ir.Inst) bool {
	if source.Op == "ld" {
		return v.role.Signal && v.role.Spins
	}
	return v.role.Signal && v.role.Uses
}

// isNew reports whether the trace meets something for the first time.
func (v *valueTrace) isNew(key any) bool {
	seen := v.seen[key]
	v.seen[key] = true
	return !seen
}

// lose assumes the most of a taint that cannot be followed.
func (v *valueTrace) lose(t taint) {
	v.role.Spins = v.role.Spins || v.repeats
	if !t.outcome {
		v.role.Signal, v.role.Uses, v.matches = true, true, true
	}
}

func (v *valueTrace) reach(f *frame, u use, t taint) {
	if next := (taintedUse{f, u, t}); v.isNew(next) {
		v.todo = append(v.todo, next)
	}
}

func (v *valueTrace) taintResults(f *frame, i int, t taint) {
	for _, reg := range resultsOf(&f.insts[i]) {
		if slices.ContainsFunc(f.function.Returns, func(r *ir.Var) bool { return r.Space != ir.Param && r.Reg == reg }) {
			v.lose(t)
		}
		for _, reader := range f.readers[reg] {
			v.reach(f, use{reader, reg}, t)
		}
	}
}

var (
	comparisons = []string{"setp", "set", "slct", "testp", "match"}
	orderings   = []string{"lt", "le", "gt", "ge", "ltu", "leu", "gtu", "geu", "lo", "ls", "hi", "hs"}
)

// follow passes a taint through the instruction that uses it.
func (v *valueTrace) follow(u taintedUse) {
	f, in, t := u.frame, &u.frame.insts[u.inst], u.taint
	has := func(o ir.Operand) bool {
		if u.reg < 0 {
			return o.Kind == ir.VarOp || o.Kind == ir.AddressOp
		}
		return slices.Contains(registersOf(&o), u.reg)
	}
	at := slices.IndexFunc(in.Args, func(o ir.Operand) bool { return o.Kind == ir.AddressOp })
	if in.Guard != nil && u.reg >= 0 && has(*in.Guard) {
		v.noteTest(t, false)
		v.decide(f, u.inst)
	}
	if at >= 0 && has(in.Args[at]) {
		v.followAddress(f, u.inst, t)
	}
	switch {
	case in.Op == "call" || in.Op == "brx":
		if slices.ContainsFunc(in.Args, has) {
			v.lose(t)
		}
	case !slices.ContainsFunc(in.Args[min(max(at+1, 1), len(in.Args)):], has):
	case in.Op == "st":
		v.store(f, u.inst, t)
	case at >= 0 && HasMod(in, "cas") && has(in.Args[at+1]):
		v.noteTest(t, false)
		v.role.Swaps = true
	case at >= 0:
		v.noteUse(t)
	case !slices.Contains(comparisons, in.Op):
		v.taintResults(f, u.inst, t)
	case t.pointers == 0:
		orders := HasMod(in, orderings...)
		v.role.Orders = v.role.Orders || orders && !t.outcome
		v.noteTest(t, orders && !f.isConstant(&in.Args[1]) && !f.isConstant(&in.Args[2]))
		v.taintResults(f, u.inst, taint{outcome: true})
	}
}

func (v *valueTrace) noteTest(t taint, ranks bool) {
	if t == (taint{}) {
		v.role.Signal, v.matches = true, v.matches || !ranks
	}
}

func (v *valueTrace) noteUse(t taint) { v.role.Uses = v.role.Uses || !t.outcome }

// followAddress is follow for an instruction whose address is tainted.
func (v *valueTrace) followAddress(f *frame, i int, t taint) {
	if t.pointers > 0 {
		v.taintResults(f, i, taint{t.outcome, t.pointers - 1})
		return
	}
	v.noteUse(t)
	v.taintEffects(f, i)
}

// decide follows the outcome of a test into all whose running an instruction's guard decides.
func (v *valueTrace) decide(f *frame, guarded int) {
	type decided struct {
		frame *frame
		inst  int
	}
	source, leadsToSource := v.source[f]
	swaps := func(in *ir.Inst) bool { return in.Op == "atom" && HasMod(in, "cas", "exch") }
	region := []int{guarded}
	if !slices.Equal(successors(f.insts, guarded), []int{guarded + 1}) {
		region = f.regionOf(guarded)
	}
	for _, i := range region {
		if v.isNew(decided{f, i}) {
			v.role.Spins = v.role.Spins || leadsToSource && i == source && v.repeats
			v.role.Swaps = v.role.Swaps || MayRun(f.insts[i:i+1], swaps)
			v.taintEffects(f, i)
		}
	}
}

// taintEffects notes that what an instruction writes depends on the outcome of a test. That matters only to a loop.
func (v *valueTrace) taintEffects(f *frame, i int) {
	switch {
	case !v.repeats || v.role.Spins:
	case f.insts[i].Op == "st":
		v.store(f, i, taint{outcome: true})
	default:
		v.taintResults(f, i, taint{outcome: true})
	}
}

// store follows a taint into the memory that an instruction stores it to.
func (v *valueTrace) store(f *frame, i int, t taint) {
	in := &f.insts[i]
	to := f.locate(&in.Args[0], new(maxLocateSteps))
	switch {
	case HasMod(in, "global"):
		v.noteUse(t)
	case to.variable == nil || t.pointers == maxPointers:
		v.lose(t)
	case HasMod(in, "param") && slices.Contains(f.function.Returns, to.variable):
		v.giveBack(f, t)
	case HasMod(in, "param"):
		v.pass(f, i, to.variable, t)
	case to.variable.Space == ir.Shared:
		v.noteUse(t)
		for f.caller != nil {
			f = f.caller
		}
		if !f.function.Kernel {
			v.lose(t)
		}
		v.taintShared(f, to.variable, t)
	case to.variable.Space == ir.Local || to.variable.Space == ir.Param && !to.frame.function.Kernel:
		v.taintVariable(to, t)
	default:
		v.noteUse(t)
	}
}

// taintVariable follows a taint from a variable that holds it.
func (v *valueTrace) taintVariable(at location, t taint) {
	type tainted struct {
		*frame
		*object
		taint
	}
	if o := at.frame.objectAt(at.variable, at.offset); o != nil && v.isNew(tainted{at.frame, o, t}) {
		for _, u := range o.uses {
			v.reach(at.frame, u, taint{t.outcome, t.pointers + 1})
		}
	}
}

// taintShared is taintVariable for a shared variable, in a frame and in all that it calls.
func (v *valueTrace) taintShared(f *frame, shared *ir.Var, t taint) {
	type tainted struct {
		location
		taint
	}
	at := location{frame: f, variable: shared}
	if len(v.seen) > maxTraceSteps || !v.isNew(tainted{at, t}) {
		return
	}
	v.taintVariable(at, t)
	mayName := func(in *ir.Inst) bool {
		return isIndirectCall(in) || slices.ContainsFunc(in.Args, func(o ir.Operand) bool { return variableIn(&o) == shared })
	}
	for i := range f.insts {
		if f.insts[i].Op != "call" || !MayRun(f.insts[i:i+1], mayName) {
			continue
		}
		if callee := v.enter(f, i); callee != nil {
			v.taintShared(callee, shared, t)
		} else {
			v.lose(t)
		}
	}
}

// pass follows an argument that instruction i stores into the function that is called with it.
func (v *valueTrace) pass(f *frame, i int, argument *ir.Var, t taint) {
	call := i + max(slices.IndexFunc(f.insts[i:], func(in ir.Inst) bool { return in.Op == "call" }), 0)
	function, arguments := calleeOf(&f.insts[call])
	n := slices.IndexFunc(arguments, func(o ir.Operand) bool { return o.Var == argument })
	switch callee := v.enter(f, call); {
	case function != nil && function.Body == nil: // such as vprintf
		v.noteUse(t)
	case callee == nil || n < 0 || n >= len(function.Params):
		v.lose(t)
	default:
		v.taintVariable(location{frame: callee, variable: function.Params[n]}, t)
	}
}

// giveBack follows what a function returns into its caller.
func (v *valueTrace) giveBack(f *frame, t taint) {
	if f.caller == nil {
		v.lose(t)
		return
	}
	for _, result := range f.caller.insts[f.call].Args[0].Elems {
		if result.Kind != ir.VarOp {
			v.lose(t)
			continue
		}
		v.taintVariable(location{frame: f.caller, variable: result.Var}, t)
	}
}
