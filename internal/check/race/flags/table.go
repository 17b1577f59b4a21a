// Package flags keeps what has been released to words of memory.
//
// A flag is any word that a strong write has released something to. It carries a vector clock for each scope, from the
// writes of its release sequence: the last store, and the atomics since. Each word of a wide access is a flag of its own.
package flags

import (
	"github.com/ptxemu/ptxemu/internal/check/race/vclock"
)

const wordSize = 4

// A Key is a flag as one block, or a whole cluster or launch, sees it.
type Key struct {
	Memory uint64 // the serial number of its backing store's shadow
	Offset uint64
	Rank   int // of the block, or else WholeScope
}

// WholeScope is the Rank for a scope wider than a block.
const WholeScope = -1

// A Clock is what a flag carries to one scope.
type Clock struct {
	Vector *vclock.Vector

	// It also carries the accesses of the last writer before this epoch, which most flags never need as a clock.
	Writer vclock.Key
	Until  vclock.Epoch

	// Sequence numbers the flag's release sequences. The clock for the widest scope has the current number, and one
	// for a narrower scope that has another is out of date: a store cannot reach those of other clusters to clear them.
	Sequence int
}

// Whole returns all that the flag carries.
func (f *Clock) Whole() *vclock.Vector { return f.Vector.Join(vclock.Uniform(f.Writer, 0, f.Until)) }

// A Table has Clocks by word.
// A kernel whose data is volatile makes a flag of every word that it writes after a fence, so neighbours are kept together.
type Table struct {
	lines   map[Key]*line
	lastKey Key
	last    *line // may be nil
}

type line [16]Clock

// lineOf returns the key of a flag's line, and its index there. Flags of under a word that start at different bytes of it stay apart.
func lineOf(key Key) (Key, uint64) {
	index := key.Offset / wordSize % uint64(len(line{}))
	key.Offset -= index * wordSize
	return key, index
}

// Find returns a flag, or nil if nothing has been released near it.
func (t *Table) Find(key Key) *Clock {
	key, index := lineOf(key)
	if key != t.lastKey {
		t.lastKey, t.last = key, t.lines[key]
	}
	if t.last == nil {
		return nil
	}
	return &t.last[index]
}

// Add returns a flag, which it makes if need be.
func (t *Table) Add(key Key) *Clock {
	if t.Find(key) == nil {
		if t.lines == nil {
			t.lines = map[Key]*line{}
		}
		t.last = new(line)
		t.lines[t.lastKey] = t.last
	}
	return t.Find(key)
}

// IsEmpty reports whether nothing has been released.
func (t *Table) IsEmpty() bool { return len(t.lines) == 0 }

// Clear forgets every flag.
func (t *Table) Clear() {
	clear(t.lines)
	t.last = nil
}

// Carried returns what the flags in size bytes at offset carry to the whole of the table's scope.
func (t *Table) Carried(memory, offset, size uint64) (all *vclock.Vector) {
	for word := offset; word < offset+size; word += wordSize {
		if flag := t.Find(Key{memory, word, WholeScope}); flag != nil {
			all = all.Join(flag.Whole())
		}
	}
	return all
}
