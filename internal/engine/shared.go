package engine

import (
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/lower"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// reservedShared returns the bytes at the start of every block's shared memory that belong to the system.
func (r *run) reservedShared() uint64 { return r.shared[lower.ReservedIndex].Size }

func (b *Block) sharedIndex(addr uint64) int { return lower.SharedIndex(b.run.shared, addr) }

// sharedBytes returns the size of one block's shared memory.
func (r *run) sharedBytes() uint64 {
	dynamic := &r.shared[lower.DynamicIndex]
	return dynamic.Offset + dynamic.Size
}

// sharedStride returns how far apart the shared memories of fused blocks lie: an odd number of cache lines.
func (r *run) sharedStride() uint64 {
	const line = 64
	return (r.sharedBytes()/line + 1 | 1) * line
}

// startShared gives the block fresh shared memory.
func (b *Block) startShared() {
	reserved, size, stride := b.run.reservedShared(), b.run.sharedBytes(), b.run.sharedStride()
	all := uint64(b.run.fused-1)*stride + size
	if b.Shared == nil || b.Shared.Size() != all {
		b.Shared = memory.Wrap(memory.Aligned(int(all)), nil)
		b.usedReserved = false
	}
	for start := uint64(0); start < all && (b.usedReserved || size > reserved); start += stride {
		if b.usedReserved {
			clear(b.Shared.Bytes(start, reserved))
		}
		memory.Fill(b.Shared.Bytes(start+reserved, size-reserved), memory.Poison)
	}
	b.usedReserved = false
}

// SharedSpread returns how far into Shared each thread's own block's part starts.
func (b *Block) SharedSpread() *lanes.Pattern {
	if b.run.fused == 1 {
		return lanes.Flat
	}
	return b.spread(b.run.sharedStride(), b.shape.Count())
}

// SharedAt returns the address of the byte at offset in the block's shared memory, for an instruction whose
// operand keeps only the offset.
func (b *Block) SharedAt(offset uint64) uint64 {
	return b.run.shared.At(offset)
}

// SharedOwner returns the block of the cluster that a shared address lies in, or nil if there is none.
func (b *Block) SharedOwner(addr uint64) *Block {
	switch rank := addr >> lower.RankShift; {
	case rank == 0:
		return b
	case rank <= uint64(len(b.Cluster)):
		return b.Cluster[rank-1]
	}
	return nil
}
