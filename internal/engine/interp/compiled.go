package interp

import (
	"math"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
)

// A policy says how much running justifies compiling.
type policy struct {
	warm  int // steps of a function, after which its basic blocks are counted
	hot   int // visits to an instruction that has no region to suit, after which it gets one
	retry int // visits between attempts, while the state seems unusual
}

var (
	eagerly = policy{warm: 0, hot: 2, retry: 1}
	never   = policy{warm: math.MaxInt}
)

// whenHot compiles an instruction once interpreting it has taken about as long as that will.
func whenHot(warps int) policy {
	const compiling, dispatching = 2500, 3 // in the time that the interpreter takes for a warp
	return policy{warm: 4096, hot: compiling / (dispatching + warps), retry: 11}
}

const (
	maxVersions = 6  // regions that start at one instruction
	maxCompiles = 12 // for one instruction, after which it is left with what it has
	maxRetries  = 3

	// longestCall is about how many simple instructions compiled code may run without returning: a tenth of a millisecond's.
	longestCall = 1 << 20

	// A region that fails less than once in so many runs is good enough.
	failureWeight = 4
)

// A compiler is a core's compiled code.
type compiler struct {
	policy    policy
	compiling bool // in this launch
	refused   bool // the system allows no executable memory
	heap      x86.Heap
	frame     jit.Frame
}

func (b *core) beginCompiling(l *engine.Launch) {
	switch {
	case !x86.Supported || b.refused || l.Random: // a random schedule draws a number wherever threads part
		b.policy = never
	case l.Path == engine.Fastest:
		b.policy = whenHot(b.warps)
	case l.Path == engine.Eager:
		b.policy = eagerly
	default:
		b.policy = never
	}
	b.compiling = b.policy != never
}

// An entry is a step at which a region may start. It belongs to one core.
type entry struct {
	pc          int
	interpreted operation
	versions    []version

	debt              int // grows as the interpreter runs it, until it is due to be compiled
	unsuited          int // visits by groups that no version is for
	due               int
	compiles, retries int
	asLanes           map[jit.Slot]bool
	unpinned          bool

	rowCost, packingCost int // of a region for a group that is neither whole warps nor packed
}

// A version is a region, ready to run.
type version struct {
	code           x86.Code
	runs, failures int // the latter of assumptions
	repeats        int // the most trips that it may make before Go has a chance to preempt it
	jit.Region
}

func (b *core) addEntries(f *functionState) {
	f.current = slices.Clone(f.steps)
	f.caution = make([]jit.Caution, len(f.Insts))
	f.sampled = map[int]*sampledBranch{}
	f.locals = make([]localCache, len(f.Locals))
	for pc, starts := range f.Starts {
		if branch, ok := f.steps[pc].op.(*conditionalOp); ok && branch.target > pc {
			f.sampled[pc] = &sampledBranch{conditionalOp: branch, step: &f.current[pc].op}
			f.current[pc].op = f.sampled[pc]
		}
		if starts {
			f.addEntry(pc, b.policy.hot)
		}
	}
}

func (f *functionState) addEntry(pc, due int) {
	if pc < len(f.current) {
		if _, has := f.current[pc].op.(*entry); !has {
			e := &entry{pc: pc, interpreted: f.current[pc].op, due: due}
			f.current[pc].op = e
			if sampled := f.sampled[pc]; sampled != nil {
				sampled.step = &e.interpreted
			}
		}
	}
}

func (e *entry) run(b *core) {
	if !b.compiling {
		e.interpreted.run(b)
		return
	}
	conditions := e.conditions(b)
	failure, assumption, failed, suits := jit.OtherShape, jit.OtherShape, -1, false
	for i := range e.versions {
		v := &e.versions[i]
		if v.Conditions != conditions || v.Last >= b.Limit() || !v.keepsEnough(b.Held()) {
			continue
		}
		failure, suits = b.try(v), true
		if failure == 0 {
			v.runs++
			e.debt = max(e.debt-1, -e.due*failureWeight) // with credit for a burst of failures
			b.complete(e, v)
			return
		}
		if failure == jit.StaleCache {
			break
		}
		if failure != jit.OtherShape {
			v.failures++
			assumption, failed = failure, i
		}
	}
	if failure != jit.StaleCache { // the interpreter is about to bring it up to date
		e.debt += failureWeight
	}
	if !suits { // the runs of other groups are no credit against that
		e.unsuited++
	}
	if (e.debt >= e.due*failureWeight || e.unsuited >= e.due) && e.compiles < maxCompiles && b.compileAt(e, conditions, assumption, failed) {
		e.run(b)
		return
	}
	e.interpreted.run(b)
}

