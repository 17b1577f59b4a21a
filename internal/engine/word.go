package engine

import (
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/lanes"
	"github.com/ptxemu/ptxemu/internal/vec"
)

// A wordLoadOp is the commonest load, of one 32-bit word to a 32-bit register. It has the commonest case of that
// written out: an address with a pattern, in the object that the instruction went to last, with nothing watching.
type wordLoadOp struct {
	*loadOp
	d Operand
}

func (op *loadOp) specialise() Op {
	if op.size != 4 || len(op.data) != 1 || op.data[0].class != wordClass || op.mode.Order != Weak {
		return op
	}
	return &wordLoadOp{op, *op.data[0]}
}

func (op *wordLoadOp) Run(b *Block) {
	at := &op.memoryOp
	r, out, s := b.reg(&at.base), b.reg(&op.d), &b.sites[at.site]
	p := r.Pat
	if p == nil && s.stamp == b.stamp && s.roams <= roaming && len(b.accessors) == 0 && op.gather(b, r, s) {
		return
	}
	if p == nil || p == lanes.Flat || s.stamp != b.stamp || !at.fits(&s.extent, r.Value) ||
		len(b.accessors) > 0 || out.data == nil || b.shares(&op.d) {
		op.loadOp.Run(b)
		return
	}
	offset, set := (r.Base+at.Offset)&at.mask-s.base, b.Active
	mem, rows := unsafe.Add(s.mem, offset), p.Rows && b.rowwise
	b.accesses, out.Pat = b.accesses+uint64(set.Count), nil
	switch {
	case rows && p.Step == 4:
		b.kit.LoadRows[4](out.data, mem, &p.Delta[0], set.Lo, set.Hi, s.stride(s.offset+offset))
	case rows && p.Step == 0:
		b.kit.LoadSplats[4](out.data, mem, &p.Delta[0], set.Lo, set.Hi, 0)
	default:
		gather[uint32, uint32](out.data, mem, unsafe.Pointer(&p.Delta[0]), set, &b.list, 1<<32-1)
	}
}

// gather is the next commonest case: 64-bit addresses with no pattern, for few threads in each warp.
func (op *wordLoadOp) gather(b *Block, r *reg, s *site) bool {
	if r.class != wideClass || s.size < 4 || s.size >= maxWindow || s.base%4 != 0 || b.Active.Count > 12*(b.Active.Hi-b.Active.Lo) {
		return false
	}
	threads, offsets := b.list.Of(b.Active), unsafe.Pointer(&b.offsets[0])
	if !narrowFew(offsets, r.data, threads, s.base-op.Offset, s.size-4, 3) {
		return false
	}
	out, _ := b.out(&op.d)
	to, mem := out.data, s.mem
	for _, t := range threads {
		*vec.At[uint32](to, int(t)) = *(*uint32)(unsafe.Add(mem, *vec.At[uint32](offsets, int(t))))
	}
	b.accesses += uint64(len(threads))
	return true
}
