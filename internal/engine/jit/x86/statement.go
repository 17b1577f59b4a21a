package x86

import "unsafe"

func macro(emit func(*writer, *Node), memory []Memory, args ...*Node) *Node {
	return (&Node{emit: emit, memory: memory, Args: args}).derived()
}

func statement(emit func(*writer, *Node), memory []Memory, args ...*Node) *Node {
	n := macro(emit, memory, args...)
	n.statement = true
	return n
}

// GatherCost is how many simple instructions take as long as a gather.
const GatherCost = 30

func (n *Node) costing(extra int32) *Node {
	n.extraCost = extra
	return n
}

// ByteSigns returns, in every lane, the word of the sign bits of a's bytes.
func ByteSigns(a *Node) *Node {
	return macro(func(w *writer, n *Node) {
		w.vex(byteSigns, int(rax), 0, register(w.inRegister(a)))
		out := w.result(n)
		w.vex(fromGeneral, out, 0, register(rax))
		w.vex(VPBROADCASTD.encoding, out, 0, register(out))
	}, nil, a)
}

// Lookup returns the words at the given indices from table, which must all exist.
func Lookup(table *int32, indices *Node) *Node {
	base := At(table)
	n := macro(func(w *writer, n *Node) {
		index, out, scratch := w.inRegister(indices), w.spare(), w.spare()
		w.gather(out, index, scratch, w.address(base).indexed(rax, 4), 4)
		w.consume(n)
		w.assign(n, out)
	}, []Memory{base}, indices).costing(GatherCost)
	n.Table = unsafe.Pointer(table)
	return n
}

// Broadcast returns the instruction that fills a vector with an element of 1, 2, 4 or 8 bytes.
func Broadcast(size int) *Op {
	return [...]*Op{1: VPBROADCASTB, 2: VPBROADCASTW, 4: VPBROADCASTD, 8: VPBROADCASTQ}[size]
}

// gather reads an element for each lane of index, which it puts in rax for from. It does so lane by lane, since
// VPGATHERDD runs in microcode on many CPUs, and then takes several times as long.
func (w *writer) gather(out, index, scratch int, from operand, size int) {
	if w.indices == nil {
		w.indices = new(w.program.Reserve(VectorBytes))
	}
	w.vex(storeVector, index, 0, w.address(*w.indices))
	w.vex(toGeneral, index, 0, register(rax))
	w.vex(Broadcast(size).encoding, out, 0, from)
	for lane := 1; lane < Lanes; lane++ {
		w.loadScalar(rax, w.address(w.indices.Plus(4*lane)), 4)
		w.vex(Broadcast(size).encoding, scratch, 0, from)
		w.vex(VPBLENDD.encoding, out, out, register(scratch), 1<<lane)
	}
}

// unlessConsecutive emits a jump that is taken unless the offsets rise by step. It leaves the first in rax.
func (w *writer) unlessConsecutive(offsets, scratch int, step uint32) (jump int) {
	w.vex(VPBROADCASTD.encoding, scratch, 0, register(offsets))
	w.vex(VPADDD.encoding, scratch, scratch, w.constant(*Ramp(step).Words))
	w.vex(VPCMPEQD.encoding, scratch, scratch, register(offsets))
	w.vex(byteSigns, int(rax), 0, register(scratch))
	w.scalar(addByte, false, 0, register(rax), 1)
	jump = w.jump(ifNotZero)
	w.vex(toGeneral, offsets, 0, register(rax))
	return jump
}

// Gather returns the elements of 1, 2 or 4 bytes at the given offsets from base, which has no index. The rest of each
// lane is arbitrary. If the elements may be consecutive, it tests for that.
func Gather(base Memory, offsets *Node, size int, maybeConsecutive bool) *Node {
	return macro(func(w *writer, n *Node) {
		index, out, scratch := w.inRegister(offsets), w.spare(), w.spare()
		from := w.address(base).indexed(rax, 1)
		var done []int
		if maybeConsecutive {
			scattered := w.unlessConsecutive(index, scratch, uint32(size))
			w.vex([...]encoding{1: VPMOVZXBD.encoding, 2: VPMOVZXWD.encoding, 4: loadVector}[size], out, 0, from)
			done = append(done, w.jump(always))
			w.land(scattered)
		}
		w.gather(out, index, scratch, from, size)
		w.land(done...)
		w.consume(n)
		w.assign(n, out)
	}, []Memory{base}, offsets).costing(GatherCost)
}

