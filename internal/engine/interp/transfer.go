package interp

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/hostmem"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/engine/interp/vec"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// A transferOp moves elements between consecutive addresses and registers.
type transferOp struct {
	memoryOp
	base       lower.Operand // what Base points to, which keeps it in the same cache lines
	element    int           // bytes
	signed     bool
	data       []*lower.Operand
	moveVector vec.VectorMover // if there is one for the vector that it moves
}

// vectorMover chooses from movers, if the registers are as wide as the elements.
func (op *transferOp) vectorMover(movers map[vec.VectorShape]vec.VectorMover) vec.VectorMover {
	if slices.ContainsFunc(op.data, func(o *lower.Operand) bool { return (o.Class == lower.WideClass) != (op.element == 8) }) {
		return nil
	}
	return movers[vec.VectorShape{Elements: len(op.data), Bytes: op.element}]
}

func newTransferOp(in *lower.Inst, movers map[vec.VectorShape]vec.VectorMover) *transferOp {
	attr := in.Attr.(*lower.Transfer)
	op := &transferOp{memoryOp: memoryOp(*in.Site), base: *in.Site.Base, element: attr.Element, signed: attr.Signed, data: attr.Data}
	op.Base = &op.base
	op.moveVector = op.vectorMover(movers)
	return op
}

func newLoadOp(in *lower.Inst) *loadOp {
	op := &loadOp{transferOp: newTransferOp(in, vec.Native.LoadVectors)}
	op.pointers = op.element == 8 && in.Attr.(*lower.Transfer).Integer
	for _, dst := range op.data {
		op.gathers = append(op.gathers, gatherFor(op.element, op.signed, dst.Class))
	}
	return op
}

func newStoreOp(in *lower.Inst) *storeOp {
	op := &storeOp{transferOp: newTransferOp(in, vec.Native.StoreVectors)}
	for _, src := range op.data {
		op.scatters = append(op.scatters, scatterFor(op.element, src.Class))
	}
	return op
}

func (op *transferOp) each(b *core, mem unsafe.Pointer, f func(t int, p unsafe.Pointer)) {
	b.EachAccess((*lower.Site)(&op.memoryOp), mem, f)
}

// notePointerLoad keeps the addresses that a load of 64-bit integers is about to read, for LoadedFrom.
func (b *core) notePointerLoad(op *loadOp) {
	kept, r := &b.caches[op.Index].addresses, b.reg(&op.base)
	if kept.data == nil && kept.Pat == nil {
		*kept = reg{Value: lanes.Uniform(0), class: r.class}
	}
	b.move(kept, r, b.Active, b.Active.Count < b.Live.Count && r.Pat == nil)
}

// value returns the element at p, as it goes into dst.
func (op *transferOp) value(p unsafe.Pointer, dst *lower.Operand) uint64 {
	x := hostmem.ReadWord(p, op.element)
	if spare := 64 - 8*op.element; op.signed {
		return uint64(int64(x<<spare)>>spare) & dst.Type.Mask()
	}
	return x
}

// copyWhole copies size bytes so that no other core's strong access sees part of them: libraries pack a
// flag and a value into one vector. shared is whichever of to and from is emulated memory.
func copyWhole(to, from, shared unsafe.Pointer, size uint64) {
	switch size {
	case 4:
		atomic.StoreUint32((*uint32)(to), atomic.LoadUint32((*uint32)(from)))
	case 8:
		atomic.StoreUint64((*uint64)(to), atomic.LoadUint64((*uint64)(from)))
	case 1, 2:
		hostmem.WriteWord(to, int(size), hostmem.ReadWord(from, int(size)))
	default:
		lock := hostmem.WideLock(shared)
		lock.Lock()
		copy(unsafe.Slice((*byte)(to), size), unsafe.Slice((*byte)(from), size))
		lock.Unlock()
	}
}

type loadOp struct {
	*transferOp
	gathers  []gatherFunc
	pointers bool // what it loads may be pointers
}

func (op *loadOp) run(b *core) {
	if op.pointers {
		b.notePointerLoad(op)
	}
	if mem := op.checkAll(b); mem != nil || op.Mode.Order != lower.Weak {
		op.load(b, mem)
	} else {
		op.eachObject(b, func(mem unsafe.Pointer) { op.load(b, mem) })
	}
}

func (op *loadOp) load(b *core, mem unsafe.Pointer) {
	switch a := b.LastAccess(); {
	case op.Mode.Order != lower.Weak:
		op.strong(b, mem)
	case mem == nil:
		op.each(b, nil, func(t int, p unsafe.Pointer) { op.receive(b, t, p) })
	case a.Pattern == lanes.Flat:
		for i, dst := range op.data {
			b.assign(dst, lanes.Uniform(op.value(unsafe.Add(mem, i*op.element), dst)))
		}
	case op.moveVector != nil && b.native && (b.Active.Dense() || a.Pattern != nil && !slices.ContainsFunc(op.data, b.MustKeep)):
		for i, dst := range op.data {
			out, _ := b.out(dst)
			b.fields[i] = out.data
		}
		op.moveVector(&b.fields, mem, &a.Offsets[0], b.Active.Lo, b.Active.Hi)
	default:
		for i, dst := range op.data {
			out, keep := b.reg(dst), false
			if out.data == nil || b.MayKeep(dst) {
				_, keep = b.out(dst)
			}
			out.Pat = nil
			if from := unsafe.Add(mem, i*op.element); a.Pattern == nil || !op.loadRows(b, out, from, keep && !b.Active.Dense()) {
				op.gathers[i](out.data, from, unsafe.Pointer(&a.Offsets[0]), b.Active, &b.list, dst.Type.Mask())
			}
		}
	}
}

