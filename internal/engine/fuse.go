package engine

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
)

// Where a kernel's blocks never wait for each other, several that are neighbours in x are fused into one Block, and each
// dispatch goes that much further. Each has a part of the Block's shared memory, and a barrier waits for them all.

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

// shareBlock reports whether two groups have threads of the same one of the fused blocks.
func (b *Block) shareBlock(one, other *group) bool {
	blocksOf := func(g *group) (blocks uint32) {
		for w := range g.Warps() {
			blocks |= 1 << (w * lanes.Warp / b.shape.Count())
		}
		return blocks
	}
	return blocksOf(one)&blocksOf(other) != 0
}