// Store writes the first 8, 16 or 32 bytes of a vector.
func Store(to Memory, size int, value *Node) *Node {
	return statement(func(w *writer, n *Node) {
		w.rescue(n)
		r := w.inRegister(value)
		w.store(w.address(to), size, r)
	}, []Memory{to}, value)
}

func (w *writer) store(to operand, size, r int) {
	switch size {
	case VectorBytes:
		w.vex(storeVector, r, 0, to)
	case VectorBytes / 2:
		w.vex(storeHalf, r, 0, to)
	default:
		w.vex(storeQuarter, r, 0, to)
	}
}

// StoreSigns writes the byte of the sign bits of a vector's lanes.
func StoreSigns(to Memory, value *Node) *Node {
	return statement(func(w *writer, _ *Node) {
		w.vex(laneSigns, int(rax), 0, register(w.inRegister(value)))
		w.scalar(storeByte, false, rax, w.address(to))
	}, []Memory{to}, value)
}

// Overwriting notes that a store destroys what old, which may be nil, reads from memory. It returns the store.
func (n *Node) Overwriting(old *Node) *Node {
	n.overwrite = old
	return n
}

// rescue takes what a store overwrites out of its way, if that is still needed.
func (w *writer) rescue(store *Node) {
	if old := store.overwrite; old != nil && old.isLoad() && len(old.uses) > 0 && !old.spilled {
		w.inRegister(old)
		old.home = nil
	}
}

// StoreImmediate writes a number of 1 or 8 bytes.
func StoreImmediate(to Memory, size int, value uint64) *Node {
	return statement(func(w *writer, _ *Node) {
		if size == 1 {
			w.scalar(storeByteImmediate, false, 0, w.address(to), byte(value))
			return
		}
		w.loadImmediate(rax, value)
		w.storeScalar(w.address(to), size)
	}, []Memory{to})
}

func (w *writer) loadScalar(r general, from operand, size int) {
	w.scalar([...]scalarOp{1: loadByte, 2: loadShort, 4: load, 8: load}[size], size == 8, r, from)
}

func (w *writer) storeScalar(to operand, size int) {
	switch size {
	case 1:
		w.scalar(storeByte, false, rax, to)
	case 2:
		w.bytes(shortOperands)
		fallthrough
	default:
		w.scalar(store, size == 8, rax, to)
	}
}

// Copy moves 1, 2, 4, 8 or 16 bytes.
func Copy(to, from Memory, size int) *Node {
	return statement(func(w *writer, _ *Node) {
		if size > 8 {
			r := w.spare()
			w.vex(loadHalf, r, 0, w.address(from))
			w.store(w.address(to), size, r)
			return
		}
		w.loadScalar(rax, w.address(from), size)
		w.storeScalar(w.address(to), size)
	}, []Memory{to, from}).costing(2)
}

// AddWord adds 32 bits to others, with no lock.
func AddWord(to, from Memory) *Node {
	return statement(func(w *writer, _ *Node) {
		w.loadScalar(rax, w.address(from), 4)
		w.scalar(addTo, false, rax, w.address(to))
	}, []Memory{to, from}).costing(3)
}

// UpdateByte replaces the byte at m with itself, and one word, or another.
func UpdateByte(m, and, or Memory) *Node {
	return statement(func(w *writer, _ *Node) {
		w.loadScalar(rax, w.address(m), 1)
		w.scalar(andWith, false, rax, w.address(and))
		w.scalar(orWith, false, rax, w.address(or))
		w.storeScalar(w.address(m), 1)
	}, []Memory{m, and, or})
}

