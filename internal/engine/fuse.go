package engine

import (
	"math/bits"
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
)

// Where a kernel's blocks never wait for each other, several that are neighbours in x are fused into one Block, and each
// dispatch goes that much further. Each has a part of the Block's shared memory, and a barrier waits for all that can reach it.

// A Fusion is how a kernel's blocks can be fused.
type Fusion struct {
	Threads      int  // how many are best run as one Block, or zero if blocks must run singly
	LargestBlock int  // the most threads of a block that gains by it
	Cooperates   bool // the threads of a block share memory or meet at barriers
}

// maxFusedShared is the most shared memory of fused blocks, which is about what a first-level cache holds.
const maxFusedShared = 48 << 10

// fusedBlocks returns how many of the launch's blocks to run as one.
func (r *run) fusedBlocks() int {
	l := r.launch
	fusion, threads := l.Kernel.code.Fusion(), l.Block.Count()
	forbids := func(o Observer) bool { return !o.AllowsFusing(fusion) }
	if r.explicit || l.Random || l.Path == Plain || threads%lanes.Warp != 0 || threads > fusion.LargestBlock ||
		slices.ContainsFunc(l.Observers, forbids) {
		return 1
	}
	n := min(fusion.Threads/threads, l.Grid[0], maxFusedShared/int(max(r.sharedBytes()-r.reservedShared(), 1)))
	const (
		leastPerCore = 4 // fused blocks, so that the cores finish together
		longRow      = 8 // fused blocks, among which one short one does not matter
	)
	if r.jobs > 1 {
		n = min(n, l.Grid.Count()/(leastPerCore*r.jobs))
	}
	// A row's last fused block is short, and slower than a full one, unless the size divides the row.
	for n > 1 && l.Grid[0]%n != 0 && l.Grid[0] < longRow*n {
		n--
	}
	return max(n, 1)
}

// warpsOf returns the range of warps of one of the fused blocks.
func (b *Block) warpsOf(block int) (lo, hi int) {
	n := (b.shape.Count() + lanes.Warp - 1) / lanes.Warp
	return block * n, (block + 1) * n
}

// lowestIn returns the lowest of some threads that is in one of the fused blocks, if any is.
func (b *Block) lowestIn(block int, threads *lanes.Set) (int, bool) {
	for w, hi := b.warpsOf(block); w < hi; w++ {
		if word := threads.Words[w]; word != 0 {
			return w*lanes.Warp + bits.TrailingZeros32(word), true
		}
	}
	return 0, false
}

// partIn returns those of some threads that are in one of the fused blocks.
func (b *Block) partIn(block int, threads *lanes.Set) (part lanes.Set) {
	for w, hi := b.warpsOf(block); w < hi; w++ {
		part.AddWord(w, threads.Words[w])
	}
	return part
}

// passWholeBlocks completes __syncthreads in those of the fused blocks whose threads are all there, and reports whether any are.
// It is for when nothing else can run: the other blocks may be polling for these, or be stuck.
func (b *Block) passWholeBlocks() bool {
	if b.blocks == 1 || b.barriers == nil || b.barriers[0].sleepers.Count == 0 {
		return false
	}
	bar := &b.barriers[0]
	var whole lanes.Set
	for block := range b.blocks {
		if live := b.partIn(block, &b.Live); live.Count > 0 && live.Within(&bar.sleepers) {
			whole.Union(&live)
		}
	}
	if whole.Count == 0 {
		return false
	}
	b.pass(0, &whole)
	bar.sleepers.Remove(&whole)
	for range whole.Warps() {
		bar.arrived -= lanes.Warp
	}
	return true
}
