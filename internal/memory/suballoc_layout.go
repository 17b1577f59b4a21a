package memory

import (
	"sync/atomic"

	"github.com/google/btree"
)

// A SubAllocation is a range of addresses that the program's own allocator has described through NVTX: a heap, or a
// sub-allocation of one. Only a heap's live sub-allocations may be used, and they may hold further heaps.
// Nothing but its name ever changes.
type SubAllocation struct {
	Base, Size uint64
	Heap       bool
	Allocated  Trace

	id     uint64
	parent *SubAllocation // nil for an outermost heap
	name   atomic.Pointer[string]
}

// key returns the key of a node at base in p, which may be nil.
func (p *SubAllocation) key(base uint64) node {
	if p == nil {
		return node{base: base}
	}
	return node{parent: p.id, base: base}
}

// Name returns what the program calls the sub-allocation, or "".
func (p *SubAllocation) Name() string {
	if name := p.name.Load(); name != nil {
		return *name
	}
	return ""
}

// SetName names the sub-allocation, for work submitted earlier too.
func (p *SubAllocation) SetName(name string) { p.name.Store(&name) }

func (p *SubAllocation) end() uint64 { return p.Base + p.Size }

// Object describes the sub-allocation for a report.
func (p *SubAllocation) Object() Object {
	o := Object{Name: p.Name(), Kind: "pool", Base: p.Base, Size: p.Size, Allocated: p.Allocated}
	if p.Heap && o.Name == "" {
		o.Name = "the pool"
	}
	return o
}

// A node is a sub-allocation's entry in the B-tree, ordered by parent and then address. A freed sub-allocation keeps its node until
// another takes any of its bytes.
type node struct {
	parent, base uint64
	sub          *SubAllocation
	freed        *Trace
}

func (s node) holds(addr uint64) bool { return s.sub != nil && addr-s.base < s.sub.Size }

func (s node) live() bool { return s.sub != nil && s.freed == nil }

func (s node) object() Object {
	o := s.sub.Object()
	if s.freed != nil {
		o.Freed = *s.freed
	}
	return o
}

// A Layout is a process's heaps and sub-allocations at one moment. It never changes, so it is safe for concurrent use.
type Layout struct{ tree *btree.BTreeG[node] }

// A position is where an address lies in a layout.
type position struct {
	in           *SubAllocation // the innermost live heap or sub-allocation that holds it, if any
	below, above node           // the nearest of that one's nodes: below starts at or before the address
}

func (l *Layout) find(addr uint64) (at position) {
	key := node{base: addr}
	for {
		at.below = node{}
		l.tree.DescendLessOrEqual(key, func(s node) bool {
			if s.parent == key.parent {
				at.below = s
			}
			return false
		})
		if !at.below.live() || !at.below.holds(addr) {
			break
		}
		at.in, key.parent = at.below.sub, at.below.sub.id
	}
	key.base++
	l.tree.AscendGreaterOrEqual(key, func(s node) bool {
		if s.parent == key.parent {
			at.above = s
		}
		return false
	})
	return at
}

// inGap reports whether the position is in a heap, between the live sub-allocations.
func (at position) inGap() bool { return at.in != nil && at.in.Heap }

// usable returns the range of usable addresses that the position is in, which is empty if it is in a gap.
func (at position) usable() (start, end uint64) {
	if at.inGap() {
		return 0, 0
	}
	end = 1<<64 - 1
	if at.in != nil {
		start, end = at.in.Base, at.in.end()
	}
	if at.below.sub != nil {
		start = at.below.sub.end()
	}
	if at.above.sub != nil {
		end = at.above.base
	}
	return start, end
}

// SubAllocations records a process's heaps and sub-allocations as they come and go. The zero value has none.
// It is not safe for concurrent use.
type SubAllocations struct {
	now      Layout
	snapshot *Layout // of now, if one has been taken since the last change
	count    uint64
	heaps    int
}