// StoreIfConsecutive ends the work on a row if the offsets from base rise by size. It first writes there the
// 8 × size bytes of image.
func StoreIfConsecutive(base Memory, offsets *Node, size int, image []*Node) *Node {
	return statement(func(w *writer, _ *Node) {
		for _, part := range image {
			w.inRegister(part)
		}
		index, scratch := w.inRegister(offsets), w.spare()
		to := w.address(base).indexed(rax, 1)
		scattered := w.unlessConsecutive(index, scratch, uint32(size))
		for _, part := range image {
			w.store(to, min(Lanes*size, VectorBytes), part.reg)
			to.offset += VectorBytes
		}
		w.continues = append(w.continues, w.jump(always))
		w.land(scattered)
	}, []Memory{base}, append([]*Node{offsets}, image...)...)
}

// SkipRowUnless ends the work on a row if mask is all zeros.
func SkipRowUnless(mask *Node) *Node {
	return statement(func(w *writer, _ *Node) {
		r := w.inRegister(mask)
		w.vex(testBits, r, 0, register(r))
		w.continues = append(w.continues, w.jump(ifZero))
	}, nil, mask)
}

// Count adds to the 64-bit counter the number of lanes in mask, times a factor below 128.
func Count(counter Memory, mask *Node, factor int) *Node {
	return statement(func(w *writer, _ *Node) {
		w.vex(laneSigns, int(rax), 0, register(w.inRegister(mask)))
		w.bytes(repeat)
		w.scalar(populationCount, false, rax, register(rax))
		w.scalar(multiplyByByte, false, rax, register(rax), byte(factor))
		w.scalar(addTo, true, rax, w.address(counter))
	}, []Memory{counter}, mask)
}

// Prefetch asks for memory to be brought into the cache. It need not exist.
func Prefetch(m Memory) *Node {
	return statement(func(w *writer, _ *Node) { w.scalar(prefetch, false, 0, w.address(m)) }, []Memory{m})
}

// RepeatIf starts the code again if test is not all zeros and the 64-bit counter is not zero. It then takes one from that.
func RepeatIf(test *Node, counter Memory) *Node {
	return statement(func(w *writer, _ *Node) {
		const minusOne = 0xFF
		r := w.inRegister(test)
		w.setControl(0)
		w.vex(testBits, r, 0, register(r))
		finished := w.jump(ifZero)
		w.compare(counter, 0)
		spent := w.jump(ifZero)
		w.scalar(addByte, true, 0, w.address(counter), minusOne)
		w.aim(w.jump(always), 0)
		w.land(finished, spent)
	}, []Memory{counter}, test)
}

func (w *writer) fail(c condition, result int) {
	w.failures[result] = append(w.failures[result], w.jump(c))
}

// FailIfAny makes the code return a result, which is not zero, if a and b have a bit in common.
func FailIfAny(a, b *Node, result int) *Node {
	return statement(func(w *writer, _ *Node) {
		r := w.inRegister(a)
		w.vex(testBits, r, 0, w.anywhere(b))
		w.fail(ifNotZero, result)
	}, nil, a, b)
}

// FailUnlessEqual makes the code return a result unless the 64 bits at m have the given value.
func FailUnlessEqual(m Memory, value uint64, result int) *Node {
	return statement(func(w *writer, _ *Node) {
		w.compare(m, value)
		w.fail(ifNotZero, result)
	}, []Memory{m})
}

// FailIfNil makes the code return a result if the pointer at m is nil.
func FailIfNil(m Memory, result int) *Node {
	return statement(func(w *writer, _ *Node) {
		w.compare(m, 0)
		w.fail(ifZero, result)
	}, []Memory{m})
}

func (w *writer) compare(m Memory, value uint64) {
	if value == 0 {
		w.scalar(compareByte, true, 0, w.address(m), 0)
		return
	}
	w.loadImmediate(rax, value)
	w.scalar(compareWith, true, rax, w.address(m))
}
