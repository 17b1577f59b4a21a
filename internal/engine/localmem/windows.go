package localmem

import (
	"slices"
	"sort"

	"github.com/ptxemu/ptxemu/internal/memory"
)

// A local address has 32 bits: the id of an object, and a place in a window that has room on both sides of it.
// Each activation's objects take the next ids, so a pointer to a frame that has returned is recognised.
// Windows are a prime number of units apart, so an offset near a small multiple of a power of two misses other objects.
const (
	WindowBytes = 61 << 14
	objectStart = 1 << 17 // where an object starts in its window, before it is aligned
	MaxWindows  = 1 << 12
)

// A Windows says which object had each of a block's windows last.
type Windows struct {
	byID []*Object
	next int // the id that has been out of use for longest
}

// Reset readies the windows for a new block.
func (w *Windows) Reset() {
	w.byID = append(w.byID[:0], nil)
	w.next = 1
}

// ShareWindow spreads objects of one alignment and one lifetime evenly over the window of the first, if they fit.
func ShareWindow(objects []*Object) {
	if len(objects) < 2 {
		return
	}
	align := max(objects[0].Align, Align)
	used := 2*objectStart + align
	for _, l := range objects {
		used += memory.RoundUp(l.Stride, align)
	}
	if used > WindowBytes {
		return
	}
	gap := (WindowBytes - used) / uint64(len(objects)) / align * align
	for i, l := range objects[1:] {
		l.shift = objects[i].shift + memory.RoundUp(objects[i].Stride, align) + gap
	}
	objects[0].tenants = objects[1:]
}

// At returns the last object to have the window that addr is in, or nil. Of several, it is the last that starts by addr.
func (w *Windows) At(addr uint64) *Object {
	id := addr / WindowBytes
	if id >= uint64(len(w.byID)) {
		return nil
	}
	l := w.byID[id]
	if l == nil || l.tenants == nil {
		return l
	}
	if n := sort.Search(len(l.tenants), func(i int) bool { return l.tenants[i].baseIn(int(id)) > addr }); n > 0 {
		return l.tenants[n-1]
	}
	return l
}

// Holding returns the object that has the byte at an offset in a backing store. There must be one.
func (w *Windows) Holding(backing *memory.Backing, offset uint64) *Object {
	holds := func(l *Object) bool {
		return l.Backing == backing && offset >= l.Offset && (l.Param == 0 || offset < l.Offset+l.Size)
	}
	first := w.byID[slices.IndexFunc(w.byID, func(l *Object) bool { return l != nil && (holds(l) || slices.ContainsFunc(l.tenants, holds)) })]
	if holds(first) {
		return first
	}
	return first.tenants[slices.IndexFunc(first.tenants, holds)]
}

// Assign gives l the id that has been out of use for longest, and reports whether there was one.
func (w *Windows) Assign(l *Object) bool {
	for range MaxWindows {
		id := w.next
		w.next = max((id+1)%MaxWindows, 1)
		if w.Claim(l, id) {
			return true
		}
	}
	return false
}

// Claim gives l an id, unless a live object has that.
func (w *Windows) Claim(l *Object, id int) bool {
	for id >= len(w.byID) {
		w.byID = append(w.byID, nil)
	}
	if old := w.byID[id]; old != nil && old.ID == id && old.Threads.Count > 0 {
		return false
	}
	w.byID[id], l.ID, l.Base = l, id, l.baseIn(id)
	for _, tenant := range l.tenants {
		tenant.ID, tenant.Base = id, tenant.baseIn(id)
	}
	return true
}
