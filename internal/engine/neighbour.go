package engine

import (
	"encoding/binary"
	"math/bits"

	"github.com/ptxemu/ptxemu/internal/memory"
)

// The pieces of a pool may adjoin, so an overrun of one can be a good address in the next. It is told from one
// where the code makes that certain: when the address is computed from the kernel's parameters and nothing loaded.

// inputs is the set of what a register is computed from. Bit i is the 64-bit parameter word at offset 8i.
type inputs uint64

const (
	pointerWords        = 62
	narrowInput  inputs = 1 << pointerWords // a parameter too small to be a pointer
	unknownInput        = narrowInput << 1
)

// findInputs returns the inputs of each of a kernel's registers, wherever in the code it is written.
func findInputs(fn *Function) map[int]inputs {
	all := map[int]inputs{}
	for changed := true; changed; {
		changed = false
		for _, in := range fn.Insts {
			from := ownInputs(in)
			for _, src := range in.Src {
				from |= all[src.id]
			}
			for _, dst := range in.Dst {
				changed = changed || from&^all[dst.id] != 0
				all[dst.id] |= from
			}
		}
	}
	return all
}

// ownInputs returns what an instruction adds to the inputs of its sources.
func ownInputs(in *Inst) inputs {
	switch op := in.Op.(type) {
	case *valueOp, *aluOp:
		return 0
	case *paramOp:
		if op.spare > 0 {
			return narrowInput
		} else if op.at%8 == 0 && op.at/8 < pointerWords {
			return 1 << (op.at / 8)
		}
	}
	if in.Form != nil {
		return 0
	}
	return unknownInput
}

func (op *memoryOp) pointer() *Operand { return &op.base }

// overran returns the piece that the running load, store or atomic has left, if addr is in another of the same heap.
func (b *Block) overran(addr uint64) *memory.Piece {
	op, ok := b.Inst().Op.(interface{ pointer() *Operand })
	if !ok || b.group.frame.Parent != nil {
		return nil
	}
	from := b.group.frame.Func.inputs()[op.pointer().id]
	if from&unknownInput != 0 {
		return nil
	}
	var pointers []uint64
	for words := uint64(from &^ narrowInput); words != 0; words &= words - 1 {
		pointers = append(pointers, binary.LittleEndian.Uint64(b.params[8*bits.TrailingZeros64(words):]))
	}
	return b.Launch.Bounds.Overran(addr, pointers, from&(from-1) != 0)
}