// Layout returns the present layout in constant time, or nil if there is no heap.
func (p *SubAllocations) Layout() *Layout {
	if p.snapshot == nil && p.heaps > 0 {
		p.snapshot = &Layout{p.now.tree.Clone()}
	}
	return p.snapshot
}

// At returns the innermost live heap or sub-allocation that holds addr, or nil.
func (p *SubAllocations) At(addr uint64) *SubAllocation {
	if p.heaps == 0 {
		return nil
	}
	return p.now.find(addr).in
}

// Starting returns the innermost live sub-allocation, not heap, that starts at addr, or nil.
func (p *SubAllocations) Starting(addr uint64) *SubAllocation {
	for in := p.At(addr); in != nil && in.Base == addr; in = in.parent {
		if !in.Heap {
			return in
		}
	}
	return nil
}

// Freed describes the freed sub-allocation that starts at addr, if none has taken its place.
func (p *SubAllocations) Freed(addr uint64) (Object, bool) {
	if p.heaps > 0 {
		if s := p.now.find(addr).below; s.freed != nil && s.base == addr {
			return s.object(), true
		}
	}
	return Object{}, false
}

// Add puts a new sub-allocation, which is not empty, in parent. That is nil for an outermost heap.
// If the sub-allocation overlaps a live one or leaves its parent, Add returns that one instead.
func (p *SubAllocations) Add(sub, parent *SubAllocation) (obstacle *SubAllocation) {
	if parent != nil {
		if sub.Base < parent.Base || sub.end() > parent.end() {
			return parent
		}
	}
	if p.now.tree == nil {
		p.now.tree = btree.NewG(8, func(a, b node) bool { return a.parent < b.parent || a.parent == b.parent && a.base < b.base })
	}
	under := p.children(parent, sub.Base, sub.end())
	for _, s := range under {
		if s.live() {
			return s.sub
		}
	}
	for _, s := range under {
		p.now.tree.Delete(s)
	}
	p.count++
	sub.id, sub.parent = p.count, parent
	if sub.Heap {
		p.heaps++
	}
	p.put(sub, nil)
	return nil
}

func (p *SubAllocations) put(sub *SubAllocation, freed *Trace) {
	s := sub.parent.key(sub.Base)
	s.sub, s.freed = sub, freed
	p.now.tree.ReplaceOrInsert(s)
	p.snapshot = nil
}

// children returns the nodes of a parent that have a byte in [start, end).
func (p *SubAllocations) children(parent *SubAllocation, start, end uint64) (found []node) {
	last := parent.key(end - 1)
	p.now.tree.DescendLessOrEqual(last, func(s node) bool {
		if s.parent != last.parent || s.sub.end() <= start {
			return false
		}
		found = append(found, s)
		return true
	})
	return found
}

// Live reports whether a sub-allocation that was added has not ended, by itself or with what holds it.
func (p *SubAllocations) Live(sub *SubAllocation) bool {
	s, _ := p.now.tree.Get(sub.parent.key(sub.Base))
	return s.sub == sub && s.live()
}

// Reset frees all that a heap holds, and returns it.
func (p *SubAllocations) Reset(heap *SubAllocation, at Trace) (freed []*SubAllocation) {
	if p.Live(heap) {
		for _, s := range p.children(heap, heap.Base, heap.end()) {
			if s.live() {
				p.Free(s.sub, at)
				freed = append(freed, s.sub)
			}
		}
	}
	return freed
}

// Free ends a sub-allocation, and the heaps in it. A heap is forgotten, which gives its bytes back to what holds it.
func (p *SubAllocations) Free(sub *SubAllocation, at Trace) {
	if !p.Live(sub) {
		return
	}
	p.forget(sub)
	if !sub.Heap {
		p.put(sub, &at)
	}
}

func (p *SubAllocations) forget(sub *SubAllocation) {
	for _, inner := range p.children(sub, sub.Base, sub.end()) {
		p.forget(inner.sub)
	}
	if sub.Heap {
		p.heaps--
	}
	p.now.tree.Delete(sub.parent.key(sub.Base))
	p.snapshot = nil
}
