// Package uninit finds uses of values that nothing defined: those read from memory or a register that was never
// written (the init check), and those that a shuffle took from a lane which was not there (part of the sync check).
//
// As with Memcheck's V-bits, every bit of a register or of memory has a shadow bit that says whether it is defined.
// As with MemorySanitizer's origins, an undefined value also carries the load that brought it in. Moving an undefined
// value is no use of it. It is used when it decides a branch or an address, feeds an atomic or printf, or when
// something computed from it is stored to global memory.
//
// A block's registers are not followed until it meets an undefined value, nor once none is left, and memory that is wholly defined
// is known to be so in one test. docs/internals/uninit.md describes the design.
package uninit

import (
	"encoding/binary"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ptxemu/ptxemu/internal/check"
	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// A Checker is the check.Observer that follows undefined values.
type Checker struct {
	space     *memory.Space
	unwritten bool // the init check is on: fresh memory is undefined
	absent    bool // the sync check is on: the value of an absent lane is undefined

	objects    sync.Map    // see objectFor
	overflowed atomic.Bool // some shadow has had no room for an origin, since that was last reported
}

// New returns a checker of the memory in space, for whichever of the init and sync checks are among checks.
func New(space *memory.Space, checks check.Set) *Checker {
	return &Checker{space: space, unwritten: checks.Has(check.Init), absent: checks.Has(check.Sync)}
}

// Launching has the launch observed.
func (c *Checker) Launching(op *check.Operation, l *engine.Launch) func(*engine.Result) {
	if !c.unwritten && !l.Kernel.Shuffles {
		return nil
	}
	observer := &launch{Checker: c, Launch: l}
	if op.Arguments != nil {
		observer.arguments = c.shadowOf(op.Arguments)
	}
	l.Observers = append(l.Observers, observer)
	l.Explain = explain
	return observer.finish
}

// A variable is a shared or local variable, as one kernel has it.
type variable struct {
	kernel *ir.Func
	name   string
}

// objectFor returns the originObject of a variable or a shuffle instruction.
func (c *Checker) objectFor(key any) *originObject {
	known, ok := c.objects.Load(key)
	if !ok {
		known, _ = c.objects.LoadOrStore(key, new(originObject))
	}
	object, _ := known.(*originObject)
	return object
}

// pointers yields each word of a launch's parameters that could be a pointer.
func pointers(params []byte) iter.Seq[uint64] {
	const pointerSize = 8
	return func(yield func(uint64) bool) {
		for word := range slices.Chunk(params, pointerSize) {
			if len(word) == pointerSize && !yield(binary.LittleEndian.Uint64(word)) {
				return
			}
		}
	}
}

func (c *Checker) shadowAt(addr uint64) *shadow {
	if r := c.space.Find(addr); r != nil && !r.Freed() {
		return c.shadowOf(r.Backing)
	}
	return nil
}

// shadowOf returns the backing store's shadow, or nil if all of it counts as defined.
func (c *Checker) shadowOf(backing *memory.Backing) *shadow {
	s, _ := backing.Shadow(shadowKey).Load().(*shadow)
	if s == nil && c.unwritten && !backing.Defined {
		return attach(backing, none)
	}
	return s
}

// Unchecked returns why the copies since the last launch were not followed in full, if they were not.
func (c *Checker) Unchecked() []string {
	if c.overflowed.Load() {
		return []string{tooManyOrigins}
	}
	return nil
}

// Defined reports whether all that an allocation has of the size bytes at addr is defined.
func (c *Checker) Defined(addr, size uint64) bool {
	r := c.space.Find(addr)
	if r == nil || r.Freed() {
		return true
	}
	s := c.shadowOf(r.Backing)
	if s.allDefined() {
		return true
	}
	at, n := addr-r.Base+r.Offset, min(size, r.Base+r.Size-addr)
	s.findHostWrites(at, n)
	return s.defined(at, n)
}