func (op *loadOp) receive(b *core, t int, p unsafe.Pointer) {
	for i, dst := range op.data {
		b.flatten(b.reg(dst)).put(t, op.value(unsafe.Add(p, i*op.element), dst))
	}
}

// rows reports whether the access can be made a row of lanes at a time, with register r.
func (op *transferOp) rows(b *core, r *reg) bool {
	p := b.LastAccess().Pattern
	return p != nil && p.Rows && b.rowwise && (r.class == lower.WideClass) == (op.element == 8)
}

// stride returns how far the instruction has moved through global memory since it last ran. It will likely go
// as far again, and the CPU's own prefetcher does not follow a block's bursts.
func (op *transferOp) stride(b *core) int {
	if b.LastAccess().Space != ir.Global {
		return 0
	}
	return b.caches[op.Index].stride(b.LastAccess().Base)
}

func (s *inlineCache) stride(base uint64) int {
	stride := int(base - s.last)
	s.last = base
	if s.space == ir.Shared {
		return 0
	}
	return stride
}

// loadRows loads whole warps, inactive lanes too, if their addresses are regular.
func (op *loadOp) loadRows(b *core, out *reg, mem unsafe.Pointer, keep bool) bool {
	if !op.rows(b, out) || op.signed && op.element < 4 || keep && b.sparse() {
		return false
	}
	var move vec.RowMover
	switch p := b.LastAccess().Pattern; p.Step {
	case uint32(op.element):
		move = b.routines.LoadRows[op.element]
	case 0:
		move = b.routines.LoadSplats[op.element]
	}
	if move == nil {
		return false
	}
	to := out
	if keep {
		to = &b.spare[out.class]
		b.allocate(to)
		to.Pat = nil
	}
	move(to.data, mem, &b.LastAccess().Offsets[0], b.Active.Lo, b.Active.Hi, op.stride(b))
	if keep {
		b.move(out, to, b.Active, true)
	}
	return true
}

func (op *transferOp) movesOneWord() bool {
	return op.Size == 4 && len(op.data) == 1 && op.data[0].Class == lower.WordClass
}

// strong makes a load that may be polling for another thread's store.
func (op *loadOp) strong(b *core, mem unsafe.Pointer) {
	seen, held := uint64(0), unsafe.Pointer(&b.buffer)
	note := func(t int, p unsafe.Pointer) {
		b.buffer = engine.Payload{}
		copyWhole(held, p, p, op.Size)
		seen += engine.Seen(b.Addr(&op.Address, t), b.buffer[0]^b.buffer[1]*3^b.buffer[2]*5^b.buffer[3]*7)
	}
	if mem != nil && b.LastAccess().Pattern == lanes.Flat {
		note(b.Active.Lowest(), mem)
		seen *= uint64(b.Active.Count)
		for i, dst := range op.data {
			b.assign(dst, lanes.Uniform(op.value(unsafe.Add(held, i*op.element), dst)))
		}
	} else if a := b.LastAccess(); mem != nil && op.movesOneWord() {
		origin := b.Addr(&op.Address, b.Active.Lowest()) - uint64(a.Offsets[b.Active.Lowest()])
		out, _ := b.out(op.data[0])
		for _, t := range b.list.Of(b.Active) {
			offset := a.Offsets[t]
			word := atomic.LoadUint32((*uint32)(unsafe.Add(mem, offset)))
			*vec.At[uint32](out.data, int(t)) = word
			seen += engine.Seen(origin+uint64(offset), uint64(word))
		}
	} else {
		op.each(b, mem, func(t int, p unsafe.Pointer) {
			note(t, p)
			op.receive(b, t, held)
		})
	}
	b.Polled(seen)
}

type storeOp struct {
	*transferOp
	scatters []scatterFunc
}

func (op *storeOp) run(b *core) {
	if mem := op.checkAll(b); mem != nil || op.Mode.Order != lower.Weak {
		op.store(b, mem)
	} else {
		op.eachObject(b, func(mem unsafe.Pointer) { op.store(b, mem) })
	}
}

func (op *storeOp) store(b *core, mem unsafe.Pointer) {
	if mem == nil || op.Mode.Order != lower.Weak && !b.Private() {
		op.each(b, mem, func(t int, p unsafe.Pointer) { op.send(b, t, p) })
		return
	}
	a := b.LastAccess()
	if op.moveVector != nil && b.native && b.Active.Dense() {
		for i, src := range op.data {
			b.fields[i] = b.lanesOf(b.reg(src))
		}
		op.moveVector(&b.fields, mem, &a.Offsets[0], b.Active.Lo, b.Active.Hi)
		return
	}
	for i, src := range op.data {
		r, to := b.reg(src), unsafe.Add(mem, i*op.element)
		move := b.routines.StoreRows[op.element]
		switch rows := move != nil && op.rows(b, r) && a.Pattern.Step == uint32(op.element); {
		case rows && b.Active.Dense():
			move(b.lanesOf(r), to, &a.Offsets[0], b.Active.Lo, b.Active.Hi, op.stride(b))
		case rows && op.element >= 4 && !b.sparse():
			b.routines.StoreMasked[op.element](b.lanesOf(r), to, 0, &a.Offsets[0], b.Active)
		default:
			op.scatters[i](b.lanesOf(r), to, unsafe.Pointer(&a.Offsets[0]), b.Active, &b.list)
		}
	}
}

func (op *storeOp) send(b *core, t int, p unsafe.Pointer) {
	to := p
	if op.Mode.Order != lower.Weak {
		to = unsafe.Pointer(&b.buffer)
	}
	for i, src := range op.data {
		hostmem.WriteWord(unsafe.Add(to, i*op.element), op.element, b.reg(src).get(t))
	}
	if to != p {
		copyWhole(p, to, p, op.Size)
	}
}
