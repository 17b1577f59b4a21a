// Package suballoc keeps what a program says, through NVTX, about its own pool allocators, so that each sub-allocation
// of a pool gets bounds of its own.
package suballoc

import (
	"fmt"
	"sync"

	"github.com/ptxemu/ptxemu/internal/memory"
	"github.com/ptxemu/ptxemu/internal/report/finding"
)

// A Heap is memory that the program has said that it divides up itself. Saying so changes nothing on a GPU, so
// none of these calls fails, or waits for any work: each governs the work that is submitted after it.
type Heap struct {
	sub *memory.SubAllocation // nil if all of it may be used, so that its sub-allocations bound nothing
}

// Heaps are what a process has said about its own allocators.
type Heaps struct {
	memory.SubAllocations

	// loose counts, by heap and address, the sub-allocations that bound nothing, such as empty ones. One may share its address
	// with a sub-allocation that does, which must not end in its place. The nil heap has those of no heap.
	loose map[*Heap]map[uint64]int
}

// An Annotator changes Heaps for one call of the program's.
type Annotator struct {
	Heaps  *Heaps
	Lock   sync.Locker                 // guards Heaps
	Trace  memory.Trace                // of the call
	Report func(*finding.Finding)      // is called with Lock held
	Freed  func(*memory.SubAllocation) // likewise, for each that is given back
}

// RegisterHeap returns a heap of the size bytes at base. If it is strict, only its live sub-allocations may be used.
func (a Annotator) RegisterHeap(base, size uint64, name string, strict bool) *Heap {
	a.Lock.Lock()
	defer a.Lock.Unlock()
	sub := &memory.SubAllocation{Base: base, Size: size, Heap: true, Allocated: a.Trace}
	sub.SetName(name)
	if !strict || !a.addBounded(sub, a.Heaps.At(base)) {
		return &Heap{}
	}
	return &Heap{sub}
}

// ResetHeap frees all of a heap's sub-allocations. The nil heap stands for all memory outside heaps.
func (a Annotator) ResetHeap(h *Heap) {
	a.Lock.Lock()
	defer a.Lock.Unlock()
	delete(a.Heaps.loose, h)
	if h != nil && h.sub != nil {
		for _, sub := range a.Heaps.Reset(h.sub, a.Trace) {
			a.Freed(sub)
		}
	}
}

// UnregisterHeap makes a heap ordinary memory again.
func (a Annotator) UnregisterHeap(h *Heap) {
	a.Lock.Lock()
	defer a.Lock.Unlock()
	delete(a.Heaps.loose, h)
	if h.sub != nil {
		a.Heaps.Free(h.sub, nil)
	}
}

// Register hands out the size bytes at base from a heap or, if that is nil, from any that holds them.
func (a Annotator) Register(h *Heap, base, size uint64) {
	a.Lock.Lock()
	defer a.Lock.Unlock()
	a.register(h, &memory.SubAllocation{Base: base, Size: size, Allocated: a.Trace})
}

func (a Annotator) register(h *Heap, sub *memory.SubAllocation) {
	var parent *memory.SubAllocation
	if h == nil {
		if in := a.Heaps.At(sub.Base); in != nil && in.Heap {
			parent = in
		}
	} else if h.sub != nil && a.Heaps.Live(h.sub) {
		parent = h.sub
	}
	if parent != nil && a.addBounded(sub, parent) {
		return
	}
	if a.Heaps.loose == nil {
		a.Heaps.loose = map[*Heap]map[uint64]int{}
	}
	if a.Heaps.loose[h] == nil {
		a.Heaps.loose[h] = map[uint64]int{}
	}
	a.Heaps.loose[h][sub.Base]++
}

// addBounded reports whether the sub-allocation now has bounds of its own. If another is in its way, that is a finding.
func (a Annotator) addBounded(sub, parent *memory.SubAllocation) bool {
	if sub.Base+sub.Size <= sub.Base {
		if sub.Size > 0 {
			a.Report(&finding.Finding{
				Kind: finding.APIMisuse, Message: fmt.Sprintf("%d bytes at %#x pass the end of the address space", sub.Size, sub.Base),
			})
		}
		return false
	}
	obstacle := a.Heaps.Add(sub, parent)
	if obstacle == nil {
		return true
	}
	o, how := obstacle.Object(), "overlaps %s, which is still in use"
	if obstacle == parent {
		how = "does not fit in %s"
	}
	extent := finding.Access{Operation: "range", Address: sub.Base, Size: sub.Size}
	a.Report(o.Finding(finding.APIMisuse, extent, fmt.Sprintf("the range "+how, o.Title())))
	return false
}

// takeLoose forgets a loose sub-allocation at base, if there is one, and returns its heap.
func (hs *Heaps) takeLoose(base uint64) (*Heap, bool) {
	for h, counts := range hs.loose {
		if counts[base] == 0 {
			continue
		}
		counts[base]--
		if counts[base] == 0 {
			delete(counts, base)
		}
		if len(counts) == 0 {
			delete(hs.loose, h)
		}
		return h, true
	}
	return nil, false
}

// Unregister frees the sub-allocation that starts at base.
func (a Annotator) Unregister(base uint64) {
	a.Lock.Lock()
	defer a.Lock.Unlock()
	if _, ok := a.Heaps.takeLoose(base); ok {
		return
	}
	if sub := a.Heaps.Starting(base); sub != nil {
		a.Heaps.Free(sub, a.Trace)
		a.Freed(sub)
	} else if o, again := a.Heaps.Freed(base); again {
		a.Report(o.About(finding.InvalidFree, o.Title()+" was freed already"))
	}
}

// Resize changes the size of the sub-allocation that starts at base.
func (a Annotator) Resize(base, size uint64) {
	a.Lock.Lock()
	defer a.Lock.Unlock()
	resized := &memory.SubAllocation{Base: base, Size: size, Allocated: a.Trace}
	h, loose := a.Heaps.takeLoose(base)
	if !loose {
		old := a.Heaps.Starting(base)
		if old == nil {
			return
		}
		resized.Allocated = old.Allocated
		resized.SetName(old.Name())
		a.Heaps.Free(old, a.Trace)
	}
	a.register(h, resized)
}

// Name names the sub-allocation that starts at base.
func (a Annotator) Name(base uint64, name string) {
	a.Lock.Lock()
	defer a.Lock.Unlock()
	if sub := a.Heaps.Starting(base); sub != nil {
		sub.SetName(name)
	}
}
