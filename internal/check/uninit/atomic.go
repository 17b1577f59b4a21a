package uninit

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// Atomics on bytes, halves and bit fields are made of atomics on their words, and the rest of such a word may be anything.
// So those that can leave a part of a word as it was are followed bit by bit. Any other uses all that it finds.

// An atomicKind is how an atomic treats the bits of its word.
type atomicKind uint8

const (
	wholeWord atomicKind = iota
	atomicExchange
	atomicCAS
	atomicAnd
	atomicOr
	atomicXor
	packedAdd
)

var atomicKinds = map[string]atomicKind{
	"exch": atomicExchange, "cas": atomicCAS, "and": atomicAnd, "or": atomicOr, "xor": atomicXor, "f16x2": packedAdd, "bf16x2": packedAdd,
}

func atomicKindOf(in *lower.Inst) atomicKind {
	for _, mod := range in.Source.Mods {
		if kind, listed := atomicKinds[mod]; listed && (kind != packedAdd || slices.Contains(in.Source.Mods, "add")) {
			return kind
		}
	}
	return wholeWord
}

// atomicOperands returns a register for each word of an atomic's access, and for a cas those that it compares with.
func atomicOperands(in *lower.Inst) (data, compared []*lower.Operand) {
	if in.Op != lower.OpAtomic {
		return in.Src[len(in.Src)-1:], nil
	}
	if data = in.Src[1:]; atomicKindOf(in) == atomicCAS {
		return data[len(data)/2:], data[:len(data)/2]
	}
	return data, nil
}

// carriedOperands holds the taints of an atomic's operands that are no use, from before its results replace them until its access.
type carriedOperands struct {
	inst   *lower.Inst
	step   uint64
	taints map[threadOperand]taint
}

type threadOperand struct {
	thread int
	slot   int32
}

// checkAtomicOperands reports an atomic's undefined operands, but for those that may be the rest of a word.
func (s *registerTracker) checkAtomicOperands(b *engine.Block, in *lower.Inst, f *registerFile) {
	kind := atomicKindOf(in)
	data, compared := atomicOperands(in)
	operands, used := slices.Concat(compared, data), lanes.Set{}
	s.carried = carriedOperands{inst: in, step: s.step, taints: map[threadOperand]taint{}}
	for t := range b.Active.All() {
		if kind == wholeWord || !isPartlyDefined(f, data, t) && !isPartlyDefined(f, compared, t) {
			used.Add(t)
			continue
		}
		for _, o := range operands {
			v := f.get(o, t)
			s.carried.taints[threadOperand{t, o.Slot}] = v
			if kind == atomicCAS && v.bits != 0 {
				s.memory.exemptLoads(v.origin.inst, in)
			}
		}
	}
	s.useIn(&used, b, f, combined, operands...)
}

// isPartlyDefined reports whether some registers have both defined and undefined bits in thread t.
func isPartlyDefined(f *registerFile, operands []*lower.Operand, t int) bool {
	var defined, undefined uint64
	for _, o := range operands {
		bits := f.get(o, t).bits
		defined, undefined = defined|o.Type.Mask()&^bits, undefined|bits
	}
	return defined != 0 && undefined != 0
}

// carries reports whether the current instruction is an atomic that has carried operands.
func (s *registerTracker) carries(b *engine.Block) bool {
	return len(s.carried.taints) > 0 && s.carried.step == s.step && s.carried.inst == b.Inst()
}

// An update is what one thread's atomic does to one word.
type update struct {
	kind                 atomicKind
	size                 uint64
	found, data, compare taint
	value, compared      uint64 // in the registers of data and compare
}

