package x86

import (
	"slices"
	"unsafe"
)

const vectorRegisters = 16

var pointerRegisters = []general{rdx, r8, r9, r10, r11, r14}

// An allocation is where a node's value is while its body is being written.
type allocation struct {
	live, scheduled bool
	saved           bool // it goes to its home as soon as it is made, and keeps that
	resident        bool // it is in reg
	spilled         bool // home is a spill slot of its own
	useCount        int32
	reg             int
	home            *Memory // where else it is, if anywhere
	uses            []int   // the positions, in the body's order, of the nodes that have yet to read it
}

// A writer writes the code of a program, one body after another. It spills the vector whose next use is farthest away.
type writer struct {
	assembler
	program *Program

	vectors    [vectorRegisters]*Node
	locked     uint16 // the vector registers that the current node uses
	freeSpills []*Memory
	indices    *Memory         // where gathers keep theirs
	pointers   []loadedPointer // least recently used first
	control    Control

	// What the current loop keeps in registers throughout.
	hoistedVectors  uint16
	hoistedPointers []*Pointer // in the first of pointerRegisters

	controlled bool          // some instruction has changed MXCSR
	failures   map[int][]int // the jumps to be taken, by the result that they return
	continues  []int         // the jumps to the next row
	alive      []unsafe.Pointer
}

type loadedPointer struct {
	pointer *Pointer
	in      general
}

// write emits the nodes of one body, which are in order.
func (w *writer) write(order []*Node) {
	w.pointers = w.pointers[:0]
	for _, r := range pointerRegisters[len(w.hoistedPointers):] {
		w.pointers = append(w.pointers, loadedPointer{in: r})
	}
	findUses(order)
	for _, n := range order {
		w.locked = w.hoistedVectors
		for _, arg := range n.Args {
			if arg.resident {
				w.locked |= 1 << arg.reg
			}
		}
		if n.Op != nil {
			w.instruction(n)
		} else {
			n.emit(w, n)
		}
		if n.statement {
			w.consume(n)
			continue
		}
		if n.saved {
			n.home = new(w.program.Reserve(VectorBytes))
			w.vex(storeVector, n.reg, 0, w.address(*n.home))
		}
		if len(n.uses) == 0 {
			w.release(n)
		}
	}
}

func findUses(order []*Node) {
	total := 0
	for _, n := range order {
		total += len(n.Args)
		for _, arg := range n.Args {
			arg.useCount++
		}
	}
	room := make([]int, total)
	for i, n := range order {
		for _, arg := range n.Args {
			if count := arg.useCount; count > 0 {
				arg.uses, room, arg.useCount = room[:0:count], room[count:], 0
			}
			arg.uses = append(arg.uses, i)
		}
	}
}

// consume notes that n has read its sources, and frees those that nothing else reads.
func (w *writer) consume(n *Node) {
	for _, arg := range n.Args {
		arg.uses = arg.uses[1:]
		if len(arg.uses) == 0 {
			w.release(arg)
		}
	}
}

func (w *writer) release(n *Node) {
	if n.resident && w.hoistedVectors&(1<<n.reg) == 0 {
		w.vectors[n.reg], n.resident = nil, false
		w.locked &^= 1 << n.reg
	}
	if n.spilled {
		w.freeSpills = append(w.freeSpills, n.home)
		n.home, n.spilled = nil, false
	}
}

// spare returns a vector register that holds nothing, and locks it for the current node.
func (w *writer) spare() int {
	best, farthest := -1, -1
	for r, n := range w.vectors {
		switch {
		case w.locked&(1<<r) != 0:
		case n == nil:
			w.locked |= 1 << r
			return r
		case n.uses[0] > farthest:
			best, farthest = r, n.uses[0]
		}
	}
	victim := w.vectors[best]
	if victim.home == nil && victim.Words == nil {
		if last := len(w.freeSpills) - 1; last >= 0 {
			victim.home, w.freeSpills = w.freeSpills[last], w.freeSpills[:last]
		} else {
			victim.home = new(w.program.Reserve(VectorBytes))
		}
		victim.spilled = true
		w.vex(storeVector, best, 0, w.address(*victim.home))
	}
	w.vectors[best], victim.resident = nil, false
	w.locked |= 1 << best
	return best
}

func (w *writer) assign(n *Node, r int) {
	w.vectors[r] = n
	n.reg, n.resident = r, true
}

// result returns the register for n's value, which may be that of a source that it reads for the last time.
func (w *writer) result(n *Node) int {
	w.consume(n)
	w.assign(n, w.spare())
	return n.reg
}

