// Package localmem gives addresses to the objects of local memory, and diagnoses bad accesses to them.
package localmem

import (
	"github.com/ptxemu/ptxemu/internal/engine/interp/lanes"
	"github.com/ptxemu/ptxemu/internal/memory"
)

// Align is the alignment of each thread's bytes of a local object.
const Align = 16

// An Object is memory of which each thread has its own: a frame's variable or an alloca. A kernel parameter
// whose address is taken is one too, though all threads share its bytes.
type Object struct {
	Name    string
	ID      int
	Base    uint64
	Size    uint64
	Align   uint64
	Backing *memory.Backing
	Offset  uint64         // in Backing, of the first thread's bytes
	Stride  uint64         // from one thread's bytes to the next's; zero for a kernel parameter
	Spread  *lanes.Pattern // thread t's offset is t times Stride
	Threads lanes.Set      // those for which it is alive
	Sizes   []uint32       // of an alloca, by thread
	Param   int            // the kernel parameter that it is, from 1

	tenants []*Object // the later objects in its window, by address
	shift   uint64    // of a tenant, from the window's first object
}

// baseIn returns the object's address in the window of the given id.
func (l *Object) baseIn(id int) uint64 {
	return memory.RoundUp(uint64(id)*WindowBytes+objectStart, max(l.Align, 1)) + l.shift + l.Offset%256
}

// IsTenant reports whether the object gets its address along with an earlier one, whose window it shares.
func (l *Object) IsTenant() bool { return l.shift != 0 }

// SizeIn returns the object's size in thread t.
func (l *Object) SizeIn(t int) uint64 {
	if l.Sizes != nil {
		return uint64(l.Sizes[t])
	}
	return l.Size
}
