package uninit

import (
	"encoding/binary"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A tracker watches one block's memory, and has its registers watched once one of them is undefined.
type tracker struct {
	engine.NopObserver
	*launch
	registers        registerTracker
	followsRegisters bool

	// Without the init check most blocks have no tracker, so each marks the memory that it tainted as defined when it ends.
	tainted []*shadow

	spilled map[spill]taint // keeps the terms of undefined values in local memory, where -G puts every variable

	earlyReads map[*pendingReport]*origin // see awaitEnd

	list lanes.List
}

// A spill is the bytes of local memory that one value was stored to.
type spill struct {
	backing  *memory.Backing
	at, size uint64
}

// trackerOf returns the block's tracker, which is idle if it has no launch. It is kept with the shadow of the block's
// shared memory, and so serves each block that the engine runs there.
func trackerOf(b *engine.Block) (*tracker, *shadow) {
	s := attach(b.Shared, all)
	if s.tracker == nil {
		s.tracker = new(tracker)
		s.tracker.registers.memory = s.tracker
	}
	return s.tracker, s
}

// Start tracks the block if its memory starts undefined.
func (l *launch) Start(b *engine.Block) {
	if !l.unwritten {
		return
	}
	s, reserved := l.track(b), uint64(b.Launch.Kernel.Model().ReservedSharedBytes)
	if s.size > reserved || !s.allDefined() {
		s.markUnwritten(reserved)
	}
	if !l.arguments.allDefined() {
		s.tracker.followRegisters(b)
	}
}

// AbsentLane starts to follow the block's registers, in time for the shuffle's Collective.
func (l *launch) AbsentLane(b *engine.Block) {
	if !l.absent {
		return
	}
	tr, _ := trackerOf(b)
	if tr.launch == nil {
		for _, member := range b.Cluster { // any of them may read or overwrite what this one stores
			l.track(member)
		}
	}
	tr.followRegisters(b)
}

// track has the block's memory watched, and returns the shadow of its shared memory.
func (l *launch) track(b *engine.Block) *shadow {
	tr, s := trackerOf(b)
	tr.launch = l
	b.Observe(tr, engine.AccessEvents|engine.TransferEvents|engine.OpenEvents|engine.FoundEvents|engine.EndEvents|engine.ShadowEvents)
	return s
}

// followRegisters returns the observer of the block's registers, which it starts if need be.
func (tr *tracker) followRegisters(b *engine.Block) *registerTracker {
	if !tr.followsRegisters {
		tr.followsRegisters = true
		b.Observe(&tr.registers, registerEvents)
	}
	return &tr.registers
}

const registerEvents = engine.StepEvents | engine.GuardEvents | engine.CollectiveEvents | engine.CopyEvents

// stopIfDefined stops following the block's registers, and reports that, if all its threads are at the start of a basic block
// of the kernel and none that they still need is undefined.
func (tr *tracker) stopIfDefined(b *engine.Block, f *registerFile) bool {
	s, frame := &tr.registers, b.Frame()
	if !frame.Func.Starts[b.PC()] || b.Active.Count != b.Live.Count || frame.Parent != nil ||
		len(s.selects) > 0 || s.operands != nil || !tr.arguments.allDefined() {
		return false
	}
	live := frame.Func.Live[b.PC()]
	if slices.ContainsFunc(f.used, func(r *register) bool { return r.Count > 0 && live.Has(int(r.slot)) }) {
		return false
	}
	for _, r := range f.used {
		if r.Count > 0 {
			r.Set = lanes.Set{}
		}
	}
	tr.followsRegisters = false
	b.Unobserve(s, registerEvents)
	return true
}

// End leaves the tracker idle.
func (tr *tracker) End(b *engine.Block) {
	tr.judgeEarlyReads(b)
	for _, s := range tr.tainted {
		s.defineAll()
	}
	if len(tr.registers.byFrame) > 0 {
		tr.registers.reset()
		tr.registers.selects, tr.registers.selecting = nil, lanes.Set{}
		tr.registers.decisions, tr.registers.carried = decisions{}, carriedOperands{}
	}
	tr.launch = nil
	tr.followsRegisters = false
	tr.tainted = nil
	tr.spilled = nil
}

// Open makes a new activation's local memory undefined.
func (tr *tracker) Open(b *engine.Block, backing *memory.Backing, stride uint64, threads *lanes.Set) {
	switch s := tr.shadowOf(backing); {
	case s == nil:
	case !tr.unwritten:
		for t := range threads.All() {
			s.define(uint64(t)*stride, stride)
		}
	case threads.Count == b.Threads:
		s.markUnwritten(0)
	default:
		for t := range threads.All() {
			s.markUndefined(uint64(t)*stride, stride, byteTaint{})
		}
	}
}

// Access follows a load, a store or an atomic.
func (tr *tracker) Access(b *engine.Block, a *engine.Access) {
	s := tr.shadowOf(a.Backing)
	if a.Space == ir.Param {
		s = tr.arguments
	}
	if s.allDefined() && (a.Kind == lower.Read || !tr.followsRegisters) {
		return
	}
	if a.Kind != lower.Write {
		tr.findHostWritesFor(s, a)
	}
	in := b.Inst()
	switch {
	case a.Completion != engine.Direct || in.Op.Has(lower.MovesFragments): // left to Transfer, and to the methods in fragment.go
	case a.Kind == lower.Write:
		tr.defineAccess(s, a)
		switch {
		case !tr.followsRegisters:
		case in.Op == lower.OpStore:
			tr.store(b, a, in.Src[1:])
		case in.Op == lower.OpSurfaceStore:
			tr.storeTexel(b, in, a)
		}
	case tr.isDefined(s, a) && !tr.registers.carries(b):
	case a.Kind == lower.Atomic:
		tr.atomic(b, in, a)
	case in.Op == lower.OpLoad || in.Op == lower.OpSurfaceLoad || in.Op == lower.OpMultimem:
		tr.load(b, in, a, s)
	case in.Op == lower.OpTexture:
		tr.sample(b, in, a, s)
	case in.Op == lower.OpPrintf:
		tr.useMemory(b, a, s, printed)
	}
}

// position returns where thread t's part of the access starts in its backing store.
func position(a *engine.Access, t int) uint64 { return a.Base + uint64(a.Offsets[t]) }

// extent returns a range that holds all the bytes of the access, and whether it holds no others.
// Its size is zero if the threads follow no pattern.
func extent(a *engine.Access) (at, n uint64, exact bool) {
	switch p, threads := a.Pattern, a.Threads; {
	case p == nil:
		return 0, 0, false
	case p.Linear:
		first, last := threads.Lowest(), threads.Highest()
		at = position(a, first)
		return at, position(a, last) + a.Size - at, p.Span == 0 || uint64(p.Step) == a.Size && last-first+1 == threads.Count
	default:
		return a.Base, uint64(p.Span) + a.Size, false
	}
}

// isDefined reports whether every byte of the access is defined.
func (tr *tracker) isDefined(s *shadow, a *engine.Access) bool {
	if s.allDefined() {
		return true
	}
	if at, n, exact := extent(a); exact || n > 0 && n/wordSize < uint64(a.Threads.Count) {
		if defined := s.defined(at, n); defined || exact {
			return defined
		}
	}
	footprint := footprintOf(a)
	if words := s.overlay(a.Base, footprint); words != nil {
		return covers(words, footprint, a.Base%wordSize)
	}
	threads, size := tr.pieces(a)
	return s.definedForAll(a, threads, size)
}

// recordWidth keeps the size of a store, as a hint of how large an element is.
func (s *shadow) recordWidth(a *engine.Access) {
	if a.Completion == engine.Direct && s.storeSizes.Load()&a.Size == 0 {
		s.storeSizes.Or(a.Size)
	}
}

// defineAccess marks every byte of the access as defined.
func (tr *tracker) defineAccess(s *shadow, a *engine.Access) {
	if s.allDefined() {
		return
	}
	s.recordWidth(a)
	at, n, exact := extent(a)
	if exact {
		s.define(at, n)
		return
	}
	if a.Space != ir.Global {
		tr.definePrivate(s, a)
		return
	}
	threads, size := tr.pieces(a)
	var fresh int
	var start, end uint64 // of the current run of adjacent bytes
	for _, t := range threads {
		next := position(a, int(t))
		if next != end {
			fresh += s.mark(start, end-start)
			start = next
		}
		end = next + size
	}
	s.countDefined(fresh + s.mark(start, end-start))
}

// definePrivate is defineAccess for memory that is one goroutine's own.
func (tr *tracker) definePrivate(s *shadow, a *engine.Access) {
	footprint := footprintOf(a)
	if words := s.overlay(a.Base, footprint); words != nil {
		s.countDefined(cover(words, footprint, a.Base%wordSize))
		return
	}
	threads, size := tr.pieces(a)
	s.countDefined(s.markForAll(a, threads, size))
}

// load taints the results of an access that is not wholly defined.
func (tr *tracker) load(b *engine.Block, in *lower.Inst, a *engine.Access, s *shadow) {
	r := reader{tracker: tr, block: b, access: a, shadow: s}
	r.load(in)
}

func (r *reader) load(in *lower.Inst) {
	tr, b, a, s := r.tracker, r.block, r.access, r.shadow
	size := a.Size / uint64(len(in.Dst))
	signed := slices.ContainsFunc(in.Source.Mods, func(mod string) bool { return ir.TypeNamed(mod).Signed() })
	for t := range a.Threads.All() {
		if s.defined(position(a, t), a.Size) {
			continue
		}
		for i, dst := range in.Dst {
			v := r.value(t, uint64(i)*size, size)
			loaded := v.bits
			if signed && v.bits>>(8*size-1) != 0 {
				v.bits |= dst.Type.Mask() &^ bytesMask(size)
			}
			if v.bits != 0 && !dst.Dead {
				registers := tr.followRegisters(b)
				v.terms = registers.propagator.newTerm()
				if stored := tr.spilled[spill{a.Backing, position(a, t) + uint64(i)*size, size}]; stored.bits == loaded && stored.origin.same(v.origin) {
					v.terms, v.termBytes = stored.terms, stored.termBytes
				}
				v = v.resized(int(size), dst.Type.Size())
				if address := registers.deciding(t); address != nil { // it has read the wrong bytes
					v.origin = address
				}
				f := registers.file(b.Frame())
				f.set(dst, t, v.join(f.get(dst, t))) // which is undefined already if the address is
			}
		}
	}
}

// store writes out the taints of the registers that are stored.
func (tr *tracker) store(b *engine.Block, a *engine.Access, data []*lower.Operand) {
	f := tr.registers.file(b.Frame())
	size := a.Size / uint64(len(data))
	for i, src := range data {
		for t, v := range f.tainted(src, a.Threads) {
			if a.Space == ir.Local {
				if tr.spilled == nil {
					tr.spilled = map[spill]taint{}
				}
				tr.spilled[spill{a.Backing, position(a, t) + uint64(i)*size, size}] = v.with(v.bits & bytesMask(size))
			}
			if a.Region.HostVisible() && !v.computed && v.bits&bytesMask(size) == bytesMask(size) {
				tr.expectCopy(a, t, uint64(i)*size, binary.LittleEndian.AppendUint64(nil, b.Get(src, t))[:size])
			}
			for j := uint64(0); j < size; {
				bits, n := v.bits>>(8*j)&0xff, uint64(1)
				for j+n < size && v.bits>>(8*(j+n))&0xff == bits {
					n++
				}
				if bits != 0 && !tr.storeTaint(b, a, t, uint64(i)*size+j, n, v.with(bits)) {
					break
				}
				j += n
			}
		}
	}
}

// storeTaint gives each of n bytes, at an offset in thread t's part of the access, the one-byte taint v.
// It returns false if that is a use.
func (tr *tracker) storeTaint(b *engine.Block, a *engine.Access, t int, offset, n uint64, v taint) bool {
	if v.computed && a.Space == ir.Global && !publishes(b.Inst(), a) {
		tr.report(b, t, v, stored)
		return false
	}
	if !a.Region.HostVisible() || tr.findsHostWrites(a.Backing) {
		tr.markUndefined(a.Backing, position(a, t)+offset, n, v)
		attach(a.Backing, all).recordWidth(a) // which was of no interest while all of it was defined
	}
	return true
}

// publishes reports whether a store is of a kind by which blocks pass values to each other (volatile, relaxed, release
// or .cg), and so is no final result. The last block of a look-back scan publishes a total that includes its unset tail, and nothing reads it.
func publishes(in *lower.Inst, a *engine.Access) bool {
	return a.Order != lower.Weak || slices.Contains(in.Source.Mods, "cg")
}

// markUndefined gives each of n bytes of a backing store the one-byte taint v.
func (tr *tracker) markUndefined(backing *memory.Backing, offset, n uint64, v taint) {
	s := attach(backing, all)
	if !tr.unwritten && !slices.Contains(tr.tainted, s) {
		tr.tainted = append(tr.tainted, s)
	}
	tr.taintBytes(s, offset, n, byteTaint{origin: v.origin, bits: uint8(v.bits), computed: v.computed})
}

// useMemory reports each thread whose part of the access is not wholly defined. It returns the origins that those threads'
// values have from now on.
func (tr *tracker) useMemory(b *engine.Block, a *engine.Access, s *shadow, why use) map[int]*origin {
	reported := map[int]*origin{}
	r := reader{tracker: tr, block: b, access: a, shadow: s}
	for t := range a.Threads.All() {
		var v taint
		for f := range s.undefinedRanges(position(a, t), a.Size) {
			v = v.join(r.taint(t, f))
		}
		if v.bits != 0 {
			reported[t] = tr.report(b, t, v, why)
		}
	}
	return reported
}

// Transfer follows an asynchronous copy, fill or reduction.
func (tr *tracker) Transfer(b *engine.Block, to, from *engine.Access) {
	s := tr.shadowOf(to.Backing)
	if to.Kind == lower.Atomic && !tr.isDefined(s, to) {
		tr.useMemory(b, to, s, updated)
	}
	tr.defineAccess(s, to)
	if from == nil {
		return
	}
	switch source := tr.shadowOf(from.Backing); {
	case tr.isDefined(source, from):
	case to.Kind == lower.Atomic:
		tr.useMemory(b, from, source, combined)
	default:
		r := reader{tracker: tr, block: b, access: from, shadow: source}
		for t := range to.Threads.All() {
			at := position(from, t)
			for f := range source.undefinedRanges(at, to.Size) {
				v := r.taint(t, f)
				if to.Region.HostVisible() && !v.computed && v.bits == 0xff {
					tr.expectCopy(to, t, f.at-at, from.Backing.Bytes(f.at, f.size))
				}
				tr.storeTaint(b, to, t, f.at-at, f.size, v)
			}
		}
	}
}