// isUse reports whether the update computes with undefined bits of the word.
func (u *update) isUse() bool {
	undefined := u.found.bits
	switch u.kind {
	case atomicExchange:
		return false
	case atomicCAS: // a loop compares with, and puts back, the undefined bits that it has read
		return undefined&^u.compare.bits != 0 || undefined&u.data.bits&(u.value^u.compared) != 0
	case atomicAnd:
		return undefined == bytesMask(u.size) && u.value&undefined != 0
	case atomicOr, atomicXor:
		for i := range u.size {
			if operand := byte(u.value >> (8 * i)); byte(undefined>>(8*i)) == 0xff && operand != 0 && (operand != 0xff || u.kind == atomicXor) {
				return true
			}
		}
		return undefined == bytesMask(u.size)
	case packedAdd:
		const half, magnitude = 0xffff, 0x7fff
		return undefined&half != 0 && u.value&magnitude != 0 || undefined>>16 != 0 && u.value>>16&magnitude != 0
	}
	return undefined != 0
}

// result returns the bits of the word that stay undefined, and those that the operand makes so. A cas that fails will be tried again.
func (u *update) result() (kept, added uint64) {
	switch u.kind {
	case atomicExchange:
		return 0, u.data.bits
	case atomicCAS:
		return u.found.bits & u.data.bits, 0
	case atomicAnd:
		return u.found.bits & u.value, u.data.bits
	case atomicOr:
		return u.found.bits &^ u.value, u.data.bits
	}
	return u.found.bits, u.data.bits
}

// atomic judges an atomic whose memory or operands are not wholly defined. What it reports stays undefined, and so is the
// old value that it returns: a counter that was never cleared goes on giving wild indices.
func (tr *tracker) atomic(b *engine.Block, in *lower.Inst, a *engine.Access) {
	s, kind := attach(a.Backing, all), atomicKindOf(in)
	s.recordWidth(a)
	if kind == wholeWord {
		for t, used := range tr.useMemory(b, a, s, updated) {
			tr.returnReported(b, t, used)
		}
		return
	}
	if a.Space == ir.Global {
		s.atomicMu.Lock()
		defer s.atomicMu.Unlock()
	}
	r := reader{tracker: tr, block: b, access: a, shadow: s}
	if len(in.Dst) > 0 {
		r.load(in)
	}
	data, compared := atomicOperands(in)
	for t := range a.Threads.All() {
		for i, o := range data {
			u := update{kind: kind, size: a.Size / uint64(len(data)), value: b.Get(o, t), data: tr.carriedTaint(b, t, o)}
			if compared != nil {
				u.compared, u.compare = b.Get(compared[i], t), tr.carriedTaint(b, t, compared[i])
			}
			offset := uint64(i) * u.size
			u.found = r.value(t, offset, u.size)
			if u.isUse() {
				tr.returnReported(b, t, tr.reportAny(b, t, u.found, updated))
				break
			}
			tr.apply(b, a, t, offset, &u)
		}
	}
}

func (tr *tracker) carriedTaint(b *engine.Block, t int, o *lower.Operand) taint {
	if !tr.registers.carries(b) {
		return taint{}
	}
	return tr.registers.carried.taints[threadOperand{t, o.Slot}]
}

// returnReported makes the results of thread t's atomic undefined, with the origin of a value that has been reported.
func (tr *tracker) returnReported(b *engine.Block, t int, used *origin) {
	for _, dst := range b.Inst().Dst {
		if !dst.Dead && used != nil {
			tr.followRegisters(b).file(b.Frame()).set(dst, t, taint{bits: dst.Type.Mask(), origin: used, computed: true})
		}
	}
}

// apply changes the shadow of the word at an offset in thread t's part of the access.
func (tr *tracker) apply(b *engine.Block, a *engine.Access, t int, offset uint64, u *update) {
	kept, added := u.result()
	s, at := attach(a.Backing, all), position(a, t)+offset
	for i := range u.size {
		switch bits := (kept | added) >> (8 * i) & 0xff; {
		case byte(added>>(8*i)) != 0:
			s.define(at+i, 1)
			tr.storeTaint(b, a, t, offset+i, 1, u.data.with(bits))
		case bits == u.found.bits>>(8*i)&0xff:
		case bits == 0:
			s.define(at+i, 1)
		default:
			unloaded := *u.found.origin
			unloaded.inst = nil
			tr.markUndefined(a.Backing, at+i, 1, taint{bits: bits, origin: &unloaded, computed: u.found.computed})
		}
	}
}
