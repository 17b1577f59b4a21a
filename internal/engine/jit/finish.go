package jit

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/jit/recipe"
	"github.com/ptxemu/ptxemu/internal/engine/jit/x86"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/lower/flow"
)

// finish writes the registers that are still needed, and assembles the code. In order, that is:
//
//  1. The prologue, which may fail.
//  2. The main loop. If that may fail too, it leaves in the frame what the interpreter would otherwise miss.
//  3. A loop for each store.
//  4. A loop that copies registers from the frame.
//  5. The bases and patterns of the registers.
func (b *builder) finish() *Region {
	region := &b.region
	copies, epilogue := b.loop(1), &x86.Body{}
	before, after := b.liveAt(b.Start), b.liveAt(region.End)
	region.Unkept = b.noSlots()
	for _, slot := range slices.Sorted(maps.Keys(b.path.written)) {
		bound, at := b.path.written[slot], b.register(slot)
		if slot >= 0 && !after.Has(int(slot)) {
			continue
		}
		keep := b.keeps(slot, bound)
		if bound.pattern != nil && !keep {
			b.writePattern(epilogue, at, bound.value)
			continue
		}
		region.Written = append(region.Written, slot)
		b.program.Prologue.Add(x86.FailIfNil(at.Plus(b.Layout.Data), int(Unallocated)))
		epilogue.Add(x86.StoreImmediate(at.Plus(patternField), 8, 0))
		if b.Packed {
			b.unpack(copies, slot, bound)
		} else {
			b.writeLanes(copies, slot, bound, keep, b.checksLanes && (keep || before.Has(int(slot))))
		}
	}
	for _, m := range b.counted {
		b.countAccesses(m)
	}
	b.endRows()
	b.loopBack(epilogue)

	b.program.Bodies = slices.Concat([]*x86.Body{b.main}, b.stores, []*x86.Body{copies, epilogue})
	if len(region.Loads) > 0 {
		b.main.Resumes, copies.Resumes = !b.checksLanes, b.checksLanes
	}
	region.Assembly = b.program.Assemble()
	region.FrameBytes = b.program.FrameBytes
	region.RowCost, region.PackingCost = region.Assembly.Cost, b.packingCost()
	region.Unkept = trim(region.Unkept)
	return new(*region) // and not the whole builder
}

// loopBack has the code take the branch that it ends at, if that goes to its start and all that it needs is as it was.
func (b *builder) loopBack(epilogue *x86.Body) {
	region := &b.region
	if region.End == len(b.Insts) || len(region.Loads)+len(region.Fill) > 0 || b.Packed || b.checksLanes && len(b.counted) > 0 {
		return
	}
	in, taken := b.Insts[region.End], allOnes()
	if in.Op != lower.OpBranch || in.Targets[0] != b.Start {
		return
	}
	if in.Guard != nil {
		guard := b.path.written[Slot(in.Guard.Slot)].value
		if guard == nil || !isUniform(guard) {
			return
		}
		taken = guard.scalar()
	}
	if in.Negated {
		taken = xor(taken, allOnes())
	}
	region.Loops = true
	epilogue.Add(x86.RepeatIf(taken, x86.Frame.Plus(int(unsafe.Offsetof(Header{}.Repeats)))))
}

func trim(set flow.Bits) flow.Bits {
	for len(set) > 0 && set[len(set)-1] == 0 {
		set = set[:len(set)-1]
	}
	return set
}

// keeps reports whether inactive threads' values must stay in a register, and tells the region's caller.
func (b *builder) keeps(slot Slot, bound binding) bool {
	switch {
	case slot < 0 && bound.pattern != nil, slot >= 0 && !bound.own:
		return false
	case slot >= 0 && !slices.ContainsFunc(b.Held, func(live flow.Bits) bool { return live.Has(int(slot)) }):
		setBit(b.region.Unkept, int32(slot), true)
		return false
	}
	b.region.Keeps = b.region.Keeps || slot >= 0
	if shape, known := b.region.Shapes[slot]; !known || shape != nil {
		b.region.Fill = append(b.region.Fill, slot)
	}
	return true
}

func (b *builder) writePattern(epilogue *x86.Body, at x86.Memory, v *value) {
	base := x86.StoreImmediate(at.Plus(baseField), 8, v.addend)
	switch {
	case v.base == nil:
	case v.class == lower.PredClass:
		base = x86.Store(at.Plus(baseField), 8, and(v.base, x86.Splat64(1)))
	default:
		base = x86.Store(at.Plus(baseField), 8, v.scalar64())
	}
	b.region.patterns = append(b.region.patterns, v.pattern)
	epilogue.Add(base, x86.StoreImmediate(at.Plus(patternField), 8, addressOf(v.pattern)), x86.StoreImmediate(at.Plus(b.Layout.Filled), 1, 0))
}

// writeLanes has the main loop store a register as soon as it has the value. If deferred, that goes to the frame.
func (b *builder) writeLanes(copies *x86.Body, slot Slot, bound binding, keep, deferred bool) {
	stored, rows, class := b.storedIn(slot), b.lanes(bound.value), bound.class
	if keep && b.masked() {
		old, active := stored.read(b, class), b.threadsIn(nil)
		rows = eachRow(b, func(r int) recipe.Row { return blend(active[r], rows[r], old[r]) })
	}
	to := stored.array
	if deferred {
		to = b.newArray(class)
		copies.Add(storeRow(stored.array, class, 0, loadRow(to, class, 0), nil)...)
	} else if b.checksLanes { // nothing will read the old value, but the interpreter may yet give it the same again
		b.program.Prologue.Add(x86.StoreImmediate(b.register(slot).Plus(b.Layout.Filled), 1, 0))
	}
	for r, step := range bound.steps[:b.rows] {
		var old recipe.Row
		if stored.rows != nil && !deferred {
			old = stored.rows[r]
		}
		*step = append(*step, storeRow(to, class, r, rows[r], old)...)
	}
}

func (b *builder) countAccesses(m *mask) {
	const most = 127 // that Count takes
	counter := x86.Frame.Plus(int(unsafe.Offsetof(Header{}.Accesses)))
	for r, threads := range b.threadsIn(m) {
		if b.Packed {
			threads = and(threads, unpadded())
		}
		for rest := m.accesses; rest > 0; rest -= most {
			b.step(r, x86.Count(counter, threads, min(rest, most)))
		}
	}
}

// A Frame is the memory that a core's regions work in. The zero Frame is empty.
type Frame struct {
	*Header
	size int
}

const sinkField = int(unsafe.Offsetof(Header{}.sink))

// Fit makes the frame large enough for a region.
func (f *Frame) Fit(r *Region) {
	const line = 64
	if r.FrameBytes <= f.size {
		return
	}
	f.size = max(r.FrameBytes, 2*f.size)
	p := unsafe.Pointer(unsafe.SliceData(make([]byte, f.size+line)))
	f.Header = (*Header)(unsafe.Add(p, -uintptr(p)%line))
	f.sink = uintptr(unsafe.Pointer(&f.discarded))
}

// Pointer returns the host address that a load's offsets count from.
func (f *Frame) Pointer(l *Load) uintptr {
	return *(*uintptr)(unsafe.Add(unsafe.Pointer(f.Header), l.PointerAt)) + uintptr(l.Displacement)
}

// Offsets returns those of a load, in a block of so many warps.
func (f *Frame) Offsets(l *Load, warps int) []uint32 {
	if l.Pattern != nil {
		return l.Pattern.Delta
	}
	return unsafe.Slice((*uint32)(unsafe.Add(unsafe.Pointer(f.Header), l.OffsetsAt)), warps*lanes.Warp)
}
