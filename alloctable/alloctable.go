// Package alloctable answers who owns an address, now or once.
//
// A Table holds live allocations, and a bounded number of freed ones, with bounds exact to the byte. It
// knows nothing of PTX and allocates nothing itself. It is safe for concurrent use, and every lookup
// takes time logarithmic in the number of allocations.
package alloctable

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/btree"
)

// A Kind is a kind of memory. Programs may define their own.
type Kind string

// The kinds of memory that CUDA has.
const (
	Device     Kind = "device"      // cudaMalloc and its relatives
	Managed    Kind = "managed"     // cudaMallocManaged and __managed__ variables
	Pinned     Kind = "pinned"      // cudaMallocHost
	Registered Kind = "registered"  // cudaHostRegister
	Heap       Kind = "device heap" // malloc inside a kernel
	Global     Kind = "global"      // __device__ variables
	Constant   Kind = "constant"    // __constant__ variables
	Host       Kind = "host"        // ordinary host memory, which a kernel cannot reach
)

// An Allocation is the Size bytes from Base. O is whatever the table's user records about its origin.
type Allocation[O any] struct {
	Base, Size uint64
	Kind       Kind
	Context    uint64 // the owner
	Origin     O
	Freed      bool
}

// Distance returns how many bytes addr is from the allocation's nearest byte: 0 inside it, and 1 for
// the byte just before or just after.
func (a Allocation[O]) Distance(addr uint64) uint64 {
	switch last := a.last(); {
	case addr < a.Base:
		return a.Base - addr
	case addr > last:
		return addr - last
	}
	return 0
}

// last is the allocation's final address. An empty allocation occupies its base, so that it has an identity.
func (a Allocation[O]) last() uint64 { return a.Base + max(a.Size, 1) - 1 }

// The errors that Add and Free wrap.
var (
	ErrOverlap      = errors.New("overlaps a live allocation")
	ErrNotAllocated = errors.New("is not the start of an allocation")
	ErrFreed        = errors.New("is already freed")
)

// A Table is a set of allocations that do not overlap. Make one with New.
type Table[O any] struct {
	mu    sync.RWMutex
	tree  *btree.BTreeG[entry[O]]
	freed []*Allocation[O] // oldest first
	keep  int
}

type entry[O any] struct {
	base uint64
	*Allocation[O]
}

// New returns an empty table that remembers the keepFreed most recent frees.
func New[O any](keepFreed int) *Table[O] {
	return &Table[O]{
		tree: btree.NewG(32, func(a, b entry[O]) bool { return a.base < b.base }),
		keep: max(keepFreed, 0),
	}
}

// Add records a live allocation. Freed allocations that it overlaps are forgotten.
func (t *Table[O]) Add(a Allocation[O]) error {
	if a.last() < a.Base {
		return fmt.Errorf("%d bytes at %#x pass the end of the address space", a.Size, a.Base)
	}
	a.Freed = false
	t.mu.Lock()
	defer t.mu.Unlock()
	under := t.overlapping(a)
	if slices.ContainsFunc(under, func(e entry[O]) bool { return !e.Freed }) {
		return fmt.Errorf("the range of %d bytes at %#x %w", a.Size, a.Base, ErrOverlap)
	}
	for _, e := range under {
		t.tree.Delete(e)
	}
	t.tree.ReplaceOrInsert(entry[O]{a.Base, &a})
	return nil
}

func (t *Table[O]) overlapping(a Allocation[O]) (found []entry[O]) {
	t.tree.DescendLessOrEqual(entry[O]{base: a.last()}, func(e entry[O]) bool {
		if e.last() < a.Base {
			return false
		}
		found = append(found, e)
		return true
	})
	return found
}

// Free marks the allocation that starts at base as freed.
func (t *Table[O]) Free(base uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, ok := t.tree.Get(entry[O]{base: base})
	switch {
	case !ok:
		return fmt.Errorf("%#x %w", base, ErrNotAllocated)
	case e.Freed:
		return fmt.Errorf("%#x %w", base, ErrFreed)
	}
	e.Freed = true
	t.freed = append(t.freed, e.Allocation)
	if len(t.freed) > t.keep {
		oldest := t.freed[0]
		t.freed[0], t.freed = nil, t.freed[1:]
		if now, _ := t.tree.Get(entry[O]{base: oldest.Base}); now.Allocation == oldest {
			t.tree.Delete(now)
		}
	}
	return nil
}

// Owner returns the live or freed allocation that holds the byte at addr.
func (t *Table[O]) Owner(addr uint64) (Allocation[O], bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if a := t.below(addr); a != nil && addr-a.Base < a.Size {
		return *a, true
	}
	return Allocation[O]{}, false
}

// Nearest returns the live or freed allocation at the least Distance from addr, the lower of two
// that tie. It reports false only if the table is empty.
func (t *Table[O]) Nearest(addr uint64) (Allocation[O], bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	best := t.below(addr)
	t.tree.AscendGreaterOrEqual(entry[O]{base: addr}, func(e entry[O]) bool {
		if best == nil || e.Distance(addr) < best.Distance(addr) {
			best = e.Allocation
		}
		return false
	})
	if best == nil {
		return Allocation[O]{}, false
	}
	return *best, true
}

func (t *Table[O]) below(addr uint64) (found *Allocation[O]) {
	t.tree.DescendLessOrEqual(entry[O]{base: addr}, func(e entry[O]) bool {
		found = e.Allocation
		return false
	})
	return found
}

// Live returns the live allocations in address order.
func (t *Table[O]) Live() []Allocation[O] {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var live []Allocation[O]
	t.tree.Ascend(func(e entry[O]) bool {
		if !e.Freed {
			live = append(live, *e.Allocation)
		}
		return true
	})
	return live
}
