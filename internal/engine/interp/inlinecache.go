package interp

import (
	"unsafe"

	"github.com/ptxemu/ptxemu/alloctable"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A memoryOp is the part that loads, stores and atomics share: checking where each thread goes.
type memoryOp lower.Site

// An inlineCache is the object that a site last went to, while nothing about it needs checking again.
type inlineCache struct {
	epoch uint64 // the block's CacheEpoch at the time
	engine.Extent
	mem     unsafe.Pointer // of Base
	space   ir.Space
	backing *memory.Backing
	region  *memory.Region
	spread  *lanes.Pattern // how far past mem each thread's copy lies, if fused blocks have one each; otherwise nil

	local     int    // one more than the index of the variable of its own function that it last went to, or zero
	misses    int    // how often in this launch it has gone to another global object
	last      uint64 // the Base of the last access
	lastHost  uint64 // likewise for compiled code, as a host address
	addresses reg    // those of the last load, if it may have been of pointers

	terms [2]*lanes.Pattern // the last pattern and spread
	sum   *lanes.Pattern
}

// checkAll checks all the active threads' accesses at once. If they are good and go to one object, it
// describes them in LastAccess and returns where their offsets count from.
func (op *memoryOp) checkAll(b *core) unsafe.Pointer {
	r, a, s := b.reg(op.Base), b.LastAccess(), &b.caches[op.Index]
	if s.misses > maxMisses {
		if mem := op.scattered(b, r); mem != nil {
			return mem
		}
		s.misses = 0
	}
	if s.epoch != b.CacheEpoch() {
		return op.search(b, r)
	}
	var offset uint64
	if p := r.Pat; p != nil && op.fits(&s.Extent, r.Value) {
		offset = (r.Base+op.Offset)&op.Mask - s.Base
		a.Offsets, a.Pattern = p.Delta, p
	} else if s.Size < engine.MaxWindow && s.Base&(op.Size-1) == 0 && op.narrow(b, r, s.Base, s.Size) {
		a.Offsets, a.Pattern = b.offsets, nil
	} else {
		return op.search(b, r)
	}
	if s.spread != nil {
		b.spreadAccess(a, s)
	}
	s.locate(a, offset)
	b.CountAccesses(b.Active.Count)
	if b.ObservesAccesses() || op.Described {
		op.describe(b)
	}
	return unsafe.Add(s.mem, offset)
}

// locate says that an access's offsets count from the given one in the cached object.
func (s *inlineCache) locate(a *engine.Access, offset uint64) {
	a.Base = s.Offset + offset
	a.Space = s.space
	a.Backing = s.backing
	a.Region = s.region
}

// describe completes and announces LastAccess, once it has been located.
func (op *memoryOp) describe(b *core) {
	a := b.LastAccess()
	a.Mode = op.Mode
	a.Size = op.Size
	a.Threads = b.Active
	a.Owner = nil
	if a.Space == ir.Shared {
		a.Owner = b.Block
	}
	b.AnnounceAccess()
}

// fits reports whether every thread's access at address v, active or not, is aligned and inside e.
func (op *memoryOp) fits(e *engine.Extent, v lanes.Value) bool {
	addr := (v.Base + op.Offset) & op.Mask
	return e.Holds(addr, uint64(v.Pat.Span)+op.Size) && (addr|uint64(v.Pat.Bits))&(op.Size-1) == 0
}

// narrow sets b.offsets from the addresses in r, and reports whether all the active threads' accesses are aligned
// and lie in the span bytes from start. start is aligned, and span is at least the size of one.
func (op *memoryOp) narrow(b *core, r *reg, start, span uint64) bool {
	base, limit, set := start-op.Offset, span-op.Size, b.Active
	switch p := r.Pat; {
	case p != nil && (r.class != lower.WideClass || uint64(p.Span)|(r.Base-base+engine.MaxWindow/2) < engine.MaxWindow): // nothing wraps in 32 bits
		return b.routines.Narrow32(&b.offsets[0], unsafe.Pointer(&p.Delta[0]), set, base-r.Base, limit, op.Size-1)
	case r.class != lower.WideClass:
		return b.routines.Narrow32(&b.offsets[0], r.data, set, base, limit, op.Size-1)
	case !b.sparse():
		return b.routines.Narrow64(&b.offsets[0], b.lanesOf(r), set, base, limit, op.Size-1)
	default:
		return narrowFew(unsafe.Pointer(&b.offsets[0]), b.lanesOf(r), b.list.Of(set), base, limit, op.Size-1)
	}
}

// search is checkAll for a site whose inline cache has missed.
func (op *memoryOp) search(b *core, r *reg) unsafe.Pointer {
	var e engine.Extent
	a, addr := b.LastAccess(), (r.get(b.Active.Lowest())+op.Offset)&op.Mask
	if b.plain || addr&(op.Size-1) != 0 || !b.Locate((*lower.Site)(op), addr, &e) {
		return nil
	}
	if s := &b.caches[op.Index]; s.epoch != b.CacheEpoch() && a.Region != nil && a.Region.Kind != alloctable.Heap {
		s.misses = 0
	} else if a.Region != nil {
		s.misses++
	}
	b.caches[op.Index].local = b.LocalIndex(&e) + 1
	if a.Owner == b.Block && e.Offset > 0 || a.Region != nil && a.Region.Kind != alloctable.Heap { // a kernel can free that
		op.remember(b, e, addr)
	}
	if p := r.Pat; p != nil && op.fits(&e, r.Value) {
		a.Base = e.Offset + (r.Base+op.Offset)&op.Mask - e.Base
		a.Offsets = p.Delta
		a.Pattern = p
		return b.FinishAccess((*lower.Site)(op), &e, uint64(p.Span)+op.Size)
	}
	// Offsets have 32 bits, so in a huge object the others must lie within a window round the first.
	start := addr - min(addr-e.Base, engine.MaxWindow/2)&^(op.Size-1)
	span := min(e.Base+e.Size-start, engine.MaxWindow-1)
	if !op.narrow(b, r, start, span) {
		if mem := op.scattered(b, r); mem != nil {
			b.caches[op.Index].misses = maxMisses + 1
			return mem
		}
		return nil
	}
	a.Base = e.Offset + start - e.Base
	a.Offsets = b.offsets
	a.Pattern = nil
	return b.FinishAccess((*lower.Site)(op), &e, span)
}

// remember puts the object that has just been located at addr in the inline cache. If some of its pages are yet to be
// filled, it takes only the part round addr in which none is.
func (op *memoryOp) remember(b *core, e engine.Extent, addr uint64) {
	a, s := b.LastAccess(), &b.caches[op.Index]
	if a.Backing.Lazy() {
		start, end := a.Backing.FilledRun(e.Offset + addr - e.Base)
		start, end = max(start, e.Offset), min(end, e.Offset+e.Size)
		if end < start+op.Size {
			return
		}
		e.Base, e.Size, e.Offset = e.Base+start-e.Offset, end-start, start
	}
	s.epoch = b.CacheEpoch()
	s.Extent = e
	s.mem = a.Backing.Pointer(e.Offset)
	s.space = a.Space
	s.backing = a.Backing
	s.region = a.Region
	s.spread = nil
	if a.Space == ir.Shared && b.SharedSpread() != lanes.Flat {
		s.spread = b.SharedSpread()
	}
}

// maxMisses is how many objects an instruction goes to before it expects yet another each time.
const maxMisses = 8

// scattered is checkAll for accesses that go to small allocations, each thread's to any.
func (op *memoryOp) scattered(b *core, r *reg) unsafe.Pointer {
	if b.ObservesAccesses() || op.Described || b.Launch.Bounds != nil || r.class != lower.WideClass || lower.Window(op.Space) != 0 {
		return nil
	}
	a, set, offsets := b.LastAccess(), b.Active, b.offsets
	directory, mem := b.Directory()
	switch {
	case directory == nil:
		return nil
	case r.Pat == lanes.Flat || set.Count == 1:
		if !directory.Find(offsets, []uint64{r.get(set.Lowest())}, []uint16{0}, op.Offset, op.Size) {
			return nil
		}
		a.Base = uint64(offsets[0])
		a.Offsets = lanes.Flat.Delta
		a.Pattern = lanes.Flat
	case b.routines.Find != nil && !b.sparse() && b.routines.Find(&offsets[0], b.lanesOf(r), set, directory, op.Offset, op.Size),
		directory.Find(offsets, unsafe.Slice((*uint64)(b.lanesOf(r)), len(offsets)), b.list.Of(set), op.Offset, op.Size):
		a.Base = 0
		a.Offsets = offsets
		a.Pattern = nil
	default:
		return nil
	}
	b.CountAccesses(set.Count)
	a.Space, a.Region = ir.Global, nil
	return unsafe.Add(mem, a.Base)
}