// conditions returns those of the region that is best for the active group.
func (e *entry) conditions(b *core) jit.Conditions {
	group := b.Active
	c := jit.Conditions{Dense: group.Dense(), Observed: b.ObservesAccesses() || b.ObservesSync()}
	c.Whole = c.Dense || group.WholeWarps()
	if !c.Whole && !c.Observed && e.rowCost > 0 {
		packed := ((group.Count+lanes.Row-1)/lanes.Row + 1) * (e.rowCost + e.packingCost)
		c.Packed = packed < group.Count*e.rowCost && packed < group.Rows()*e.rowCost
	}
	return c
}

// keepsEnough reports whether the region spares all that waiting threads need, and is not for waiting threads alone.
func (v *version) keepsEnough(held []flow.Bits) bool {
	for _, live := range held {
		for i := range min(len(live), len(v.Unkept)) {
			if live[i]&v.Unkept[i] != 0 {
				return false
			}
		}
	}
	return len(held) > 0 || !v.Keeps
}

func (b *core) slot(s jit.Slot) *reg {
	if s < 0 {
		return &b.caches[^s].addresses
	}
	return &b.file.regs[s]
}

// A localCache is like an inline cache for one of a function's variables. It is filled each time a region needs it.
type localCache struct {
	inlineCache
	local engine.Local
}

func (b *core) refreshLocal(index int) *localCache {
	s := &b.file.locals[index]
	b.Local(index, &s.local)
	s.Extent, s.space, s.backing = s.local.Extent, s.local.Space, s.local.Backing
	if s.Size > 0 {
		s.mem = s.backing.Pointer(s.Offset)
	}
	return s
}

// try calls a region's code. If that has Loads, it has yet to be resumed.
func (b *core) try(v *version) jit.Failure {
	for _, s := range v.Fill {
		if r := b.slot(s); r.Pat != nil && !r.filled {
			b.fill(r)
		}
	}
	for _, index := range v.Locals {
		b.refreshLocal(index)
	}
	frame := b.frame.Header
	frame.Epoch = b.CacheEpoch()
	frame.Block[0] = uint64(b.ID[0])
	frame.Block[1] = uint64(b.ID[1])
	frame.Block[2] = uint64(b.ID[2])
	frame.Accesses = 0
	threads := unsafe.Pointer(b.Active)
	if v.Packed {
		list := b.list.Padded(b.Active)
		threads = unsafe.Pointer(&list[0])
		frame.Threads, frame.Rows = uint64(b.Active.Count), uint64(len(list)/lanes.Row)
	}
	var repeats int
	if v.Loops && v.End < b.Limit() {
		repeats = min(v.repeats, b.FreeBranches())
	}
	frame.Repeats = uint64(repeats)
	failure := jit.Failure(v.code.Call(unsafe.Pointer(frame), b.regs, threads))
	if trips := repeats - int(frame.Repeats); trips > 0 {
		v.runs += trips
		b.TookBranches(trips)
		b.CountAccesses(trips*v.Accesses*b.Active.Count + int(frame.Accesses))
		frame.Accesses = 0
	}
	if failure != jit.Unallocated {
		return failure
	}
	for _, s := range v.Written {
		b.allocate(b.slot(s))
	}
	return b.try(v)
}

// complete finishes a region that has passed its tests, and moves the group to its end.
func (b *core) complete(e *entry, v *version) {
	if len(v.Loads) > 0 {
		limit := b.Limit()
		for i := range v.Loads {
			b.announce(&v.Loads[i])
			if b.Limit() != limit {
				b.catchUp(e.pc, v.Loads[i].PC)
				return
			}
		}
		v.code.Resume(unsafe.Pointer(b.frame.Header), b.regs, unsafe.Pointer(b.Active))
	}
	b.CountAccesses(v.Accesses*b.Active.Count + int(b.frame.Accesses))
	b.SetNext(v.End)
}

func (b *core) announce(l *jit.Load) {
	a, s := b.LastAccess(), &b.caches[l.Cached.Index]
	if l.Local >= 0 {
		s = &b.file.locals[l.Local].inlineCache
	}
	a.Offsets, a.Pattern = b.frame.Offsets(l, b.warps), l.Pattern
	s.locate(a, uint64(b.frame.Pointer(l)-uintptr(s.mem)))
	b.SetNext(l.PC + 1)
	(*memoryOp)(b.file.Insts[l.PC].Site).describe(b)
}

// catchUp is for an observer that has stopped the group at a load, as the init check does to follow an undefined value.
// The region has changed nothing, so it interprets the instructions up to that one. Their accesses are announced already.
func (b *core) catchUp(first, last int) {
	b.SetNext(first)
	b.Unobserved(func() {
		for pc := first; pc <= last; pc = b.Next() {
			b.SetNext(pc + 1)
			switch in := b.file.Insts[pc]; {
			case in.Invariant:
			case in.Guard != nil && !in.Op.Has(lower.OwnGuard):
				(&guardedOp{in: in, op: b.file.ops[pc]}).run(b)
			default:
				b.file.ops[pc].run(b)
			}
		}
	})
}
