package engine

import (
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A Control is an Engine's view of the block that it runs.
type Control struct{ Dispatch }

func (b *Block) control() Control { return Control{Dispatch{b}} }

// Runnable reports whether the active group may run its next instruction. If not, the Core must return.
func (b Control) Runnable() bool { return b.pc < b.limit }

// Next returns the index of the instruction that the active group is to run next.
func (b Control) Next() int { return b.pc }

// Limit returns the first instruction that the active group may not run. An observer may lower it.
func (b Control) Limit() int { return b.limit }

// SetNext is called before an instruction is run, with the index after it. Only for an OpCompute may it be a
// later one of the same basic block, since the others find out from it which instruction they are.
func (b Control) SetNext(pc int) { b.pc = pc }

// Registers returns the register file of the active group.
func (b Control) Registers() Registers { return b.regs }

// Held returns sets of the slots that the frame's other threads still need.
func (b Control) Held() []flow.Bits { return b.held }

// MayKeep is a quick test that is false only where MustKeep is.
func (b Control) MayKeep(o *lower.Operand) bool { return b.keepAll || len(b.held) > 0 && o.Own }

// In the methods that follow, a guard holds in the threads whose bit in words, xor flip, is set.

// Narrow makes Active the threads whose guard holds, until Widen, and reports whether there are any.
func (b Control) Narrow(words *lanes.Words, flip uint32) bool {
	some, all := b.Active.Test(words, flip)
	if some && !all {
		b.guarded = *b.Active
		b.guarded.Keep(words, flip)
		b.Active = &b.guarded
		b.keepAll = true
	}
	return some
}

// Widen makes Active the whole group again.
func (b Control) Widen() {
	b.Active = &b.group.Set
	b.keepAll = b.plain
}

// Only calls f with some of the active threads as Active.
func (b Control) Only(threads *lanes.Set, f func()) {
	active, keepAll := b.Active, b.keepAll
	b.Active, b.keepAll = threads, true
	f()
	b.Active, b.keepAll = active, keepAll
}

// Branch sends all the active threads to target.
func (b Control) Branch(target int) {
	backward := target < b.pc
	b.pc = target
	if backward {
		b.tick()
	}
}

// FreeBranches returns how many backward branches the active threads may take without a call of Branch for each.
// TookBranches must then be told of them.
func (b Control) FreeBranches() int {
	if b.stale > 1 {
		return 0
	}
	return b.ticks - 1
}

// TookBranches counts some of the FreeBranches.
func (b Control) TookBranches(n int) { b.ticks -= n }

// Diverge is Branch for a guard that holds in some of the active threads only. Those that are then earlier run on.
func (b Control) Diverge(words *lanes.Words, flip uint32, target int) {
	if target >= b.pc {
		b.divert(words, flip, target)
		return
	}
	b.divert(words, ^flip, b.pc)
	b.Branch(target)
}

// ExitAll ends the active threads.
func (b Control) ExitAll() {
	b.exit(b.Active)
	b.limit = 0
}

// ExitMasked is ExitAll for a guard that holds in some of the active threads only.
func (b Control) ExitMasked(words *lanes.Words, flip uint32) {
	b.guarded = *b.Active
	b.guarded.Keep(words, flip)
	b.exit(&b.guarded)
	if b.unsettled {
		b.limit = 0
	}
}

// PassesBarrier reports whether a wait for the whole block at barrier id, which must exist, has no effect: the
// active threads are all that is left, and nothing observes it.
func (b Control) PassesBarrier(id uint64) bool {
	return b.Active.Count == b.Live.Count && len(b.onSync) == 0 && !b.diverged && (b.barriers == nil || b.barriers[id].arrived == 0)
}

// Params returns the launch's parameter block, with eight spare bytes after it.
func (b Control) Params() []byte { return b.params }

// LocalAddress returns the address, in the running frame, of one of its function's Locals.
func (b Control) LocalAddress(index int) uint64 { return b.group.frame.locals[index].Base }

// A Local is where the bytes of one of the running frame's variables lie. They are alive in all of its threads.
type Local struct {
	Extent
	Space   ir.Space // Local, or Param for a kernel parameter whose address is taken
	Backing *memory.Backing
	Spread  *lanes.Pattern // how far past Offset each thread's bytes start
}

// Local describes one of the running function's Locals.
func (b Control) Local(index int, out *Local) {
	l := b.group.frame.locals[index]
	out.Base, out.Size, out.Offset = l.Base, l.Size, l.Offset
	out.Space, out.Backing, out.Spread = ir.Local, l.Backing, l.Spread
	if l.Param > 0 {
		out.Space = ir.Param
	}
}

// LocalIndex returns which of the running function's Locals a located object is, or -1.
func (b Control) LocalIndex(e *Extent) int {
	if e.local == nil {
		return -1
	}
	f := b.group.frame
	return slices.Index(f.locals[:len(f.Func.Locals)], e.local)
}

// CacheEpoch returns a number that changes whenever what Locate has said may have become untrue of this block.
func (b Control) CacheEpoch() uint64 { return b.cacheEpoch }

// ObservesAccesses reports whether each access must be described in LastAccess, and then announced.
func (b Control) ObservesAccesses() bool { return len(b.onAccess) > 0 }

// AnnounceAccess tells the observers of LastAccess.
func (b Control) AnnounceAccess() { b.announce() }

// Unobserved calls f with no event reaching any observer, for instructions whose events they have had already.
func (b Control) Unobserved(f func()) {
	all := b.subscriptions
	b.subscriptions = subscriptions{}
	f()
	b.subscriptions = all
}

// CountAccesses adds to the launch's count of checked accesses.
func (b Control) CountAccesses(n int) { b.accesses += uint64(n) }

// Locate finds the object that an access at addr by the running instruction belongs to, and notes where that lies
// in LastAccess. It reports whether the first size bytes are inside it and may be used, and reports no finding.
func (b Control) Locate(site *lower.Site, addr uint64, e *Extent) bool {
	return b.locate(site.Space, addr, site.Mode.Kind, e) && e.Holds(addr, site.Size) &&
		(b.Launch.Bounds == nil || b.overrunFrom(addr) == nil)
}

// Directory returns the index of the context's small allocations, if it has one, and what its offsets count from.
func (b Control) Directory() (*memory.Directory, unsafe.Pointer) { return b.context.Directory() }

// FinishAccess completes, counts and announces LastAccess, whose Base and Offsets the caller has set within span
// bytes of the located object. It returns where the offsets count from, or nil if a thread may not use the object.
func (b Control) FinishAccess(site *lower.Site, e *Extent, span uint64) unsafe.Pointer {
	a := &b.access
	if l := e.local; l != nil {
		if l.Sizes != nil || !b.Active.Within(&l.Threads) {
			return nil
		}
		b.spreadAccess(l.Spread)
	} else if a.Space == ir.Shared {
		b.spreadAccess(b.SharedSpread())
	}
	a.Mode = site.Mode
	a.Size = site.Size
	a.Threads = b.Active
	if a.Backing.Lazy() {
		a.touch(span)
	}
	b.accesses += uint64(b.Active.Count)
	if len(b.onAccess) > 0 {
		b.announce()
	}
	return a.Backing.Pointer(a.Base)
}

// spreadAccess moves each thread's part of LastAccess to its own copy of the object.
func (b Control) spreadAccess(spread *lanes.Pattern) {
	switch a := &b.access; {
	case spread == lanes.Flat:
	case a.Pattern == lanes.Flat:
		a.Offsets, a.Pattern = spread.Delta, spread
	default:
		sums, offsets, starts := b.offsets, a.Offsets, spread.Delta
		for _, t := range b.list.Of(b.Active) {
			sums[t] = offsets[t] + starts[t]
		}
		a.Offsets, a.Pattern = b.offsets, nil
	}
}

// touch has the backing store fill the pages that the access needs, and not many more.
func (a *Access) touch(span uint64) {
	const fillWhole = 64 << 10
	if span <= fillWhole {
		a.Backing.Bytes(a.Base, span)
		return
	}
	for t := range a.Threads.All() {
		if offset := a.Base + uint64(a.Offsets[t]); !a.Backing.Filled(offset, a.Size) {
			a.Backing.Bytes(offset, a.Size)
		}
	}
}
