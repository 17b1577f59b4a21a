package interp

import (
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/hostmem"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// The commonest loads and stores move one word, of 32 or 64 bits, with a register as wide. These operations have
// the commonest case of that written out: an address with a pattern, in the object that the instruction went to
// last, with nothing observing.

func (op *transferOp) movesWord() bool {
	return len(op.data) == 1 && op.Mode.Order == lower.Weak && op.element >= 4 && (op.element == 8) == (op.data[0].Class == lower.WideClass)
}

// startIn returns how far past the start of the cached object the base of address v lies, which may be before
// it. It reports whether the active threads' accesses are all aligned and inside the object, and whether the
// others' are too. Threads that guard a halo or the upper half of a tree have theirs outside.
func (op *memoryOp) startIn(b *core, s *inlineCache, v lanes.Value) (start int, active, all bool) {
	p, offset := v.Pat, (v.Base+op.Offset-s.Base)&op.Mask
	if (offset+s.Base|uint64(p.Bits))&(op.Size-1) != 0 || s.Size < op.Size {
		return 0, false, false
	}
	limit := s.Size - op.Size
	if offset <= limit && uint64(p.Span) <= limit-offset {
		return int(offset), true, true
	}
	if !p.Rising {
		return 0, false, false
	}
	least := uint64(p.Delta[b.Active.Lowest()%lanes.Max])
	first, spread := (offset+least)&op.Mask, uint64(p.Delta[b.Active.Highest()%lanes.Max])-least
	return int(first - least), first <= limit && spread <= limit-first, false
}

type wordLoadOp struct {
	*loadOp
	at      memoryOp // copies, which save following pointers
	base, d lower.Operand
}

func (op *loadOp) specialise() operation {
	if !op.movesWord() {
		return op
	}
	return &wordLoadOp{loadOp: op, at: op.memoryOp, base: op.base, d: *op.data[0]}
}

func (op *wordLoadOp) run(b *core) {
	at := &op.at
	r, out, s := b.reg(&op.base), b.reg(&op.d), &b.caches[at.Index]
	p := r.Pat
	if s.epoch != b.CacheEpoch() || b.ObservesAccesses() || s.misses > maxMisses || s.spread != nil {
		op.loadOp.run(b)
		return
	}
	if p == nil || p == lanes.Flat || !p.Rows || p.Step&^4 != 0 || at.Size != 4 || !at.fits(&s.Extent, r.Value) ||
		!b.rowwise || out.data == nil || b.MayKeep(&op.d) {
		op.irregular(b, r, s)
		return
	}
	offset, set := (r.Base+at.Offset)&at.Mask-s.Base, b.Active
	b.CountAccesses(set.Count)
	out.Pat = nil
	if p.Step == 4 {
		b.routines.LoadRows[4](out.data, unsafe.Add(s.mem, offset), &p.Delta[0], set.Lo, set.Hi, s.stride(s.Offset+offset))
	} else {
		b.routines.LoadSplats[4](out.data, unsafe.Add(s.mem, offset), &p.Delta[0], set.Lo, set.Hi, 0)
	}
}

// irregular is Run for all but whole rows of 32-bit words.
func (op *wordLoadOp) irregular(b *core, r *reg, s *inlineCache) {
	if op.pointers {
		b.notePointerLoad(op.loadOp)
	}
	var done bool
	if r.Pat != nil {
		done = op.patterned(b, r.Value, s)
	} else if op.Size == 4 && s.Size >= 4 && s.Size < engine.MaxWindow && s.Base%4 == 0 {
		done = op.gather(b, r, s)
	}
	if !done {
		op.loadOp.run(b)
	}
}

func (op *wordLoadOp) patterned(b *core, address lanes.Value, s *inlineCache) bool {
	p, set, size := address.Pat, b.Active, op.wordSize()
	start, active, all := op.startIn(b, s, address)
	rows := p.Rows && p.Step == uint32(size) && b.rowwise
	if !active || start < 0 && !rows {
		return false
	}
	b.CountAccesses(set.Count)
	if p == lanes.Flat {
		b.assign(&op.d, lanes.Uniform(hostmem.ReadWord(unsafe.Add(s.mem, start), int(size))))
		return true
	}
	out, keep := b.reg(&op.d), false
	if out.data == nil || b.MayKeep(&op.d) {
		_, keep = b.out(&op.d)
	}
	out.Pat = nil
	switch whole := all && (!keep || set.Dense()); {
	case rows && whole:
		b.routines.LoadRows[size](out.data, unsafe.Add(s.mem, start), &p.Delta[0], set.Lo, set.Hi, s.stride(s.Offset+uint64(start)))
	case whole && p.Rows && p.Step == 0 && b.rowwise:
		b.routines.LoadSplats[size](out.data, unsafe.Add(s.mem, start), &p.Delta[0], set.Lo, set.Hi, 0)
	case rows:
		b.routines.LoadMasked[size](out.data, s.mem, start, &p.Delta[0], set)
	default:
		op.gathers[0](out.data, unsafe.Add(s.mem, start), unsafe.Pointer(&p.Delta[0]), set, &b.list, ^uint64(0))
	}
	return true
}

type wordStoreOp struct {
	*storeOp
	value lower.Operand
}

func (op *storeOp) specialise() operation {
	if !op.movesWord() {
		return op
	}
	return &wordStoreOp{op, *op.data[0]}
}

func (op *wordStoreOp) run(b *core) {
	r, s := b.reg(&op.base), &b.caches[op.Index]
	if r.Pat == nil || s.epoch != b.CacheEpoch() || s.misses > maxMisses || s.spread != nil || b.ObservesAccesses() ||
		!op.patterned(b, r.Value, s) {
		op.storeOp.run(b)
	}
}

func (op *wordStoreOp) patterned(b *core, address lanes.Value, s *inlineCache) bool {
	p, set, size, value := address.Pat, b.Active, op.wordSize(), b.reg(&op.value)
	start, active, all := op.startIn(b, s, address)
	rows := p.Rows && p.Step == uint32(size) && b.rowwise
	if !active || start < 0 && !rows {
		return false
	}
	b.CountAccesses(set.Count)
	switch {
	case p == lanes.Flat || set.Count == 1:
		t := set.Highest()
		hostmem.WriteWord(unsafe.Add(s.mem, start+int(p.Delta[t])), int(size), value.get(t))
	case rows && all && set.Dense():
		b.routines.StoreRows[size](b.lanesOf(value), unsafe.Add(s.mem, start), &p.Delta[0], set.Lo, set.Hi, s.stride(s.Offset+uint64(start)))
	case rows && (start < 0 || !b.sparse()):
		b.routines.StoreMasked[size](b.lanesOf(value), s.mem, start, &p.Delta[0], set)
	default:
		op.scatters[0](b.lanesOf(value), unsafe.Add(s.mem, start), unsafe.Pointer(&p.Delta[0]), set, &b.list)
	}
	return true
}

// gather is the next commonest case: 32-bit words at addresses with no pattern.
func (op *wordLoadOp) gather(b *core, r *reg, s *inlineCache) bool {
	set, offsets := b.Active, b.offsets
	if r.class == lower.WideClass && b.sparse() {
		return op.gatherFew(b, r, s)
	}
	if !op.narrow(b, r, s.Base, s.Size) {
		return false
	}
	out, _ := b.out(&op.d)
	if middle := (set.Lo+set.Hi)*lanes.Warp/2 - lanes.Row/2; b.routines.Gather32 != nil && offsets[middle+1]-offsets[middle] == 4 {
		b.routines.Gather32(out.data, s.mem, &offsets[0], set)
	} else {
		gather[uint32, uint32](out.data, s.mem, unsafe.Pointer(&offsets[0]), set, &b.list, 1<<32-1)
	}
	b.CountAccesses(set.Count)
	return true
}

func (op *wordLoadOp) gatherFew(b *core, r *reg, s *inlineCache) bool {
	threads, offsets := b.list.Of(b.Active), unsafe.Pointer(&b.offsets[0])
	if !narrowFew(offsets, r.data, threads, s.Base-op.Offset, s.Size-4, 3) {
		return false
	}
	out, _ := b.out(&op.d)
	to, mem := out.data, s.mem
	for _, t := range threads {
		*vec.At[uint32](to, int(t)) = *(*uint32)(unsafe.Add(mem, *vec.At[uint32](offsets, int(t))))
	}
	b.CountAccesses(len(threads))
	return true
}

// wordSize returns Size, which is 4 or 8, in a way that spares the bounds checks on the routines' tables.
func (op *memoryOp) wordSize() uint64 { return op.Size % uint64(len(vec.Routines{}.LoadRows)) }
