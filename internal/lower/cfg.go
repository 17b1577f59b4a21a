package lower

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/lower/flow"
)

// A basicBlock is instructions that a group of threads runs from first to last without yielding. One that Waits
// is a basic block by itself.
type basicBlock struct {
	insts []*Inst
	next  int // the basic block that it falls into, or -1
}

func (s *basicBlock) last() *Inst { return s.insts[len(s.insts)-1] }

// assemble turns the decoded instructions into the function's code.
func (d *Decoder) assemble() {
	blocks := arrange(split(d.insts))
	decoded := len(d.regs)
	if pass := d.program.options.Pass; pass != nil {
		pass.Rewrite(&Editor{d, blocks})
	}
	if d.program.options.MarkUnset {
		blocks = d.markUnset(blocks, func(id int) bool { return id < len(d.fn.Body.Regs) || id >= decoded })
	}
	if d.program.hasLocalPointers {
		d.markEscapes(blocks)
	}
	blocks = d.countTrips(blocks)
	usages := d.usages(blocks)
	markInvariants(blocks, usages)
	live := d.assignSlots(blocks, usages)

	fn := d.fn
	fn.Insts = join(blocks)
	fn.Live = make([]flow.Bits, len(fn.Insts))
	fn.Starts = make([]bool, len(fn.Insts))
	start := 0
	for i, s := range blocks {
		fn.Live[start], fn.Starts[start] = live[i], true
		start += len(s.insts)
	}
	for _, in := range fn.Insts {
		if unset, ok := in.Attr.(*Unset); ok {
			for _, o := range unset.Registers {
				o.Slot = usages[o.ID].slot
			}
		}
	}
	fn.Usages = usages
}

// split cuts insts into basic blocks, and makes their targets the indices of basic blocks.
func split(insts []*Inst) []basicBlock {
	starts := make([]bool, len(insts)+1)
	starts[0], starts[len(insts)] = true, true
	for i, in := range insts {
		for _, target := range in.Targets {
			starts[target] = true
		}
		starts[i] = starts[i] || in.Op.Waits()
		starts[i+1] = starts[i+1] || in.Op.Waits() || in.Op.Has(Terminates)
	}
	var blocks []basicBlock
	index := make([]int, len(insts))
	for i, end := 0, 1; i < len(insts); i, end = end, end+1 {
		for !starts[end] {
			end++
		}
		index[i] = len(blocks)
		s := basicBlock{insts[i:end:end], len(blocks) + 1}
		if s.last().Op.Has(Terminates) && s.last().Guard == nil {
			s.next = -1
		}
		blocks = append(blocks, s)
	}
	for _, in := range insts {
		for i, target := range in.Targets {
			in.Targets[i] = index[target]
		}
	}
	return blocks
}

// join undoes split. Instructions may have been added to the basic blocks since.
func join(blocks []basicBlock) (insts []*Inst) {
	starts := make([]int, len(blocks))
	for i, s := range blocks {
		starts[i] = len(insts)
		insts = append(insts, s.insts...)
	}
	for _, in := range insts {
		for i, target := range in.Targets {
			in.Targets[i] = starts[target]
		}
	}
	return insts
}

func successors(blocks []basicBlock) [][]int {
	all := make([][]int, len(blocks))
	for i := range blocks {
		for _, edge := range blocks[i].edges() {
			all[i] = append(all[i], *edge)
		}
	}
	return all
}

// edges returns where the basic block's successors are recorded, the one that it falls into last.
func (s *basicBlock) edges() []*int {
	if s.next < 0 {
		return s.jumps()
	}
	return append(s.jumps(), &s.next)
}

// arrange puts the basic blocks in the order that makes threads reconverge, so that each falls into the next.
func arrange(blocks []basicBlock) []basicBlock {
	jump := func(after, to int) int {
		blocks = append(blocks, basicBlock{[]*Inst{newBranch(blocks[after].last().Source, to)}, -1})
		return len(blocks) - 1
	}
	order, loops := flow.Order(successors(blocks))

	// Threads that went round a loop from its middle would run ahead of those still in it.
	// So a loop has one way back, at its very end.
	latches := map[int][]int{}
	for _, loop := range loops {
		header, last := order[loop.First], order[loop.Last]
		var back []*int
		for _, s := range order[loop.First : loop.Last+1] {
			back = append(back, slices.DeleteFunc(slices.Clone(blocks[s].edges()), func(e *int) bool { return *e != header })...)
		}
		if len(back) == 1 && len(latches[last]) == 0 && slices.Contains(blocks[last].jumps(), back[0]) {
			continue
		}
		for _, edge := range back {
			*edge = len(blocks)
		}
		latches[last] = append(latches[last], jump(last, header))
	}
	var sequence []int
	for _, s := range order {
		sequence = append(append(sequence, s), latches[s]...)
	}

	var final []int
	for i, s := range sequence {
		final = append(final, s)
		if next := blocks[s].next; next >= 0 && (i+1 == len(sequence) || sequence[i+1] != next) {
			bridge := jump(s, next)
			blocks[s].next = bridge
			final = append(final, bridge)
		}
	}
	position, arranged := make([]int, len(blocks)), make([]basicBlock, len(final))
	for i, s := range final {
		position[s], arranged[i] = i, blocks[s]
	}
	for i := range arranged {
		for _, edge := range arranged[i].edges() {
			*edge = position[*edge]
		}
	}
	return arranged
}

// jumps returns where the targets of the block's last instruction are recorded.
func (s *basicBlock) jumps() (edges []*int) {
	for i := range s.last().Targets {
		edges = append(edges, &s.last().Targets[i])
	}
	return edges
}
