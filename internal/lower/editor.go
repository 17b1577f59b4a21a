package lower

import "github.com/ptxemu/ptxemu/internal/frontend/ir"

// An Editor lets a pass change the instructions of a function's basic blocks, but not the edges between them.
// The targets of a branch are the indices of basic blocks.
type Editor struct {
	*Decoder
	blocks []basicBlock
}

// Source returns the function.
func (e *Editor) Source() *ir.Func { return e.fn.Source }

// Options returns those that the function is lowered with.
func (e *Editor) Options() Options { return e.program.options }

// Blocks returns the instructions of each basic block, in the order that they are laid out.
func (e *Editor) Blocks() [][]*Inst {
	insts := make([][]*Inst, len(e.blocks))
	for i, s := range e.blocks {
		insts[i] = s.insts
	}
	return insts
}

// SetBlock replaces the instructions of a basic block.
func (e *Editor) SetBlock(index int, insts []*Inst) { e.blocks[index].insts = insts }

// Successors returns those of each basic block, with the one that it falls into last.
func (e *Editor) Successors() [][]int { return successors(e.blocks) }

// Usages returns how each register would be used, if the function had these basic blocks.
func (e *Editor) Usages(insts [][]*Inst) []Usage {
	blocks := make([]basicBlock, len(insts))
	for i := range blocks {
		blocks[i].insts = insts[i]
	}
	return e.usages(blocks)
}

// Helpers returns the instructions that emit adds, as part of the same instruction of the text as in.
func (e *Editor) Helpers(in *Inst, emit func()) []*Inst {
	e.Inst, e.insts = in.Source, nil
	emit()
	return e.insts
}