// inRegister returns a register that holds n.
func (w *writer) inRegister(n *Node) int {
	if !n.resident {
		r := w.spare()
		w.vex(loadVector, r, 0, w.anywhere(n))
		w.assign(n, r)
	}
	return n.reg
}

// anywhere returns where n is. No other address may be taken before it is used, but for one in the frame.
func (w *writer) anywhere(n *Node) operand {
	switch {
	case n.resident:
		return register(n.reg)
	case n.Words != nil:
		return w.constant(*n.Words)
	}
	return w.address(*n.home)
}

// address returns m as an operand, once it has loaded the pointers that it needs.
func (w *writer) address(m Memory) operand {
	if m.of != nil {
		m.Base, m.Offset = m.of.home.Base, m.Offset+m.of.home.Offset
	}
	o := at(w.pointer(m.Base), m.Offset)
	switch {
	case m.Index != nil:
		return o.indexed(w.pointer(m.Index), m.Index.scale)
	case m.Stride == listRowBytes:
		return o.indexed(r13, 1)
	case m.Stride >= VectorBytes:
		return o.indexed(rcx, m.Stride/VectorBytes)
	case m.Stride > 0:
		return o.indexed(rbx, m.Stride)
	}
	return o
}

func (w *writer) pointer(p *Pointer) general {
	if p.fixed != rax {
		return p.fixed
	}
	if i := slices.Index(w.hoistedPointers, p); i >= 0 {
		return pointerRegisters[i]
	}
	i := slices.IndexFunc(w.pointers, func(l loadedPointer) bool { return l.pointer == p })
	if i < 0 {
		i = 0
		var from operand
		if p.from != nil {
			from = w.address(*p.from) // which makes other pointers the most recently used
		}
		w.loadPointer(w.pointers[0].in, p, from)
	}
	r := w.pointers[i].in
	w.pointers = append(slices.Delete(w.pointers, i, i+1), loadedPointer{p, r})
	return r
}

// loadPointer sets r to p, which if it is in memory is at from.
func (w *writer) loadPointer(r general, p *Pointer, from operand) {
	if p.from != nil {
		w.loadScalar(r, from, p.size)
		return
	}
	w.alive = append(w.alive, p.address)
	w.loadImmediate(r, uint64(uintptr(p.address)))
}

func (w *writer) setControl(c Control) {
	const extension = 2
	if c != w.control {
		w.control, w.controlled = c, true
		w.vex(loadControl, extension, 0, w.constant([Lanes]uint32{uint32(DefaultControl | c)}))
	}
}

func (w *writer) instruction(n *Node) {
	op, args := n.Op, n.Args
	if op.float {
		w.setControl(n.control)
	}
	var immediate []byte
	if n.Immediate != nil {
		immediate = []byte{*n.Immediate}
	}
	var first, last *Node
	switch {
	case op.format == shift:
		source := w.inRegister(args[0])
		w.vex(op.encoding, int(op.extension), w.result(n), register(source), immediate...)
		return
	case op.format == extract:
		source := w.inRegister(args[0])
		w.vex(op.encoding, source, 0, register(w.result(n)), immediate...)
		return
	case len(n.memory) > 0 && len(args) > 0:
		first = args[0]
	case len(n.memory) > 0:
	case op.format == unary:
		last = args[0]
	case op.commutative && args[1].resident && !args[0].resident:
		first, last = args[1], args[0]
	default:
		first, last = args[0], args[1]
	}

	second, out := 0, -1
	if first != nil {
		second = w.inRegister(first)
	}
	if last != nil && len(last.uses) > 1 && slices.Contains(w.vectors[:], nil) {
		w.inRegister(last)
	}
	switch op.format {
	case blend:
		immediate = []byte{byte(w.inRegister(args[2])) << 4}
	case accumulate:
		if addend := args[2]; addend.resident && len(addend.uses) == 1 && w.hoistedVectors&(1<<addend.reg) == 0 {
			out = addend.reg
		} else {
			out = w.spare()
			w.vex(loadVector, out, 0, w.anywhere(addend))
		}
	}
	// A source in a spill slot gives that up as the result is placed, so room for the result is made first.
	if out < 0 && (last == nil || !last.resident) {
		out = w.spare()
	}
	var source operand
	if last != nil {
		source = w.anywhere(last)
	} else {
		source = w.address(n.memory[0])
	}
	if out < 0 {
		out = w.result(n)
	} else {
		w.consume(n)
		w.assign(n, out)
	}
	w.vex(op.encoding, out, second, source, immediate...)
}
