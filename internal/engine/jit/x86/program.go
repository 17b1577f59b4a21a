package x86

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
)

// A Step is a place in a body, with the statements that run there. Expressions in it are computed there if anything
// needs them. Those that are in no step are computed where they are first needed.
type Step []*Node

// A Body is straight-line code that runs once, or for each row of Threads.
type Body struct {
	Steps []*Step

	// Rows is how many rows each trip of the loop does: 1 or a whole warp's. It is zero for code that runs once.
	Rows int
	// Sparse says that a trip whose first row has no thread is to be skipped. Otherwise every row of the set's warps is done.
	Sparse bool
	// Packed, if set, is the place in the Frame of a number of rows. Threads is then a list of 16-bit indices to fill them.
	Packed *Memory
	// Resumes says that the code returns before this body, and goes on from here when it is called at Code.Resume.
	Resumes bool

	order []*Node
}

// Add appends a step.
func (b *Body) Add(nodes ...*Node) {
	b.Steps = append(b.Steps, new(Step(nodes)))
}

// A Program is bodies that run one after another. They share only memory, and what the prologue computes.
type Program struct {
	Prologue Body
	Bodies   []*Body

	// FrameBytes is how much of the Frame is in use. It must be a multiple of VectorBytes.
	FrameBytes int
}

// Reserve returns some whole vectors of the Frame.
func (p *Program) Reserve(bytes int) Memory {
	p.FrameBytes += bytes
	return Frame.Plus(p.FrameBytes - bytes)
}

func markLive(n *Node) {
	if n.live {
		return
	}
	n.live = true
	for _, arg := range n.Args {
		markLive(arg)
	}
	for _, m := range n.memory {
		m.needs(markLive)
	}
}

// schedule appends n to the order of b, after whatever it needs.
func (p *Program) schedule(b *Body, n *Node) {
	switch {
	case n.Words != nil:
		return
	case b != &p.Prologue && !n.varies && !n.statement:
		n.saved = true
		b = &p.Prologue
	}
	if n.scheduled {
		return
	}
	n.scheduled = true
	for _, arg := range n.Args {
		p.schedule(b, arg)
	}
	for _, m := range n.memory {
		m.needs(func(needed *Node) {
			needed.saved = true
			p.schedule(b, needed)
		})
	}
	if old := n.overwrite; old != nil && old.live {
		p.schedule(b, old)
	}
	if n.isLoad() {
		n.home = &n.memory[0]
	} else {
		b.order = append(b.order, n)
	}
}

// Assemble returns the program's machine code, which returns zero unless a statement has it fail.
func (p *Program) Assemble() *Assembly {
	bodies := append([]*Body{&p.Prologue}, p.Bodies...)
	for _, b := range bodies {
		for _, step := range b.Steps {
			for _, n := range *step {
				if n.statement {
					markLive(n)
				}
			}
		}
	}
	for _, b := range bodies {
		for _, step := range b.Steps {
			for _, n := range *step {
				if n.live && (n.statement || n.varies || b == &p.Prologue) {
					p.schedule(b, n)
				}
			}
		}
	}

	w := &writer{program: p, failures: map[int][]int{}}
	w.poolIndex = map[[Lanes]uint32]int{}
	out := &Assembly{}
	for _, b := range bodies {
		if b.Resumes {
			w.leave(0)
			out.resume = len(w.code)
		}
		switch {
		case len(b.order) == 0:
		case b.Rows == 0:
			w.write(b.order)
		default:
			w.loop(b)
			for _, n := range b.order {
				out.Cost += 1 + int(n.extraCost)
			}
		}
	}
	w.leave(0)
	for _, result := range slices.Sorted(maps.Keys(w.failures)) {
		w.land(w.failures[result]...)
		if w.controlled {
			w.control = ^w.control // it is not known
		}
		w.leave(result)
	}
	out.code, out.alive = w.finish(), w.alive
	return out
}

func (w *writer) leave(result int) {
	const ret = 0xC3
	w.setControl(0)
	w.loadImmediate(rax, uint64(result))
	w.vexPrefix(zeroUpper, 0, 0)
	w.bytes(ret)
}

const rowsPerWarp = lanes.Warp / Lanes

var (
	firstWarp = at(r12, int(unsafe.Offsetof(lanes.Set{}.Lo)))
	endWarp   = at(r12, int(unsafe.Offsetof(lanes.Set{}.Hi)))
)

func (w *writer) loop(b *Body) {
	if i := slices.IndexFunc(b.order, func(n *Node) bool { return n.Op != nil && n.Op.float }); i >= 0 {
		w.setControl(b.order[i].control)
	}
	control := w.control
	w.hoist(b.order)
	defer w.dropHoisted()
	trip := func() {
		w.scalar(multiplyByByte, false, rcx, register(rbx), VectorBytes)
		if b.Packed != nil {
			w.scalar(multiplyByByte, false, r13, register(rbx), listRowBytes)
		}
		w.write(b.order)
		w.setControl(control)
		w.land(w.continues...)
		w.continues = nil
	}
	if b.Sparse {
		w.eachOccupiedRow(b.Rows, trip)
		return
	}
	if b.Packed != nil {
		w.loadImmediate(rbx, 0)
		w.loadScalar(r15, w.address(*b.Packed), 8)
	} else {
		w.scalar(multiplyByByte, true, rbx, firstWarp, rowsPerWarp)
		w.scalar(multiplyByByte, true, r15, endWarp, rowsPerWarp)
	}
	top := len(w.code)
	trip()
	w.scalar(addByte, true, 0, register(rbx), byte(b.Rows))
	w.scalar(compareWith, true, rbx, register(r15))
	w.aim(w.jump(ifLess), top)
}

// eachOccupiedRow goes through a set a vector at a time, with r13 as its first row and a bit in r15 for each
// row that is still to do. That leaves one branch to mispredict, where a test of each row would have many.
func (w *writer) eachOccupiedRow(rows int, trip func()) {
	const allOnes = 0xFF // once it is sign-extended
	w.scalar(multiplyByByte, true, r13, firstWarp, rowsPerWarp)
	w.scalar(andByte, true, 0, register(r13), allOnes&^(VectorBytes-1))

	chunk := len(w.code)
	w.vex(VPXOR.encoding, 0, 0, register(0))
	w.vex(VPCMPEQB.encoding, 0, 0, at(r12, 0).indexed(r13, 1))
	w.vex(byteSigns, int(r15), 0, register(0))
	w.scalar(xorByte, false, 0, register(r15), allOnes)
	if rows == rowsPerWarp {
		w.loadImmediate(rax, 0x11111111) // the first of each warp
		w.scalar(andWith, false, r15, register(rax))
	}
	empty := w.jump(ifZero)

	row := len(w.code)
	w.scalar(lowestBit, false, rbx, register(r15))
	w.scalar(addTo, true, r13, register(rbx))
	trip()
	w.scalar(loadAddress, false, rax, at(r15, -1))
	w.scalar(andWith, false, r15, register(rax))
	w.aim(w.jump(ifNotZero), row)

	w.land(empty)
	w.scalar(addByte, true, 0, register(r13), VectorBytes)
	w.scalar(multiplyByByte, true, rax, endWarp, rowsPerWarp)
	w.scalar(compareWith, true, r13, register(rax))
	w.aim(w.jump(ifLess), chunk)
}
